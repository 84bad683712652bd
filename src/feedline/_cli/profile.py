"""`feedline profile`."""

import json
import os
import time
from pathlib import Path
from typing import Any

import click

from feedline._cli.scripts import load_pipeline, takes_pipeline, users_errors
from feedline._pipeline.pipeline import Pipeline, internals
from feedline._tape.meter import Span

_WARM_UP = 3  # batches; the first ones compile or load kernels


def _take_batch(pipeline: Pipeline) -> bool:
    """False once the sources have ended for good."""
    for _ in range(2):
        try:
            pipeline.run()
        except StopIteration:
            pipeline.reset()
        else:
            return True
    return False


def _measure(pipeline: Pipeline, seconds: float, step: float, spans: list[Span] | None) -> dict[str, Any]:
    scheduler = internals(pipeline).scheduler()
    scheduler.dictate(None)  # a Loader in the script may have taken the readers over
    if all(_take_batch(pipeline) for _ in range(_WARM_UP)):
        scheduler.tally.restart()
        scheduler.crew.engine.meter.spans, end = spans, time.monotonic() + seconds
        while _take_batch(pipeline) and (time.monotonic() < end or not scheduler.tally.batches):
            if step:
                time.sleep(step)
    return pipeline.stats()


def _trace(spans: list[Span]) -> dict[str, Any]:
    """In Chrome's Trace Event format, which Perfetto opens."""
    threads = {name: number for number, name in enumerate(sorted({span.thread for span in spans}), 1)}
    origin, process = min((span.start for span in spans), default=0), os.getpid()
    names = [
        {"ph": "M", "name": "thread_name", "pid": process, "tid": number, "args": {"name": name}}
        for name, number in threads.items()
    ]
    events = [
        {
            "ph": "X",
            "name": span.name,
            "pid": process,
            "tid": threads[span.thread],
            "ts": (span.start - origin) / 1e3,
            "dur": (span.stop - span.start) / 1e3,
        }
        for span in spans
    ]
    return {"traceEvents": [*names, *events]}


def _report(stats: dict[str, Any], threads: int) -> str:
    if not stats["samples"]:
        return stats["bottleneck"]
    operators, seconds, scale = stats["operators"], stats["seconds"], 1e6 / stats["samples"]
    total = sum(each["work"] + each["planning"] for each in operators.values())
    width = max(map(len, [*operators, "µs per sample"]))
    lines = [
        f"{stats['samples_per_second']:,.0f} samples/s on {threads} threads, over {stats['batches']:,} batches",
        "",
        f"{'µs per sample':{width}}{'work':>10}{'planning':>10}{'share':>7}",
        *(
            f"{title:{width}}{each['work'] * scale:10.1f}{each['planning'] * scale:10.1f}"
            f"{sum(each.values()) / total:7.0%}"
            for title, each in operators.items()
        ),
        "",
        f"Reading: {stats['reading_seconds'] * scale:.1f} µs per sample",
        f"The consumer waited {stats['waited_seconds'] / seconds:.0%} of the time, "
        f"and ran external sources for {stats['source_seconds'] / seconds:.0%}",
    ]
    if stats["peak_memory_bytes"]:
        lines.append(f"Peak memory of the process: {stats['peak_memory_bytes'] / 2**20:,.0f} MiB")
    lines += [f"Missed fast path: {reason}" for reason in stats["missed_fast_paths"]]
    return "\n".join([*lines, "", stats["bottleneck"]])


@click.command()
@takes_pipeline
@click.option(
    "--seconds", default=5.0, show_default=True, type=click.FloatRange(min=0), help="How long to run."
)
@click.option(
    "--step-ms",
    default=0.0,
    type=click.FloatRange(min=0),
    help="Pause after each batch, as a training step would.",
)
@click.option("--trace", type=click.Path(dir_okay=False, path_type=Path), help="Write a trace for Perfetto.")
@click.option("--json", "as_json", is_flag=True, help="Print the statistics as JSON.")
def profile(
    target: str, keywords: dict[str, Any], seconds: float, step_ms: float, trace: Path | None, as_json: bool
) -> None:
    """Run a pipeline for a while, and say where its time goes and what to try.

    NAME is a pipeline, or a function that makes one, in a script or an importable module. The exit status is 1
    if that fails, and 2 for wrong arguments.
    """
    if trace and not trace.parent.is_dir():
        raise click.UsageError(f"there is no folder {str(trace.parent)!r} for the trace")
    spans: list[Span] = []
    with users_errors():
        pipeline = load_pipeline(target, keywords)
        stats = _measure(pipeline, seconds, step_ms / 1e3, spans if trace else None)
        pipeline.close()
        if trace:
            trace.write_text(json.dumps(_trace(spans)), "utf-8")
    click.echo(json.dumps(stats, indent=2) if as_json else _report(stats, pipeline.num_threads))
    if trace and not as_json:
        click.echo(f"Open {trace} at https://ui.perfetto.dev")
