"""Where a pipeline's time goes. All times are nanoseconds."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

_LIGHT = 2_000_000  # after a batch this quick, reading the clocks would show,
_STRIDE = 16  # so only one in so many is timed


class Span(NamedTuple):
    """What one thread did for a while, by `time.perf_counter_ns`."""

    name: str
    thread: str
    start: int
    stop: int


class _Own(threading.local):
    mark = 0  # the thread's CPU time, as far as it is accounted for
    work = planning = 0  # of the latest batch that was timed
    weight = 1  # the batches that this one stands for
    untimed = 0


class Meter:
    """Sums by operator: `work` is time in its kernels and on its samples, `planning` its Python per batch."""

    def __init__(self) -> None:
        self.work: defaultdict[str, int] = defaultdict(int)
        self.planning: defaultdict[str, int] = defaultdict(int)
        self.spans: list[Span] | None = None  # a list, while a trace is wanted
        self.own = _Own()

    def clear(self) -> None:
        self.work.clear()
        self.planning.clear()

    def start_batch(self) -> None:
        own = self.own
        if 0 < own.work + own.planning < _LIGHT and own.untimed < _STRIDE - 1 and self.spans is None:
            own.weight, own.untimed = 0, own.untimed + 1
        else:
            own.weight, own.untimed = own.untimed + 1, 0
            own.mark, own.work, own.planning = time.thread_time_ns(), 0, 0

    def planned(self, operator: str) -> None:
        """Charges this thread's CPU time since the last call."""
        if (own := self.own).weight:
            now = time.thread_time_ns()
            spent, own.mark = max(now - own.mark, 0), now
            self.planning[operator] += spent * own.weight
            own.planning += spent

    def worked(self, operator: str, duration: int, on_this_thread: bool) -> None:
        self.work[operator] += duration * self.own.weight
        self.own.work += duration
        if on_this_thread:
            self.own.mark += duration

    @contextmanager
    def working(self, operator: str) -> Iterator[None]:
        """Counts as work a block in which this thread runs a user's code, or waits for processes that do."""
        start, cpu = time.perf_counter_ns(), time.thread_time_ns()
        try:
            yield
        finally:
            self.worked(operator, time.perf_counter_ns() - start, on_this_thread=False)
            self.own.mark += time.thread_time_ns() - cpu

    def note(self, name: str, start: int) -> int:
        """The time since `start`, which a trace shows as a span of this thread."""
        now = time.perf_counter_ns()
        if self.spans is not None:
            self.spans.append(Span(name, threading.current_thread().name, start, now))
        return now - start
