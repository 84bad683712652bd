"""BMP through Pillow's reader for it. `Image.open` is avoided, for it obeys global settings."""

import io
from typing import TYPE_CHECKING

import numpy as np

from feedline._codecs.stills.common import ImageInfo, damaged, truncated
from feedline._core.enums import DALIImageType

if TYPE_CHECKING:
    from PIL.BmpImagePlugin import BmpImageFile

NAME = "BMP"
SIGNATURE = rb"BM.{12}[\x0c\x10\x28\x34\x38\x40\x6c\x7c]\0\0\0"

_FAILURES = (OSError, SyntaxError, ValueError, OverflowError, IndexError)
_MOST_HEADER = 1 << 19  # with the largest palette


def _open(data: memoryview) -> "BmpImageFile":
    from PIL.BmpImagePlugin import BmpImageFile

    try:
        return BmpImageFile(io.BytesIO(data))
    except _FAILURES as error:
        raise damaged(NAME, error) from None


def probe(data: memoryview) -> ImageInfo:
    image = _open(data[:_MOST_HEADER])
    has_alpha = image.mode == "RGBA" and image.info["compression"] != 0  # else the fourth byte is padding
    channels = 1 if image.mode in ("1", "L") else 3 + has_alpha
    return ImageInfo(NAME, image.height, image.width, channels)


def decode(data: memoryview, info: ImageInfo, output_type: DALIImageType) -> np.ndarray:
    image = _open(data)
    codec, _, offset, arguments = image.tile[0]
    if codec == "raw" and isinstance(arguments, tuple):
        bits = int.from_bytes(data[24:26] if data[14] == 12 else data[28:30], "little")
        if offset + arguments[1] * (info.height - 1) + -(-info.width * bits // 8) > len(data):
            raise truncated(NAME)
        if arguments[0] == "BGR":  # the usual kind needs no decoding
            rows = np.ndarray((info.height, info.width, 3), np.uint8, data, offset, (arguments[1], 3, 1))
            return rows[:: arguments[2], :, ::-1]
    try:
        image.load()
        mode = {1: "L", 3: "RGB", 4: "RGBA"}[info.channels]
        return np.asarray(image if image.mode == mode else image.convert(mode))
    except _FAILURES as error:
        raise damaged(NAME, error) from None
