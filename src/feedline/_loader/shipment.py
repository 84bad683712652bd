"""A pipeline as it is sent to another machine."""

import io
import os
import pickle
from dataclasses import dataclass, fields
from typing import Any

import cloudpickle

from feedline._core.settings import Settings
from feedline._graph.nodes import Node
from feedline._plan.plan import Plan
from feedline._runtime.order import Reader
from feedline._runtime.scheduler import Scheduler
from feedline._schema.operator import Kind, Operator
from feedline._trace.calls import operators


@dataclass(frozen=True)
class Shipment:
    nodes: list[Node]  # each after its inputs, so that pickling never recurses far
    plan: Plan
    settings: Settings
    batch_size: int
    folder: str  # where relative paths start
    contents: list[tuple[str, str]]  # of each reader


def contents(reader: Reader) -> tuple[str, str]:
    """What tells one data set from another, for people and for machines."""
    table = reader.table
    return f"{len(table):,} samples, {table.source(0)} to {table.source(len(table) - 1)}", table.identity


def _built_in(name: str) -> Operator:
    return operators()[name]


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Operator) and value.function.__module__.startswith("feedline._operators."):
            if operators().get(value.name) is value:
                return _built_in, (value.name,)
        elif isinstance(value, Node):
            kept = {field.name: getattr(value, field.name) for field in fields(Node)}
            kept["draws_like"] = None  # each request brings the seeds
            if value.operator.kind is Kind.FEED:  # and the fed batches, so sources stay at home
                kept["arguments"] = {}
            return Node, tuple(kept.values())
        return super().reducer_override(value)


def _dumps(value: Any) -> bytes:
    with io.BytesIO() as file:
        _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(value)
        return file.getvalue()


def ship(scheduler: Scheduler) -> bytes:
    """A pickled `Shipment`. Refuses a graph that would not give the same batches elsewhere."""
    plan, options, nodes = scheduler.plan, scheduler.options, scheduler.plan.graph.nodes()
    for node in nodes:
        if node.is_serial:
            raise ValueError(
                f"{node.title} at {node.origin} cannot run on other machines, since it must see all batches in "
                "order. If its function keeps no state between calls, pass serial=False where that is taken"
            )
    held = list(map(contents, scheduler.readers.values()))
    try:
        return _dumps(Shipment(nodes, plan, options.settings, options.batch_size, os.getcwd(), held))
    except Exception as error:
        raise TypeError(
            f"{_culprit(nodes)} cannot be sent to other machines: {error}. Let it hold only what can be "
            "pickled, and open files, locks and connections on first use"
        ) from error


def _culprit(nodes: list[Node]) -> str:
    for node in (node for node in nodes if node.operator.kind is not Kind.FEED):
        for name, value in {"function": node.operator, **node.arguments}.items():
            try:
                _dumps(value)
            except Exception:
                return f"the {name} of {node.title} at {node.origin}"
    return "the pipeline"
