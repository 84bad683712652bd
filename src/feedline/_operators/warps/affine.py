"""Affine warps and rotations of images, volumes and sequences."""

from typing import Any

import numpy as np

from feedline._core.batch import Batch, Stored
from feedline._core.enums import DALIInterpType
from feedline._operators.common.frames import Numbers, as_sequences, frame_counts, is_per_frame, sized_rows
from feedline._operators.common.layouts import laid_out, spatial_axes
from feedline._operators.warps import matrices
from feedline._operators.warps.sampling import taps_of, warp, whole_sizes
from feedline._schema.arguments import Column
from feedline._schema.context import Context
from feedline._schema.operator import operator
from feedline._tape.warp import Map

_LAYOUTS = ("HWC", "FHWC", "DHWC", "FDHWC")
_SLIVER = 0.01  # pixels of a corner that may be cut off, rather than add a row


@operator("warp_affine")
def warp_affine(
    context: Context,
    input: Batch,
    mtx: Stored | None = None,
    *,
    matrix: Column[Numbers] | None = None,
    size: Column[tuple[float, ...]] | None = None,
    inverse_map: bool = True,
    interp_type: DALIInterpType = DALIInterpType.INTERP_LINEAR,
    fill_value: float | None = None,
    dtype: np.dtype | None = None,
) -> Batch:
    """Moves the pixels of images, volumes or sequences, whose channels come last, by an affine transform.

    Args:
        matrix: 2 x 3 values, or 3 x 4 for volumes, row by row. They act on `(x, y, z)`, where the first pixel
            spans 0 to 1. They may differ from frame to frame, and may be the second input instead.
            A sequence there makes a sequence of a single image.
        size: The result's `(height, width)` or `(depth, height, width)`. By default it is the input's.
        inverse_map: Whether the matrix leads from the result to the input, rather than the other way.
        interp_type: `INTERP_NN` or `INTERP_LINEAR`.
        fill_value: What lies outside the input. By default the outermost pixels repeat.
        dtype: The result's type, by default the input's.
    """
    images = as_sequences(laid_out(input, _LAYOUTS), mtx)
    rank, given = 2 + ("D" in images.layout), one_matrix(mtx, matrix)
    frames = frame_counts(images) if is_per_frame(given) else None
    terms = sized_rows("matrix", given, frames, rank * (rank + 1)).reshape(-1, rank, rank + 1)
    if isinstance(given, Stored) and given.ndim > 1 + is_per_frame(given) and given.shapes[0, -1] != rank + 1:
        raise ValueError(f"matrix must be {rank} x {rank + 1}, not {tuple(given.shapes[0].tolist())}")
    if not inverse_map:
        terms = matrices.moving(matrices.inverse(terms[..., :-1]), terms[..., -1], np.zeros((1, rank)))
    sizes = whole_sizes(size, rank) if size is not None and len(size) else None
    return _warp(context, images, terms, frames, sizes, interp_type, fill_value, dtype)


@operator("rotate")
def rotate(
    context: Context,
    input: Batch,
    *,
    angle: Column[Numbers],
    axis: Column[Numbers] | None = None,
    keep_size: bool = False,
    size: Column[tuple[float, ...]] | None = None,
    interp_type: DALIInterpType = DALIInterpType.INTERP_LINEAR,
    fill_value: float | None = None,
    dtype: np.dtype | None = None,
) -> Batch:
    """Turns images, volumes or sequences about their centres, on a canvas that holds all of every frame.

    The other arguments are those of `fn.warp_affine`.

    Args:
        angle: In degrees, anticlockwise as an image is shown. It may differ from frame to frame.
        axis: For volumes, the `(x, y, z)` about which to turn, right-handed. It too may differ by frame.
        keep_size: Whether the canvas is as large as the input instead.
        size: The canvas's `(height, width)` or `(depth, height, width)`. It overrides `keep_size`.
    """
    images = laid_out(input, _LAYOUTS)
    extents = images.shapes[:, spatial_axes(images)]
    frames = frame_counts(images) if is_per_frame(angle) or is_per_frame(axis) else None
    angles = sized_rows("angle", angle, frames, 1)
    if "D" not in images.layout:
        linear = matrices.turning(angles)
    elif axis is None:
        raise ValueError("a volume needs the argument axis")
    else:
        linear = matrices.turning(-angles, sized_rows("axis", axis, frames, 3))
    if size is not None and len(size):
        sizes = np.broadcast_to(whole_sizes(size, extents.shape[1]), extents.shape)
    else:
        sizes = extents if keep_size else turned_sizes(linear.mT, extents[:, ::-1], frames)[:, ::-1]
    centres = (each[:, ::-1].repeat(1 if frames is None else frames, axis=0) / 2 for each in (sizes, extents))
    terms = matrices.moving(linear, *centres)
    return _warp(context, images, terms, frames, sizes, interp_type, fill_value, dtype)


def one_matrix(positional: Stored | None, keyword: Any) -> Any:
    if (positional is None) == (keyword in (None, ())):
        raise ValueError("give the matrix once: as the argument matrix, or as the second input")
    return keyword if positional is None else positional


def turned_sizes(linear: np.ndarray, extents: np.ndarray, frames: np.ndarray | None = None) -> np.ndarray:
    """The canvases, x first, that hold rotated samples.

    An extent is odd or even like that of the input's axis nearest to it (in most frames), so that a slight
    rotation does not blur the centre.
    """
    reach, extents = np.abs(linear), extents if frames is None else extents.repeat(frames, axis=0)
    sizes = np.ceil((reach @ extents[..., None])[..., 0] - _SLIVER).astype(np.int64)
    if extents.shape[1] == 3:
        reach = reach.astype(np.float32)
    is_own = reach.diagonal(axis1=1, axis2=2) == reach.max(axis=2)
    nearest = np.where(is_own, np.arange(extents.shape[1]), reach.argmax(axis=2))
    is_odd = np.take_along_axis(extents, nearest, axis=1) & 1
    if frames is not None:
        owners = np.arange(len(frames)).repeat(frames)
        largest, votes = np.zeros((2, len(frames), extents.shape[1]), np.int64)
        np.maximum.at(largest, owners, sizes)
        np.add.at(votes, owners, is_odd)
        sizes, is_odd = largest, 2 * votes > frames[:, None]
    return sizes + (sizes & 1 ^ is_odd)


def _warp(
    context: Context,
    images: Batch,
    terms: np.ndarray,
    frames: np.ndarray | None,
    sizes: np.ndarray | None,
    interp_type: DALIInterpType,
    fill_value: float | None,
    dtype: np.dtype | None,
) -> Batch:
    mapping = Map(f"affine{terms.shape[1]}", np.ascontiguousarray(terms), frames)
    border, taps = "edge" if fill_value is None else "constant", taps_of(interp_type)
    return warp(
        context, images, mapping, taps, sizes=sizes, border=border, fill=fill_value or 0.0, dtype=dtype
    )
