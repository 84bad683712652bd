"""Sums, extremes and moments along axes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from feedline._core.batch import Dense, Ragged, Stored
from feedline._core.errors import refuse
from feedline._core.rounding import saturate
from feedline._operators.common.axes import chosen_axes
from feedline._operators.common.dtypes import FLOAT
from feedline._operators.common.rows import differ_only_in_rows, join_rows
from feedline._schema.context import Context
from feedline._schema.operator import operator

_SMALL_BATCH = 1 << 17  # elements; NumPy has reduced these before the workers wake
_LONG_ROW = 1024  # elements; NumPy's inner loops pay off at about this length
_MOST_NARROW_ROWS = 4096  # sums of so many 16-bit integers fit in 32 bits, and float32 loses little

# (some samples as one array, the slice of the batch that they are, the array's axes to reduce) -> result
Reducer = Callable[[np.ndarray, slice, tuple[int, ...]], np.ndarray]


def _axes(data: Stored, axes: tuple[int, ...] | None, names: str | None) -> list[int]:
    if axes is None and names is None:
        return list(range(data.ndim))
    return sorted(chosen_axes(data, axes, names).ravel().tolist())


def _reduce(context: Context, data: Stored, axes: list[int], keep_dims: bool, reducer: Reducer) -> Stored:
    shifted = tuple(axis + 1 for axis in axes)
    layout = "".join(name for axis, name in enumerate(data.layout) if keep_dims or axis not in axes)

    def apply(samples: np.ndarray, which: slice) -> np.ndarray:
        with np.errstate(all="ignore"):
            result = reducer(samples, which, shifted)
        return result if keep_dims else result.squeeze(shifted)

    is_small = data.shapes.prod(axis=1).sum() <= _SMALL_BATCH
    if is_small and data.is_uniform:
        return Dense(apply(data.stack(), slice(None)), layout)
    results = [np.empty(0)] * len(data)

    def reduce_one(index: int) -> None:
        results[index] = apply(data.sample(index)[None], slice(index, index + 1))[0, ...]

    if is_small:
        for index in range(len(data)):
            reduce_one(index)
    else:
        context.map(reduce_one)
    return Ragged(results, layout)


def _fold(function: np.ufunc, values: np.ndarray, axes: tuple[int, ...], **options: Any) -> np.ndarray:
    """`function.reduce`, from the outermost axis on: NumPy crawls along a short last axis."""
    if values.size >= _LONG_ROW and axes == (values.ndim - 1,) and values.shape[-1] <= 8:
        values = np.ascontiguousarray(np.moveaxis(values, -1, 0))
        return function.reduce(values, 0, **options)[..., None]
    if values.size >= _LONG_ROW and axes and values.ndim - 1 not in axes:
        values, axes = function.reduce(values, axes[0], keepdims=True, **options), axes[1:]
    return function.reduce(values, axes, keepdims=True, **options)


def _total(values: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """Sums in 64 bits. The first and longest pass is in 32, over so few rows that next to nothing is lost."""
    wide = {"f": np.float64, "i": np.int64}.get(values.dtype.kind, np.uint64)
    narrow = np.float32 if values.dtype == FLOAT else np.int32 if values.itemsize <= 2 else None
    if (
        narrow
        and axes
        and values.size // (rows := values.shape[axes[0]] or 1) >= 64
        and rows <= _MOST_NARROW_ROWS
    ):
        values, axes = _fold(np.add, values, axes[:1], dtype=narrow), axes[1:]
    return _fold(np.add, values, axes, dtype=wide)


def _total_of_squares(values: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """May overwrite the values. Runs of a middling length are squared and added in one pass."""
    inner = axes[1:]
    length = math.prod(values.shape[axis] for axis in inner)
    if inner == tuple(range(values.ndim - len(inner), values.ndim)) and 64 <= length <= _MOST_NARROW_ROWS:
        rows = values.reshape(*values.shape[: inner[0]], *[1] * len(inner), length)
        return _total(np.vecdot(rows, rows), axes)
    if axes and values.shape[axes[0]] <= _MOST_NARROW_ROWS:
        every = list(range(values.ndim))
        sums = np.einsum(values, every, values, every, [axis for axis in every if axis != axes[0]])
        return _total(np.expand_dims(sums, axes[0]), axes)
    return _total(np.square(values, out=values), axes)


def _average(values: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    if values.dtype.kind != "f" and values.itemsize == 8:
        values = values.astype(np.float64)  # their sum may not fit
    return _total(values, axes) / np.float64(math.prod(values.shape[axis] for axis in axes))


def _real(data: Stored) -> np.dtype:
    return data.dtype if data.dtype == np.float64 else FLOAT


def _extreme(context: Context, function: np.ufunc, data: Stored, axes: list[int], keep_dims: bool) -> Stored:
    """NaN is passed over, and where there is nothing else the result is the type's far end."""
    if data.dtype.kind == "b":
        low, high = False, True
    else:
        limits: Any = np.finfo(data.dtype) if data.dtype.kind == "f" else np.iinfo(data.dtype)
        low, high = limits.min, limits.max
    initial = high if function is np.fmin else low
    if axes[:1] == [0] and not data.is_uniform and differ_only_in_rows(data):
        counts = data.shapes[:, 0]
        if counts.all() and data.shapes.prod(axis=1).sum() <= _SMALL_BATCH:  # such as lists of boxes
            rows = function.reduceat(join_rows(data), counts.cumsum() - counts, axis=0)
            data = Dense(rows[:, None], data.layout)
    return _reduce(
        context,
        data,
        axes,
        keep_dims,
        lambda samples, _, axes: _fold(function, samples, axes, initial=initial),
    )


