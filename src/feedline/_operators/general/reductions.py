"""Sums, extremes and moments along axes."""

import numpy as np

from feedline._core.batch import Batch, Dense, Strided
from feedline._core.errors import refuse
from feedline._core.memory import address_of
from feedline._kernels.elements import name_of
from feedline._kernels.reductions import LANES, Form, Statistic, reducer, work_size
from feedline._operators.common.axes import chosen_axes
from feedline._operators.common.dtypes import FLOAT
from feedline._schema.operator import operator
from feedline._tape.elementwise import cast, is_small
from feedline._tape.steps import Computed, around
from feedline._tape.tape import Tape
from feedline._tape.views import WithAxes, place_packed

_DOUBLE = np.dtype(np.float64)
_ZERO = np.zeros(1)


def _axes(data: Batch, axes: tuple[int, ...] | None, names: str | None) -> list[int]:
    if axes is None and names is None:
        return list(range(data.ndim))
    return sorted(chosen_axes(data, axes, names).ravel().tolist())


def _real(data: Batch) -> np.dtype:
    return data.dtype if data.dtype == _DOUBLE else FLOAT


def _as_matrices(data: Batch, axes: list[int], kept: list[int]) -> tuple[Batch, np.ndarray]:
    """The data with `axes` next to each other, and each sample's numbers of matrices, rows and columns."""
    first = axes[0] if axes else 0
    if axes == list(range(first, first + len(axes))):
        extents = around(data.shapes, first, first + len(axes) - 1)
        matrices, rows, columns = extents.max(axis=0).tolist()
        if matrices < LANES or max(rows, columns) >= LANES:
            return data, extents
    # Many small matrices, such as the channels of each pixel, are faster side by side, and sum alike.
    data = WithAxes(data, axes + kept, "")
    return data, around(data.shapes, 0, len(axes) - 1)


def _reduce(
    data: Batch,
    axes: list[int],
    keep_dims: bool,
    statistic: Statistic,
    dtype: np.dtype,
    mean: Batch | None = None,
    ddof: int = 0,
) -> Batch:
    kept, shapes = [axis for axis in range(data.ndim) if axis not in axes], data.shapes.copy()
    shapes[:, axes] = 1
    shapes = shapes if keep_dims else shapes[:, kept]
    layout = "".join(name for axis, name in enumerate(data.layout) if keep_dims or axis in kept)
    data, extents = _as_matrices(data, axes, kept)
    kernel = reducer(Form(name_of(data.dtype), name_of(dtype), statistic))
    if mean is None and isinstance(data, Dense) and is_small(data):
        matrices, rows, columns = extents[0].tolist()
        results = np.empty((len(data), *shapes[0].tolist()), dtype)
        arrays = np.ascontiguousarray(data.array), results, np.empty(work_size(columns), np.uint8), _ZERO
        kernel(*map(address_of, arrays), len(data) * matrices, rows, columns, 0, rows)
        return Dense(results, layout)

    def plan(tape: Tape, source: Strided, target: Strided) -> None:
        work = tape.scratch(work_size(extents[:, 2].max()))
        centres = tape.table(_ZERO) if mean is None else place_packed(cast(mean, _DOUBLE), tape).addresses
        step = 0 if mean is None else 8 * (mean.shapes.prod(axis=1) > 1)
        tape.add(
            kernel, source.addresses, target.addresses, work, centres, extents, step, extents[:, 1] - ddof
        )

    return Computed(data, shapes, plan, dtype).with_layout(layout)


@operator("reductions.min")
def minimum(
    data: Batch,
    *,
    axes: tuple[int, ...] | None = None,
    axis_names: str | None = None,
    keep_dims: bool = False,
) -> Batch:
    """The least element along the chosen axes, by default all. `keep_dims` leaves them, with length 1."""
    return _reduce(data, _axes(data, axes, axis_names), keep_dims, "min", data.dtype)


@operator("reductions.max")
def maximum(
    data: Batch,
    *,
    axes: tuple[int, ...] | None = None,
    axis_names: str | None = None,
    keep_dims: bool = False,
) -> Batch:
    """The greatest element along the chosen axes, by default all. `keep_dims` leaves them, with length 1."""
    return _reduce(data, _axes(data, axes, axis_names), keep_dims, "max", data.dtype)


@operator("reductions.sum")
def total(
    data: Batch,
    *,
    axes: tuple[int, ...] | None = None,
    axis_names: str | None = None,
    keep_dims: bool = False,
    dtype: np.dtype | None = None,
) -> Batch:
    """The sum along the chosen axes, by default all. Integers give 64 bits; a narrower `dtype` wraps around."""
    dtype = dtype or {"f": data.dtype, "i": np.dtype(np.int64)}.get(data.dtype.kind, np.dtype(np.uint64))
    return _reduce(data, _axes(data, axes, axis_names), keep_dims, "sum", dtype)


def _declare_average(name: str, summary: str, statistic: Statistic) -> None:
    def average(
        data: Batch,
        *,
        axes: tuple[int, ...] | None = None,
        axis_names: str | None = None,
        keep_dims: bool = False,
        dtype: np.dtype | None = None,
    ) -> Batch:
        return _reduce(data, _axes(data, axes, axis_names), keep_dims, statistic, dtype or _real(data))

    average.__doc__ = f"{summary} along the chosen axes, by default all, as a float or rounded to `dtype`."
    operator(f"reductions.{name}", class_name="RMS" if name == "rms" else None)(average)


def _declare_spread(statistic: Statistic, summary: str) -> None:
    def spread(
        data: Batch,
        mean: Batch,
        *,
        axes: tuple[int, ...] | None = None,
        axis_names: str | None = None,
        keep_dims: bool = False,
        ddof: int = 0,
    ) -> Batch:
        chosen = _axes(data, axes, axis_names)
        kept, given = np.delete(data.shapes, chosen, axis=1).prod(axis=1), mean.shapes.prod(axis=1)
        refuse(
            (given != kept) & (given != 1),
            lambda sample: (
                f"mean must hold 1 number, or one for each of the {kept[sample]} results, not {given[sample]}"
            ),
        )
        return _reduce(data, chosen, keep_dims, statistic, _real(data), mean, ddof)

    spread.__doc__ = (
        f"{summary} around `mean` along the chosen axes, by default all. The divisor is N - `ddof`."
    )
    operator(f"reductions.{statistic}")(spread)


_declare_average("mean", "The mean", "mean")
_declare_average("mean_square", "The mean of the squares", "variance")  # around 0
_declare_average("rms", "The root mean square", "std_dev")
_declare_spread("variance", "The variance")
_declare_spread("std_dev", "The standard deviation")
