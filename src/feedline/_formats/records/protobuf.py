"""A batch of protocol buffers, taken apart where they lie in memory."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from feedline._core.batch import Dense, Stored, Strided, packed_strides
from feedline._core.errors import DataError, refuse
from feedline._core.memory import address_of
from feedline._kernels import protobuf
from feedline._kernels.jit import Kernel

_BYTES = np.dtype(np.uint8)
_WORTH_THE_GIL = 1 << 20  # bytes of numbers


def in_place(addresses: np.ndarray, counts: np.ndarray, owner: object, dtype: np.dtype = _BYTES) -> Strided:
    """One-dimensional samples, in memory that has slack."""
    return Strided(
        addresses, counts[:, None], np.full((len(counts), 1), dtype.itemsize), dtype, "", owner, True
    )


def split_up(values: np.ndarray, counts: np.ndarray, row: tuple[int, ...] = ()) -> Stored:
    """Samples of `counts` rows each, which follow one another in `values`."""
    if not np.count_nonzero(counts != counts[0]):
        return Dense(values.reshape(len(counts), int(counts[0]), *row))
    shapes = np.empty((len(counts), 1 + len(row)), np.int64)
    shapes[:, 0], shapes[:, 1:] = counts, row
    sizes = shapes.prod(axis=1) * values.itemsize
    addresses = sizes.cumsum() - sizes + address_of(values)
    return Strided(
        addresses, shapes, packed_strides(shapes, values.itemsize), values.dtype, "", values, False
    )


@dataclass(slots=True)
class Messages:
    """Every method raises `SampleErrors` for the messages that it finds malformed."""

    spans: np.ndarray  # for each: address, size (-1 if it is absent), and how often its field occurs
    owner: object
    title: str  # of the outermost message

    @classmethod
    def at(cls, addresses: np.ndarray, sizes: np.ndarray, owner: object, title: str) -> Messages:
        spans = np.empty((len(sizes), 3), np.int64)
        spans[:, 0], spans[:, 1], spans[:, 2] = addresses, sizes, 1
        return cls(spans, owner, title)

    @classmethod
    def single(cls, data: np.ndarray, title: str) -> Messages:
        return cls(np.array([[address_of(data), len(data), 1]]), data, title)

    def __len__(self) -> int:
        return len(self.spans)

    @property
    def sizes(self) -> np.ndarray:
        return self.spans[:, 1]

    @property
    def occurrences(self) -> np.ndarray:
        return self.spans[:, 2]

    def _refuse(self, counts: np.ndarray) -> None:
        refuse(counts < 0, lambda _: f"the record is damaged, or is not a {self.title}", DataError)

    def _find(self, kernel: Kernel, *what: int) -> Messages:
        out = np.empty_like(self.spans)
        if kernel(address_of(self.spans), len(out), *what, address_of(out)):
            self._refuse(out[:, 2])
        return Messages(out, self.owner, self.title)

    def field(self, number: int, nth: int = -1) -> Messages:
        """A message or a string; of several, the last or the nth."""
        return self._find(protobuf.find, number << 3 | protobuf.DELIMITED, nth)

    def choice(self, last: int) -> tuple[Messages, np.ndarray]:
        """The message in a `oneof` of the fields 1 to `last`, and the number of its field, or 0."""
        chosen = self._find(protobuf.find_choice, last)
        numbers = chosen.spans[:, 2].copy()
        chosen.spans[:, 2] = numbers > 0
        return chosen, numbers

    def integer(self, number: int, default: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The values, and whether each is present."""
        spans = self._find(protobuf.find, number << 3 | protobuf.VARINT, -1).spans
        return np.where(spans[:, 1] < 0, default, spans[:, 0]), spans[:, 1] >= 0

    def entry(self, key: bytes) -> Messages:
        """The value under a key of the map that is field 1 of field 1."""
        text = np.frombuffer(key, np.uint8)
        return self._find(protobuf.find_entry, address_of(text), len(key))

    def numbers(self, number: int, dtype: type[np.number]) -> tuple[np.ndarray, np.ndarray]:
        """All values of a repeated field of integers or float32, and how many each message has."""
        is_float, counts = dtype is np.float32, np.empty(len(self), np.int64)
        wire = protobuf.FIXED32 if is_float else protobuf.VARINT
        decode = protobuf.numbers if self.sizes.sum() < _WORTH_THE_GIL else protobuf.numbers.without_gil
        if decode(address_of(self.spans), len(self), number, wire, address_of(counts), 0):
            self._refuse(counts)
        values = np.empty(int(counts.sum()), np.float32 if is_float else np.int64)
        decode(address_of(self.spans), len(self), number, wire, address_of(counts), address_of(values))
        return values.astype(dtype, copy=False), counts

    def as_bytes(self) -> Strided:
        """Those that are absent are empty."""
        return in_place(self.spans[:, 0], np.maximum(self.sizes, 0), self.owner)
