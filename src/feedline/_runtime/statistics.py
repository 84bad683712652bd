"""What a pipeline has measured of itself, and what that suggests."""

import sys
from typing import Any

from feedline._core.cores import usable_cores
from feedline._graph.nodes import Edge, Node
from feedline._plan.description import stored_edges
from feedline._runtime.feeds.parallel import ParallelIndexedFeed, ParallelStreamFeed
from feedline._runtime.scheduler import Scheduler
from feedline._runtime.stepping import Stepper
from feedline._schema.operator import Kind

_REASON = "jpeg_library: "  # counters that start so say why
_HARDLY = 0.05  # of the time


def _peak_memory() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _missed_fast_paths(scheduler: Scheduler, counts: dict[str, int]) -> list[str]:
    plan, missed = scheduler.plan, []
    if count := counts.get("jpeg_library"):
        reasons = [
            f"{name.removeprefix(_REASON)}: {n:,}" for name, n in counts.items() if name.startswith(_REASON)
        ]
        missed.append(
            f"{count:,} JPEG files went to the library decoder" + f" ({', '.join(reasons)})" * bool(reasons)
        )
    if count := counts.get("other_images"):
        missed.append(f"{count:,} images are not JPEG files, so they were decoded whole")
    if count := counts.get("jpeg_unindexed"):
        why = "a file is indexed on first sight, so later epochs are faster"
        if count > 1.5 * sum(len(reader.table) for reader in scheduler.readers.values()):
            why = "it needs a reader, and a jpeg_index_budget that holds the data set"
        missed.append(f"{count:,} JPEG files were decoded without the seek index: {why}")
    stored, nodes = (
        stored_edges(plan) - set(plan.outputs),
        [node for stage in plan.stages for node in stage.nodes],
    )
    for node in nodes:
        if node.operator.name == "decoders.image" and Edge(node, 0) in stored:
            missed.append(f"{node.title} decodes whole images, since no crop or resize is their only user")
    if plain := dict.fromkeys(node.title for node in nodes if node.operator.kind is Kind.SAMPLES):
        missed.append(f"{', '.join(plain)}: Python runs for each sample, and fusion ends there")
    return missed


def _does_more_than_read(reader: Node) -> bool:
    """Its time goes to decoding or to a user's code, which faster storage would not change."""
    return "video" in reader.operator.name or reader.operator.name == "readers.dataset"


def _advice_on_python(scheduler: Scheduler, title: str) -> str:
    """Empty unless these operators run Python for their samples."""
    operators = {node.title: node.operator for node in scheduler.plan.graph.nodes()}
    chain = [operators.get(each) for each in title.split(" > ")]
    if chain[0] and chain[0].name == "readers.dataset":
        return "that is the data set's own code, so try more num_workers, and leave decoding to fn.decoders"
    if chain[0] and chain[0].prepare:
        return "it runs your own code, so try built-in operators, Numba or more num_workers"
    if all(each and each.kind is Kind.SAMPLES for each in chain):
        return "it runs Python for each sample, so try it on smaller inputs, or in more processes"
    return ""


def _bottleneck(scheduler: Scheduler, stats: dict[str, Any]) -> str:
    seconds, operators, threads = stats["seconds"], stats["operators"], scheduler.options.threads
    if isinstance(scheduler, Stepper):
        return "With debug=True each operator runs alone and nothing is prefetched; turn it off to measure."
    if not seconds:
        return "Too few batches have been delivered to tell."
    waited, in_sources = stats["waited_seconds"] / seconds, stats["source_seconds"] / seconds
    if waited + in_sources < _HARDLY:
        return f"The pipeline keeps up: its consumer waited only {waited + in_sources:.0%} of the time."
    if in_sources > waited:
        if any(
            isinstance(feed, ParallelIndexedFeed | ParallelStreamFeed) for feed in scheduler.feeds.values()
        ):
            return (
                f"The consumer waits {in_sources:.0%} of the time for external sources; "
                "try more py_num_workers, and leave decoding to fn.decoders."
            )
        return (
            f"External sources take {in_sources:.0%} of the time, on the consumer's thread; "
            "try parallel=True or readers.dataset, and leave decoding to fn.decoders."
        )
    if scheduler.delegation:
        return f"The consumer waits {waited:.0%} of the time for the cluster; try more workers, or a faster network."
    work, planning = (sum(each[part] for each in operators.values()) for part in ("work", "planning"))
    title = max(operators, key=lambda name: operators[name]["work"], default="")
    most = operators[title]["work"] if title else 0
    blame = f"{title} takes {most / (work or 1):.0%} of the threads' time"
    # More threads seldom help Python code, so it is set against the others' work per thread.
    if most > max((work - most) / threads, planning) and (advice := _advice_on_python(scheduler, title)):
        return f"{blame}; {advice}."
    is_idle = max(work / threads, planning) < seconds * min(waited, 0.5)
    if planning > work / threads and not is_idle:
        return f"Planning in Python takes {planning / stats['batches'] * 1e3:.2f} ms a batch; try larger batches."
    if stats["reading_seconds"] > work / 2:
        return "Reading is the bottleneck; try faster storage, or more threads than there are cores."
    if is_idle:
        if stats.get("remote_reads"):
            return "The threads wait for remote storage; try the disk cache, or more requests in flight."
        return (
            "The threads are often idle: other programs take the cores, or a few slow samples hold batches up; "
            "for those, try a higher prefetch_queue_depth."
        )
    if threads < usable_cores():
        return f"{blame}; try num_threads={usable_cores()}, which this process has the cores for."
    return f"{blame}; all cores are in use, so try smaller inputs, more cores or more machines."


def statistics(scheduler: Scheduler) -> dict[str, Any]:
    pace, counts = scheduler.pace, scheduler.counts()
    work, planning, seconds = (
        dict(scheduler.meter.work),
        dict(scheduler.meter.planning),
        (pace.latest - pace.first) / 1e9,
    )
    titles = sorted({*work, *planning}, key=lambda title: -work.get(title, 0) - planning.get(title, 0))
    readers = {node.title for node in scheduler.readers if not _does_more_than_read(node)}
    stats = {
        "batches": pace.batches,
        "samples": pace.samples,
        "seconds": seconds,
        "samples_per_second": pace.samples / seconds if seconds else 0.0,
        "waited_seconds": pace.waited / 1e9,
        "source_seconds": pace.in_sources / 1e9,
        "reading_seconds": sum(work.get(title, 0) for title in readers) / 1e9,
        "operators": {
            title: {"work": work.get(title, 0) / 1e9, "planning": planning.get(title, 0) / 1e9}
            for title in titles
        },
        "peak_memory_bytes": _peak_memory(),
        "missed_fast_paths": _missed_fast_paths(scheduler, counts),
        **{name: count for name, count in counts.items() if not name.startswith(_REASON)},
    }
    return {**stats, "bottleneck": _bottleneck(scheduler, stats)}
