"""Threads in the place of worker processes."""

import threading
import weakref
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from feedline._sources.workers.desk import IN_THIS_PROCESS
from feedline._sources.workers.team import POLL, Reply, Team

Tasks = SimpleQueue[tuple[Reply, tuple[Any, ...]] | None]


def _serve(work: Callable[..., Any], tasks: Tasks, stopped: threading.Event) -> None:
    while (item := tasks.get()) and not stopped.is_set():
        reply, task = item
        try:
            reply.value = work(IN_THIS_PROCESS, *task)
        except BaseException as error:  # it travels to the caller like a result
            reply.error = error
        reply.done.set()
        del item, reply


def _stop(queues: list[Tasks], stopped: threading.Event) -> None:
    stopped.set()
    for tasks in queues:
        tasks.put(None)


class Threads(Team):
    def __init__(self, work: Callable[..., Any], size: int) -> None:
        super().__init__(size)
        self._queues: list[Tasks] = [SimpleQueue() for _ in range(size)]
        stopped = threading.Event()
        self._stop = weakref.finalize(self, _stop, self._queues, stopped)
        for number, tasks in enumerate(self._queues):
            name = f"feedline-source-{number}"
            threading.Thread(target=_serve, args=(work, tasks, stopped), name=name, daemon=True).start()

    def _send(self, reply: Reply, task: tuple[Any, ...]) -> None:
        self._queues[reply.worker].put((reply, task))

    def _poll(self, reply: Reply) -> bool:
        return reply.done.wait(POLL)

    def describe(self, reply: Reply) -> str:
        return f"the thread feedline-source-{reply.worker}"

    def close(self) -> None:
        self._is_closed = True
        self._stop()