@operator("reductions.min")
def minimum(
    context: Context,
    data: Stored,
    *,
    axes: tuple[int, ...] | None = None,
    axis_names: str | None = None,
    keep_dims: bool = False,
) -> Stored:
    """The least element along the chosen axes, by default all. `keep_dims` leaves them, with length 1."""
    return _extreme(context, np.fmin, data, _axes(data, axes, axis_names), keep_dims)


@operator("reductions.max")
def maximum(
    context: Context,
    data: Stored,
    *,
    axes: tuple[int, ...] | None = None,
    axis_names: str | None = None,
    keep_dims: bool = False,
) -> Stored:
    """The greatest element along the chosen axes, by default all. `keep_dims` leaves them, with length 1."""
    return _extreme(context, np.fmax, data, _axes(data, axes, axis_names), keep_dims)


@operator("reductions.sum")
def total(
    context: Context,
    data: Stored,
    *,
    axes: tuple[int, ...] | None = None,
    axis_names: str | None = None,
    keep_dims: bool = False,
    dtype: np.dtype | None = None,
) -> Stored:
    """The sum along the chosen axes, by default all. Integers give 64 bits; a narrower `dtype` wraps around."""
    dtype = dtype or {"f": data.dtype, "i": np.dtype(np.int64)}.get(data.dtype.kind, np.dtype(np.uint64))

    def reducer(samples: np.ndarray, _: slice, axes: tuple[int, ...]) -> np.ndarray:
        if dtype.kind == "f" and samples.itemsize == 8:
            samples = samples.astype(np.float64)
        sums = _total(samples, axes)
        return saturate(sums, dtype) if sums.dtype.kind == "f" else sums.astype(dtype)

    return _reduce(context, data, _axes(data, axes, axis_names), keep_dims, reducer)


def _declare_average(name: str, summary: str, is_squared: bool, is_rooted: bool) -> None:
    def average(
        context: Context,
        data: Stored,
        *,
        axes: tuple[int, ...] | None = None,
        axis_names: str | None = None,
        keep_dims: bool = False,
        dtype: np.dtype | None = None,
    ) -> Stored:
        def reducer(samples: np.ndarray, _: slice, axes: tuple[int, ...]) -> np.ndarray:
            means = _average(np.square(samples, dtype=_real(data)) if is_squared else samples, axes)
            return saturate(np.sqrt(means) if is_rooted else means, dtype or _real(data))

        return _reduce(context, data, _axes(data, axes, axis_names), keep_dims, reducer)

    average.__doc__ = f"{summary} along the chosen axes, by default all, as a float or rounded to `dtype`."
    operator(f"reductions.{name}", class_name="RMS" if is_rooted else None)(average)


def _declare_spread(name: str, summary: str, is_rooted: bool) -> None:
    def spread(
        context: Context,
        data: Stored,
        mean: Stored,
        *,
        axes: tuple[int, ...] | None = None,
        axis_names: str | None = None,
        keep_dims: bool = False,
        ddof: int = 0,
    ) -> Stored:
        chosen, real = _axes(data, axes, axis_names), _real(data)
        kept, given = np.delete(data.shapes, chosen, axis=1).prod(axis=1), mean.shapes.prod(axis=1)
        refuse(
            (given != kept) & (given != 1),
            lambda sample: (
                f"mean must hold 1 number, or one for each of the {kept[sample]} results, not {given[sample]}"
            ),
        )

        def reducer(samples: np.ndarray, which: slice, axes: tuple[int, ...]) -> np.ndarray:
            shape = [1 if axis in axes else size for axis, size in enumerate(samples.shape)]
            centres = np.empty((len(samples), math.prod(shape[1:])), real)
            for row, index in zip(centres, range(len(mean))[which], strict=True):
                row[:] = mean.sample(index).ravel()
            # Repeating the centres along the inner axes gives NumPy long rows to subtract.
            inner = [1 if axis in axes[:1] else size for axis, size in enumerate(samples.shape)]
            repeated = centres.reshape(shape)
            if centres.shape[1] > 1:
                repeated = np.ascontiguousarray(np.broadcast_to(repeated, inner))
            squares = _total_of_squares(np.subtract(samples, repeated, dtype=real), axes)
            variances = squares / np.float64(math.prod(samples.shape[axis] for axis in axes) - ddof)
            return (np.sqrt(variances) if is_rooted else variances).astype(real)

        return _reduce(context, data, chosen, keep_dims, reducer)

    spread.__doc__ = (
        f"{summary} around `mean` along the chosen axes, by default all. The divisor is N - `ddof`."
    )
    operator(f"reductions.{name}")(spread)


_declare_average("mean", "The mean", is_squared=False, is_rooted=False)
_declare_average("mean_square", "The mean of the squares", is_squared=True, is_rooted=False)
_declare_average("rms", "The root mean square", is_squared=True, is_rooted=True)
_declare_spread("variance", "The variance", is_rooted=False)
_declare_spread("std_dev", "The standard deviation", is_rooted=True)
