"""Resizing, alone and together with a crop."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from feedline._core.batch import Batch, Dense
from feedline._core.enums import DALIInterpType
from feedline._core.errors import refuse
from feedline._operators.common.layouts import IMAGES, SEQUENCES_FIRST, laid_out, spatial_axes
from feedline._operators.common.limits import refuse_oversized
from feedline._operators.geometry.sizes import Mode, Region, Request, output_sizes, region_of_interest
from feedline._operators.geometry.windows import Rounding, positioned_window, random_window
from feedline._schema.arguments import Column
from feedline._schema.context import Context
from feedline._schema.operator import operator
from feedline._tape.resize import resize as resample

HINTS = ("minibatch_size", "temp_buffer_hint")
_TYPES = tuple(map(np.dtype, ("uint8", "int8", "uint16", "int16", "float16", "float32")))


class _Filters(NamedTuple):
    both: Column[DALIInterpType]
    shrinking: Column[DALIInterpType] | None
    growing: Column[DALIInterpType] | None
    antialias: bool


def _outputs(arguments: Mapping[str, Any]) -> int:
    return 1 + bool(arguments.get("save_attrs"))


@operator("experimental.resize", outputs=_outputs, hints=HINTS)
@operator("resize", outputs=_outputs, hints=HINTS)
def resize(
    context: Context,
    input: Batch,
    *,
    size: Column[tuple[float, ...]] | None = None,
    resize_x: Column[float] | None = None,
    resize_y: Column[float] | None = None,
    resize_z: Column[float] | None = None,
    resize_shorter: Column[float] | None = None,
    resize_longer: Column[float] | None = None,
    mode: Mode | None = None,
    max_size: tuple[float, ...] | None = None,
    roi_start: Column[tuple[float, ...]] | None = None,
    roi_end: Column[tuple[float, ...]] | None = None,
    roi_relative: bool = False,
    subpixel_scale: bool = True,
    interp_type: Column[DALIInterpType] = DALIInterpType.INTERP_LINEAR,
    min_filter: Column[DALIInterpType] | None = None,
    mag_filter: Column[DALIInterpType] | None = None,
    antialias: bool = True,
    dtype: np.dtype | None = None,
    save_attrs: bool = False,
) -> Batch | tuple[Batch, Batch]:
    """Resamples images, volumes or sequences to a new size. Past the edges, the outermost pixels repeat.

    Args:
        size: `(height, width)` or `(depth, height, width)`, or one value for all. 0 leaves an extent to
            the `mode`, and a negative one flips that axis.
        resize_x: The width, in place of `size`.
        resize_y: The height, in place of `size`.
        resize_z: The depth of a volume, in place of `size`.
        resize_shorter: The new length of the shortest side; the proportions stay.
        resize_longer: The new length of the longest side; the proportions stay.
        mode: "default" scales open extents by the mean scale of the given ones, and "stretch" leaves them
            alone. "not_larger" and "not_smaller" keep the proportions, and take the size as a bound.
        max_size: An upper limit, for all axes or for each. Modes that keep the proportions still do.
        roi_start: The corner of the region to resize, in the order of `size`.
        roi_end: The opposite corner. Where it comes before `roi_start`, the result is flipped.
        roi_relative: Whether those corners are shares of the extents rather than pixels.
        subpixel_scale: Whether a fractional size keeps its exact scale, centred on the rounded result.
        interp_type: The filter.
        min_filter: The filter for axes that shrink, if it is another.
        mag_filter: The filter for the other axes, if it is another.
        antialias: Whether the filter widens as an axis shrinks. Nearest-neighbour never does.
        dtype: The input's type, or `FLOAT`.
        save_attrs: Adds a second output with each input's spatial extents.
    """
    images = laid_out(input, SEQUENCES_FIRST)
    axes = spatial_axes(images)
    extents = images.shapes[:, axes]
    request = Request(size, resize_z, resize_y, resize_x, resize_shorter, resize_longer, mode)
    region = region_of_interest(extents, roi_start, roi_end, roi_relative)
    sizes, region = output_sizes(extents, request, max_size, region, subpixel_scale)
    filters = _Filters(interp_type, min_filter, mag_filter, antialias)
    result = _resample(context, images, sizes, region, filters, dtype)
    return (result, Dense(extents.astype(np.int32))) if save_attrs else result


@operator("random_resized_crop", random=True, hints=HINTS)
def random_resized_crop(
    context: Context,
    input: Batch,
    *,
    size: tuple[int, ...],
    random_area: tuple[float, ...] = (0.08, 1.0),
    random_aspect_ratio: tuple[float, ...] = (3 / 4, 4 / 3),
    num_attempts: int = 10,
    interp_type: Column[DALIInterpType] = DALIInterpType.INTERP_LINEAR,
    min_filter: Column[DALIInterpType] | None = None,
    mag_filter: Column[DALIInterpType] | None = None,
    antialias: bool = True,
    dtype: np.dtype | None = None,
) -> Batch:
    """Resizes a window of random area, shape and position. All frames of a sequence share it.

    The arguments for the filter and the type are those of `fn.resize`.

    Args:
        size: The result's `(height, width)`, or one value for both.
        random_area: The range of the window's share of the image's area.
        random_aspect_ratio: The range of its width over its height, drawn evenly on a logarithmic scale.
        num_attempts: How many windows to draw before settling for the largest that the ranges allow;
            10,000 at most.
    """
    if len(size) not in (1, 2) or not all(0 < extent < 1 << 31 for extent in size):
        raise ValueError(f"size must be a positive (height, width), or one value for both, not {list(size)}")
    images = laid_out(input, IMAGES)
    axes = spatial_axes(images)
    _refuse_empty(images.shapes[:, axes])
    starts, shapes, _ = random_window(
        context, images.shapes, axes.start, random_area, random_aspect_ratio, num_attempts
    )
    region = starts[:, axes], (starts + shapes)[:, axes]
    filters = _Filters(interp_type, min_filter, mag_filter, antialias)
    return _resample(context, images, np.array([[size[0], size[-1]]]), region, filters, dtype)


@operator("resize_crop_mirror", hints=HINTS)
def resize_crop_mirror(
    context: Context,
    input: Batch,
    *,
    size: Column[tuple[float, ...]] | None = None,
    resize_x: Column[float] | None = None,
    resize_y: Column[float] | None = None,
    resize_z: Column[float] | None = None,
    resize_shorter: Column[float] | None = None,
    resize_longer: Column[float] | None = None,
    mode: Mode | None = None,
    max_size: tuple[float, ...] | None = None,
    roi_start: Column[tuple[float, ...]] | None = None,
    roi_end: Column[tuple[float, ...]] | None = None,
    roi_relative: bool = False,
    subpixel_scale: bool = True,
    interp_type: Column[DALIInterpType] = DALIInterpType.INTERP_LINEAR,
    min_filter: Column[DALIInterpType] | None = None,
    mag_filter: Column[DALIInterpType] | None = None,
    antialias: bool = True,
    dtype: np.dtype | None = None,
    crop: Column[tuple[float, ...]] | None = None,
    crop_d: Column[float] | None = None,
    crop_h: Column[float] | None = None,
    crop_w: Column[float] | None = None,
    crop_pos_x: Column[float] = 0.5,
    crop_pos_y: Column[float] = 0.5,
    crop_pos_z: Column[float] = 0.5,
    rounding: Rounding = "round",
    mirror: Column[int] = 0,
) -> Batch:
    """Does `fn.resize`, `fn.crop` and `fn.flip` in one resampling, and takes the arguments of the first two.

    Where the window is larger than the resized image, the outermost pixels repeat.

    Args:
        mirror: The sum of 1 for a horizontal flip, 2 for a vertical one and 4 for one in depth.
    """
    images = laid_out(input, SEQUENCES_FIRST)
    axes = spatial_axes(images)
    extents = images.shapes[:, axes]
    request = Request(size, resize_z, resize_y, resize_x, resize_shorter, resize_longer, mode)
    region = region_of_interest(extents, roi_start, roi_end, roi_relative)
    sizes, region = output_sizes(extents, request, max_size, region, subpixel_scale)
    low, high = region or (np.zeros(extents.shape), extents)
    sizes = np.broadcast_to(sizes, extents.shape)
    lengths, positions = (crop_d, crop_h, crop_w), (crop_pos_z, crop_pos_y, crop_pos_x)
    if window := positioned_window(sizes, images.layout[axes], crop, lengths, positions, rounding):
        _refuse_empty(extents)
        scale, sizes = (high - low) / sizes, window.shapes
        low, high = low + window.starts * scale, low + (window.starts + sizes) * scale
    is_flipped = np.reshape(mirror, (-1, 1)) & (4, 2, 1)[-extents.shape[1] :]
    low, high = np.where(is_flipped, (high, low), (low, high))
    filters = _Filters(interp_type, min_filter, mag_filter, antialias)
    return _resample(context, images, sizes, (low, high), filters, dtype)


def _refuse_empty(extents: np.ndarray) -> None:
    refuse(extents == 0, lambda sample: f"an empty image of {extents[sample].tolist()} has nothing to crop")


def _filter(name: str, own: Column[DALIInterpType] | None, both: Column[DALIInterpType]) -> int | np.ndarray:
    name, chosen = ("interp_type", both) if own is None else (name, own)
    if not isinstance(chosen, np.ndarray):
        return int(chosen)
    refuse(
        (chosen < 0) | (chosen >= len(DALIInterpType)),
        lambda sample: f"{name} must be a types.DALIInterpType, not {chosen[sample]}",
    )
    return chosen[:, None]


def _resample(
    context: Context,
    images: Batch,
    sizes: np.ndarray,
    region: Region | None,
    filters: _Filters,
    dtype: np.dtype | None,
) -> Batch:
    if images.dtype not in _TYPES:
        raise TypeError(
            f"the input must be one of {', '.join(map(str, _TYPES))}, not {images.dtype}; use fn.cast first"
        )
    dtype = images.dtype if dtype is None else dtype
    if dtype not in (images.dtype, np.float32):
        raise TypeError(
            f"dtype must be the input's ({images.dtype}) or FLOAT, not {dtype}; use fn.cast afterwards"
        )
    shrinking = _filter("min_filter", filters.shrinking, filters.both)
    growing = _filter("mag_filter", filters.growing, filters.both)
    axis = spatial_axes(images).start
    result = resample(images, axis, sizes, region, shrinking, growing, filters.antialias, dtype)
    if len(sizes) > 1 or math.prod(sizes[0].tolist()) > context.settings.max_pixels:
        refuse_oversized(context, result.shapes, images.shapes, images.layout)
    return result
