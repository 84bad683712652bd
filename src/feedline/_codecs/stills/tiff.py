"""The first page of a TIFF, through libtiff."""

import functools
import struct

import numpy as np

from feedline._codecs.stills.common import (
    ImageInfo,
    damaged,
    library_decode,
    truncated,
    unsupported,
    white_of,
)
from feedline._codecs.stills.orientation import flipped
from feedline._codecs.stills.tags import Tags
from feedline._core.enums import DALIImageType

NAME = "TIFF"
SIGNATURE = rb"II[*+]\0|MM\0[*+]"

_WIDTH, _HEIGHT, _BITS, _COMPRESSION, _PHOTOMETRIC, _SAMPLES, _PLANAR = 256, 257, 258, 259, 262, 277, 284
_COLOUR_MAP, _TILE_WIDTH, _TILE_HEIGHT, _SAMPLE_FORMAT, _DEPTH, _TILE_DEPTH = 320, 322, 323, 339, 32997, 32998
_PIECES = ((273, 279), (324, 325))  # offsets and sizes of strips, and of tiles
_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB, _PALETTE, _CMYK, _YCBCR = 0, 1, 2, 3, 5, 6
_OLD_JPEG, _JPEG = 6, 7


def _photometric(tags: Tags) -> int:
    return tags.value(_PHOTOMETRIC, _RGB if tags.value(_SAMPLES, 1) >= 3 else _MIN_IS_BLACK)


def _is_rendered(tags: Tags) -> bool:
    """Whether libtiff turns the samples into 8-bit RGBA for us."""
    return _photometric(tags) > _PALETTE or tags.value(_COMPRESSION, 1) in (_OLD_JPEG, _JPEG)


@functools.cache
def _renders_jpeg() -> bool:
    """Later versions of imagecodecs ignore `asrgb` for JPEG data, and give the stored samples."""
    import imagecodecs

    grey = imagecodecs.tiff_encode(np.zeros((8, 8), np.uint8), compression="jpeg")
    return imagecodecs.tiff_decode(grey, asrgb=True).ndim == 3


def probe(data: memoryview) -> ImageInfo:
    tags = Tags(data)
    if not tags.is_whole or not len(tags.values(_WIDTH)):
        raise truncated(NAME, "its directory is missing")
    if tags.value(_DEPTH, 1) != 1 or tags.value(_TILE_DEPTH, 1) != 1:
        raise unsupported(NAME, "it is a volume")
    channels, bits = tags.value(_SAMPLES, 1), tags.value(_BITS, 1)
    if not 0 < bits <= 64 or tags.value(_SAMPLE_FORMAT, 1) > 4:
        raise unsupported(NAME, f"samples of {bits} bits in format {tags.value(_SAMPLE_FORMAT, 1)}")
    if _photometric(tags) == _PALETTE and channels != 1:
        raise unsupported(NAME, "a palette with further channels")
    if _is_rendered(tags):
        channels, bits = min(channels, 3 if _photometric(tags) == _CMYK else 4), 8
    elif _photometric(tags) == _PALETTE:
        channels, bits = 3, 8
    height, width = tags.value(_HEIGHT, 0), tags.value(_WIDTH, 0)
    tile = tags.value(_TILE_WIDTH, 0) * tags.value(_TILE_HEIGHT, 0)
    white = None if tags.value(_SAMPLE_FORMAT, 1) == 3 else white_of(bits)
    return ImageInfo(NAME, height, width, channels, bits, tags.orientation(), white, tile)


def decode(data: memoryview, info: ImageInfo, output_type: DALIImageType) -> np.ndarray:
    tags = Tags(data)
    try:
        for offsets, sizes in (map(tags.values, pair) for pair in _PIECES):
            if len(offsets) == len(sizes) and (offsets + sizes > len(data)).any():
                raise truncated(NAME)
        if tags.value(_COMPRESSION, 1) == _JPEG and not _renders_jpeg():
            return _jpeg_samples(data, info, tags)
        return _rendered(data, info) if _is_rendered(tags) else _samples(data, info, tags)
    except struct.error:
        raise truncated(NAME) from None


def _rendered(data: memoryview, info: ImageInfo) -> np.ndarray:
    # libtiff has done the flips of the orientation, though never its transposition.
    pixels = flipped(library_decode(NAME, "tiff_decode", data, asrgb=True), info.orientation)
    return pixels[..., ::3] if info.channels == 2 else pixels[..., : info.channels]


def _jpeg_samples(data: memoryview, info: ImageInfo, tags: Tags) -> np.ndarray:
    if _photometric(tags) > _YCBCR:
        raise unsupported(NAME, f"JPEG data in the colour space {_photometric(tags)}")
    pixels = _samples(data, info, tags)
    if _photometric(tags) == _CMYK and pixels.shape[2:] == (4,):
        left = 255 - pixels.astype(np.uint16)
        return (left[..., :3] * left[..., 3:] // 255).astype(np.uint8)
    return pixels


def _samples(data: memoryview, info: ImageInfo, tags: Tags) -> np.ndarray:
    pixels = library_decode(NAME, "tiff_decode", data)
    pixels = pixels.view(np.uint8) if pixels.dtype == bool else pixels
    if pixels.ndim == 3 and tags.value(_PLANAR, 1) == 2:
        pixels = pixels.transpose(1, 2, 0)
    if _photometric(tags) == _PALETTE:
        colours = tags.values(_COLOUR_MAP)
        if pixels.dtype.kind != "u" or len(colours) != 3 << tags.value(_BITS, 1):
            raise damaged(NAME, "its palette has the wrong size")
        colours = colours >> 8 if colours.max() > 255 else colours  # some writers leave 8-bit values
        return colours.astype(np.uint8).reshape(3, -1).T.take(pixels, axis=0, mode="clip")
    if _photometric(tags) == _MIN_IS_WHITE and pixels.dtype.kind == "u":
        grey = pixels if pixels.ndim == 2 else pixels[..., 0]
        grey ^= (1 << info.bits) - 1
    return pixels
