"""Warps of images that are not affine."""

from typing import Literal

import numpy as np

from feedline._core.batch import Batch, Stored, repeat_row
from feedline._core.enums import DALIInterpType
from feedline._core.memory import address_of, allocate
from feedline._operators.common.borders import border_named
from feedline._operators.common.frames import (
    Numbers,
    as_sequences,
    frame_counts,
    is_per_frame,
    require_frames,
    sized_rows,
)
from feedline._operators.common.layouts import laid_out
from feedline._operators.warps import matrices
from feedline._operators.warps.affine import one_matrix
from feedline._operators.warps.sampling import taps_of, warp, whole_sizes
from feedline._schema.arguments import Column
from feedline._schema.context import Context
from feedline._schema.operator import operator
from feedline._tape.convert import convert
from feedline._tape.views import NEW_AXIS, with_axes
from feedline._tape.warp import Map

Origin = Literal["corner", "center"]
_MOST_MOVES = 1 << 16


@operator("experimental.warp_perspective")
def warp_perspective(
    context: Context,
    input: Batch,
    mtx: Stored | None = None,
    *,
    matrix: Column[Numbers] | None = None,
    size: Column[tuple[float, ...]] | None = None,
    inverse_map: bool = True,
    pixel_origin: Origin = "corner",
    interp_type: DALIInterpType = DALIInterpType.INTERP_LINEAR,
    border_mode: Literal["constant", "replicate", "reflect", "reflect_101", "wrap"] = "constant",
    fill_value: tuple[float, ...] = (),
) -> Batch:
    """Moves the pixels of images or sequences by a projective transform.

    Args:
        matrix: 3 x 3 values, row by row, that act on `(x, y, 1)`. They may differ from frame to frame, and may
            be the second input instead.
        size: The result's `(height, width)`, or one value for both. By default it is the input's.
        inverse_map: Whether the matrix leads from the result to the input, rather than the other way.
        pixel_origin: Whether (0, 0) is the first pixel's "corner" or, as in OpenCV, its "center".
        interp_type: `INTERP_NN`, `INTERP_LINEAR` or `INTERP_CUBIC`.
        border_mode: How the input goes on past its edges. "reflect_101" does not repeat the edge itself.
        fill_value: The "constant" border: one value, or one for each channel. By default it is 0.
    """
    images = as_sequences(laid_out(input, ("HWC", "FHWC", "HW", "FHW", "CHW", "FCHW")), mtx)
    pixels, given, taps = _with_channels_last(images), one_matrix(mtx, matrix), taps_of(interp_type, 4)
    if len(fill_value) > 1 and (pixels.shapes[:, -1] != len(fill_value)).any():
        raise ValueError(f"fill_value must hold one value, or one for each channel, not {len(fill_value)}")
    frames = frame_counts(images) if is_per_frame(given) else None
    square = sized_rows("matrix", given, frames, 9).reshape(-1, 3, 3).astype(np.float64)
    if not inverse_map:
        square = matrices.inverse(square)
    if pixel_origin == "corner":
        square[:, :, 2] += (square[:, :, 0] + square[:, :, 1]) / 2
        square[:, :2] -= square[:, 2:] / 2
    steps = 1 if taps == 1 else 32 if images.dtype == np.int16 else 1 << 16  # to which OpenCV rounds a pixel
    terms = np.full((len(square), 10), float(steps))
    terms[:, :9] = square.reshape(-1, 9)
    size = size * 2 if isinstance(size, tuple) and len(size) == 1 else size
    sizes = whole_sizes(size, 2, cut_nodes=False) if size is not None and len(size) else None
    mapping, border = Map("perspective", terms, frames), border_named(border_mode, "border_mode")
    result = warp(context, pixels, mapping, taps, sizes=sizes, border=border, fill=fill_value or 0.0)
    return _laid_out_as(result, images.layout)


@operator("experimental.remap")
def remap(
    context: Context,
    input: Batch,
    mapx: Batch,
    mapy: Batch,
    *,
    interp: DALIInterpType = DALIInterpType.INTERP_LINEAR,
    pixel_origin: Origin = "corner",
) -> Batch:
    """Takes each pixel of the result from the x and y that two maps hold in its place. Outside the input lie zeros.

    The maps are images of one channel, or none. For a sequence they may be sequences too.

    Args:
        interp: `INTERP_NN`, `INTERP_LINEAR` or `INTERP_CUBIC`.
        pixel_origin: Whether (0, 0) is the first pixel's "corner" or, as in OpenCV, its "center".
    """
    images = laid_out(input, ("HWC", "FHWC", "HW", "FHW"))
    taps, has_frames = taps_of(interp, 4, "interp"), is_per_frame(mapx)
    if not np.array_equal(mapx.shapes, mapy.shapes) or has_frames != is_per_frame(mapy):
        raise ValueError("mapx and mapy must have the same shape and layout")
    shapes = mapx.shapes[:, int(has_frames) :]
    if shapes.shape[1] not in (2, 3) or (shapes[:, 2:] != 1).any():
        raise ValueError(f"mapx and mapy must be images of one channel, not {tuple(shapes[0].tolist())}")
    stored = context.store([convert(each, dtype=np.float32) for each in (mapx, mapy)])
    terms = repeat_row((0, 0, 0, pixel_origin == "center"), len(images))
    terms[:, 0], terms[:, 1], terms[:, 2] = *(each.strided().addresses for each in stored), 4 * shapes[:, 1]
    frames = frame_counts(images) if has_frames else None
    if has_frames:
        require_frames("mapx", mapx, frames)
    if frames is not None:
        numbers = np.arange(frames.sum()) - (frames.cumsum() - frames).repeat(frames)
        steps = terms[:, 2] * shapes[:, 0] * (mapx.shapes[:, 0] > 1)
        terms = terms.repeat(frames, axis=0)
        terms[:, :2] += (numbers * steps.repeat(frames))[:, None]
    mapping = Map("tables", terms, frames, stored)
    result = warp(context, _with_channels_last(images), mapping, taps, sizes=shapes[:, :2])
    return _laid_out_as(result, images.layout)


