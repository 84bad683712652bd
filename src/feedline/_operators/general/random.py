"""Random numbers."""

from collections.abc import Callable

import numpy as np

from feedline._core.batch import Batch, Dense, Ragged, Strided, repeat_row
from feedline._core.errors import refuse
from feedline._core.rounding import saturate
from feedline._operators.common.dtypes import FLOAT, INT
from feedline._operators.common.generators import generator_from
from feedline._operators.common.limits import refuse_oversized
from feedline._schema.arguments import Column, RaggedColumn
from feedline._schema.context import Context
from feedline._schema.operator import Outline, operator
from feedline._tape.deferred import Deferred
from feedline._tape.tape import Tape

_FEW = 1024  # numbers per sample; more come from a faster generator, on the workers

# Makes results from standard draws, which have a row for each of the samples that the slice picks.
Shaper = Callable[[np.ndarray, slice], np.ndarray]


@operator("random.uniform", random=True)
def uniform(
    context: Context,
    shape_like: Outline | None = None,
    *,
    range: Column[tuple[float, ...]] | None = None,
    values: RaggedColumn[tuple[float, ...]] | None = None,
    shape: Column[tuple[int, ...]] | None = None,
    dtype: np.dtype = FLOAT,
) -> Batch:
    """Draws numbers evenly from `range`, which is [-1, 1) by default, or picks them from `values`.

    A sample is one number, unless `shape` or the input gives it a shape. For an integer `dtype` the
    numbers are rounded, so both ends of the range occur, half as often as the numbers between them.
    """
    if values is not None:
        if range is not None:
            raise ValueError("give range or values, not both")
        return _generate(context, shape_like, shape, dtype, _picker(values, dtype))
    low, high = _ends((-1.0, 1.0) if range is None else range)

    def shaper(draws: np.ndarray, samples: slice) -> np.ndarray:
        first, end = _of(low, samples), _of(high, samples)
        draws *= end - first
        draws += first
        if dtype.kind != "f":
            return saturate(draws, dtype)
        # Rounding must not reach the end of the range.
        numbers = draws.astype(dtype)
        return np.minimum(numbers, np.nextafter(end, first, dtype=dtype), out=numbers)

    return _generate(context, shape_like, shape, dtype, shaper)


@operator("random.normal", random=True)
def normal(
    context: Context,
    shape_like: Outline | None = None,
    *,
    mean: Column[float] = 0.0,
    stddev: Column[float] = 1.0,
    shape: Column[tuple[int, ...]] | None = None,
    dtype: np.dtype = FLOAT,
) -> Batch:
    """Draws normally distributed numbers, and rounds and saturates them to `dtype`.

    A sample is one number, unless `shape` or the input gives it a shape.
    """

    def shaper(draws: np.ndarray, samples: slice) -> np.ndarray:
        draws *= _of(stddev, samples)
        draws += _of(mean, samples)
        return draws.astype(dtype) if dtype == FLOAT else saturate(draws, dtype)

    return _generate(context, shape_like, shape, dtype, shaper, is_normal=True)


@operator("random.coin_flip", random=True)
def coin_flip(
    context: Context,
    shape_like: Outline | None = None,
    *,
    probability: Column[float] = 0.5,
    shape: Column[tuple[int, ...]] | None = None,
    dtype: np.dtype = INT,
) -> Batch:
    """Draws 1 with the given `probability`, and 0 otherwise.

    A sample is one number, unless `shape` or the input gives it a shape.
    """

    def shaper(draws: np.ndarray, samples: slice) -> np.ndarray:
        return (draws < _of(probability, samples)).astype(dtype)

    return _generate(context, shape_like, shape, dtype, shaper)


def _of(argument: Column[float], samples: slice) -> Column[float]:
    return argument[samples, None] if isinstance(argument, np.ndarray) else argument


def _ends(ends: Column[tuple[float, ...]]) -> tuple[Column[float], Column[float]]:
    wanted = "range must be two numbers, the smaller one first"
    if not isinstance(ends, np.ndarray):
        if len(ends) != 2 or not ends[0] < ends[1]:
            raise ValueError(f"{wanted}, not {list(ends)}")
        return ends
    if ends.shape[1] != 2:
        raise ValueError(f"{wanted}, not {ends.shape[1]} numbers")
    refuse(~(ends[:, 0] < ends[:, 1]), lambda sample: f"{wanted}, not {ends[sample].tolist()}")
    return ends[:, 0], ends[:, 1]


