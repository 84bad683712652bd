"""The life of a worker process."""

import contextlib
import os
import pickle
import random
import signal
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, NoReturn

import numpy as np

from feedline._sources.workers.desk import Desk
from feedline._sources.workers.errors import Portable
from feedline._sources.workers.transport import Sender, pack


def _seed_global_generators(seed: int) -> None:
    """Those that users' code draws from."""
    random.seed(seed)
    np.random.seed(seed % (1 << 32))
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


def _leave() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    os._exit(0)


def _die_with_parent(lifeline: Any) -> None:
    """Has Linux kill this process when the pipe closes, which works even while a C library holds the GIL."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
            fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _listen(connection: Any, messages: SimpleQueue[bytes]) -> None:
    """Keeps the parent from ever blocking on a task, and ends the process when the parent hangs up."""
    with contextlib.suppress(EOFError, OSError):
        while True:
            messages.put(connection.recv_bytes())
    _leave()


def _settle_in(number: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal signals the whole group; the parent decides
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a handler that was forked along is not meant for here
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    # Forked workers would all draw the same numbers.
    _seed_global_generators(int(np.random.randint(1 << 31)) + number)


def _rein_in_torch() -> None:
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # its OpenMP pool hangs after a fork, and the cores are spoken for


def _unpickled(data: bytes) -> Callable[..., Any]:
    try:
        return pickle.loads(data)
    except Exception as error:
        error.add_note("This happened while a worker unpickled the source.")
        failure = error

    def fail(*_: Any) -> NoReturn:
        raise failure

    return fail


def serve(connection: Any, lifeline: Any, number: int, work: Callable[..., Any] | None) -> None:
    """Answers each task by calling `work`. If that was not forked along, it is the first message."""
    _settle_in(number)
    _die_with_parent(lifeline)
    sender = Sender(connection)
    desk = Desk(sender.keep, Portable, _seed_global_generators)
    messages: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(connection, messages), daemon=True).start()
    work = _unpickled(messages.get()) if work is None else work
    _rein_in_torch()
    while True:
        slot, task = pickle.loads(messages.get())
        sender.begin(slot)
        try:
            answer = pack((work(desk, *task), None))
        except Exception as error:
            answer = pack((None, Portable(error)))
        try:
            sender.send(answer)
        except OSError:  # the parent is gone
            _leave()
        del answer
