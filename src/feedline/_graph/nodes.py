"""Nodes and edges. A node is made after its inputs, so the order of making is an order of running."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from feedline._core.errors import OperatorValueError
from feedline._core.nested import leaves
from feedline._schema.operator import INPUT_COUNT, Operator

_serials = itertools.count()

CHOICE, MERGE = "_conditional.choose", "_conditional.merge"  # operators that the runtime has a hand in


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
    branch: Branch | None = None  # it runs for the samples that take this one, and sees only those
    merges: tuple[Branch, ...] = ()  # for a merge, the branch that each input is the result of
    serial: int = field(default_factory=_serials.__next__)

    @cached_property
    def edges(self) -> tuple[Edge, ...]:
        return (*self.inputs, *self.argument_inputs.values())

    @property
    def outputs(self) -> list[Edge]:
        return [Edge(self, slot) for slot in range(self.output_count)]

    @cached_property
    def needs(self) -> tuple[Node, ...]:
        """The nodes that must have run first."""
        choices = [branch.choice for branch in (self.branch, *self.merges) if branch]
        return (*(edge.node for edge in self.edges), *choices)

    def argument(self, name: str) -> Any:
        """The constant that was given, or else the default."""
        return self.arguments.get(name, self.operator.arguments[name].default)

    def wants_in(self, index: int) -> Branch | None:
        """The branch whose samples it takes from an input."""
        return self.merges[index] if self.merges else self.branch

    @cached_property
    def title(self) -> str:
        return f"{self.operator.title} {self.name!r}" if self.name else self.operator.title

    @property
    def mixes_samples(self) -> bool:
        mixes = self.operator.mixes_samples
        return mixes(self.arguments) if callable(mixes) else mixes

    @property
    def is_serial(self) -> bool:
        if not callable(serial := self.operator.is_serial):
            return serial
        return serial({**self.operator.defaults, **self.arguments, INPUT_COUNT: len(self.inputs)})

    @property
    def whereabouts(self) -> str:
        return f"The operator was added at {self.origin}." if self.origin else ""


class Edge(NamedTuple):
    """One output of a node."""

    node: Node
    slot: int


class Branch(NamedTuple):
    """The samples for which a `CHOICE` node gives `case`. Where a branch is expected, None is the whole batch."""

    choice: Node
    case: int


def is_within(inner: Branch | None, outer: Branch | None) -> bool:
    while inner and inner != outer:
        inner = inner.choice.branch
    return inner == outer


def check_visible(node: Node, branch: Branch | None) -> None:
    """Refuses the use of a node's results where there are samples that it did not run for."""
    if node.branch and not is_within(branch, node.branch):
        raise OperatorValueError(
            f"the result of {node.title} at {node.origin} exists only for the samples that take one branch of "
            f"the condition at {node.branch.choice.origin}. To use it outside that branch, assign it to a "
            "variable that has a value in every branch, or merge it"
        )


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
            pending += node.needs
    return sorted(found, key=lambda node: node.serial)
