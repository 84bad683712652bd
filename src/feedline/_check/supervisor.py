"""Keeps worker processes busy, and outlives them: a file that kills or stalls one gets that as its verdict.

They are plain subprocesses, since `multiprocessing` would import the user's script again and
cannot be used from a daemon process.
"""

import contextlib
import json
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import Any

from feedline._check.verdicts import Item, Verdict

Job = tuple[Sequence[int], Sequence[Item]]  # some files or records, and their numbers

_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from feedline._check.worker import main; main()"
_TICK = 0.1  # seconds between looks at the workers
_START_TIMEOUT = 600  # it may include compiling
_EXIT_TIMEOUT = 1


class _Worker:
    def __init__(self) -> None:
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(os.fspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._printed,
            start_new_session=True,  # Ctrl-C is for the parent
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "PYTHONUTF8": str(sys.flags.utf8_mode)},
        )
        self.is_ready = self.has_stalled = False
        self.silence = 0.0  # seconds since its last line

    def send(self, message: object) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):  # `receive` will tell that it is dead
            self._process.stdin.write(pickle.dumps(message))
            self._process.stdin.flush()

    def receive(self) -> list[Verdict] | None:
        assert self._process.stdout
        line = self._process.stdout.readline()
        self.silence = 0.0
        if not line.endswith(b"\n"):
            return None
        if isinstance(answer := json.loads(line), str):
            raise RuntimeError(f"the check cannot go on: {answer}")
        return [Verdict(*fields) for fields in answer]

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> str:
        """Ends the process, and says what had become of it."""
        for stream in (self._process.stdin, self._process.stdout):
            with contextlib.suppress(OSError):
                assert stream
                stream.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_TIMEOUT)
        self.kill()
        status = self._process.wait()
        with self._printed as printed:
            printed.seek(max(0, printed.seek(0, os.SEEK_END) - 1000))
            last = printed.read().decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([signal.strsignal(-status) or "" if status < 0 else f"exit status {status}", *last])


class Supervisor:
    """A thread talks to each worker. The caller's thread watches the clock."""

    def __init__(self, jobs: Iterator[Job], options: Mapping[str, Any], timeout: float) -> None:
        self._jobs, self._options, self._timeout = jobs, options, timeout
        self._lock = threading.Lock()
        self._workers: set[_Worker] = set()
        self._is_over = False
        self._results: queue.SimpleQueue[list[Verdict] | Exception | None] = queue.SimpleQueue()

    def run(self, processes: int) -> Generator[list[Verdict], None, None]:
        """Verdicts, with the jobs' numbers for indices. Closing this generator ends the workers."""
        threads = [
            threading.Thread(target=self._serve, name="feedline-check", daemon=True) for _ in range(processes)
        ]
        try:
            for thread in threads:
                thread.start()
            last = time.monotonic()
            while processes:
                try:
                    result = self._results.get(timeout=_TICK)
                except queue.Empty:
                    result = []
                if isinstance(result, Exception):
                    raise result
                processes -= result is None
                if (now := time.monotonic()) - last >= _TICK:
                    self._watch(min(now - last, 1))  # time in which we were suspended does not count
                    last = now
                yield result or []
        finally:
            with self._lock:
                self._is_over = True
                for worker in self._workers:
                    worker.kill()
            deadline = time.monotonic() + _EXIT_TIMEOUT
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join(max(0, deadline - time.monotonic()))

    def _watch(self, elapsed: float) -> None:
        with self._lock:
            for worker in self._workers:
                worker.silence += elapsed
                if worker.silence > (self._timeout if worker.is_ready else _START_TIMEOUT):
                    worker.has_stalled = True
                    worker.kill()

    def _next_job(self) -> Job | None:
        with self._lock:
            return None if self._is_over else next(self._jobs, None)

    def _start(self) -> _Worker:
        with self._lock:
            if self._is_over:
                raise RuntimeError("the check was stopped")
            self._workers.add(worker := _Worker())
        worker.send(self._options)
        if worker.receive() is None:
            raise RuntimeError(f"a worker process of the check could not start: {self._retire(worker)}")
        worker.is_ready = True
        return worker

    def _retire(self, worker: _Worker) -> str:
        with self._lock:
            self._workers.discard(worker)
        return worker.close()

    def _serve(self) -> None:
        worker: _Worker | None = None
        again: list[Job] = []
        try:
            while job := (again.pop() if (is_retry := bool(again)) else self._next_job()):
                worker = worker or self._start()
                unanswered = self._ask(worker, job)
                if not unanswered:
                    continue
                dead, worker = worker, None
                fate = self._retire(dead)
                if not is_retry:  # only a file that does it again, alone, is to blame
                    again = [([number], [item]) for number, item in reversed(unanswered)]
                elif dead.has_stalled:
                    cause = f"stalled: no result within {self._timeout:g} s. If it is only slow, raise the timeout"
                    self._results.put([Verdict(job[0][0], cause)])
                else:
                    self._results.put([Verdict(job[0][0], f"crashed the decoder ({fate})")])
        except Exception as error:
            self._results.put(error)
        finally:
            if worker:
                self._retire(worker)
            self._results.put(None)

    def _ask(self, worker: _Worker, job: Job) -> list[tuple[int, Item]]:
        """Passes verdicts on as they come, and returns the files that got none."""
        unanswered = dict(enumerate(zip(*job, strict=True)))
        worker.send(job[1])
        while unanswered and (verdicts := worker.receive()) is not None:
            self._results.put([Verdict(unanswered.pop(each.index)[0], *each[1:]) for each in verdicts])
        return list(unanswered.values())
