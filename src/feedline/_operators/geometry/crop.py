"""Crops of a given size, alone and together with mirroring and normalisation."""

from functools import lru_cache

import numpy as np

from feedline._core.batch import Batch
from feedline._core.errors import refuse
from feedline._kernels.convert import LARGEST_GROUP
from feedline._operators.common.dtypes import FLOAT
from feedline._operators.common.layouts import VOLUMES_FIRST, laid_out
from feedline._operators.geometry.flip import flip_flags
from feedline._operators.geometry.windows import (
    Numbers,
    Rounding,
    Window,
    bounds_policy,
    cut,
    positioned_window,
)
from feedline._schema.arguments import Column
from feedline._schema.context import Context
from feedline._schema.operator import operator
from feedline._tape.convert import Converted, affine_terms, convert
from feedline._tape.copy import Conversion


@operator("crop")
def crop(
    context: Context,
    input: Batch,
    *,
    crop: Column[tuple[float, ...]] | None = None,
    crop_d: Column[float] | None = None,
    crop_h: Column[float] | None = None,
    crop_w: Column[float] | None = None,
    crop_pos_x: Column[float] = 0.5,
    crop_pos_y: Column[float] = 0.5,
    crop_pos_z: Column[float] = 0.5,
    rounding: Rounding = "round",
    out_of_bounds_policy: str = "error",
    fill_values: tuple[float, ...] = (0.0,),
    dtype: np.dtype | None = None,
) -> Batch:
    """Cuts a window of a given size out of each image, volume or sequence.

    Args:
        crop: The window's `(height, width)` or `(depth, height, width)`; 0 keeps a whole extent. In a
            sequence of images, the depth counts frames.
        crop_d: The depth, to go with `crop_h` and `crop_w`.
        crop_h: The height, in place of `crop`.
        crop_w: The width, in place of `crop`.
        crop_pos_x: Where the window lies, from 0 (leftmost) to 1 (rightmost).
        crop_pos_y: The same from top to bottom.
        crop_pos_z: The same from front to back.
        rounding: How the window's corner becomes a whole pixel.
        out_of_bounds_policy: For a window that does not fit: "error", "trim_to_shape", "pad" (with
            `fill_values`), or repetition of the sample by "edge", "reflect", "reflect_101" or "wrap".
        fill_values: One value for padding, or one per channel.
        dtype: The result's type, by default the input's. Fractions are cut off, and integers saturate.
    """
    images = laid_out(input, VOLUMES_FIRST)
    sizes, positions = (crop_d, crop_h, crop_w), (crop_pos_z, crop_pos_y, crop_pos_x)
    window = positioned_window(images.shapes, images.layout, crop, sizes, positions, rounding)
    return cut(context, retyped(images, dtype), window, bounds_policy(out_of_bounds_policy), fill_values)


def retyped(batch: Batch, dtype: np.dtype | None) -> Batch:
    """What the `dtype` of a crop or slice does."""
    return batch if dtype is None or dtype == batch.dtype else convert(batch, dtype=dtype, truncate=True)


