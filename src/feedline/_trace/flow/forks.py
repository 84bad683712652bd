"""Traces the branches of a choice in turn. What one changes is undone for the next, and merged after the last.

Rewritten code says what it is about to change. An object that a branch makes for itself is none of our business,
so only those count that could be reached before it. And a change that a call makes counts only if it concerns
nodes: programs written for DALI rely on helpers that number seeds or fill caches once, for all samples.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from feedline._core.errors import OperatorTypeError
from feedline._trace.calls import call, is_constant
from feedline._trace.data_node import DataNode
from feedline._trace.flow import stand_ins
from feedline._trace.flow.branches import FOR_ALL_SAMPLES, NO, YES, branch_of, merge, refilled
from feedline._trace.flow.places import MISSING, Attribute, Container, Place, Variable
from feedline._trace.flow.stand_ins import Unusable, stand_in, usable
from feedline._trace.flow.users import reachable
from feedline._trace.scope import stack, users_line

if TYPE_CHECKING:
    from feedline._graph.nodes import Node

T = TypeVar("T")
State = dict[Hashable, Any]  # what places hold, by their keys


class _Open(threading.local):
    def __init__(self) -> None:
        self.forks: list[Fork] = []
        self.scopes = 0


_open = _Open()


def _nodes_in(value: Any) -> list[int]:
    """By `id`. A constant is as good as a Python value."""
    found, pending, seen = [], [value], set()
    while pending:
        if isinstance(part := pending.pop(), list | tuple | dict) and id(part) not in seen:
            seen.add(id(part))
            pending += part.values() if isinstance(part, dict) else part
        elif isinstance(part, DataNode) and not is_constant(part._edge.node.operator):
            found.append(id(part))
    return found


class Fork:
    """Call `enter` and `leave` for each case, then `join`. The branches get to objects by way of `roots`.

    `assigned` names those of the `variables` that the branches' own statements assign to.
    """

    def __init__(
        self,
        choice: Node,
        roots: Sequence[Any],
        variables: Sequence[Variable] = (),
        assigned: Collection[str] = (),
    ) -> None:
        self.choice, self._roots, self._depth = choice, roots, len(_open.forks)
        self._scopes = _open.scopes
        self._older: dict[int, Any] | None = None
        self._places: dict[Hashable, Place] = {}
        self._assigned: set[Hashable] = set()  # by the function that has the condition
        self._before: State = {}
        self._after: dict[int, State] = {}
        self._locals = {variable.key for variable in variables if variable.is_local}
        for variable in variables:
            self.watch(variable, by_call=variable.name not in assigned)
        _open.forks.append(self)

    @property
    def is_in_own_function(self) -> bool:
        return _open.scopes == self._scopes

    def watch(self, place: Place, by_call: bool) -> None:
        if self.is_in_own_function and not by_call:
            self._assigned.add(place.key)
        if place.key not in self._places:
            self._places[place.key], self._before[place.key] = place, place.read()

    def is_younger_than(self, thing: Any) -> bool:
        if self._older is None:  # so far only variables have changed, which may hold new objects
            now = self._state()
            self._restore(self._before)
            self._older = reachable(self._roots)
            self._restore(now)
        return id(thing) in self._older

    def _state(self) -> State:
        return {key: place.read() for key, place in self._places.items()}

    def _restore(self, state: State) -> None:
        for key, value in state.items():
            if not (place := self._places[key]).are_same(value, place.read()):
                place.write(value)

    def enter(self, case: int) -> None:
        self._case, stack.branch = case, branch_of(self.choice, case)

    def leave(self) -> None:
        left = self._after[self._case] = self._state()
        for key in left.keys() - self._assigned:
            if _nodes_in(left[key]) == _nodes_in(self._before[key]):
                self._before[key] = left.pop(key)  # it holds for all samples
        self._restore({key: self._before[key] for key in left})

    def close(self) -> None:
        del _open.forks[self._depth :]
        stack.branch = self.choice.branch

    def join(self, have_returned: Collection[int] = ()) -> None:
        """Where the function has returned, its local variables are of no more interest."""
        self.close()
        merged = {}
        for key, place in self._places.items():
            cases = [case for case in self._after if case not in have_returned or key not in self._locals]
            sides = {case: self._left_in(key, case) for case in cases}
            if not all(place.are_same(self._before[key], value) for value in sides.values()):
                first, *others = sides.values()
                is_agreed = isinstance(place, Container) and all(
                    place.are_same(first, each) for each in others
                )
                merged[key] = first if is_agreed else place.merge(sides, partial(self._merge_part, key))
        self._restore(merged)

    def _merge_part(self, key: Hashable, values: Mapping[int, Any], what: str) -> Any:
        """What calls have left in one branch alone, and cannot be merged, stays. A stray node is refused later."""
        merged = self._merge_if_possible(values, what)
        changed = [case for case in values if key in self._after[case]]
        stays = isinstance(merged, Unusable) and key not in self._assigned and len(changed) == 1
        return values[changed[0]] if stays else merged

    def _left_in(self, key: Hashable, case: int) -> Any:
        return self._after[case].get(key, self._before[key])

    def _as_left(self, value: Any, case: int) -> Any:
        """The value with its containers as that branch left them."""
        if isinstance(place := self._places.get(id(value)), Container):
            value = place.value_of(self._left_in(place.key, case))
        else:
            value = stand_in(value)
        if not isinstance(value, list | tuple | dict):
            return value
        old = list(value.values() if isinstance(value, dict) else value)
        new = [self._as_left(part, case) for part in old]
        return value if list(map(id, old)) == list(map(id, new)) else refilled(value, new)

    def merge(self, values: Mapping[int, Any], what: str) -> Any:
        first, *others = values.values()
        if any(other is not first for other in others):
            values = {case: usable(self._as_left(value, case)) for case, value in values.items()}
        return merge(self.choice, values, what)

    def _merge_if_possible(self, values: Mapping[int, Any], what: str) -> Any:
        if unset := [case for case, value in values.items() if value is MISSING]:
            side = (
                {YES: "the `if` branch", NO: "the `else` branch"}[unset[0]] if len(values) < 3 else "a branch"
            )
            advice = f"Set it in every branch. {FOR_ALL_SAMPLES}"
            return Unusable(
                RuntimeError(
                    f"{what} gets no value in {side} of the condition at {self.choice.origin}. {advice}"
                )
            )
        try:
            return self.merge(values, what)
        except RuntimeError as error:
            return Unusable(error)


class Scope:
    """No fork that is opened in this block outlasts it, and no stand-in outlasts the outermost block."""

    def __enter__(self) -> Self:
        self._branch, self._depth = stack.branch, len(_open.forks)
        _open.scopes += 1
        return self

    def __exit__(self, *_: object) -> None:
        stack.branch = self._branch
        del _open.forks[self._depth :]
        _open.scopes -= 1
        if not _open.scopes:
            stand_ins.forget()


def trace_cases(choice: Node, cases: Sequence[Callable[[], Any]], what: str) -> Any:
    """Calls each function in the branch of its number, and merges what they return."""
    with Scope():
        fork, results = Fork(choice, cases), {}
        for case, function in enumerate(cases):
            fork.enter(case)
            results[case] = function()
            fork.leave()
        fork.join()
        return fork.merge(results, what)


def switch(index: DataNode, cases: Sequence[Callable[[], Any]]) -> Any:
    """`cases[index]()` for each sample. A function that is listed several times has one branch."""
    distinct = list(dict.fromkeys(cases))
    choice = call("_conditional.choose", index, cases=list(map(distinct.index, cases)), device="cpu")
    return trace_cases(choice._edge.node, distinct, "the result")


def _concerned(owner: Any) -> list[Fork]:
    return [fork for fork in _open.forks if fork.is_younger_than(owner)]


def changing_variable(variable: Variable) -> None:
    for fork in _open.forks:
        fork.watch(variable, by_call=True)


def changing_attribute(owner: T, name: str, by_call: bool = False) -> T:
    for fork in _concerned(owner):
        fork.watch(Attribute(owner, name), by_call)
    return owner


def changing_in_place(value: Any, by_call: bool = False) -> None:
    """Before a method or an operator that would change a container."""
    if _open.forks and isinstance(value, Container.KINDS):
        base = value.base if isinstance(value, np.ndarray) else None
        for owner in (value, base) if isinstance(base, np.ndarray) else (value,):
            for fork in _concerned(owner):
                fork.watch(Container(owner), by_call)


def changing_items(owner: T) -> T:
    if isinstance(owner, DataNode):
        raise OperatorTypeError(
            "the items of a node cannot be set, nor those of an array that a branch has changed, since it is "
            "then a node. Keep the numbers in a list, and join them with fn.stack"
        )
    if not isinstance(owner, Container.KINDS) and (
        concerned := [fork for fork in _concerned(owner) if fork.is_in_own_function]
    ):
        raise OperatorTypeError(
            f"the {type(owner).__name__} that is changed at {users_line()} would change for all samples, not "
            f"only for those of one branch of the condition at {concerned[-1].choice.origin}. Change a copy"
        )
    changing_in_place(owner)
    return owner
