"""What a rewritten `if` or `return` does. On Python's own values, it does just what Python would."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from types import TracebackType
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from feedline._trace.data_node import DataNode
from feedline._trace.flow.branches import NO, YES, branch_of, choose, merge
from feedline._trace.flow.places import Contents, Place, are_identical
from feedline._trace.scope import stack, users_line

if TYPE_CHECKING:
    from feedline._graph.nodes import Node

State = list[Contents | None]  # by place; None for a local variable where the function has returned


class Returned(BaseException):
    """Ends the tracing of one branch, where a real `return` would skip the others too."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Outcome(NamedTuple):
    state: State
    has_returned: bool | DataNode
    result: Any = None


class _Side(NamedTuple):
    """What became of the samples for which a condition holds."""

    choice: Node
    outcome: _Outcome


def _merge_results(choice: Node, results: dict[int, Any]) -> Any:
    if len({result is None for result in results.values()}) > 1:
        raise RuntimeError(
            f"only one branch of the condition at {choice.origin} returns a value; the other needs a `return` too"
        )
    return merge(choice, results, "the returned value")


class Frame:
    """One call of a rewritten function.

    Once some samples have returned, the rest of the function is traced in the branch of the others.
    """

    def __init__(self) -> None:
        self._branch = stack.branch
        self.exits: list[_Side] = []
        self.tracing: list[Conditional] = []  # the statements under way whose conditions are nodes

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        stack.branch = self._branch

    def unshared(self, value: Any) -> Any:
        """What `+=` and its like may change in place without the other branches seeing it."""
        return copy.copy(value) if self.tracing and isinstance(value, list | dict | np.ndarray) else value

    def leave(self, value: Any) -> Any:
        """What to return."""
        if self.tracing:
            raise Returned(value)
        for choice, outcome in reversed(self.exits):
            value = _merge_results(choice, {YES: outcome.result, NO: value})
        return value

    def go_on_without(self, choice: Node, result: Any) -> None:
        """The samples for which the choice's condition holds have returned `result`."""
        state = self.tracing[-1].state(has_returned=True) if self.tracing else []
        self.exits.append(_Side(choice, _Outcome(state, True, result)))
        stack.branch = branch_of(choice, NO)


class Conditional:
    """One run of an `if` with its `elif`s and `else`, each of which is a `with` block on this object."""

    def __init__(self, frame: Frame, find_places: Callable[[], Sequence[Place]]) -> None:
        self._frame, self._find_places = frame, find_places
        self.is_open = True  # some samples have not been given a branch yet
        self._is_traced = False
        self._choice: Node | None = None  # of the block under way
        self._last: _Outcome | None = None
        self.result: Any = None

    def case(self, condition: Any) -> bool:
        """Whether to run the block."""
        if not isinstance(condition, DataNode):
            self.is_open = not condition
            return not self.is_open
        if not self._is_traced:
            self._is_traced, self._outer, self._first_exit = True, stack.branch, len(self._frame.exits)
            self._places, self._sides = self._find_places(), list[_Side]()
            self._frame.tracing.append(self)
        self._choice, self._before = choose(condition), self.state()
        stack.branch = branch_of(self._choice, YES)
        return True

    def refuse(self, statement: str) -> None:
        if self._is_traced:
            raise TypeError(
                f"`{statement}` at {users_line()} depends on a node, but a loop runs while the graph is "
                "defined, alike for all samples. Put the rest of the loop's body in an `else` instead"
            )

    def state(self, has_returned: bool = False) -> State:
        return [None if has_returned and place.is_local else place.read() for place in self._places]

    def _restore(self, state: State) -> None:
        for place, contents in zip(self._places, state, strict=True):
            if contents is not None and not are_identical(contents, place.read()):
                place.write(contents)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if not self._is_traced:
            return False
        if error is not None and not isinstance(error, Returned):
            self._frame.tracing.pop()
            del self._frame.exits[self._first_exit :]
            stack.branch = self._outer
            return False
        if self._choice is not None:
            self._sides.append(_Side(self._choice, self._outcome(error)))
            self._restore(self._before)
            stack.branch, self._choice = branch_of(self._choice, NO), None
        elif not self.is_open and self._last is None:
            self._last = self._outcome(error)
        return True

    def _outcome(self, returned: Returned | None) -> _Outcome:
        outcome = _Outcome(self.state(bool(returned)), bool(returned), returned and returned.value)
        while len(self._frame.exits) > self._first_exit:
            outcome = self._join(self._frame.exits.pop(), outcome)
        return outcome

    def _join(self, side: _Side, other: _Outcome) -> _Outcome:
        choice, outcomes = side.choice, {YES: side.outcome, NO: other}
        stack.branch = choice.branch
        state: State = []
        for number, place in enumerate(self._places):
            sides = {case: it for case, each in outcomes.items() if (it := each.state[number]) is not None}
            state.append(place.merge(choice, sides) if sides else None)
        results = {case: each.result for case, each in outcomes.items() if each.has_returned is not False}
        return _Outcome(
            state,
            merge(choice, {case: each.has_returned for case, each in outcomes.items()}, "returning"),
            _merge_results(choice, results) if results else None,
        )

    def _has_only_returned(self, outcome: _Outcome, rest: _Outcome) -> bool:
        pairs = zip(outcome.state, rest.state, strict=True)
        return outcome.has_returned is True and all(
            ours is None or (theirs is not None and are_identical(ours, theirs)) for ours, theirs in pairs
        )

    def finish(self) -> bool:
        """Merges the branches. Returns whether all have returned, in which case there is a `result`."""
        if not self._is_traced:
            return False
        outcome, sides = self._last or self._outcome(None), self._sides
        self._frame.tracing.pop()
        while sides and (
            outcome.has_returned is True
            or not all(self._has_only_returned(side.outcome, outcome) for side in sides)
        ):
            outcome = self._join(sides.pop(), outcome)
        self._restore(outcome.state)
        for choice, early in sides:  # plain early returns need no merging yet
            self._frame.go_on_without(choice, early.result)
        if isinstance(outcome.has_returned, DataNode):
            self._frame.go_on_without(choose(outcome.has_returned), outcome.result)
        self.result = outcome.result
        return outcome.has_returned is True
