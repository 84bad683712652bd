"""Sums, extremes and moments down the rows of matrices, and standardising by them."""

from typing import Any, Literal, NamedTuple

import numpy as np

from feedline._kernels.elements import decode, encode, held_as
from feedline._kernels.jit import Kernel
from feedline._kernels.variants import variant
from feedline._kernels.vectors import (
    Value,
    Variable,
    constant,
    elementwise,
    float32,
    float64,
    load,
    loop,
    maximum,
    minimum,
    repeat,
    select,
    store,
    sweep,
)

LANES = 32
_WIDTHS = LANES, 0
_LONG_ROW = 8 * LANES
_LARGEST_FLOAT = float(np.finfo(np.float32).max)

Statistic = Literal["min", "max", "sum", "mean", "variance", "std_dev"]


class Form(NamedTuple):
    source: str  # NumPy's names of the types
    target: str
    statistic: Statistic

    @property
    def working(self) -> np.dtype:
        source = np.dtype(self.source)
        if self.statistic in ("min", "max"):
            return np.dtype({"bool": "uint8", "float16": "float32"}.get(self.source, source))
        if self.statistic == "sum" and "f" not in (source.kind, np.dtype(self.target).kind):
            return np.dtype(np.int64)
        return np.dtype(np.float64)

    @property
    def start(self) -> Any:
        """For an extreme, the type's far end."""
        if self.statistic not in ("min", "max"):
            return 0
        if self.source == "bool":
            return int(self.statistic == "min")
        if self.working.kind == "f":
            return float(getattr(np.finfo(self.source), "max" if self.statistic == "min" else "min"))
        return getattr(np.iinfo(self.source), "max" if self.statistic == "min" else "min")


def reducer(form: Form) -> Kernel:
    return variant(_reduce_rows, form, 4)


def standardiser(source: str) -> Kernel:
    return variant(_standardise, source, 5)


def work_size(columns: int) -> int:
    return 16 * max(columns, LANES * min(columns, _LONG_ROW))


def _joined_width(rows: Value, columns: Value) -> Value:
    """Short rows are taken `LANES` at a time, as one long row."""
    return columns * select((rows >= LANES) & (columns < _LONG_ROW), LANES, 1)


def _reduce_rows(
    form: Form,
    source: Value,
    target: Value,
    work: Value,
    centres: Value,
    matrices: Value,
    rows: Value,
    columns: Value,
    centre_step: Value,
    divisor: Value,
) -> None:
    """Gives a result for each column of each matrix. An extreme passes over NaN, and integer sums wrap.

    Fewer than `LANES` rows are taken strictly in order, whatever their length. A variance is around the
    float64 `centres`, which are `centre_step` bytes apart, one for each result.
    """
    working, size = held_as(form.working.name), form.working.itemsize
    source_size, target_size = np.dtype(form.source).itemsize, np.dtype(form.target).itemsize
    is_spread = form.statistic in ("variance", "std_dev")
    width, count = _joined_width(rows, columns), rows * columns
    repeated = work + width * size

    def total(at: Value, lanes: int) -> Value:
        return load(work + at * size, working, lanes)

    def take_in(at: Value, value: Value) -> None:
        combine = {"min": minimum, "max": maximum}.get(form.statistic, Value.__add__)
        store(work + at * size, combine(value, total(at, value.lanes)))

    def term(row: Value, at: Value, lanes: int) -> Value:
        value = decode(load(row + at * source_size, held_as(form.source), lanes), form.source).to(working)
        if not is_spread:
            return value
        deviation = value - load(repeated + 8 * at, float64, lanes)
        return deviation * deviation

    def result(value: Value) -> Value:
        if is_spread or form.statistic == "mean":
            value = value / divisor
        if form.statistic == "std_dev":
            value = elementwise("sqrt", value)
        if value.is_real or form.target == "bool":
            return encode(value, form.target)
        return value.to(held_as(form.target))

    with loop(0, matrices) as matrix:
        first = matrix * columns
        for at, lanes in sweep(width, _WIDTHS):
            store(work + at * size, constant(form.start, working, lanes))
        if is_spread:
            with loop(0, width, columns) as start, loop(0, columns) as at:
                store(repeated + 8 * (start + at), load(centres + (first + at) * centre_step, float64))
        with loop(0, count, width) as done:
            row = source + (matrix * count + done) * source_size
            for at, lanes in sweep(minimum(width, count - done), _WIDTHS):
                take_in(at, term(row, at, lanes))
        left = Variable(width)
        with repeat(lambda: left.value > columns):
            left.value >>= 1
            for at, lanes in sweep(left.value, _WIDTHS):
                take_in(at, total(left.value + at, lanes))
        to = target + first * target_size
        for at, lanes in sweep(columns, _WIDTHS):
            store(to + at * target_size, result(total(at, lanes)))


def _standardise(
    dtype: str,
    source: Value,
    target: Value,
    work: Value,
    means: Value,
    squares: Value,
    matrices: Value,
    rows: Value,
    columns: Value,
    divisor: Value,
    terms: Value,
) -> None:
    """Gives float32. Each column has a mean, and a variance of `squares / divisor`, or 0 without a divisor.

    These are float64, as are the `terms`: epsilon, scale and shift.
    """
    epsilon, scale, shift = (load(terms + 8 * index, float64) for index in range(3))
    size, width, count = np.dtype(dtype).itemsize, _joined_width(rows, columns), rows * columns
    centres, gains = work, work + 4 * width

    def prepare(first: Value, at: Value, lanes: int) -> None:
        mean, total = (load(each + 8 * (first + at), float64, lanes) for each in (means, squares))
        variance = select(divisor > 0, total / divisor, 0.0) + epsilon
        gain = scale.spread(lanes) / elementwise("sqrt", variance)
        # A spread too small for float32 to divide by counts as none, where it would give NaN.
        gain = select((variance == 0.0) | (elementwise("fabs", gain) > _LARGEST_FLOAT), 0.0, gain)
        with loop(at, width, columns) as place:
            store(centres + 4 * place, mean.to(float32))
            store(gains + 4 * place, gain.to(float32))

    def convert(first: Value, at: Value, lanes: int) -> None:
        value = decode(load(source + (first + at) * size, held_as(dtype), lanes), dtype).to(float32)
        centre, gain = (load(each + 4 * at, float32, lanes) for each in (centres, gains))
        store(target + 4 * (first + at), elementwise("fmuladd", value - centre, gain, value.like(shift)))

    with loop(0, matrices) as matrix:
        for at, lanes in sweep(columns, _WIDTHS):
            prepare(matrix * columns, at, lanes)
        with loop(0, count, width) as done:
            for at, lanes in sweep(minimum(width, count - done), _WIDTHS):
                convert(matrix * count + done, at, lanes)
