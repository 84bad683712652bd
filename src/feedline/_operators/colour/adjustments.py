"""Brightness, contrast, hue and saturation. Each is a colour matrix."""

import numpy as np

from feedline._core.batch import Batch
from feedline._core.enums import DALIImageType
from feedline._operators.common.checks import columns, require_channels, require_numbers
from feedline._operators.common.dtypes import BYTE
from feedline._operators.common.layouts import laid_out
from feedline._schema.arguments import Column
from feedline._schema.operator import operator
from feedline._tape.colour import ColourMatrix

_LAYOUTS = ("HWC", "FHWC", "DHWC")
_TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.321], [0.211, -0.523, 0.311]])
# What a matrix in RGB is made of: the luma, the chroma, and the chroma turned by a right angle.
_PARTS = (
    np.linalg.inv(_TO_YIQ)
    @ np.array([np.diag([1, 0, 0]), np.diag([0, 1, 1]), [[0, 0, 0], [0, 0, 1], [0, -1, 0]]])
    @ _TO_YIQ
)


@operator("brightness_contrast", keeps_shape=True)
def brightness_contrast(
    input: Batch,
    *,
    brightness: Column[float] = 1.0,
    brightness_shift: Column[float] = 0.0,
    contrast: Column[float] = 1.0,
    contrast_center: Column[float] | None = None,
    dtype: np.dtype | None = None,
) -> Batch:
    """`brightness * (contrast_center + contrast * (input - contrast_center)) + brightness_shift * white`.

    Args:
        brightness_shift: As a share of white, which is the result type's largest integer, or 1 for floats.
        contrast_center: The level that contrast leaves alone: 128 for uint8, 16384 for int16, 0.5 for floats.
        dtype: The result's type, by default the input's.
    """
    images = laid_out(input, _LAYOUTS)
    source = require_numbers(images.dtype)
    dtype = source if dtype is None else require_numbers(dtype, "dtype")
    if contrast_center is None:
        contrast_center = 0.5 if source.kind == "f" else (np.iinfo(source).max + 1) / 2
    white = np.float32(1 if dtype.kind == "f" else np.iinfo(dtype).max)
    gain, shift, slope, centre = np.array(
        columns(brightness, brightness_shift, contrast, contrast_center), np.float32
    )
    terms = np.stack([gain * slope, shift * white + gain * (centre - slope * centre)], axis=1)
    return ColourMatrix(images, terms[:, None], dtype)


@operator("brightness", keeps_shape=True)
def brightness(
    input: Batch,
    *,
    brightness: Column[float] = 1.0,
    brightness_shift: Column[float] = 0.0,
    dtype: np.dtype | None = None,
) -> Batch:
    """Multiplies by `brightness`, and adds a shift. See `brightness_contrast`."""
    return brightness_contrast(input, brightness=brightness, brightness_shift=brightness_shift, dtype=dtype)


@operator("contrast", keeps_shape=True)
def contrast(
    input: Batch,
    *,
    contrast: Column[float] = 1.0,
    contrast_center: Column[float] | None = None,
    dtype: np.dtype | None = None,
) -> Batch:
    """Multiplies each distance from `contrast_center` by `contrast`. See `brightness_contrast`."""
    return brightness_contrast(input, contrast=contrast, contrast_center=contrast_center, dtype=dtype)


@operator("color_twist", keeps_shape=True)
def color_twist(
    input: Batch,
    *,
    hue: Column[float] = 0.0,
    saturation: Column[float] = 1.0,
    contrast: Column[float] = 1.0,
    brightness: Column[float] = 1.0,
    image_type: DALIImageType = DALIImageType.RGB,
    dtype: np.dtype | None = None,
) -> Batch:
    """Changes hue and saturation in the YIQ colour space, then contrast, then brightness, all in one step.

    Args:
        hue: The angle to turn the colours by, in degrees.
        saturation: A factor; 0 gives grey.
        contrast: A factor for the distance from 128, or for floats from 0.5.
        brightness: A factor; 0 gives black.
        image_type: The order of the three channels, RGB or BGR.
        dtype: The result's type, by default the input's.
    """
    images = laid_out(input, _LAYOUTS)
    source = require_numbers(images.dtype)
    if image_type not in (DALIImageType.RGB, DALIImageType.BGR):
        raise ValueError(f"image_type must be RGB or BGR, not {image_type.name}")
    require_channels(images, 3)
    degrees, chroma, slope, gain = columns(hue, saturation, contrast, brightness)
    angle, scale = np.radians(degrees), gain * slope
    shares = np.stack([scale, scale * chroma * np.cos(angle), scale * chroma * np.sin(angle)], axis=1)
    parts = _PARTS if image_type == DALIImageType.RGB else _PARTS[:, ::-1, ::-1]
    matrices = np.empty((len(shares), 3, 4), np.float32)
    matrices[..., :3] = (shares[:, :, None, None] * parts).sum(axis=1)
    matrices[..., 3] = ((gain - scale) * (0.5 if source.kind == "f" else 128))[:, None]
    return ColourMatrix(images, matrices, source if dtype is None else require_numbers(dtype, "dtype"))


@operator("hsv", keeps_shape=True)
def hsv(
    input: Batch,
    *,
    hue: Column[float] = 0.0,
    saturation: Column[float] = 1.0,
    value: Column[float] = 1.0,
    dtype: np.dtype = BYTE,
) -> Batch:
    """Turns the hue of RGB images by degrees, and multiplies their saturation and value. See `color_twist`.

    Args:
        dtype: The result's type, which is uint8 by default whatever the input's.
    """
    return color_twist(input, hue=hue, saturation=saturation, brightness=value, dtype=dtype)


@operator("hue", keeps_shape=True)
def hue(
    input: Batch,
    *,
    hue: Column[float] = 0.0,
    image_type: DALIImageType = DALIImageType.RGB,
    dtype: np.dtype | None = None,
) -> Batch:
    """Turns the colours by `hue` degrees. See `color_twist`."""
    return color_twist(input, hue=hue, image_type=image_type, dtype=dtype)


@operator("saturation", keeps_shape=True)
def saturation(
    input: Batch,
    *,
    saturation: Column[float] = 1.0,
    image_type: DALIImageType = DALIImageType.RGB,
    dtype: np.dtype | None = None,
) -> Batch:
    """Multiplies the saturation; 0 gives grey. See `color_twist`."""
    return color_twist(input, saturation=saturation, image_type=image_type, dtype=dtype)
