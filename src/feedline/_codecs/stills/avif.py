"""AVIF through libavif. A sequence gives its first frame."""

import struct
from collections import defaultdict

import numpy as np

from feedline._codecs.stills.common import (
    ImageInfo,
    boxes,
    damaged,
    library_decode,
    trailing_zeros,
    truncated,
    white_of,
    zero_filled,
)
from feedline._core.enums import DALIImageType
from feedline._core.errors import DataError

NAME = "AVIF"
SIGNATURE = rb"\0\0\0.ftyp(?:....){0,12}avi[fs]"

# EXIF's number by quarter turns to the left, for: no mirror, then top to bottom, then left to right.
_ORIENTATIONS = ((1, 4, 2), (8, 5, 7), (3, 2, 4), (6, 7, 5))
_ALPHA = (b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha", b"urn:mpeg:hevc:2015:auxid:1")

Properties = dict[bytes, memoryview]


def _properties(container: memoryview) -> dict[int, Properties]:
    """The properties of each item."""
    inner = dict(boxes(container))
    listed, links = list(boxes(inner[b"ipco"])), inner[b"ipma"]
    item = struct.Struct(">IB" if links[0] else ">HB")
    code, mask = ("H", 0x7FFF) if links[3] & 1 else ("B", 0x7F)
    found: dict[int, Properties] = defaultdict(dict)
    at = 8
    for _ in range(struct.unpack_from(">I", links, 4)[0]):
        identity, count = item.unpack_from(links, at)
        indices = struct.Struct(f">{count}{code}")
        for index in indices.unpack_from(links, at + item.size):
            if index & mask:
                found[identity].setdefault(*listed[(index & mask) - 1])
        at += item.size + indices.size
    return found


def probe(data: memoryview) -> ImageInfo:
    try:
        meta = dict(boxes(dict(boxes(data))[b"meta"][4:]))
        items = _properties(meta[b"iprp"])
        primary = items[int.from_bytes(meta[b"pitm"][4:])]
        width, height = struct.unpack_from(">4xII", primary[b"ispe"])
        coded = primary if b"av1C" in primary else next((p for p in items.values() if b"av1C" in p), {})
        flags = coded[b"av1C"][2]  # a grid leaves these to its tiles
    except KeyError as error:
        raise damaged(NAME, f"its header lacks the box {error.args[0].decode()!r}") from None
    bits = 12 if flags & 0x20 else 10 if flags & 0x40 else 8
    has_alpha = any(bytes(each.get(b"auxC", b"")[4:]).startswith(_ALPHA) for each in items.values())
    turns = primary[b"irot"][0] & 3 if b"irot" in primary else 0
    mirror = 1 + (primary[b"imir"][0] & 1) if b"imir" in primary else 0
    channels = (1 if flags & 0x10 else 3) + has_alpha
    return ImageInfo(NAME, height, width, channels, bits, _ORIENTATIONS[turns][mirror], white_of(bits))


def decode(data: memoryview, info: ImageInfo, output_type: DALIImageType) -> np.ndarray:
    # There is no checksum, and zeros decode; but AV1 data always ends with a set bit.
    if (zeros := trailing_zeros(dict(boxes(data)).get(b"mdat", data[:0]))) > 64:
        raise zero_filled(NAME, zeros)
    try:
        return library_decode(NAME, "avif_decode", data, index=0, numthreads=1)
    except DataError as error:
        raise truncated(NAME) if "truncated" in error.cause.lower() else error from None
