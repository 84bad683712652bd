"""What worker processes and the threads that stand in for them have in common."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

POLL = 0.1  # seconds


@dataclass(eq=False)
class Reply:
    """Comes whether or not anybody still waits for it."""

    worker: int
    slot: int = 0
    value: Any = None
    error: BaseException | None = None
    done: threading.Event = field(default_factory=threading.Event)

    def result(self) -> Any:
        if self.error is None:
            return self.value
        try:
            raise self.error
        finally:
            self.error = None  # or the traceback and this object keep each other alive


class Team(ABC):
    """Workers that each answer their tasks in order, with `work(desk, *task)`. Any thread may use it."""

    def __init__(self, size: int) -> None:
        self.size, self._pid, self._turn, self._is_closed = size, os.getpid(), 0, False
        self._submitting = threading.RLock()

    @property
    def is_usable(self) -> bool:
        """False if another team is needed through no fault of the workers, as in a forked child."""
        return self._pid == os.getpid()

    def submit(self, *task: Any) -> Reply:
        """Workers take turns."""
        if self._is_closed:
            raise RuntimeError("the pipeline was closed")
        with self._submitting:
            worker, self._turn = self._turn, (self._turn + 1) % self.size
            self._send(reply := Reply(worker), task)
        return reply

    def map(self, tasks: Iterable[Sequence[Any]], check: Callable[[], None] | None = None) -> list[Any]:
        """The results of tasks, which go to as many different workers as there are. `check` is as for `wait`."""
        with self._submitting:
            replies = [self.submit(*task) for task in tasks]
        for reply in replies:
            self.wait(reply, check)
        return [reply.result() for reply in replies]

    def wait(self, reply: Reply, check: Callable[[], None] | None = None) -> None:
        """`check` is called every `POLL` seconds, and may raise."""
        while not reply.done.is_set():
            if self._is_closed:
                raise RuntimeError("the pipeline was closed")
            if not self._poll(reply) and check:
                check()

    def shared_memory(self) -> list[int]:
        """The bytes in each slot that has carried a result."""
        return []

    @abstractmethod
    def _send(self, reply: Reply, task: tuple[Any, ...]) -> None: ...

    @abstractmethod
    def _poll(self, reply: Reply) -> bool:
        """Waits for at most `POLL` seconds, and tells whether anything came."""

    @abstractmethod
    def describe(self, reply: Reply) -> str:
        """Names the worker that owes this reply."""

    @abstractmethod
    def close(self) -> None: ...


def split(count: int, parts: int) -> list[range]:
    """Even shares of `range(count)`, none of them empty."""
    parts = min(parts, count)
    return [range(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
