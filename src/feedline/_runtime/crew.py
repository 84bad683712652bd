"""The threads and memory of one pipeline in one process.

Each batch in flight has a driver thread, which plans it in Python and sleeps while the workers run its tapes.
So a worker never waits for the GIL on behalf of planning.
"""

import os
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue

from feedline._core.shared import Shared
from feedline._kernels.jit import is_compiling
from feedline._tape.engine import Engine

_GRACE = 2.0  # seconds that closing waits for a thread that is stuck in a file or a user's function


class Crew:
    """Idle threads refer to nothing but this object, so a pipeline that is dropped gets collected."""

    def __init__(self, threads: int, drivers: int) -> None:
        self.engine, self.shared, self._pid = Engine(threads), Shared(), os.getpid()
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._drivers: list[threading.Thread] = []
        self._most_drivers = drivers
        self.submit = self._jobs.put  # not wrapped, since an interrupt could come at the start of the wrapper

    @property
    def is_inherited(self) -> bool:
        """Whether this is a forked child, which has none of the threads, while their locks may be held."""
        return self._pid != os.getpid()

    def staff(self, in_flight: int) -> None:
        """Adds a driver, if that many batches need one."""
        if len(self._drivers) < min(in_flight, self._most_drivers):
            driver = threading.Thread(
                target=self._drive, name=f"feedline-driver-{len(self._drivers)}", daemon=True
            )
            driver.start()
            self._drivers.append(driver)

    def _drive(self) -> None:
        while job := self._jobs.get():
            job()
            del job
        self._jobs.put(None)

    def close(self) -> None:
        if self.is_inherited:
            return
        if threading.current_thread().name.startswith(("feedline-driver", "feedline-worker")):
            # The garbage collector ran here, maybe under one of the locks that closing takes.
            threading.Thread(target=self.close, name="feedline-closer").start()
            return
        self._jobs.put(None)
        threads, deadline = [*self.engine.workers.stop(), *self._drivers], time.monotonic() + _GRACE
        for thread in threads:
            while thread.is_alive() and time.monotonic() < deadline:
                thread.join(0.05)
                if is_compiling():  # the interpreter must not exit under a running compiler
                    deadline = time.monotonic() + _GRACE
        self.engine.pool.clear()
        if not any(thread.is_alive() for thread in threads):  # or a kernel may still be using them
            self.shared.close()
