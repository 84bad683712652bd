"""What a checkpoint says of its pipeline, so that it is never resumed into other samples unnoticed."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from feedline._trace.scope import warn

if TYPE_CHECKING:
    from feedline._runtime.order import Reader
    from feedline._runtime.scheduler import Scheduler


def _order(reader: Reader) -> dict[str, Any]:
    """Defaults are left out, so that a new argument of readers does not outdate old checkpoints."""
    options, blocks = reader.order.options, reader.table.blocks
    usual = asdict(type(options)())
    order = {name: value for name, value in asdict(options).items() if value != usual[name]}
    if blocks and (options.random_shuffle or options.shuffle_after_epoch):
        order["shuffled blocks"] = [int(blocks.length), int(blocks.window)]
    return {"samples": len(reader.table), **order}


def describe(scheduler: Scheduler) -> dict[str, Any]:
    return {
        "batch_size": scheduler.options.batch_size,
        "readers": list(map(_order, scheduler.readers.values())),
        "external_sources": len(scheduler.feeds),
        "seeds": list(scheduler.plan.seeds.values()),
    }


def _facts(description: dict[str, Any]) -> dict[str, Any]:
    facts = {
        "batch_size": description["batch_size"],
        "the number of readers": len(description["readers"]),
        "the number of external sources": description["external_sources"],
        "the number of random operators and readers": len(description["seeds"]),
    }
    for number, order in enumerate(description["readers"]):
        facts |= {f"{name} of reader {number}": value for name, value in order.items()}
    return facts


def check_fit(saved: dict[str, Any], scheduler: Scheduler) -> None:
    then, now = _facts(saved), _facts(describe(scheduler))
    changes = {
        name: f"{name} was {then.get(name, 'not set')} and is {now.get(name, 'not set')}"
        for name in then | now
        if then.get(name) != now.get(name)
    }
    if any(not name.startswith("shard_id") for name in changes):
        raise ValueError(
            f"the checkpoint is of another pipeline: {'; '.join(changes.values())}. Make the pipeline as it "
            "was, or use feedline.Loader, which resumes with other ranks and batch sizes"
        )
    if changes:  # programs often save on one rank only
        warn(
            "the checkpoint is of another shard. This one goes on at the same step, but with that one's random "
            "numbers, so a shuffled epoch may lose and repeat samples; save a checkpoint on each rank"
        )
