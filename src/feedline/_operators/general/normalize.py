"""Removing the mean and dividing by the standard deviation."""

import math
from typing import Any

import numpy as np

from feedline._core.batch import Batch, Dense, Stored
from feedline._core.errors import refuse
from feedline._operators.common.axes import chosen_axes
from feedline._operators.common.dtypes import FLOAT
from feedline._schema.arguments import PerSample
from feedline._schema.context import Context
from feedline._schema.operator import operator
from feedline._tape.convert import convert
from feedline._tape.elementwise import cast
from feedline._tape.reductions import reduced, standardised

_DOUBLE = np.dtype(np.float64)


class Statistic:
    """A constant arrives as an array, and a node as its batch."""

    wanted = "a number, or an array with as many axes as the input"
    takes_batch = True

    @classmethod
    def from_argument(cls, value: Any) -> float | np.ndarray:
        try:
            array = np.asarray(value, np.float32)
        except (TypeError, ValueError):
            raise TypeError(f"mean and stddev must each be {cls.wanted}, not {value!r:.80}") from None
        return array.item() if array.size == 1 else array


def _as_batch(given: Any, name: str, data: Batch, named: list[int]) -> Stored | None:
    """A statistic with the data's number of axes."""
    if given is None:
        return None
    if not isinstance(given, Stored):
        given = Dense(np.broadcast_to(np.asarray(given, FLOAT), (len(data), *np.shape(given))))
    wrong = given.shapes != 1
    if given.ndim == data.ndim:
        wrong &= (given.shapes != data.shapes) | np.isin(range(data.ndim), named)
    refuse(
        wrong,
        lambda sample: (
            f"{name} has the shape {given.shapes[sample].tolist()}, which does not fit a sample of "
            f"{data.shapes[sample].tolist()}: each length must be the sample's or 1, and 1 along the axes "
            "to normalise"
        ),
    )
    return given if given.ndim == data.ndim else Dense(given.stack().reshape(-1, *[1] * data.ndim))


def _constant_axes(data: Batch, *statistics: Stored | None) -> list[int]:
    """Those along which the given statistics do not vary."""
    shapes = [each.shapes for each in statistics if each is not None]
    return [axis for axis in range(data.ndim) if all((each[:, axis] == 1).all() for each in shapes)]


@operator(
    "normalize",
    keeps_shape=True,
    divides_by="stddev",
    mixes_samples=lambda arguments: arguments.get("batch", False),
)
def normalize(
    context: Context,
    data: Batch,
    *,
    axes: tuple[int, ...] | None = None,
    axis_names: str | None = None,
    mean: PerSample[Statistic] | None = None,
    stddev: PerSample[Statistic] | None = None,
    batch: bool = False,
    ddof: int = 0,
    epsilon: float = 0.0,
    scale: float = 1.0,
    shift: float = 0.0,
    dtype: np.dtype = FLOAT,
) -> Batch:
    """`scale * (x - mean) / sqrt(stddev ** 2 + epsilon) + shift`; where the root is 0, just `shift`.

    Whichever of `mean` and `stddev` is not given is computed along the chosen axes, by default all along which
    the other does not vary, and with `batch` over all samples too. The variance is divided by N - `ddof`.
    """
    if ddof < 0 or not epsilon >= 0:
        raise ValueError(f"ddof and epsilon cannot be negative, but they are {ddof} and {epsilon}")
    if axes == () and not axis_names:
        raise ValueError("axes is empty; name at least one, or leave it out to use all")
    if batch and (isinstance(mean, Stored) or isinstance(stddev, Stored)):
        raise ValueError(
            "with batch=True, mean and stddev are shared by all samples, so they cannot be nodes"
        )
    along = sorted(chosen_axes(data, axes, axis_names).ravel().tolist())
    if isinstance(mean, float) and isinstance(stddev, float):
        root = math.sqrt(stddev**2 + epsilon)
        return convert(data, dtype=dtype, mean=mean, scale=root and scale / root, shift=shift)
    means, deviations = _as_batch(mean, "mean", data, along), _as_batch(stddev, "stddev", data, along)
    along = along or _constant_axes(data, means, deviations)
    if batch:
        data = _stored(context, data)
        means, deviations = _pooled(context, data, along, means, deviations, ddof)
    return cast(standardised(data, along, means, deviations, ddof, (epsilon, scale, shift)), dtype)


def _pooled(
    context: Context,
    data: Stored,
    axes: list[int],
    means: Stored | None,
    deviations: Stored | None,
    ddof: int,
) -> tuple[Stored, Stored]:
    """Fills in the statistics of the whole batch."""
    if np.ptp(np.delete(data.shapes, axes, axis=1), axis=0).any():
        raise ValueError(f"with batch=True, samples may differ in length only along the axes {axes}")
    counts = data.shapes[:, axes].prod(axis=1)
    shape = len(data), *(1 if axis in axes else length for axis, length in enumerate(data.shapes[0].tolist()))

    def average(sums: Batch, count: int) -> np.ndarray:
        return _stored(context, sums).stack().sum(axis=0) / (count if count > 0 else np.inf)

    mean = (
        average(reduced(data, axes, True, "sum", _DOUBLE), counts.sum()) if means is None else means.sample(0)
    )
    means = Dense(np.broadcast_to(mean, shape))
    if deviations is None:
        squares = reduced(data, axes, True, "variance", _DOUBLE, means, ddof=counts - 1)  # divided by 1
        deviations = Dense(np.broadcast_to(np.sqrt(average(squares, counts.sum() - ddof)), shape))
    return means, deviations


def _stored(context: Context, data: Batch) -> Stored:
    return data if isinstance(data, Stored) else context.store([data])[0]
