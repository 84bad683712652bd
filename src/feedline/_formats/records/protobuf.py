"""A batch of protocol buffers, taken apart where they lie in memory."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from feedline._core.batch import Dense, Stored, Strided, packed_strides
from feedline._core.errors import DataError, refuse
from feedline._core.memory import address_of
from feedline._kernels import protobuf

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


@dataclass(frozen=True)
class Messages:
    """Every method raises `SampleErrors` for the messages that it finds malformed."""

    spans: np.ndarray  # a row of address and size each; the size of an absent one is -1
    owner: object
    title: str  # of the outermost message
    occurrences: np.ndarray | None = None  # of the field that these came from

    @classmethod
    def at(cls, addresses: np.ndarray, sizes: np.ndarray, owner: object, title: str) -> Messages:
        return cls(np.column_stack([addresses, sizes]), owner, title)

    def __len__(self) -> int:
        return len(self.spans)

    @property
    def sizes(self) -> np.ndarray:
        return self.spans[:, 1]

    def _check(self, counts: np.ndarray) -> None:
        refuse(counts < 0, lambda _: f"the record is damaged, or is not a {self.title}", DataError)

    def _found(self, out: np.ndarray) -> Messages:
        self._check(out[:, 2])
        return replace(self, spans=out[:, :2].copy(), occurrences=out[:, 2])

    def _find(self, tag: int, nth: int) -> Messages:
        out = np.empty((len(self), 3), np.int64)
        protobuf.find(address_of(self.spans), len(self), tag, nth, address_of(out))
        return self._found(out)

    def field(self, number: int, nth: int = -1) -> Messages:
        """A message or a string; of several, the last or the nth."""
        return self._find(number << 3 | protobuf.DELIMITED, nth)

    def integer(self, number: int, default: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The values, and whether each is present."""
        spans = self._find(number << 3 | protobuf.VARINT, -1).spans
        return np.where(spans[:, 1] < 0, default, spans[:, 0]), spans[:, 1] >= 0

    def entry(self, key: bytes) -> Messages:
        """The value under a key of the map that is field 1 of field 1."""
        out, text = np.empty((len(self), 3), np.int64), np.frombuffer(key, np.uint8)
        protobuf.find_entry(address_of(self.spans), len(self), address_of(text), len(key), address_of(out))
        return self._found(out)

    def numbers(self, number: int, dtype: type[np.number]) -> tuple[np.ndarray, np.ndarray]:
        """All values of a repeated field of integers or float32, and how many each message has."""
        is_float, counts = dtype is np.float32, np.empty(len(self), np.int64)
        wire = protobuf.FIXED32 if is_float else protobuf.VARINT
        decode = protobuf.numbers if self.sizes.sum() < _WORTH_THE_GIL else protobuf.numbers.without_gil
        decode(address_of(self.spans), len(self), number, wire, address_of(counts), 0)
        self._check(counts)
        values = np.empty(int(counts.sum()), np.float32 if is_float else np.int64)
        decode(address_of(self.spans), len(self), number, wire, address_of(counts), address_of(values))
        return values.astype(dtype, copy=False), counts

    def as_bytes(self) -> Strided:
        """Those that are absent are empty."""
        return in_place(self.spans[:, 0], np.maximum(self.sizes, 0), self.owner)
