"""JPEG 2000 files and bare codestreams, through OpenJPEG."""

import struct

import numpy as np

from feedline._codecs.stills.common import (
    ImageInfo,
    boxes,
    damaged,
    library_decode,
    trailing_zeros,
    truncated,
    unsupported,
    white_of,
    zero_filled,
)
from feedline._core.enums import DALIImageType
from feedline._core.errors import DataError

NAME = "JPEG 2000"
SIGNATURE = rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51"

_START, _END = b"\xff\x4f\xff\x51", b"\xff\xd9"
_HALVED_CHROMA = [[b"\1\1", step, step] for step in (b"\2\1", b"\2\2")]
_CMYK = b"\x01\0\0\0\0\0\x0c"  # as a colour box gives it


def _parts(data: memoryview) -> tuple[dict[bytes, memoryview], memoryview]:
    """The header's boxes and the codestream."""
    if data[:4] == _START:
        return {}, data
    header: dict[bytes, memoryview] = {}
    for kind, content in boxes(data):
        if kind == b"jp2h":
            header = dict(boxes(content))
        elif kind == b"jp2c":
            return header, content
    raise truncated(NAME, "it has no codestream")


def probe(data: memoryview) -> ImageInfo:
    header, stream = _parts(data)
    start, right, bottom, left, top, channels, depth = struct.unpack_from(">4s4x4I16xHB", stream)
    if start != _START:
        raise damaged(NAME, "its codestream has no header")
    steps = [bytes(stream[43 + 3 * index :][:2]) for index in range(min(channels, 4))]
    if set(steps) - {b"\1\1", b""} and steps not in _HALVED_CHROMA:
        raise unsupported(NAME, "its channels differ in resolution")  # OpenJPEG would print a complaint
    if b"pclr" in header:
        channels, depth = struct.unpack_from(">2xBB", header[b"pclr"])
    if header.get(b"colr") == _CMYK:
        raise unsupported(NAME, "CMYK colour")
    bits = (depth & 0x7F) + 1
    return ImageInfo(NAME, bottom - top, right - left, channels, bits, white=white_of(bits))


def decode(data: memoryview, info: ImageInfo, output_type: DALIImageType) -> np.ndarray:
    stream = _parts(data)[1]
    zeros = trailing_zeros(stream)
    has_end = stream[: len(stream) - zeros][-2:] == _END
    if zeros > 16 and not has_end:
        raise zero_filled(NAME, zeros)
    try:
        pixels = library_decode(NAME, "jpeg2k_decode", data, planar=False, numthreads=1)
    except DataError:
        if has_end:
            raise
        raise truncated(NAME) from None
    if pixels.dtype.kind == "i":  # signed samples are centred on zero
        unsigned = np.dtype(f"u{pixels.itemsize}")
        return pixels.view(unsigned) + unsigned.type(1 << min(info.bits, 8 * pixels.itemsize) - 1)
    return pixels
