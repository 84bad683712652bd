"""Batches on their way between machines: plain arrays, and as few bytes as will do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._core.batch import Batch, Dense, Ragged, Stored
from feedline._core.nested import Nested, map_value
from feedline._tape.convert import Converted
from feedline._tape.copy import Conversion
from feedline._tape.deferred import Deferred
from feedline._tape.elementwise import Formula


@dataclass(frozen=True)
class Parcel:
    """A stored batch in one array, which transports move without pickling it."""

    data: np.ndarray
    shapes: np.ndarray | None  # if they differ, and `data` is flat
    layout: str
    names: list[str] | None

    def open(self) -> Stored:
        batch: Stored
        if self.shapes is None:
            batch = Dense(self.data, self.layout)
        else:
            samples = np.split(self.data, self.shapes.prod(axis=1).cumsum()[:-1])
            batch = Ragged(list(map(np.reshape, samples, self.shapes.tolist())), self.layout)
        batch.sources = None if self.names is None else self.names.__getitem__
        return batch


def pack(value: Stored | Nested, with_names: bool = False) -> Any:
    """A parcel, or a `Nested` of them."""

    def parcel(batch: Stored) -> Any:
        names = list(map(batch.source, range(len(batch)))) if with_names and batch.sources else None
        if batch.is_uniform:
            return Parcel(np.ascontiguousarray(batch.stack()), None, batch.layout, names)
        return Parcel(np.concatenate(batch.samples(), axis=None), batch.shapes, batch.layout, names)

    return map_value(parcel, value)


def unpack(packed: Any) -> Stored | Nested:
    return map_value(Parcel.open, packed)


@dataclass(frozen=True)
class _Converting:
    inputs: Sequence["Ending"]
    dtype: np.dtype
    conversion: Conversion
    flips: np.ndarray | None
    axes: tuple[int, ...] | None
    layout: str

    def apply(self, inputs: Sequence[Batch], kept: np.ndarray) -> Deferred:
        conversion, flips = self.conversion._replace(terms=_rows(self.conversion.terms, kept)), self.flips
        return Converted(inputs[0], self.dtype, conversion, _rows(flips, kept), self.axes, self.layout)


@dataclass(frozen=True)
class _Calculating:
    inputs: Sequence["Ending"]
    steps: tuple[Any, ...]
    shapes: np.ndarray
    layout: str

    def apply(self, inputs: Sequence[Batch], kept: np.ndarray) -> Deferred:
        return Formula(inputs, self.steps, self.shapes[kept], self.layout)


# The cheap last steps of an output, which are left to the receiver. None stands for a batch that is sent.
Ending = _Converting | _Calculating | None


def _rows(array: np.ndarray | None, kept: np.ndarray) -> np.ndarray | None:
    return array if array is None or len(array) == 1 else array[kept]


def _size(batch: Batch) -> int:
    return int(batch.shapes.prod(axis=1).sum()) * batch.dtype.itemsize


def split(value: Any) -> tuple[Ending, list[Any]]:
    """Cuts a chain of conversions and arithmetic where it is narrowest. Gives what follows, and what is sent."""
    if type(value) not in (Converted, Formula):
        return None, [value]
    inputs = [value.input] if isinstance(value, Converted) else value.inputs
    for each in inputs:
        if isinstance(each, Deferred):  # so that a bad sample is reported as it is without the cut
            each.sources, each.operator = value.sources, each.operator or value.operator
    endings, parts = zip(*map(split, inputs), strict=True)
    sent = [part for some in parts for part in some]
    if sum(map(_size, sent)) >= _size(value):
        return None, [value]
    if isinstance(value, Formula):
        return _Calculating(endings, value.steps, value.shapes, value.layout), sent
    return _Converting(endings, value.dtype, value.conversion, value.flips, value.axes, value.layout), sent


def join(ending: Ending, sent: Iterator[Any], kept: np.ndarray) -> Any:
    """Undoes `split`. `kept` lists the samples that were not lost after it."""
    if ending is None:
        return next(sent)
    batch = ending.apply([join(each, sent, kept) for each in ending.inputs], kept)
    batch.operator = "the last steps"
    return batch
