"""The pipeline whose graph is being defined on this thread, and the user's line that is defining it."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from feedline._graph.nodes import Branch, Node
    from feedline._schema.operator import Operator

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Recorder(Protocol):
    """What calls of operators need of a pipeline."""

    @property
    def gpu(self) -> int | None: ...

    def operands(
        self, operator: Operator, inputs: tuple[Any, ...], arguments: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]: ...

    def adopt(self, node: Node, outputs: list[Any]) -> list[Any]: ...


class _Stack(threading.local):
    def __init__(self) -> None:
        self.pipelines: list[Any] = []
        self.branch: Branch | None = None  # the one that is being traced


stack = _Stack()


def current_pipeline() -> Any:
    return stack.pipelines[-1] if stack.pipelines else None


def current_recorder() -> Recorder | None:
    pipeline = current_pipeline()
    return None if pipeline is None else pipeline._internals


@contextlib.contextmanager
def within(branch: Branch | None) -> Iterator[None]:
    """Operators that are called in the block run only for the samples of this branch."""
    outer, stack.branch = stack.branch, branch
    try:
        yield
    finally:
        stack.branch = outer


def _users_frame() -> tuple[Any, int]:
    frame, depth = sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def users_line() -> str:
    frame, _ = _users_frame()
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warns, pointing at the user's line."""
    warnings.warn(message, category, stacklevel=_users_frame()[1])
