"""Image decoders: of the whole picture, or of only a window in it."""

import numpy as np

from feedline._core.batch import Batch, Stored
from feedline._core.enums import DALIImageType
from feedline._operators.common.dtypes import BYTE
from feedline._operators.decoders.decoding import decode
from feedline._operators.geometry.slice import Corner, Corners, slice_window
from feedline._operators.geometry.windows import Rounding, positioned_window, random_window, refuse_outside
from feedline._schema.arguments import Column, RaggedColumn
from feedline._schema.context import Context
from feedline._schema.operator import operator

_HINTS = (
    "affine",
    "device_memory_padding",
    "device_memory_padding_jpeg2k",
    "host_memory_padding",
    "host_memory_padding_jpeg2k",
    "hybrid_huffman_threshold",
    "jpeg_fancy_upsampling",
    "preallocate_height_hint",
    "preallocate_width_hint",
    "use_fast_idct",
)
_CACHE_HINTS = ("cache_batch_copy", "cache_debug", "cache_size", "cache_threshold", "cache_type")


@operator("decoders.image", gains_from_crop=True, work="decoding", hints=_HINTS + _CACHE_HINTS)
def image(
    context: Context,
    input: Stored,
    *,
    output_type: DALIImageType = DALIImageType.RGB,
    dtype: np.dtype = BYTE,
    adjust_orientation: bool = True,
    hw_decoder_load: float = 0.0,
) -> Batch:
    """Decodes image files to the layout HWC. Only the part that later operators use is decoded.

    Args:
        output_type: The colour space. `ANY_DATA` keeps the file's own channels.
        dtype: The result's type. Values are scaled to its range, which for floats is 0 to 1.
        adjust_orientation: Whether to turn the picture as its EXIF orientation says.
        hw_decoder_load: With `device="mixed"`, the share of the JPEG files for a GPU's decoding engines.
            They pay off only where there are few cores for each GPU.
    """
    return decode(context, input, output_type, dtype, adjust_orientation, hw_decoder_load)


@operator("decoders.image_crop", work="decoding", hints=_HINTS)
def image_crop(
    context: Context,
    input: Stored,
    *,
    output_type: DALIImageType = DALIImageType.RGB,
    dtype: np.dtype = BYTE,
    adjust_orientation: bool = True,
    hw_decoder_load: float = 0.0,
    crop: Column[tuple[float, ...]] | None = None,
    crop_d: Column[float] | None = None,
    crop_h: Column[float] | None = None,
    crop_w: Column[float] | None = None,
    crop_pos_x: Column[float] = 0.5,
    crop_pos_y: Column[float] = 0.5,
    crop_pos_z: Column[float] = 0.5,
    rounding: Rounding = "round",
) -> Batch:
    """Decodes a window of a given size. The arguments are those of `fn.decoders.image` and `fn.crop`."""
    images = decode(context, input, output_type, dtype, adjust_orientation, hw_decoder_load)
    sizes, positions = (crop_d, crop_h, crop_w), (crop_pos_z, crop_pos_y, crop_pos_x)
    if (window := positioned_window(images.shapes, images.layout, crop, sizes, positions, rounding)) is None:
        return images
    refuse_outside(images.shapes, window, 'To pad it, use fn.crop with out_of_bounds_policy="pad".')
    return images.crop(window.starts, window.shapes)


@operator("decoders.image_random_crop", random=True, work="decoding", hints=_HINTS)
def image_random_crop(
    context: Context,
    input: Stored,
    *,
    output_type: DALIImageType = DALIImageType.RGB,
    dtype: np.dtype = BYTE,
    adjust_orientation: bool = True,
    hw_decoder_load: float = 0.0,
    random_area: tuple[float, ...] = (0.08, 1.0),
    random_aspect_ratio: tuple[float, ...] = (3 / 4, 4 / 3),
    num_attempts: int = 10,
) -> Batch:
    """Decodes a window of random area, shape and position.

    The arguments are those of `fn.decoders.image` and `fn.random_resized_crop`.
    """
    images = decode(context, input, output_type, dtype, adjust_orientation, hw_decoder_load)
    window = random_window(context, images.shapes, 0, random_area, random_aspect_ratio, num_attempts)
    return images.crop(window.starts, window.shapes)


@operator("decoders.image_slice", work="decoding", hints=_HINTS)
def image_slice(
    context: Context,
    data: Stored,
    anchor: Stored | None = None,
    shape_input: Stored | None = None,
    *,
    output_type: DALIImageType = DALIImageType.RGB,
    dtype: np.dtype = BYTE,
    adjust_orientation: bool = True,
    hw_decoder_load: float = 0.0,
    axes: RaggedColumn[tuple[int, ...]] | None = None,
    axis_names: str | None = None,
    start: RaggedColumn[tuple[int, ...]] | None = None,
    rel_start: RaggedColumn[tuple[float, ...]] | None = None,
    end: RaggedColumn[tuple[int, ...]] | None = None,
    rel_end: RaggedColumn[tuple[float, ...]] | None = None,
    shape: RaggedColumn[tuple[int, ...]] | None = None,
    rel_shape: RaggedColumn[tuple[float, ...]] | None = None,
    normalized_anchor: bool = True,
    normalized_shape: bool = True,
) -> Batch:
    """Decodes a box given by its corners, along the axes H and W.

    The arguments are those of `fn.decoders.image` and `fn.slice`.
    """
    images = decode(context, data, output_type, dtype, adjust_orientation, hw_decoder_load)
    named = Corners(start, rel_start, end, rel_end, shape, rel_shape)
    inputs = Corner.of(anchor, normalized_anchor), Corner.of(shape_input, normalized_shape)
    extents = images.shapes[:, :2]
    window = slice_window(extents, "HW", axes, axis_names, named, *inputs)
    refuse_outside(extents, window, 'To pad it, use fn.slice with out_of_bounds_policy="pad".')
    starts, shapes = np.zeros_like(images.shapes), images.shapes.copy()
    starts[:, :2], shapes[:, :2] = window.starts, window.shapes
    return images.crop(starts, shapes)
