"""Removing the mean and dividing by the standard deviation."""

from typing import Any

import numpy as np

from feedline._core.batch import Batch, Ragged, Stored, Strided
from feedline._core.errors import SampleErrors
from feedline._core.rounding import saturate
from feedline._kernels.signals import standardise
from feedline._kernels.variants import variant
from feedline._operators.common.axes import chosen_axes
from feedline._operators.common.dtypes import FLOAT
from feedline._schema.arguments import PerSample
from feedline._schema.context import Context
from feedline._schema.operator import operator
from feedline._tape.convert import convert
from feedline._tape.elementwise import cast
from feedline._tape.steps import Computed, around
from feedline._tape.tape import Tape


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


def _per_sample(given: Any, count: int) -> list[np.ndarray] | None:
    if given is None:
        return None
    return given.samples() if isinstance(given, Stored) else [np.asarray(given, FLOAT)] * count


def _reduced_axes(data: Batch, named: list[int], given: dict[str, list[np.ndarray]]) -> tuple[int, ...]:
    """Those named, or else those along which the given statistics do not vary."""
    varying: set[int] = set()
    for name, values in given.items():
        for value, shape in zip(values, data.shapes.tolist(), strict=True):
            own = [axis for axis, length in enumerate(value.shape) if length != 1]
            if own and (
                value.ndim != data.ndim or any(value.shape[i] != shape[i] or i in named for i in own)
            ):
                raise ValueError(
                    f"{name} has the shape {list(value.shape)}, which does not fit a sample of {shape}: "
                    "each length must be the sample's or 1, and 1 along the axes to normalise"
                )
            varying.update(own)
    return tuple(sorted(named) or (axis for axis in range(data.ndim) if axis not in varying))


def _gain(variance: np.ndarray, scale: float) -> np.ndarray:
    return np.divide(scale, np.sqrt(variance), out=np.zeros(np.shape(variance)), where=variance != 0)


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
    means, deviations = _per_sample(mean, len(data)), _per_sample(stddev, len(data))
    given = {name: values for name, values in (("mean", means), ("stddev", deviations)) if values}
    if batch and (isinstance(mean, Stored) or isinstance(stddev, Stored)):
        raise ValueError(
            "with batch=True, mean and stddev are shared by all samples, so they cannot be nodes"
        )
    reduced = _reduced_axes(data, chosen_axes(data, axes, axis_names).ravel().tolist(), given)
    if batch and np.ptp(np.delete(data.shapes, reduced, axis=1), axis=0).any():
        raise ValueError(f"with batch=True, samples may differ in length only along the axes {list(reduced)}")
    if isinstance(mean, float) and isinstance(stddev, float):
        return convert(
            data, dtype=dtype, mean=mean, scale=_gain(np.array(stddev**2 + epsilon), scale), shift=shift
        )
    if given or batch or not reduced or reduced[-1] - reduced[0] >= len(reduced):
        return _in_numpy(
            context, data, reduced, means, deviations, batch, (ddof, epsilon, scale, shift), dtype
        )

    def plan(tape: Tape, source: Strided, target: Strided) -> None:
        extents, terms = (
            around(data.shapes, reduced[0], reduced[-1]),
            np.array([ddof, epsilon, scale, shift], float),
        )
        kernel = variant(standardise, reduced[-1] == data.ndim - 1, 2)
        tape.add(kernel, source.addresses, target.addresses, extents, tape.table(terms))

    return cast(Computed(cast(data, FLOAT), data.shapes, plan), dtype)


def _in_numpy(
    context: Context,
    data: Batch,
    axes: tuple[int, ...],
    means: list[np.ndarray] | None,
    deviations: list[np.ndarray] | None,
    is_pooled: bool,
    terms: tuple[int, float, float, float],
    dtype: np.dtype,
) -> Ragged:
    ddof, epsilon, scale, shift = terms
    if not isinstance(data, Stored):
        (data,), failures = context.engine.store([data])
        if failures:
            raise SampleErrors({sample: failure.error for sample, failure in failures.items()})
    assert isinstance(data, Stored)
    samples, counts = data.samples(), data.shapes[:, axes].prod(axis=1)

    def each(function: Any) -> list[np.ndarray]:
        results = [np.empty(0)] * len(samples)
        context.map(lambda index: results.__setitem__(index, np.asarray(function(index))))
        return results

    def average(term: Any, lost: int) -> list[np.ndarray]:
        sums = each(lambda index: term(index).sum(axes, np.float64, keepdims=True))
        pairs = [(sum(sums), counts.sum())] * len(sums) if is_pooled else zip(sums, counts, strict=True)
        return [np.asarray(total / (count - lost) if count > lost else total * 0) for total, count in pairs]

    def as_floats(values: list[np.ndarray]) -> list[np.ndarray]:
        return [value.astype(FLOAT).reshape(() if value.size == 1 else value.shape) for value in values]

    centres = as_floats(means or average(samples.__getitem__, 0))
    centred = each(lambda index: np.subtract(samples[index], centres[index], dtype=FLOAT))
    if deviations:
        variances = [np.square(value, dtype=np.float64) for value in deviations]
    else:
        variances = average(lambda index: np.square(centred[index]), ddof)
    gains = as_floats([_gain(variance + epsilon, scale) for variance in variances])

    def finish(index: int) -> np.ndarray:
        values = centred[index]
        values *= gains[index]
        values += shift
        return values if dtype == FLOAT else saturate(values, dtype)

    return Ragged(each(finish), data.layout)
