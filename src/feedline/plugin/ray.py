"""Computes a `Loader`'s batches on the CPU nodes of a Ray cluster."""

from __future__ import annotations

import itertools
import logging
import os
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from typing import Any, Self

from feedline._core.checks import integer
from feedline._core.extras import require
from feedline._core.version import VERSION
from feedline._loader.executor import Connection, Executor
from feedline._loader.outpost import Outpost, Reply, Request
from feedline._runtime.waiting import POLL
from feedline._sources.workers.errors import Portable

ray = require("ray", "ray")

__all__ = ["RayExecutor"]

_log = logging.getLogger("feedline")
_CALLS_AT_ONCE = 4  # in one worker, so that planning and sending overlap with other batches' work
_MOST_LOSSES = 3  # in a row, before they stop passing for bad luck
_OUR_OPTIONS = ("num_cpus", "max_concurrency", "max_restarts", "max_task_retries", "name", "lifetime")


class _Actor:
    """Errors are returned, not raised, so that whatever Ray raises means that the worker is lost."""

    def __init__(self) -> None:
        self._outposts: dict[int, Outpost] = {}

    def open(self, key: int, version: str, shipped: bytes, threads: int) -> tuple[str, Portable | None]:
        name = f"process {os.getpid()} on {socket.gethostname()}"
        try:
            if version != VERSION:
                raise RuntimeError(f"the trainer has feedline {version}, and a worker {VERSION}")
            self._outposts[key] = Outpost(shipped, threads)
        except Exception as error:
            return name, Portable(error)
        return name, None

    def compute(self, key: int, request: Request) -> Reply | Portable:
        try:
            return self._outposts[key].compute(request)
        except Exception as error:
            return Portable(error)

    def forget(self, key: int, _opened: object) -> None:
        """Ray calls this only when its second argument, the result of `open`, is there."""
        if outpost := self._outposts.pop(key, None):
            outpost.close()


@dataclass(eq=False)
class _Worker:
    actor: Any
    failed_starts: int  # of those that it replaces
    name: str = ""  # once it has answered
    is_lost: bool = False
    last_asked: float = 0
    asked: dict[Future, float] = field(default_factory=dict)  # and when

    def burden(self, overdue: float) -> tuple[bool, int, float]:
        self.asked = {future: start for future, start in self.asked.items() if not future.done()}
        return any(start < overdue for start in self.asked.values()), len(self.asked), self.last_asked


