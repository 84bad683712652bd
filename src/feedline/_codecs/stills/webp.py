"""WebP through libwebp. An animation gives its first frame."""

import struct
from collections.abc import Iterator

import numpy as np

from feedline._codecs.stills.common import (
    ImageInfo,
    damaged,
    library_decode,
    trailing_zeros,
    truncated,
    zero_filled,
)
from feedline._codecs.stills.tags import exif_orientation
from feedline._core.enums import DALIImageType

NAME = "WebP"
SIGNATURE = rb"RIFF....WEBP"


def _chunks(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    at, end = 12, min(len(data), 8 + int.from_bytes(data[4:8], "little"))
    while at + 8 <= end:
        kind, size = struct.unpack_from("<4sI", data, at)
        if not all(kind):
            return
        yield kind, data[at + 8 : at + 8 + size]
        at += 8 + size + size % 2


def _triples(data: memoryview, count: int) -> list[int]:
    return [int.from_bytes(field, "little") for field in struct.unpack_from("3s" * count, data)]


def probe(data: memoryview) -> ImageInfo:
    kind, orientation = struct.unpack_from("4s", data, 12)[0], 1
    if kind == b"VP8 ":
        width, height = (side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
        has_alpha = False
    elif kind == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        width, height, has_alpha = (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1, bool(bits >> 28 & 1)
    elif kind == b"VP8X":
        width, height = (side + 1 for side in _triples(data[24:], 2))
        has_alpha = bool(data[20] & 0x10)
        orientation = next((exif_orientation(chunk) for kind, chunk in _chunks(data) if kind == b"EXIF"), 1)
    else:
        raise damaged(NAME, f"it starts with an unknown chunk, {kind!r}")
    return ImageInfo(NAME, height, width, 3 + has_alpha, 8, orientation)


def decode(data: memoryview, info: ImageInfo, output_type: DALIImageType) -> np.ndarray:
    if len(data) < 8 + int.from_bytes(data[4:8], "little"):
        raise truncated(NAME)
    kind, image = next(
        (each for each in _chunks(data) if each[0] in (b"VP8 ", b"VP8L", b"ANMF")), (b"", data)
    )
    # There is no checksum, and zeros decode. A blank area ends in zeros too, but in lossy data there is
    # under a byte per block of them. Lossless data has no such bound.
    if kind == b"VP8 " and (zeros := trailing_zeros(image)) > 64 + info.height * info.width // 256:
        raise zero_filled(NAME, zeros)
    pixels = library_decode(NAME, "webp_decode", data, index=0, hasalpha=info.channels == 4)
    if kind != b"ANMF" or pixels.shape[:2] == (info.height, info.width):
        return pixels
    left, top = (2 * half for half in _triples(image, 2))
    canvas = np.zeros((info.height, info.width, info.channels), np.uint8)
    canvas[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels  # the library checked the fit
    return canvas