@operator("crop_mirror_normalize", divides_by="std")
def crop_mirror_normalize(
    context: Context,
    input: Batch,
    *,
    crop: Column[tuple[float, ...]] | None = None,
    crop_d: Column[float] | None = None,
    crop_h: Column[float] | None = None,
    crop_w: Column[float] | None = None,
    crop_pos_x: Column[float] = 0.5,
    crop_pos_y: Column[float] = 0.5,
    crop_pos_z: Column[float] = 0.5,
    rounding: Rounding = "round",
    out_of_bounds_policy: str = "error",
    fill_values: tuple[float, ...] = (0.0,),
    mirror: Column[int] = 0,
    mean: Column[tuple[float, ...]] = (0.0,),
    std: Column[tuple[float, ...]] = (1.0,),
    scale: float = 1.0,
    shift: float = 0.0,
    dtype: np.dtype = FLOAT,
    output_layout: str = "CHW",
    pad_output: bool = False,
) -> Batch:
    """Crops, then mirrors, computes `scale * (input - mean) / std + shift`, and reorders the axes.

    The arguments for the window are those of `fn.crop`; without them the whole image is kept.

    Args:
        fill_values: Padding, as it appears in the result: one value, or one per channel.
        mirror: Other than 0 flips the image left to right.
        mean: One value, or one per channel.
        std: One value, or one per channel.
        scale: Spreads the results over the range of an integer `dtype`.
        shift: Moves the results into the range of an unsigned `dtype`.
        dtype: The result's type. Integers are rounded and saturate.
        output_layout: The input's axes in the order wanted; "" keeps their order.
        pad_output: Appends channels until their number is a power of 2. They hold zeros, or the
            `fill_values` if `out_of_bounds_policy` is "pad".
    """
    images, policy = laid_out(input, VOLUMES_FIRST), bounds_policy(out_of_bounds_policy)
    layout = images.layout
    axes, channel_axis = _permutation(layout, output_layout), layout.find("C")
    sizes, positions = (crop_d, crop_h, crop_w), (crop_pos_z, crop_pos_y, crop_pos_x)
    window = positioned_window(images.shapes, layout, crop, sizes, positions, rounding)
    if isinstance(mean, tuple) and isinstance(std, tuple):
        terms = _constant_terms(mean or (0.0,), std or (1.0,), scale, shift)
    else:
        terms = _terms(mean, std, scale, shift)
    if channel_axis < 0 and (pad_output or terms.shape[1] > 1):
        raise ValueError(f"pad_output and values per channel need an axis C, which layout {layout!r} lacks")
    channels = set(images.shapes[:, channel_axis].tolist()) if channel_axis >= 0 else {1}
    if terms.shape[1] > 1 and channels != {terms.shape[1]}:
        _refuse_other_channels(images.shapes[:, channel_axis], terms.shape[1], pad_output)
    flips = flip_flags(images, {"W": mirror})
    padding = _power_of_two(max(channels)) - min(channels) if pad_output else 0
    fill = fill_values if policy == "pad" else (0.0,)
    if len(fill) > 1 and channels == {len(fill)}:
        fill += (0.0,) * padding

    fills_window = policy == "pad" and window is not None and not window.is_inside
    fills_channels = padding and (any(fill) or len(channels) > 1 or max(channels) > LARGEST_GROUP)
    if not fills_window:
        images, window = cut(context, images, window, policy), None
    if not (fills_window or fills_channels):
        return Converted(images, dtype, Conversion(terms, channel_axis, padding), flips, axes)

    # Fill values are not normalised, so the padding comes last.
    starts, shapes = (np.zeros_like(images.shapes), images.shapes.copy()) if window is None else window[:2]
    if flips is not None:
        starts = np.where(flips, images.shapes - starts - shapes, starts)
    if pad_output:
        shapes[:, channel_axis] = [_power_of_two(count) for count in shapes[:, channel_axis].tolist()]
    result = Converted(images, dtype, Conversion(terms, channel_axis), flips, axes)
    return cut(
        context, result, Window(starts.take(axes, axis=1), shapes.take(axes, axis=1), False), "pad", fill
    )


def _power_of_two(count: int) -> int:
    return count and 1 << (count - 1).bit_length()


@lru_cache(maxsize=256)
def _permutation(layout: str, wanted: str) -> tuple[int, ...]:
    if wanted and sorted(wanted) != sorted(layout):
        raise ValueError(
            f"output_layout={wanted!r} is not a permutation of the input's layout {layout!r}. "
            'Name the same axes, or pass output_layout="" to keep their order.'
        )
    return tuple(map(layout.index, wanted or layout))


def _terms(mean: Numbers, std: Numbers, scale: float, shift: float) -> np.ndarray:
    means, deviations = (
        np.atleast_2d(np.asarray(each, np.float32)).astype(np.float64) for each in (mean, std)
    )
    lengths = means.shape[1], deviations.shape[1]
    if 0 in lengths or (lengths[0] != lengths[1] and 1 not in lengths):
        raise ValueError(f"mean has {lengths[0]} values and std {lengths[1]}; give one, or one per channel")
    if not scale:
        return affine_terms(means, 0 * deviations, shift)
    scale, shift = np.array((scale, shift), np.float32).tolist()
    with np.errstate(all="ignore"):  # the shift goes into the mean, which rounds as DALI does
        return affine_terms(means - shift * (deviations / scale), scale / deviations, None)


_constant_terms = lru_cache(maxsize=256)(_terms)


def _refuse_other_channels(channels: np.ndarray, values: int, pad_output: bool) -> None:
    padded = np.array([_power_of_two(count) if pad_output else count for count in channels.tolist()])
    refuse(
        (channels != values) & (padded != values),
        lambda sample: (
            f"mean and std hold {values} values, but the number of channels is {channels[sample]}. "
            "Give one value, or one per channel."
        ),
    )
