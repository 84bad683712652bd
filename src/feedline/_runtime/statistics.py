"""What a pipeline has measured of itself."""

import sys
from typing import Any

from feedline._runtime.advice import REASON, bottleneck, missed_fast_paths
from feedline._runtime.runner import Runner
from feedline._runtime.scheduler import Scheduler


def _peak_memory() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def statistics(runner: Runner) -> dict[str, Any]:
    tally, meter, counts = runner.tally, runner.crew.engine.meter, runner.crew.shared.counts()
    work, planning, seconds = dict(meter.work), dict(meter.planning), (tally.latest - tally.first) / 1e9
    titles = sorted({*work, *planning}, key=lambda title: -work.get(title, 0) - planning.get(title, 0))
    nodes = runner.plan.computed if isinstance(runner, Scheduler) else runner.readers
    reading = {node.title for node in nodes if node.operator.work == "reading"}
    stats = {
        "batches": tally.batches,
        "samples": tally.samples,
        "seconds": seconds,
        "samples_per_second": tally.samples / seconds if seconds else 0.0,
        "waited_seconds": tally.waited / 1e9,
        "source_seconds": tally.in_sources / 1e9,
        "reading_seconds": sum(work.get(title, 0) for title in reading) / 1e9,
        "operators": {
            title: {"work": work.get(title, 0) / 1e9, "planning": planning.get(title, 0) / 1e9}
            for title in titles
        },
        "peak_memory_bytes": _peak_memory(),
        **{name: count for name, count in counts.items() if not name.startswith(REASON)},
    }
    if not isinstance(runner, Scheduler):
        verdict = (
            "With debug=True each operator runs alone and nothing is prefetched; turn it off to measure."
        )
        return {**stats, "missed_fast_paths": [], "bottleneck": verdict}
    return {
        **stats,
        "missed_fast_paths": missed_fast_paths(runner, counts),
        "bottleneck": bottleneck(runner, stats),
    }
