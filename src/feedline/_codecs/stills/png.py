"""PNG through libdeflate and our own filters, which are twice as fast as libpng. That takes the rest."""

import struct
import zlib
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
from feedline._core.errors import DataError

NAME = "PNG"
SIGNATURE = rb"\x89PNG\r\n\x1a\n"

_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}  # by colour type
_PALETTE = 3
_WORTH_A_KERNEL = 1 << 14  # bytes of pixels
_END = b"\0\0\0\0IEND\xae\x42\x60\x82"


def _chunks(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """Each whole chunk, with its length, type and checksum."""
    at = 8
    while at + 12 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        if not kind.isalpha() or at + size + 12 > len(data):
            return
        yield kind, data[at : at + size + 12]
        if kind == b"IEND":
            return
        at += size + 12


def probe(data: memoryview) -> ImageInfo:
    kind, width, height, bits, colour = struct.unpack_from(">4sIIBB", data, 12)
    if kind != b"IHDR" or colour not in _CHANNELS:
        raise damaged(NAME, "it does not start with a valid IHDR chunk")
    exif = next((chunk[8:-4] for kind, chunk in _chunks(data) if kind == b"eXIf"), None)
    orientation = 1 if exif is None else exif_orientation(exif)
    return ImageInfo(NAME, height, width, _CHANNELS[colour], 8 if colour == _PALETTE else bits, orientation)


def decode(data: memoryview, info: ImageInfo, output_type: DALIImageType) -> np.ndarray:
    # Profiles and text change no pixel, and often have flaws that libpng would stop at.
    needed = [chunk for kind, chunk in _chunks(data) if kind in (b"IHDR", b"PLTE", b"IDAT")]
    if (pixels := _plain_pixels(info, needed)) is not None:
        return pixels
    try:
        return library_decode(NAME, "png_decode", b"".join([data[:8], *needed, _END]))
    except DataError:
        # The library's message is unreliable: imagecodecs reads it from a stack frame that is gone.
        raise _diagnosis(data, needed) from None


def _is_intact(chunk: memoryview) -> bool:
    return zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])


def _plain_pixels(info: ImageInfo, needed: list[memoryview]) -> np.ndarray | None:
    """None for a palette, packed or interlaced pixels, or any flaw. The stream has a checksum of its own."""
    pixel_size, kinds = info.channels * info.bits // 8, [bytes(chunk[4:8]) for chunk in needed]
    size = info.height * (1 + info.width * pixel_size)
    if (
        info.bits not in (8, 16)
        or size < _WORTH_A_KERNEL
        or kinds != [b"IHDR", *[b"IDAT"] * (len(kinds) - 1)]
    ):
        return None
    header, *parts = needed
    if header[18:-4] != bytes(3) or header[17] == _PALETTE or not _is_intact(header):  # three methods, all 0
        return None
    from feedline._codecs.stills.png_filters import SLACK, unfiltered  # Numba is slow to import

    stream, room = b"".join(part[8:-4] for part in parts), np.empty(size + SLACK, np.uint8)[:size]
    try:
        is_whole = len(library_decode(NAME, "deflate_decode", stream, out=room)) == size
    except DataError:
        return None
    if not is_whole or (rows := unfiltered(room.reshape(info.height, -1), pixel_size)) is None:
        return None
    samples = rows.view(">u2").astype(np.uint16) if info.bits == 16 else rows
    return samples.reshape(info.height, info.width, info.channels)


def _diagnosis(data: memoryview, needed: list[memoryview]) -> DataError:
    if _END not in bytes(data):
        return zero_filled(NAME, zeros) if (zeros := trailing_zeros(data)) > 16 else truncated(NAME)
    for chunk in needed:
        if not _is_intact(chunk):
            return damaged(NAME, f"the checksum of chunk {bytes(chunk[4:8]).decode()} is wrong")
    return damaged(NAME, "its image data is invalid or incomplete")
