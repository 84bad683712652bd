"""What a pipeline's statistics suggest, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from feedline._core.cores import usable_cores
from feedline._plan.description import stored_edges
from feedline._plan.plan import Plan
from feedline._runtime.scheduler import Scheduler
from feedline._schema.operator import Kind

REASON = "jpeg_library: "  # counters that start so say why
_HARDLY = 0.05  # of the time


def missed_fast_paths(scheduler: Scheduler, counts: Mapping[str, int]) -> list[str]:
    samples = sum(len(reader.table) for reader in scheduler.readers.values())
    return [*_missed_by_images(counts, samples), *_missed_by_graph(scheduler.plan)]


def _missed_by_images(counts: Mapping[str, int], samples: int) -> Iterator[str]:
    if count := counts.get("jpeg_library"):
        reasons = [
            f"{name.removeprefix(REASON)}: {n:,}" for name, n in counts.items() if name.startswith(REASON)
        ]
        yield f"{count:,} JPEG files went to the library decoder" + f" ({', '.join(reasons)})" * bool(reasons)
    if count := counts.get("other_images"):
        yield f"{count:,} images are not JPEG files, so they were decoded whole"
    if count := counts.get("jpeg_unindexed"):
        why = "a file is indexed on first sight, so later epochs are faster"
        if count > 1.5 * samples:
            why = "it needs a reader, and a jpeg_index_budget that holds the data set"
        yield f"{count:,} JPEG files were decoded without the seek index: {why}"


def _missed_by_graph(plan: Plan) -> Iterator[str]:
    stored = stored_edges(plan) - set(plan.outputs)
    for node in plan.computed:
        if node.operator.gains_from_crop and not stored.isdisjoint(node.outputs):
            yield f"{node.title} decodes whole images, since no crop or resize is their only user"
    if plain := dict.fromkeys(node.title for node in plan.computed if node.operator.kind is Kind.SAMPLES):
        yield f"{', '.join(plain)}: Python runs for each sample, and fusion ends there"


def bottleneck(scheduler: Scheduler, stats: Mapping[str, Any]) -> str:
    if not (seconds := stats["seconds"]):
        return "Too few batches have been delivered to tell."
    waited, in_sources = stats["waited_seconds"] / seconds, stats["source_seconds"] / seconds
    if waited + in_sources < _HARDLY:
        return f"The pipeline keeps up: its consumer waited only {waited + in_sources:.0%} of the time."
    if in_sources > waited:
        return _on_sources(scheduler, in_sources)
    if scheduler.delegation:
        return f"The consumer waits {waited:.0%} of the time for the cluster; try more workers, or a faster network."
    return _on_operators(scheduler, stats, waited)


def _on_sources(scheduler: Scheduler, share: float) -> str:
    if scheduler.options.py_num_workers and any(node.arguments.get("parallel") for node in scheduler.feeds):
        return (
            f"The consumer waits {share:.0%} of the time for external sources; "
            "try more py_num_workers, and leave decoding to fn.decoders."
        )
    return (
        f"External sources take {share:.0%} of the time, on the consumer's thread; "
        "try parallel=True or readers.dataset, and leave decoding to fn.decoders."
    )


def _on_operators(scheduler: Scheduler, stats: Mapping[str, Any], waited: float) -> str:
    seconds, operators, threads = stats["seconds"], stats["operators"], scheduler.options.threads
    work, planning = (sum(each[part] for each in operators.values()) for part in ("work", "planning"))
    title = max(operators, key=lambda name: operators[name]["work"], default="")
    most = operators[title]["work"] if title else 0
    blame = f"{title} takes {most / (work or 1):.0%} of the threads' time"
    # More threads seldom help Python code, so it is set against the others' work per thread.
    if most > max((work - most) / threads, planning) and (advice := _on_python(scheduler.plan, title)):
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


def _on_python(plan: Plan, title: str) -> str:
    """Empty unless these operators run Python for their samples."""
    operators = {node.title: node.operator for node in plan.computed}
    chain = [operators.get(each) for each in title.split(" > ")]
    if chain[0] and chain[0].work == "user's code":
        return "that is the data set's own code, so try more num_workers, and leave decoding to fn.decoders"
    if chain[0] and chain[0].prepare:
        return "it runs your own code, so try built-in operators, Numba or more num_workers"
    if all(each and each.kind is Kind.SAMPLES for each in chain):
        return "it runs Python for each sample, so try it on smaller inputs, or in more processes"
    return ""
