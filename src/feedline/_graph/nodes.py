"""Nodes and edges. A node is made after its inputs, so the order of making is an order of running."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from feedline._core.nested import leaves
from feedline._schema.operator import Operator

_serials = itertools.count()


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    operator: Operator
    inputs: tuple[Edge, ...]
    arguments: Mapping[str, Any]  # the constant ones that were given
    argument_inputs: Mapping[str, Edge]
    output_count: int
    device: str = "cpu"
    name: str | None = None
    seed: int | None = None
    preserve: bool = False
    origin: str = ""  # the user's line
    draws_like: Node | None = None  # shares that node's random stream
    serial: int = field(default_factory=_serials.__next__)

    @cached_property
    def edges(self) -> tuple[Edge, ...]:
        return (*self.inputs, *self.argument_inputs.values())

    @cached_property
    def title(self) -> str:
        return f"{self.operator.title} {self.name!r}" if self.name else self.operator.title

    @property
    def mixes_samples(self) -> bool:
        mixes = self.operator.mixes_samples
        return mixes(self.arguments) if callable(mixes) else mixes

    @property
    def whereabouts(self) -> str:
        return f"The operator was added at {self.origin}." if self.origin else ""


class Edge(NamedTuple):
    """One output of a node."""

    node: Node
    slot: int


@dataclass(frozen=True)
class Output:
    """An edge that leaves the pipeline, and where it lands."""

    edge: Edge
    device: str


@dataclass(frozen=True)
class Graph:
    outputs: Any  # a tuple or dict of `Output`s, or of lists, tuples and dicts of them
    sinks: tuple[Node, ...] = ()  # run for their side effects

    @property
    def output_edges(self) -> list[Edge]:
        return [output.edge for output in leaves(self.outputs)]

    def nodes(self) -> list[Node]:
        """Those that the outputs and sinks need, in the order of their making."""
        return _ancestry([*(edge.node for edge in self.output_edges), *self.sinks])


def _ancestry(ends: Iterable[Node]) -> list[Node]:
    found, pending = set(), list(ends)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += [edge.node for edge in node.edges]
    return sorted(found, key=lambda node: node.serial)
