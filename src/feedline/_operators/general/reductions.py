"""Sums, extremes and moments along axes."""

import numpy as np

from feedline._core.batch import Batch
from feedline._core.errors import refuse
from feedline._kernels.reductions import Statistic
from feedline._operators.common.axes import chosen_axes
from feedline._operators.common.dtypes import FLOAT
from feedline._schema.operator import operator
from feedline._tape.reductions import reduced


def _axes(data: Batch, axes: tuple[int, ...] | None, names: str | None) -> list[int]:
    if axes is None and names is None:
        return list(range(data.ndim))
    return sorted(chosen_axes(data, axes, names).ravel().tolist())


def _real(data: Batch) -> np.dtype:
    return data.dtype if data.dtype == np.float64 else FLOAT


@operator("reductions.min")
def minimum(
    data: Batch,
    *,
    axes: tuple[int, ...] | None = None,
    axis_names: str | None = None,
    keep_dims: bool = False,
) -> Batch:
    """The least element along the chosen axes, by default all. `keep_dims` leaves them, with length 1."""
    return reduced(data, _axes(data, axes, axis_names), keep_dims, "min", data.dtype)


@operator("reductions.max")
def maximum(
    data: Batch,
    *,
    axes: tuple[int, ...] | None = None,
    axis_names: str | None = None,
    keep_dims: bool = False,
) -> Batch:
    """The greatest element along the chosen axes, by default all. `keep_dims` leaves them, with length 1."""
    return reduced(data, _axes(data, axes, axis_names), keep_dims, "max", data.dtype)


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
    return reduced(data, _axes(data, axes, axis_names), keep_dims, "sum", dtype)


def _declare_average(name: str, summary: str, statistic: Statistic) -> None:
    def average(
        data: Batch,
        *,
        axes: tuple[int, ...] | None = None,
        axis_names: str | None = None,
        keep_dims: bool = False,
        dtype: np.dtype | None = None,
    ) -> Batch:
        return reduced(data, _axes(data, axes, axis_names), keep_dims, statistic, dtype or _real(data))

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
        return reduced(data, chosen, keep_dims, statistic, _real(data), mean, ddof)

    spread.__doc__ = (
        f"{summary} around `mean` along the chosen axes, by default all. The divisor is N - `ddof`."
    )
    operator(f"reductions.{statistic}")(spread)


_declare_average("mean", "The mean", "mean")
_declare_average("mean_square", "The mean of the squares", "variance")  # around 0
_declare_average("rms", "The root mean square", "std_dev")
_declare_spread("variance", "The variance")
_declare_spread("std_dev", "The standard deviation")
