"""AVIF through Pillow's binding of libavif, at 8 bits. A sequence gives its first frame.

Pillow's reader on top of it starts a thread per core, and imagecodecs' decoder (2026.3.6) writes past
its buffer when asked for one frame of a sequence.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from feedline._codecs.stills.common import ImageInfo, boxes, damaged, trailing_zeros, truncated, zero_filled
from feedline._core.enums import DALIImageType

NAME = "AVIF"
SIGNATURE = rb"\0\0\0.ftyp(?:....){0,12}avi[fs]"


@contextmanager
def _decoder(data: memoryview) -> Iterator[Any]:
    from PIL import _avif

    try:
        yield _avif.AvifDecoder(bytes(data), "auto", 1)
    except (RuntimeError, SyntaxError, ValueError, OSError) as error:
        raise truncated(NAME) if "truncated" in str(error).lower() else damaged(NAME, error) from None


def probe(data: memoryview) -> ImageInfo:
    with _decoder(data) as decoder:
        (width, height), _, mode, _, _, orientation, _ = decoder.get_info()
    return ImageInfo(NAME, height, width, len(mode), 8, orientation)


def decode(data: memoryview, info: ImageInfo, output_type: DALIImageType) -> np.ndarray:
    # There is no checksum, and zeros decode; but AV1 data always ends with a set bit.
    if (zeros := trailing_zeros(dict(boxes(data)).get(b"mdat", data[:0]))) > 64:
        raise zero_filled(NAME, zeros)
    with _decoder(data) as decoder:
        return np.frombuffer(decoder.get_frame(0)[0], np.uint8).reshape(
            info.height, info.width, info.channels
        )
