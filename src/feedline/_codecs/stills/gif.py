"""The first frame of a GIF, through Pillow's LZW decoder. Pillow's GIF reader obeys global settings."""

import struct
from typing import NamedTuple

import numpy as np

from feedline._codecs.stills.common import ImageInfo, damaged, truncated
from feedline._core.enums import DALIImageType

NAME = "GIF"
SIGNATURE = rb"GIF8[79]a"

_EXTENSION, _IMAGE, _TRAILER, _GRAPHIC_CONTROL = 0x21, 0x2C, 0x3B, 0xF9


class _Frame(NamedTuple):
    left: int
    top: int
    width: int
    height: int
    is_interlaced: bool
    palette: memoryview
    background: int
    start: int


def _palette(data: memoryview, at: int, flags: int) -> memoryview:
    return data[at : at + (6 << (flags & 7) if flags & 0x80 else 0)]


def _first_frame(data: memoryview) -> _Frame:
    palette = _palette(data, 13, data[10])
    at, background = 13 + len(palette), 0
    while (kind := data[at]) != _IMAGE:
        if kind == _TRAILER:
            raise damaged(NAME, "it has no frames")
        if kind == _EXTENSION:
            if data[at + 1] == _GRAPHIC_CONTROL and data[at + 3] & 1:
                background = data[at + 6]  # the transparent index
            at += 2
            while data[at]:
                at += data[at] + 1
        at += 1
    left, top, width, height, flags = struct.unpack_from("<4HB", data, at + 1)
    own = _palette(data, at + 10, flags)
    return _Frame(
        left, top, width, height, bool(flags & 0x40), own or palette, background, at + 10 + len(own)
    )


def probe(data: memoryview) -> ImageInfo:
    width, height = struct.unpack_from("<HH", data, 6)
    frame = _first_frame(data)
    return ImageInfo(NAME, max(height, frame.top + frame.height), max(width, frame.left + frame.width), 3)


def decode(data: memoryview, info: ImageInfo, output_type: DALIImageType) -> np.ndarray:
    from PIL import Image

    frame = _first_frame(data)
    try:
        arguments = (data[frame.start], frame.is_interlaced, -1)
        image = Image.frombytes(
            "P", (frame.width, frame.height), bytes(data[frame.start + 1 :]), "gif", arguments
        )
    except (ValueError, OSError, IndexError) as error:
        raise truncated(NAME) if data[-1] != _TRAILER else damaged(NAME, error) from None
    indices = np.full((info.height, info.width), frame.background, np.uint8)
    indices[frame.top :, frame.left :][: frame.height, : frame.width] = np.asarray(image)
    colours = np.zeros(768, np.uint8) if frame.palette else np.arange(256, dtype=np.uint8).repeat(3)
    colours[: len(frame.palette)] = frame.palette
    return colours.reshape(256, 3).take(indices, axis=0)