class RayExecutor(Executor):
    """Starts `workers` actors, each with `threads` CPUs, on the cluster that `ray.init` has connected to.

    Pass it to a `Loader` as `executor`. Several Loaders may share it.

    - `in_flight` is the most batches that a Loader has under way or waiting, by default `2 * workers + 1`.
    - `resend_after` is the seconds after which a batch that has not come is asked of another worker too.
    - Other keywords are Ray's options for the actors, such as `resources` or `runtime_env`.
    """

    def __init__(
        self,
        workers: int = 1,
        threads: int = 1,
        *,
        in_flight: int | None = None,
        resend_after: float = 10.0,
        **actor_options: Any,
    ) -> None:
        workers, self._threads = integer("workers", workers, 1), integer("threads", threads, 1)
        self._in_flight = 2 * workers + 1 if in_flight is None else integer("in_flight", in_flight, 1)
        if not isinstance(resend_after, int | float) or not resend_after > 0:
            raise ValueError(f"resend_after must be a number of seconds above 0, not {resend_after!r}")
        if taken := [name for name in _OUR_OPTIONS if name in actor_options]:
            raise TypeError(
                f"RayExecutor decides its actors' {taken[0]} itself; `threads` says how many CPUs"
            )
        if not ray.is_initialized():
            raise RuntimeError("RayExecutor needs a cluster; call ray.init first")
        self._resend_after, self._pid, self._is_closed = float(resend_after), os.getpid(), False
        self._session = ray.get_runtime_context().get_worker_id()
        self._start = (
            ray.remote(_Actor)
            .options(num_cpus=self._threads, max_concurrency=_CALLS_AT_ONCE, **actor_options)
            .remote
        )
        self._lock, self._keys = threading.Lock(), itertools.count()
        self._workers = [_Worker(self._start(), 0) for _ in range(workers)]

    def close(self) -> None:
        """Ends the actors, which otherwise happens when the executor and its pipelines are gone."""
        if not self._why_unusable():
            with self._lock:
                self._is_closed = True
                for worker in self._workers:
                    ray.kill(worker.actor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise TypeError("a RayExecutor cannot be pickled; make one in each training process")

    def _why_unusable(self) -> str:
        """Asked before each use of Ray, which would otherwise start a new cluster of its own."""
        if self._pid != os.getpid():
            return "a RayExecutor does not survive a fork; make one in each training process"
        if self._is_closed:
            return "the RayExecutor is closed"
        if not ray.is_initialized() or ray.get_runtime_context().get_worker_id() != self._session:
            return "Ray was shut down, and the RayExecutor's workers with it"
        return ""

    def _check(self) -> None:
        if reason := self._why_unusable():
            raise RuntimeError(reason)

    def _connect(self, shipped: bytes) -> Connection:
        self._check()
        return _Connection(self, ray.put(shipped))  # or each actor's call would store a copy

    def _replace(self, worker: _Worker, cause: BaseException) -> None:
        """Call it with the lock."""
        self._check()
        if not worker.is_lost:
            failed_starts = 0 if worker.name else worker.failed_starts + 1
            if failed_starts >= _MOST_LOSSES:
                raise RuntimeError(
                    f"a Ray worker has failed to start {failed_starts} times: {cause}"
                ) from cause
            _log.warning(
                "a Ray worker is lost and is being replaced (%s): %s", worker.name or "starting", cause
            )
            worker.is_lost = True
            ray.kill(worker.actor)
            self._workers[self._workers.index(worker)] = _Worker(self._start(), failed_starts)


class _Connection(Connection):
    def __init__(self, executor: RayExecutor, shipped: Any) -> None:
        self._executor, self._shipped, self._key = executor, shipped, next(executor._keys)
        self._openings: dict[_Worker, tuple[Any, Future]] = {}
        self._counts: dict[str, dict[str, int]] = {}  # by worker
        self._batches = self._resent = 0

    def _is_ready(self, worker: _Worker) -> bool:
        executor = self._executor
        if worker not in self._openings:
            self._openings = {each: opening for each, opening in self._openings.items() if not each.is_lost}
            opened = worker.actor.open.remote(self._key, VERSION, self._shipped, executor._threads)
            self._openings[worker] = opened, opened.future()
        if not (future := self._openings[worker][1]).done():
            return False
        if cause := future.exception():
            executor._replace(worker, cause)
            return False
        worker.name, error = future.result()
        if error:
            del self._openings[worker]  # a later batch tries again
            error.add_note(f"A Ray worker, {worker.name}, could not open the pipeline.")
            raise error
        return True

    def _ask(self, request: Request, asked: dict[Future, _Worker]) -> bool:
        """Adds to `asked`, if any worker is ready. Those that are silent or have this batch come last."""
        executor, now = self._executor, time.monotonic()
        with executor._lock:
            if not (ready := list(filter(self._is_ready, executor._workers))):
                return False
            overdue = now - executor._resend_after
            worker = min(ready, key=lambda each: (each in asked.values(), each.burden(overdue)))
            future = worker.actor.compute.remote(self._key, request).future()
            worker.asked[future] = worker.last_asked = now
            asked[future] = worker
            return True

    def compute(self, request: Request, waiting: Callable[[str], None]) -> Reply:
        executor, patience = self._executor, self._executor._resend_after
        asked: dict[Future, _Worker] = {}
        next_ask, attempts, losses = 0.0, 0, 0
        while True:
            executor._check()
            if (not asked or time.monotonic() > next_ask) and self._ask(request, asked):
                next_ask, patience, attempts = time.monotonic() + patience, 2 * patience, attempts + 1
            waiting(self._delay(asked))
            if not asked:
                openings = [future for _, future in list(self._openings.values()) if not future.done()]
                wait(openings, POLL, FIRST_COMPLETED)
            for future in wait(asked, POLL, FIRST_COMPLETED).done:
                worker = asked.pop(future)
                if not (cause := future.exception()):
                    return self._accept(future.result(), worker, attempts)
                with executor._lock:
                    executor._replace(worker, cause)
                # A node takes all its workers with it, and a batch may try each of them in turn.
                if (losses := losses + 1) >= len(executor._workers) + _MOST_LOSSES:
                    raise RuntimeError(
                        f"{losses} Ray workers were lost while they had the same batch, so that batch may be "
                        f"what crashes them or fills their memory. The latest: {cause}"
                    ) from cause

    def _delay(self, asked: dict[Future, _Worker]) -> str:
        if asked:
            return f"the batch is with Ray, in {' and '.join(dict.fromkeys(each.name for each in asked.values()))}"
        return (
            f"no Ray worker is ready. Each needs {self._executor._threads} free CPUs on one node, which "
            "`ray status` shows, and then opens the readers"
        )

    def _accept(self, reply: Reply | BaseException, worker: _Worker, attempts: int) -> Reply:
        if isinstance(reply, BaseException):
            reply.add_note(f"That is a Ray worker, {worker.name}.")
            raise reply
        with self._executor._lock:
            worker.burden(0)  # lets go of the batch
            self._counts[worker.name] = reply.counts
            self._batches, self._resent = self._batches + 1, self._resent + attempts - 1
        # Every array, however small, keeps the whole reply in Ray's store, and this one outlives the others.
        return replace(reply, slots=reply.slots.copy())

    def counts(self) -> dict[str, int]:
        total = Counter(executor_batches=self._batches, executor_resent=self._resent)
        for counts in list(self._counts.values()):
            total.update(counts)
        return total

    def close(self) -> None:
        if not self._executor._why_unusable():
            for worker, (opened, _) in list(self._openings.items()):
                worker.actor.forget.remote(self._key, opened)
