"""The threads that run tapes."""

import ctypes
import threading
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._core.memory import Pool, address_of
from feedline._kernels import queue
from feedline._tape.meter import Meter, Span
from feedline._tape.tape import Tape

_new_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_free_lock = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyThread_free_lock", ctypes.pythonapi))
_take_lock = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)
_clock = getattr(ctypes.pythonapi, "PyTime_PerfCounterRaw", None) or ctypes.pythonapi._PyTime_GetPerfCounter
_Callback = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 4)


def _thread_name(worker: int) -> str:
    return f"feedline-worker-{worker}"


class Stopped(Exception):
    """The workers were stopped before a tape was done."""


class _Lock:
    address = 0  # if an interrupt comes before there is a lock

    def __init__(self, held: bool) -> None:
        self.address = _new_lock()
        if held:
            _take_lock(self.address, 0)

    def __del__(self, free: Callable[[int], None] = _free_lock) -> None:
        if self.address:
            free(self.address)


@dataclass(slots=True)
class Failure:
    error: BaseException
    operator: str


@dataclass(slots=True)
class Running:
    tape: Tape
    function: Callable[[int], None] | None
    record: "array[int]"  # as `queue` lays a tape out, and then a flag for each sample that has failed
    address: int  # of the record
    scratch: np.ndarray | None
    failures: dict[int, Failure]


class _Own(threading.local):
    is_alone = False  # this thread runs its tapes itself

    def __init__(self) -> None:
        self.done = _Lock(held=True)


