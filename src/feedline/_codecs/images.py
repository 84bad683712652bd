"""Image files to pixels, through libraries. The format is told by content, never by name.

Each module of `stills` has `probe(data)`, which reads the headers itself so that a size is refused
before any library takes memory for it, and `decode(data, info, output_type)`.
"""

import re
import struct
from types import ModuleType

import numpy as np

from feedline._codecs import colour
from feedline._codecs.impostors import what_it_is
from feedline._codecs.stills import avif, bmp, gif, jpeg, jpeg2000, png, pnm, tiff, webp
from feedline._codecs.stills.common import ImageInfo, damaged, truncated
from feedline._codecs.stills.orientation import is_transposed, upright
from feedline._core.enums import DALIImageType
from feedline._core.errors import DataError

__all__ = ["ImageInfo", "decode", "is_image", "output_shape", "probe", "verify"]

_FORMATS = [
    (re.compile(module.SIGNATURE, re.DOTALL), module)
    for module in (jpeg, png, webp, bmp, tiff, gif, jpeg2000, pnm, avif)
]
_HEAD = 256  # bytes that tell the format


def _format_of(data: memoryview) -> ModuleType | None:
    head = bytes(data[:_HEAD])
    return next((module for signature, module in _FORMATS if signature.match(head)), None)


def _bytes_of(data: np.ndarray) -> memoryview:
    return np.ascontiguousarray(data).reshape(-1).view(np.uint8).data


def is_image(data: np.ndarray) -> bool:
    """Whether it starts as a file of a known format does."""
    return _format_of(_bytes_of(data)) is not None


def _probe(data: memoryview, max_pixels: int) -> tuple[ModuleType, ImageInfo]:
    module = _format_of(data)
    if module is None:
        names = ", ".join(module.NAME for _, module in _FORMATS)
        start = bytes(data[:12])
        raise DataError(
            what_it_is(data, "an image")
            or f"not an image of a known format ({names}): it starts with {start!r}"
        )
    try:
        info: ImageInfo = module.probe(data)
    except (struct.error, IndexError):
        raise truncated(module.NAME, "the file ends inside its header") from None
    if min(info.height, info.width, info.channels) <= 0:
        raise damaged(
            module.NAME, f"the header gives a size of {info.width} x {info.height} x {info.channels}"
        )
    # An image of many bands counts as the colour images that would hold as much.
    pixels = max(info.height * info.width, info.tile_pixels) * -(-info.channels // 4)
    if pixels > max_pixels:
        raise DataError(
            f"too large: the {info.format} header gives a size of {info.width} x {info.height}, which needs "
            f"max_pixels={pixels}, and the limit is {max_pixels}. If the size is real, raise max_pixels"
        )
    return module, info


def probe(data: np.ndarray, *, max_pixels: int) -> ImageInfo:
    """What the headers of an encoded image say."""
    return _probe(_bytes_of(data), max_pixels)[1]


def output_shape(
    info: ImageInfo, output_type: DALIImageType, adjust_orientation: bool
) -> tuple[int, int, int]:
    """The shape of what `decode` gives."""
    channels = colour.channels_of(output_type, info.channels)
    if adjust_orientation and is_transposed(info.orientation):
        return info.width, info.height, channels
    return info.height, info.width, channels


def decode(
    data: np.ndarray,
    *,
    output_type: DALIImageType,
    dtype: np.dtype,
    adjust_orientation: bool,
    max_pixels: int,
) -> np.ndarray:
    """The first image of a file as HWC, with any strides."""
    info, pixels = _stored_pixels(data, output_type, max_pixels)
    pixels = colour.convert(pixels, output_type, np.dtype(dtype), info.white)
    return upright(pixels, info.orientation) if adjust_orientation else pixels


def verify(data: np.ndarray, *, max_pixels: int) -> ImageInfo:
    """Fails as `decode` does, but converts nothing."""
    return _stored_pixels(data, DALIImageType.RGB, max_pixels)[0]


def _stored_pixels(
    data: np.ndarray, output_type: DALIImageType, max_pixels: int
) -> tuple[ImageInfo, np.ndarray]:
    view = _bytes_of(data)
    module, info = _probe(view, max_pixels)
    pixels = np.atleast_3d(module.decode(view, info, output_type))
    # Memory has been planned from the header.
    fits = pixels.ndim == 3 and pixels.shape[:2] == (info.height, info.width)
    if not fits or (info.format != jpeg.NAME and pixels.shape[2] != info.channels):
        raise damaged(info.format, f"the header and the data disagree: the data has shape {pixels.shape}")
    return info, pixels
