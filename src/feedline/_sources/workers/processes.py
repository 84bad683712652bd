"""Worker processes, as the parent sees them. It needs no thread for them: whoever waits, receives."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from multiprocessing import forkserver, resource_tracker
from typing import Any

from feedline._core.memory import Pool
from feedline._sources.workers.child import serve
from feedline._sources.workers.pickling import Pickled
from feedline._sources.workers.team import POLL, Reply, Team
from feedline._sources.workers.threads import Threads
from feedline._sources.workers.transport import Receiver, unpack

_GRACE = 0.5  # seconds for workers to leave by themselves
_workers: "weakref.WeakSet[_Worker]" = weakref.WeakSet()


def _disown_all() -> None:
    for worker in list(_workers):
        worker.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)


@contextlib.contextmanager
def _interrupts_held(method: str) -> Iterator[None]:
    """A child inherits the mask, so Ctrl-C cannot hit it before it has begun to ignore that."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    if method != "fork":  # these helpers serve the whole program, and must not inherit it
        (forkserver if method == "forkserver" else resource_tracker).ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class _Worker:
    def __init__(self, context: Any, number: int, work: Callable[..., Any] | None, pool: Pool) -> None:
        self.connection, theirs = context.Pipe()
        their_lifeline, self._lifeline = context.Pipe(duplex=False)
        self.receiver = Receiver(self.connection, pool)
        self.owed: deque[Reply] = deque()
        self.sending, self.receiving = threading.RLock(), threading.RLock()
        self.has_answered = False
        self.process = context.Process(
            target=serve, args=(theirs, their_lifeline, number, work), name=f"feedline-{number}", daemon=True
        )
        _workers.add(self)
        with theirs, their_lifeline:
            self.process.start()

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self.connection.close()

    def release(self) -> None:
        self.hang_up()
        self._lifeline.close()
        self.receiver.close()

    def disown(self) -> None:
        """In a forked child, whose copies of the pipes would keep the worker from noticing its parent's end."""
        self.release()
        _workers.discard(self)
        # Or the child would terminate the worker when it exits.
        getattr(multiprocessing.process, "_children", set()).discard(self.process)


def _dismiss(workers: list[_Worker], pid: int) -> None:
    if pid != os.getpid():
        return
    for worker in workers:
        # A thread that waits must not find its descriptor given to another file.
        with _at_rest(worker):
            worker.hang_up()
    deadline = time.monotonic() + _GRACE
    for worker in workers:
        worker.process.join(max(0.0, deadline - time.monotonic()))
        if worker.process.exitcode is None:
            worker.process.kill()
            worker.process.join(_GRACE)
        worker.release()
    workers.clear()


@contextlib.contextmanager
def _at_rest(worker: _Worker) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for lock in (worker.receiving, worker.sending):
            if lock.acquire(timeout=_GRACE):
                stack.callback(lock.release)
        yield


class Processes(Team):
    def __init__(self, work: Callable[..., Any], size: int, method: str, pickled: bytes | None) -> None:
        super().__init__(size)
        self._method, self._pool = method, Pool()
        self._death, self._is_torn = "", False
        self._workers: list[_Worker] = []
        hired: list[_Worker] = []
        self._dismiss = weakref.finalize(self, _dismiss, hired, self._pid)
        context = multiprocessing.get_context(method)
        for number in range(size):
            with _interrupts_held(method):
                hired.append(_Worker(context, number, None if pickled else work, self._pool))
        self._workers += hired
        for worker in self._workers if pickled else ():
            with contextlib.suppress(OSError):  # its death is reported to whoever waits for it
                worker.connection.send_bytes(pickled)

    @property
    def is_usable(self) -> bool:
        return super().is_usable and not self._is_torn

    @contextlib.contextmanager
    def _in_one_piece(self) -> Iterator[None]:
        """After Ctrl-C in the middle of a message, nobody knows where the next one starts."""
        try:
            yield
        except (EOFError, ConnectionError):
            raise
        except BaseException:
            self._is_torn = True
            raise

    def _send(self, reply: Reply, task: tuple[Any, ...]) -> None:
        worker = self._workers[reply.worker]
        if not reply.worker:
            self._pool.tick()
        with worker.sending, contextlib.suppress(OSError), self._in_one_piece():
            taken = {each.slot for each in tuple(worker.owed)}
            reply.slot = min(set(range(len(taken) + 1)) - taken)
            worker.owed.append(reply)
            worker.connection.send((reply.slot, task))

    def _poll(self, reply: Reply) -> bool:
        worker = self._workers[reply.worker]
        if not worker.receiving.acquire(timeout=POLL):
            return False
        try:
            if reply.done.is_set() or self._is_closed:
                return True
            if not self._death and worker.connection.poll(POLL):
                self._receive(worker)
                return True
        except (EOFError, ConnectionError):
            worker.process.join(_GRACE)
            self._death = self._obituary(worker)
        finally:
            worker.receiving.release()
        if not self._is_closed:
            self._notice_deaths()
        return False

    def _receive(self, worker: _Worker) -> None:
        with self._in_one_piece():
            reply = worker.owed[0]
            pieces = worker.receiver.receive(reply.slot)
            try:
                reply.value, reply.error = unpack(*pieces)
            except Exception as error:
                reply.error = error
            worker.owed.popleft()
            worker.has_answered = True
            reply.done.set()

    def _notice_deaths(self) -> None:
        for worker in self._workers:
            if not self._death and worker.process.exitcode is not None:
                self._death = self._obituary(worker)
        if self._death:
            raise RuntimeError(self._death)

    def _obituary(self, worker: _Worker) -> str:
        code, advice = worker.process.exitcode, ""
        if code is None:
            how = "closed its connection"
        elif code < 0:
            how = f"was killed by signal {-code} ({signal.strsignal(-code)})"
            advice = "; the system does that when memory runs out" if -code == signal.SIGKILL else ""
        else:
            how = f"exited with code {code}"
            if self._method != "fork" and not worker.has_answered:
                advice = (
                    f"; with {self._method}, a script must do its work under `if __name__ == '__main__':`"
                )
        return f"worker process {worker.process.pid} {how}{advice}. Make a new pipeline to go on"

    def shared_memory(self) -> list[int]:
        return [size for worker in self._workers for size in worker.receiver.sizes()]

    def describe(self, reply: Reply) -> str:
        return f"worker process {self._workers[reply.worker].process.pid}"

    def close(self) -> None:
        self._is_closed = True
        self._dismiss()


def start_team(work: Callable[..., Any], size: int, method: str, pickler: Any = None) -> Team:
    """`method` is a start method of `multiprocessing`, or "thread"."""
    if method == "thread" or multiprocessing.current_process().daemon:  # a daemon may have no children
        return Threads(work, size)
    if method not in multiprocessing.get_all_start_methods():
        method = "spawn"
    if method == "fork":
        return Processes(work, size, method, None)
    try:
        pickled = pickle.dumps(Pickled(work, pickler))
    except Exception as error:
        error.add_note(f"The start method {method!r} has to pickle the source; 'fork' does not.")
        raise
    return Processes(work, size, method, pickled)
