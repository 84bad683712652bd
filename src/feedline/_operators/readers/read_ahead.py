"""Remote reads that are started before their batch is, and kept until it has come."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Sequence
from concurrent import futures
from dataclasses import dataclass

import numpy as np

from feedline._core.errors import DataError, SampleErrors
from feedline._core.shared import Shared
from feedline._formats import storage
from feedline._formats.storage import Request
from feedline._schema.context import Context
from feedline._tape.workers import Stopped

BUDGET = 64 << 20  # bytes to look ahead by
MOST_SINGLE_SAMPLES = 256  # to look ahead by, where each is a request
_BATCHES_IN_FLIGHT = 16  # more than this, and the earliest may have to ask again
_POLL = 0.1


@dataclass(slots=True)
class _Held:
    future: futures.Future[np.ndarray]
    wanted: int = 0  # by so many samples


class ReadAhead:
    """It only saves time: whatever is not here when it is needed is requested then."""

    def __init__(self, limit: int) -> None:
        self._limit, self._lock = limit, threading.Lock()
        self._held: OrderedDict[Request, _Held] = OrderedDict()
        self._wanted = self._largest_batch = self._started = 0

    @classmethod
    def of(cls, shared: Shared, table: object, limit: int) -> "ReadAhead":
        return shared.resource(("read ahead", id(table)), lambda: cls(limit))

    def _start(self, request: Request) -> futures.Future[np.ndarray]:
        self._started += 1
        return storage.fetch(request, self._limit)

    def expect(self, requests: Sequence[Request], look_ahead: int) -> None:
        """One request per sample; those that are equal are made once."""
        with self._lock:
            for request, count in Counter(requests).items():
                if request not in self._held:
                    self._held[request] = _Held(self._start(request))
                self._held[request].wanted += count
                self._held.move_to_end(request)
            self._wanted += len(requests)
            most = len(requests) + look_ahead + _BATCHES_IN_FLIGHT * max(self._largest_batch, len(requests))
            while self._wanted > most:  # what was expected has not come
                self._wanted -= self._held.popitem(last=False)[1].wanted

    def has(self, request: Request) -> bool:
        return request in self._held

    def _take(self, request: Request, count: int) -> futures.Future[np.ndarray]:
        if (held := self._held.get(request)) is None:
            return self._start(request)
        if held.future.done() and held.future.exception():  # that may have been long ago
            held.future = self._start(request)
        self._wanted -= min(count, held.wanted)
        held.wanted -= count
        if held.wanted <= 0:
            del self._held[request]
        return held.future

    def collect(self, context: Context, requests: Sequence[Request]) -> list[np.ndarray]:
        """The bytes for each sample of a batch. They may be shared with other batches."""
        with self._lock:
            self._largest_batch = max(self._largest_batch, len(requests))
            taken = {request: self._take(request, count) for request, count in Counter(requests).items()}
        while futures.wait(taken.values(), _POLL).not_done:
            if context.engine.workers.stopped:
                for future in taken.values():
                    future.cancel()
                raise Stopped
        errors = {sample: error for sample, each in enumerate(requests) if (error := taken[each].exception())}
        for error in errors.values():
            if isinstance(error, storage.RemoteError):
                raise storage.RemoteError(str(error)) from error.__cause__
            if not isinstance(error, DataError):
                raise error
        if errors:
            for sample, request in enumerate(requests):  # the others are asked for again at once
                if sample not in errors:
                    self._put_back(request, taken[request])
            raise SampleErrors({sample: DataError(str(error)) for sample, error in errors.items()})
        return [taken[request].result() for request in requests]

    def _put_back(self, request: Request, future: futures.Future[np.ndarray]) -> None:
        with self._lock:
            self._held.setdefault(request, _Held(future)).wanted += 1
            self._wanted += 1

    def counts(self) -> dict[str, int]:
        return {"remote_reads": self._started}

    def close(self) -> None:
        with self._lock:
            while self._held:
                self._held.popitem()[1].future.cancel()