class Workers:
    """`count` threads, started on first use, that stay in compiled code unless a sample needs Python."""

    def __init__(self, count: int, pool: Pool, meter: Meter) -> None:
        self.count, self._pool, self._meter = count, pool, meter
        self._running: dict[int, Running] = {}
        self._mutex, self.own = _Lock(held=False), _Own()
        self._left: Running | None = None  # the tape that nobody has waited for yet
        self._left_done = _Lock(held=True)
        self._starting = threading.Lock()
        self._threads: list[threading.Thread] = []
        self._posts = [threading.Lock() for _ in range(count)]  # each is taken by one thread, for good
        self._is_started = False
        self._callback: Any = None
        self._queue = np.zeros(queue.SLEEPERS // 8 + count, np.int64)
        self._queue[queue.MUTEX // 8] = self._mutex.address
        self._queue[queue.CLOCK // 8] = ctypes.cast(_clock, ctypes.c_void_p).value or 0
        # The last row is for a thread that works alone. Rows so wide share no cache line.
        self._activities = np.zeros((count + 1, 16), np.int64)
        self._address, self._activities_address = address_of(self._queue), address_of(self._activities)

    def run(self, tape: Tape) -> dict[int, Failure]:
        """Runs a tape to its end, and returns the samples that failed."""
        return self._run(tape, None) if tape.steps else {}

    def map(self, function: Callable[[int], None], tape: Tape) -> dict[int, Failure]:
        """Calls `function(sample)`, with the GIL, for each sample of a tape that has no steps."""
        return self._run(tape, function)

    def _run(self, tape: Tape, function: Callable[[int], None] | None) -> dict[int, Failure]:
        if not tape.count:
            return {}
        spans = None if self._meter.spans is None else np.zeros((-(-tape.count // tape.chunk), 3), np.int64)
        running = self._lay_out(tape, function, self.own.done, spans)
        self._running[running.address] = running
        try:
            if self.own.is_alone:
                self._run_here(tape, running.address)
            elif queue.submit.without_gil(self._address, running.address, True):
                raise Stopped
        finally:
            del self._running[running.address]
        if self._meter.own.weight:
            first, step = (queue.STEPS + queue.ELAPSED) // 8, queue.STEP_SIZE // 8
            self._account(tape, running.record[first : -tape.count : step], spans)
        return running.failures

    def leave(self, tape: Tape) -> Running:
        """Gives one worker a tape that needs no Python, and does not wait for it. `settle` does.

        Only one thread may do this. The tape must keep all its memory alive.
        """
        if self._left:
            self.settle(self._left)
        tape.chunk = tape.count
        self._left = running = self._lay_out(tape, None, self._left_done, None)
        self._running[running.address] = running
        queue.submit(self._address, running.address, False)
        return running

    def settle(self, running: Running) -> None:
        """Waits for a tape that was left. After an interrupt it may be called again."""
        if running is self._left:
            queue.wait.without_gil(running.address)
            self._running.pop(running.address, None)
            self._left = None

    def _lay_out(
        self, tape: Tape, function: Callable[[int], None] | None, done: _Lock, spans: np.ndarray | None
    ) -> Running:
        steps = [0] * (queue.STEP_SIZE // 8) if function else []
        for step in tape.steps:
            kernel, rows = step.kernel, step.rows
            steps += kernel.address, address_of(rows), 8 * rows.shape[1], kernel.address_mask, 0
        if not self._is_started:
            self._start()
        scratch = self._pool.allocate(tape.scratch_size * self.count) if tape.has_scratch else None
        head = [0, 0, tape.count, tape.count, tape.chunk, tape.urgent, done.address, 0]
        head += 0 if spans is None else address_of(spans), 0 if scratch is None else address_of(scratch)
        record = array("q", [*head, tape.scratch_size, 0, len(tape.steps) or 1, *steps])
        size = len(record)
        record.frombytes(bytes(8 * tape.count))
        address = record.buffer_info()[0]
        record[queue.FAILED // 8] = address + 8 * size
        return Running(tape, function, record, address, scratch, {})

    def _run_here(self, tape: Tape, address: int) -> None:
        run, activity = queue.run_chunk.without_gil, self._activity(self.count)
        for start in range(0, tape.count, tape.chunk):
            run(self._address, address, 0, activity, start, min(start + tape.chunk, tape.count))

    def _activity(self, worker: int) -> int:
        return self._activities_address + worker * self._activities.strides[0]

    def _account(self, tape: Tape, elapsed: Sequence[int], spans: np.ndarray | None) -> None:
        operators = [step.operator or tape.operator for step in tape.steps] or [tape.operator]
        for operator, duration in zip(operators, elapsed, strict=True):
            self._meter.worked(operator, duration, self.own.is_alone)
        if spans is not None and (trace := self._meter.spans) is not None:
            name = " > ".join(dict.fromkeys(operators))
            for worker, start, stop in spans.tolist():
                thread = threading.current_thread().name if self.own.is_alone else _thread_name(worker)
                trace.append(Span(name, thread, start, stop))

    def _start(self) -> None:
        """After an interrupt it starts all threads again, and those whose post is taken end at once."""
        serve = queue.serve.without_gil

        def work(worker: int) -> None:
            if self._posts[worker].acquire(blocking=False):
                wake_up = _Lock(held=True)
                serve(self._address, worker, self._activity(worker), wake_up.address)

        with self._starting:
            if self._is_started or self.stopped:
                return
            self._callback = callback = self._callback or _Callback(self._python_step)
            self._queue[queue.PYTHON // 8] = ctypes.cast(callback, ctypes.c_void_p).value or 0
            self._queue[queue.RUN_CHUNK // 8] = queue.run_chunk.address
            for worker in range(self.count):
                thread = threading.Thread(target=work, args=(worker,), name=_thread_name(worker), daemon=True)
                self._threads.append(thread)
                thread.start()
            self._is_started = True

    def _python_step(self, activity: int, start: int, stop: int, status: int) -> int:
        doing = self._activities[(activity - self._activities_address) // self._activities.strides[0]]
        running = self._running[int(doing[queue.ON_TAPE // 8])]
        step = None if running.function else running.tape.steps[doing[queue.ON_STEP // 8]]
        for sample in range(start, stop):
            if self.stopped:
                break
            doing[queue.ON_SAMPLE // 8] = sample
            try:
                if running.function:
                    running.function(sample)
                elif step and step.recover:
                    arguments = zip(step.kernel.parameters, step.rows[sample].tolist(), strict=True)
                    step.recover(sample, status, dict(arguments))
                else:
                    raise RuntimeError(f"a kernel failed with status {status}")
            except BaseException as error:  # it travels to the caller like a result
                running.failures[sample] = Failure(error, step.operator if step else "")
                running.record[sample - running.tape.count] = 1
        return 0

    def activities(self) -> list[str]:
        """What each busy worker is on."""
        lines = []
        for worker, (address, number, sample) in enumerate(self._activities[:, :3].tolist()):
            if (running := self._running.get(address)) and sample < running.tape.count:
                tape = running.tape
                operator = tape.steps[number].operator if number < len(tape.steps) else ""
                source = tape.sources(sample) if tape.sources else f"sample {sample}"
                lines.append(f"thread {worker} is in {operator or tape.operator}, on {source}")
        return lines

    @property
    def stopped(self) -> bool:
        return bool(self._queue[queue.STOPPED // 8])

    def stop(self) -> list[threading.Thread]:
        """Abandons all tapes, and returns the threads, each of which ends after its current sample."""
        with self._starting:
            if self._threads:
                queue.submit.without_gil(self._address, 0, False)
            else:
                self._queue[queue.STOPPED // 8] = 1
        return self._threads
