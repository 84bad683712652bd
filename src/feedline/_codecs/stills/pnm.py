"""Netpbm's bitmaps, greymaps and pixmaps, plain and raw: a short text header, then the samples."""

import re

import numpy as np

from feedline._codecs.stills.common import ImageInfo, damaged, truncated
from feedline._core.enums import DALIImageType

NAME = "PNM"
SIGNATURE = rb"P[1-6][\s#]"

_NUMBER = re.compile(rb"(?:\s|#[^\r\n]*+)++(\d{1,9})(?!\d)")
_COMMENT = re.compile(rb"#[^\r\n]*")


def _header(data: memoryview) -> tuple[int, list[int], int]:
    """The kind (1 to 6); width, height and white; and where these end."""
    kind, numbers, at = data[1] - ord("0"), [], 2
    for _ in range(2 if kind in (1, 4) else 3):
        if not (found := _NUMBER.match(data, at)):
            raise damaged(NAME, "the header lacks the width, the height or the largest value")
        numbers.append(int(found[1]))
        at = found.end()
    return kind, [*numbers, 1][:3], at


def probe(data: memoryview) -> ImageInfo:
    kind, (width, height, white), _ = _header(data)
    if not 0 < white < 1 << 16:
        raise damaged(NAME, f"the header gives {white} as the largest value")
    return ImageInfo(NAME, height, width, 3 if kind in (3, 6) else 1, white.bit_length(), white=white)


def decode(data: memoryview, info: ImageInfo, output_type: DALIImageType) -> np.ndarray:
    kind, _, at = _header(data)
    dtype = np.dtype(np.uint8 if info.bits <= 8 else np.uint16)
    row = (info.width + 7) // 8 if kind == 4 else info.width * info.channels
    count = info.height * row
    if kind <= 3:
        samples = _from_text(_COMMENT.sub(b"", data[at:]), kind, count)
        if samples[:count].max(initial=0) >> 8 * dtype.itemsize:  # it would wrap round
            raise damaged(NAME, f"a sample exceeds the largest value, {info.white}")
    else:
        size = count * dtype.itemsize
        at += 2 if data[at : at + 2] == b"\r\n" and len(data) == at + 2 + size else 1
        if len(data) < at + size:
            raise truncated(NAME)
        samples = np.frombuffer(data, dtype.newbyteorder(">"), count, at)
    if len(samples) < count:
        raise truncated(NAME)
    rows = samples[:count].astype(dtype).reshape(info.height, row)
    if kind == 4:
        rows = np.unpackbits(rows, axis=1, count=info.width)
    return (rows ^ 1 if kind in (1, 4) else rows).reshape(info.height, info.width, info.channels)


def _from_text(text: bytes, kind: int, count: int) -> np.ndarray:
    if kind == 1:
        digits = text.translate(None, b" \t\r\n\v\f")[:count]
        if digits.strip(b"01"):
            raise damaged(NAME, "its samples are not all 0 or 1")
        return np.frombuffer(digits, np.uint8) & 1
    if not re.fullmatch(rb"[\s\d]*", text):
        raise damaged(NAME, "its samples are not all numbers")
    return np.fromstring(text, np.int64, sep=" ") if text.strip() else np.empty(0, np.int64)