def _ragged_picker(lists: np.ndarray, dtype: np.dtype) -> Shaper:
    counts, choices = np.array([[len(each)] for each in lists]), saturate(np.concatenate(list(lists)), dtype)
    refuse(counts == 0, lambda _: "values is empty; give at least one number to pick")
    starts = counts.cumsum(axis=0) - counts
    return lambda draws, samples: choices[starts[samples] + (draws * counts[samples]).astype(np.int64)]


def _picker(values: RaggedColumn[tuple[float, ...]], dtype: np.dtype) -> Shaper:
    if isinstance(values, np.ndarray) and values.dtype == object:
        return _ragged_picker(values, dtype)
    choices = saturate(np.asarray(values), dtype)
    if not choices.size:
        raise ValueError("values is empty; give at least one number to pick")

    def shaper(draws: np.ndarray, samples: slice) -> np.ndarray:
        picks = (draws * choices.shape[-1]).astype(np.int64)
        return choices[picks] if choices.ndim == 1 else np.take_along_axis(choices[samples], picks, axis=1)

    return shaper


def asked_shapes(context: Context, like: Batch | None, shape: Column[tuple[int, ...]] | None) -> np.ndarray:
    if like is not None:
        if shape is not None:
            raise ValueError("give shape or an input whose shape to take, not both")
        return like.shapes
    shapes = shape if isinstance(shape, np.ndarray) else repeat_row(shape or (), context.size)
    refuse(shapes < 0, lambda sample: f"shape cannot be negative, but is {shapes[sample].tolist()}")
    refuse_oversized(context, shapes, np.ones_like(shapes), "")
    return shapes


def _draws(context: Context, width: int, is_normal: bool) -> np.ndarray:
    if not is_normal:
        return context.uniform(width)
    pairs = context.uniform(2 * width)  # Box and Muller's transform
    return np.sqrt(-2 * np.log(1 - pairs[:, ::2])) * np.cos(2 * np.pi * pairs[:, 1::2], dtype=np.float32)


def _generate(
    context: Context,
    like: Batch | None,
    shape: Column[tuple[int, ...]] | None,
    dtype: np.dtype,
    shaper: Shaper,
    is_normal: bool = False,
) -> Batch:
    if like is None and shape is None:
        return Dense(shaper(_draws(context, 1, is_normal), slice(None))[:, 0])
    shapes = asked_shapes(context, like, shape)
    sizes = shapes.prod(axis=1)
    few = shaper(_draws(context, int(sizes[sizes <= _FEW].max(initial=0)), is_normal), slice(None))
    if sizes.max() > _FEW:
        return _Noise(shapes, dtype, few, context.uniform(1)[:, 0], shaper, is_normal)
    if (shapes == shapes[0]).all():
        return Dense(few.reshape(len(few), *shapes[0].tolist()))
    rows = zip(few, sizes.tolist(), shapes.tolist(), strict=True)
    return Ragged([row[:size].reshape(its_shape) for row, size, its_shape in rows])


class _Noise(Deferred):
    """Large samples. The small ones among them come from `few`, as they would in any other batch."""

    _PIECE = 1 << 15  # numbers; their doubles stay in the cache

    def __init__(
        self,
        shapes: np.ndarray,
        dtype: np.dtype,
        few: np.ndarray,
        seeds: np.ndarray,
        shaper: Shaper,
        is_normal: bool,
    ) -> None:
        self.shapes, self.dtype, self.layout = shapes, dtype, ""
        self.few, self.seeds, self.shaper, self.is_normal = few, seeds, shaper, is_normal

    def _write(self, tape: Tape, target: Strided) -> None:
        tape.add_python(self._fill, target)

    def _fill(self, sample: int, out: np.ndarray) -> None:
        flat = out.reshape(-1) if out.flags.c_contiguous else np.empty(out.size, out.dtype)
        if out.size <= _FEW:
            flat[:] = self.few[sample, : out.size]
        else:
            generator = generator_from(self.seeds[sample])
            draw = generator.standard_normal if self.is_normal else generator.random
            for start in range(0, out.size, self._PIECE):
                piece = flat[start : start + self._PIECE]
                piece[:] = self.shaper(draw((1, len(piece))), slice(sample, sample + 1))[0]
        if not out.flags.c_contiguous:
            out[...] = flat.reshape(out.shape)
