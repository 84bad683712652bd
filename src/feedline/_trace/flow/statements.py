"""What a rewritten `if` or `return` does. On Python's own values, it does just what Python would."""

import sys
from collections.abc import Sequence
from types import FrameType, TracebackType
from typing import Any, NamedTuple

from feedline._trace.data_node import DataNode
from feedline._trace.flow.branches import NO, YES, choose, merge
from feedline._trace.flow.forks import Fork, Scope, changing_variable
from feedline._trace.flow.places import Variable
from feedline._trace.scope import users_line


class Returned(BaseException):
    """Ends the tracing of one branch, where a real `return` would skip the others too."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Outcome(NamedTuple):
    has_returned: bool | DataNode
    result: Any = None


class _Side(NamedTuple):
    """What became of the samples for which a condition holds. The fork is now in the branch of the others."""

    fork: Fork
    outcome: _Outcome

    def join(self, other: _Outcome) -> _Outcome:
        fork, outcomes = self.fork, {YES: self.outcome, NO: other}
        fork.leave()
        fork.join(have_returned=[case for case, each in outcomes.items() if each.has_returned is True])
        results = {case: each.result for case, each in outcomes.items() if each.has_returned is not False}
        if len({result is None for result in results.values()}) > 1:
            raise RuntimeError(
                f"only one branch of the condition at {fork.choice.origin} returns a value; "
                "the other needs a `return` too"
            )
        return _Outcome(
            merge(fork.choice, {case: each.has_returned for case, each in outcomes.items()}, "returning"),
            fork.merge(results, "the returned value") if results else None,
        )


class Frame(Scope):
    """One call of a rewritten function.

    Once some samples have returned, the rest of the function is traced in the branch of the others.
    """

    def __init__(self, variables: Sequence[Variable]) -> None:
        self._variables = variables
        self.exits: list[_Side] = []
        self.tracing = 0  # how many statements are under way whose conditions are nodes
        for variable in variables:
            if not variable.is_local:
                changing_variable(variable)

    def fork(self, condition: DataNode, caller: FrameType, assigned: Sequence[str]) -> Fork:
        """Goes into the branch of the samples for which the condition holds."""
        roots = [*caller.f_locals.values(), caller.f_globals]
        fork = Fork(choose(condition), roots, self._variables, assigned)
        fork.enter(YES)
        return fork

    def rejoin(self, outcome: _Outcome, first_exit: int) -> _Outcome:
        """Takes in the samples that have returned early."""
        while len(self.exits) > first_exit:
            outcome = self.exits.pop().join(outcome)
        return outcome

    def leave(self, value: Any) -> Any:
        """What to return."""
        if self.tracing:
            raise Returned(value)
        return self.rejoin(_Outcome(True, value), 0).result


def _turn(fork: Fork, outcome: _Outcome) -> _Side:
    fork.leave()
    fork.enter(NO)
    return _Side(fork, outcome)


class Conditional:
    """One run of an `if` with its `elif`s and `else`, each of which is a `with` block on this object."""

    def __init__(self, frame: Frame, assigned: Sequence[str]) -> None:
        self._frame, self._assigned, self._first_exit = frame, assigned, len(frame.exits)
        self.is_open = True  # some samples have not been given a branch yet
        self._first: Fork | None = None  # there is none while all conditions are Python's own values
        self._current: Fork | None = None
        self._sides: list[_Side] = []
        self._last: _Outcome | None = None
        self.result: Any = None

    def case(self, condition: Any) -> bool:
        """Whether to run the block."""
        if not isinstance(condition, DataNode):
            self.is_open = not condition
            return not self.is_open
        self._current = self._frame.fork(condition, sys._getframe(1), self._assigned)
        if self._first is None:
            self._first = self._current
            self._frame.tracing += 1
        return True

    def refuse(self, statement: str) -> None:
        if self._first:
            raise TypeError(
                f"`{statement}` at {users_line()} depends on a node, but a loop runs while the graph is "
                "defined, alike for all samples. Put the rest of the loop's body in an `else` instead"
            )

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if self._first is None:
            return False
        if error is not None and not isinstance(error, Returned):
            self._frame.tracing -= 1
            del self._frame.exits[self._first_exit :]
            self._first.close()
            return False
        outcome = _Outcome(True, error.value) if error else _Outcome(False)
        outcome = self._frame.rejoin(outcome, self._first_exit)
        if self._current:
            self._sides.append(_turn(self._current, outcome))
            self._current = None
        elif not self.is_open and self._last is None:
            self._last = outcome
        return True

    def finish(self) -> bool:
        """Merges the branches. Returns whether all have returned, in which case there is a `result`."""
        if self._first is None:
            return False
        frame, sides, outcome = self._frame, self._sides, self._last or _Outcome(False)
        frame.tracing -= 1
        while sides and (
            outcome.has_returned is True or any(side.outcome.has_returned is not True for side in sides)
        ):
            outcome = sides.pop().join(outcome)
        frame.exits += sides  # plain early returns need no merging yet
        if isinstance(outcome.has_returned, DataNode):
            fork = frame.fork(outcome.has_returned, sys._getframe(1), self._assigned)
            frame.exits.append(_turn(fork, _Outcome(True, outcome.result)))
        self.result = outcome.result
        return outcome.has_returned is True
