"""Which frames an MPEG-4 Part 2 stream gives, and in what order, from its pictures' headers alone.

AVI stores no times of display. DivX and Xvid also pack a B-frame into the packet before it, and write empty
pictures, which either stand in for such a frame or are dropped ones.
"""

import re
from collections.abc import Iterable

_LONGEST_EMPTY = 8  # bytes of a picture that may hold no frame
_PICTURE, _SEQUENCE, _GROUP = b"\0\0\1\xb6", b"\0\0\1\xb0", b"\0\0\1\xb3"
PICTURE_STARTS = _PICTURE, _GROUP  # of a packet without headers
_LAYER = re.compile(rb"\0\0\x01[\x20-\x2f](.{1,24})", re.DOTALL)
_PACKED = re.compile(rb"\0\0\x01\xb2DivX\d+(?:Build|b)\d+p")
# The bits of a rectangular layer's header, up to the ticks in a second.
_LAYER_FIELDS = re.compile(r".{9}(?:0|1.{7})(?:1111.{16}|(?!1111).{4})(?:0|1...(?:0|1.{79}))001(.{16})")
_B = 2


class _Odd(Exception):
    """Only a decoder can tell what it makes of this."""


def _bits(data: bytes) -> str:
    return f"{int.from_bytes(data):0{8 * len(data)}b}"


class _Stream:
    def __init__(self) -> None:
        self.is_packed = False
        self._rate = self._width = 0  # ticks in a second, and the bits of a count of them
        self._second = self._earlier_second = 0
        self._time = self._earlier_time = 0  # of the two latest pictures that are not B

    def read_headers(self, data: bytes) -> None:
        if layer := _LAYER.search(data):
            if not (fields := _LAYER_FIELDS.match(_bits(layer[1]))):
                raise _Odd
            self._rate = int(fields[1], 2)
            self._width = max(1, (self._rate - 1).bit_length())
        if (at := data.find(_GROUP)) >= 0:
            code = int.from_bytes(data[at + 4 : at + 7])
            self._second = 3600 * (code >> 19) + 60 * (code >> 13 & 63) + (code >> 6 & 63)
        self.is_packed = self.is_packed or bool(_PACKED.search(data))

    def read_picture(self, head: bytes) -> int | None:
        """Its kind, or None if it is empty. `head` is up to 8 bytes after its start code."""
        bits = int.from_bytes(head.ljust(8, b"\0"))
        kind, left = bits >> 62, (~bits & (1 << 62) - 1).bit_length()  # a one for each second passed
        seconds, shift = 62 - left, left - 4 - self._width
        if not self._rate or shift < 0 or not bits >> left - 2 & bits >> shift + 1 & 1:  # two markers
            raise _Odd
        ticks = bits >> shift + 2 & (1 << self._width) - 1
        if kind != _B:
            self._earlier_second, self._second = self._second, self._second + seconds
            self._earlier_time, self._time = self._time, self._second * self._rate + ticks
        elif not self._earlier_time < (self._earlier_second + seconds) * self._rate + ticks < self._time:
            raise _Odd
        return kind if bits >> shift & 1 else None


def _kinds(stream: _Stream, packets: Iterable[bytes]) -> list[int | None]:
    """The picture that FFmpeg decodes on being given each packet."""
    kinds, held, is_blank = list[int | None](), b"", False
    for data in packets:
        at = data.find(_PICTURE)
        if held:
            if data.startswith(_SEQUENCE):
                raise _Odd
            head = held
        elif at < 0:
            if len(data) > 1:  # Video for Windows writes a single byte while the encoder fills up
                raise _Odd
            kinds.append(None)
            is_blank = True
            continue
        else:
            if at:
                stream.read_headers(data[:at])
            head = data[at + 4 : at + 12]
            at = data.find(_PICTURE, at + 4) if stream.is_packed else -1
        kinds.append(stream.read_picture(head))
        is_blank = False
        held = data[at + 4 : at + 12] if at >= 0 and len(data) - at >= _LONGEST_EMPTY else b""
        if held and (held[0] >> 6 != _B or kinds[-1] is None):
            raise _Odd
    if is_blank:
        raise _Odd
    return kinds


def is_intra(data: bytes) -> bool:
    """The empty picture that stands in for a packed frame may call itself one too."""
    return len(data) > _LONGEST_EMPTY and b"" < data.partition(_PICTURE)[2][:1] < b"\x40"


def is_bidirectional(data: bytes) -> bool:
    return b"\x80" <= data.partition(_PICTURE)[2][:1] < b"\xc0"


def has_a_frame_a_packet(headers: bytes, smallest_packet: int) -> bool:
    return smallest_packet > _LONGEST_EMPTY and not _PACKED.search(headers)


def display_order(extradata: bytes, packets: Iterable[bytes]) -> tuple[list[int], bool] | None:
    """The packet at which each frame is decoded, and whether packets may be packed. None if that is unsure."""
    stream = _Stream()
    try:
        stream.read_headers(extradata)
        kinds = _kinds(stream, packets)
    except _Odd:
        return None
    coded = [kind for kind in kinds if kind is not None]
    if not coded or coded[0] or _B in coded[:2] or (kinds[-1] is None and _B not in coded):
        return None
    order: list[int] = []
    for number, kind in enumerate(kinds):
        if kind is not None:
            order.insert(len(order) - (kind == _B), number)
    if kinds[-1] is None:  # the frame that is still held back takes the time of this empty one
        order[-1] = len(kinds) - 1
    return order, stream.is_packed