@operator("sphere", keeps_shape=True)
def sphere(
    context: Context,
    input: Batch,
    *,
    mask: Column[int] = 1,
    interp_type: DALIInterpType = DALIInterpType.INTERP_NN,
    fill_value: float = 0.0,
) -> Batch:
    """Magnifies the middle of an image, as if it lay on a ball.

    Args:
        mask: 0 leaves the image as it is.
        interp_type: `INTERP_NN` or `INTERP_LINEAR`.
        fill_value: What lies outside the input.
    """
    images = laid_out(input, ("HWC", "FHWC"))
    terms = np.empty((len(images), 3), np.float32)
    terms[:, 1:] = images.shapes[:, -2:-4:-1] / 2
    terms[:, 0] = np.where(mask, np.floor(terms[:, 1:].max(axis=1)), 0)
    return warp(context, images, Map("sphere", terms), taps_of(interp_type), fill=fill_value)


@operator("water", keeps_shape=True)
def water(
    context: Context,
    input: Batch,
    *,
    ampl_x: float = 10.0,
    ampl_y: float = 10.0,
    freq_x: float = 2 * np.pi / 128,
    freq_y: float = 2 * np.pi / 128,
    phase_x: float = 0.0,
    phase_y: float = 0.0,
    mask: Column[int] = 1,
    interp_type: DALIInterpType = DALIInterpType.INTERP_NN,
    fill_value: float = 0.0,
) -> Batch:
    """Ripples an image: rows slide along a sine wave, and columns along a cosine wave.

    Args:
        ampl_x: How many pixels a row slides at most.
        ampl_y: How many pixels a column slides at most.
        freq_x: The first wave's radians per row.
        freq_y: The second wave's radians per column.
        phase_x: The first wave's phase, in radians.
        phase_y: The second wave's phase.
        mask: 0 leaves the image as it is.
        interp_type: `INTERP_NN` or `INTERP_LINEAR`.
        fill_value: What lies outside the input.
    """
    images = laid_out(input, ("HWC", "FHWC"))
    steps = np.arange(images.shapes[:, -3:-1].max(), dtype=np.float32)
    tables = allocate(3 * steps.nbytes).view(np.float32).reshape(3, -1)
    tables[0], tables[1] = (
        ampl_x * np.sin(freq_x * steps + phase_x),
        ampl_y * np.cos(freq_y * steps + phase_y),
    )
    tables[2] = 0.5  # to each pixel's own centre
    terms = address_of(tables) + steps.nbytes * np.where(np.reshape(mask, (-1, 1)), (0, 1), 2)
    return warp(context, images, Map("waves", terms, owner=tables), taps_of(interp_type), fill=fill_value)


@operator("jitter", random=True, keeps_shape=True)
def jitter(
    context: Context,
    input: Batch,
    *,
    nDegree: int = 2,
    mask: Column[int] = 1,
    interp_type: DALIInterpType = DALIInterpType.INTERP_NN,
    fill_value: float = 0.0,
) -> Batch:
    """Replaces each pixel by a random one near it.

    Args:
        nDegree: How many moves there are along each axis, from `-(nDegree // 2)` up. They stop at the edges.
        mask: 0 leaves the image as it is.
        interp_type: `INTERP_NN` or `INTERP_LINEAR`, which agree, since moves are of whole pixels.
        fill_value: What lies outside the input, where no move leads.
    """
    if not 1 <= nDegree <= _MOST_MOVES:
        raise ValueError(f"nDegree must be from 1 to {_MOST_MOVES}, not {nDegree}")
    taps_of(interp_type)
    images = laid_out(input, ("HWC", "FHWC"))
    terms = np.empty((len(images), 4), np.int32)
    terms[:, 0], terms[:, 1] = context.uniform(1)[:, 0] * 2**31, np.where(mask, nDegree, 1)
    terms[:, 2:] = images.shapes[:, -2:-4:-1]
    return warp(context, images, Map("jitter", terms), 1, fill=fill_value)


def _with_channels_last(images: Batch) -> Batch:
    if "C" not in images.layout:
        return with_axes(images, [*range(images.ndim), NEW_AXIS], images.layout + "C")
    return _laid_out_as(images, images.layout.replace("C", "") + "C")


def _laid_out_as(images: Batch, layout: str) -> Batch:
    axes = [images.layout.index(axis) for axis in layout]
    return with_axes(images, axes, layout) if axes == sorted(axes) else convert(images, axes=axes)
