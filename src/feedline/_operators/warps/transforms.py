"""Operators that make and combine affine matrices."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from feedline._core.batch import Dense, Ragged, Stored
from feedline._operators.common.frames import Numbers, frame_counts, is_per_frame, rows, sized_rows
from feedline._operators.warps import matrices
from feedline._schema.arguments import Column
from feedline._schema.context import Context
from feedline._schema.operator import operator

Frames = np.ndarray | None
_RANKS = range(1, 7)


@operator("transforms.translation")
def translation(
    context: Context, input: Stored | None = None, *, offset: Column[Numbers], reverse_order: bool = False
) -> Stored:
    """Makes the matrix of a shift, for `fn.warp_affine` or `fn.coord_transform`.

    A transform of n coordinates is a float32 matrix of n rows and n + 1 columns. Given one as its input, each
    operator of this family puts its own after it. Inputs and arguments may hold a value for each frame.

    Args:
        offset: How far to move along each axis, x first.
        reverse_order: Whether the input's transform comes last instead.
    """
    return _chained(context, input, reverse_order, _translation, offset)


def _translation(frames: Frames, offset: Any) -> np.ndarray:
    offsets = sized_rows("offset", offset, frames, *_RANKS)
    return matrices.affine(np.eye(offsets.shape[1])[None], offsets)


@operator("transforms.scale")
def scale(
    context: Context,
    input: Stored | None = None,
    *,
    scale: Column[Numbers],
    center: Column[Numbers] | None = None,
    ndim: int | None = None,
    reverse_order: bool = False,
) -> Stored:
    """Makes the matrix of a change of size. See `fn.transforms.translation`.

    Args:
        scale: The factor for each axis, or one for all.
        center: The point that stays in place. By default it is the origin.
        ndim: The number of axes, where neither `scale` nor an input tells it.
        reverse_order: Whether the input's transform comes last instead.
    """
    if ndim is not None and ndim not in _RANKS:
        raise ValueError(f"ndim must be from 1 to {_RANKS[-1]}, not {ndim}")
    rank = (ndim or 1) if input is None else _rank(input)
    return _chained(context, input, reverse_order, _scale, scale, center, rank)


def _scale(frames: Frames, scale: Any, center: Any, rank: int) -> np.ndarray:
    factors = sized_rows("scale", scale, frames, *_RANKS)
    return _about(
        matrices.diagonal(factors if factors.shape[1] > 1 else factors.repeat(rank, axis=1)), center, frames
    )


@operator("transforms.rotation")
def rotation(
    context: Context,
    input: Stored | None = None,
    *,
    angle: Column[Numbers],
    axis: Column[Numbers] | None = None,
    center: Column[Numbers] | None = None,
    reverse_order: bool = False,
) -> Stored:
    """Makes the matrix of a rotation. See `fn.transforms.translation`.

    Args:
        angle: In degrees, from the x axis towards the y axis.
        axis: An `(x, y, z)` of any length but 0, for a right-handed rotation in three dimensions.
        center: The point that stays in place. By default it is the origin.
        reverse_order: Whether the input's transform comes last instead.
    """
    return _chained(context, input, reverse_order, _rotation, angle, axis, center)


def _rotation(frames: Frames, angle: Any, axis: Any, center: Any) -> np.ndarray:
    axes = None if axis is None else sized_rows("axis", axis, frames, 3)
    return _about(matrices.turning(sized_rows("angle", angle, frames, 1), axes), center, frames)


@operator("transforms.shear")
def shear(
    context: Context,
    input: Stored | None = None,
    *,
    shear: Column[Numbers] | None = None,
    angles: Column[Numbers] | None = None,
    center: Column[Numbers] | None = None,
    reverse_order: bool = False,
) -> Stored:
    """Makes the matrix of a shear. See `fn.transforms.translation`.

    Args:
        shear: How far one coordinate moves per unit of another: `(xy, yx)` or `(xy, xz, yx, yz, zx, zy)`.
        angles: The same as angles, from -90 to 90 degrees, in place of `shear`.
        center: The point that stays in place. By default it is the origin.
        reverse_order: Whether the input's transform comes last instead.
    """
    if (shear is None) == (angles is None):
        raise ValueError("give exactly one of shear and angles")
    return _chained(context, input, reverse_order, _shear, shear, angles, center)


def _shear(frames: Frames, shear: Any, angles: Any, center: Any) -> np.ndarray:
    if angles is None:
        factors = sized_rows("shear", shear, frames, 2, 6)
    else:
        degrees = sized_rows("angles", angles, frames, 2, 6)
        if (wrong := ~(np.abs(degrees) <= 90)).any():
            raise ValueError(f"angles must be from -90 to 90, not {degrees[wrong][0]}")
        factors = np.tan(matrices.radians(degrees))
    rank = 2 if factors.shape[1] == 2 else 3
    linear = np.ones((len(factors), rank, rank))
    linear[:, ~np.eye(rank, dtype=bool)] = factors
    return _about(linear, center, frames)


@operator("transforms.crop")
def crop(
    context: Context,
    input: Stored | None = None,
    *,
    from_start: Column[Numbers] | None = None,
    from_end: Column[Numbers] | None = None,
    to_start: Column[Numbers] | None = None,
    to_end: Column[Numbers] | None = None,
    absolute: bool = False,
    reverse_order: bool = False,
) -> Stored:
    """Makes the matrix that takes one box to another. See `fn.transforms.translation`.

    A corner has a value for each axis, or one for all.

    Args:
        from_start: A corner of the first box, by default 0.
        from_end: Its opposite corner, by default 1.
        to_start: Where `from_start` goes, by default 0.
        to_end: Where `from_end` goes, by default 1.
        absolute: Whether to swap a start and an end that are out of order, so that nothing is mirrored.
        reverse_order: Whether the input's transform comes last instead.
    """
    return _chained(context, input, reverse_order, _crop, absolute, from_start, from_end, to_start, to_end)


def _crop(frames: Frames, absolute: bool, *values: Any) -> np.ndarray:
    given = dict(zip(("from_start", "from_end", "to_start", "to_end"), values, strict=True))
    corners = [
        sized_rows(name, float(name.endswith("end")) if value in (None, ()) else value, frames, *_RANKS)
        for name, value in given.items()
    ]
    if len(ranks := {corner.shape[1] for corner in corners} - {1}) > 1:
        raise ValueError(f"{', '.join(given)} must have one length, not {sorted(ranks)}")
    boxes = np.stack(np.broadcast_arrays(*corners))
    boxes = boxes.reshape(2, 2, *boxes.shape[1:])
    (start, end), (new_start, new_end) = np.sort(boxes, axis=1) if absolute else boxes
    with np.errstate(all="ignore"):
        factors = (new_end - new_start) / (end - start)
        return matrices.affine(matrices.diagonal(factors), new_start - factors * start)


@operator("transforms.combine")
def combine(
    context: Context, first: Stored, second: Stored, *more: Stored, reverse_order: bool = False
) -> Stored:
    """Makes the matrix that applies the inputs' transforms in turn. See `fn.transforms.translation`.

    Args:
        reverse_order: Whether to start with the last input.
    """
    frames = frame_counts(first, second, *more)
    result = _read(first, frames)
    for other in (second, *more):
        result = _joined(result, _read(other, frames), reverse_order)
    return _batch(context, result, frames)


def _about(linear: np.ndarray, center: Any, frames: Frames) -> np.ndarray:
    rank = linear.shape[1]
    if center is None:
        return matrices.affine(linear, np.zeros((1, rank)))
    point = sized_rows("center", center, frames, 1, rank)
    point = point.repeat(rank // point.shape[1], axis=1)
    return matrices.moving(linear, point, point)


def _rank(given: Stored) -> int:
    shape = given.sample(0).shape[is_per_frame(given) :]
    if given.dtype != np.float32:
        raise TypeError(f"an input must be of float32, not {given.dtype}")
    if len(shape) != 2 or shape[1] != shape[0] + 1 or not shape[0]:
        raise ValueError(f"an input must be a matrix of n rows and n + 1 columns, not of shape {shape}")
    return shape[0]


def _read(given: Stored, frames: Frames) -> np.ndarray:
    rank = _rank(given)
    return rows("an input", given, frames).reshape(-1, rank, rank + 1)


def _joined(first: np.ndarray, second: np.ndarray, reverse_order: bool) -> np.ndarray:
    if first.shape[1] != second.shape[1]:
        raise ValueError(
            f"the input is a {first.shape[1]}-D transform, and cannot join a {second.shape[1]}-D one"
        )
    return matrices.composed(second, first) if reverse_order else matrices.composed(first, second)


def _chained(
    context: Context,
    input: Stored | None,
    reverse_order: bool,
    make: Callable[..., np.ndarray],
    *arguments: Any,
) -> Stored:
    """Joins the input's transforms with those that `make(frames, *arguments)` gives."""
    frames = frame_counts(input, *arguments)
    is_constant = not any(isinstance(each, Stored) for each in arguments)
    own = _constant(make, *arguments) if is_constant else make(frames, *arguments)
    if input is not None:
        with np.errstate(all="ignore"):
            own = _joined(_read(input, frames), own, reverse_order)
    return _batch(context, own, frames)


@lru_cache(maxsize=256)
def _constant(make: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
    return make(None, *arguments)


def _batch(context: Context, stack: np.ndarray, frames: Frames) -> Stored:
    count = context.size if frames is None else frames.sum()
    stack = stack.repeat(count, axis=0) if len(stack) == 1 else stack
    return Dense(stack, "**") if frames is None else Ragged(np.split(stack, frames.cumsum()[:-1]), "F**")
