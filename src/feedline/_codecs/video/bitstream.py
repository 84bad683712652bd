"""What the first bytes of a packet say, where a container's flags and times cannot be trusted to."""

import re
from collections.abc import Iterator
from typing import Any

from feedline._codecs.video import mpeg4

_NEVER_REORDERED = ("mjpeg", "vp8", "vp9", "libdav1d", "rawvideo", "ffv1", "huffyuv", "msmpeg4", "msmpeg4v2")


class Bitstream:
    """The answers for a codec that we know nothing special about."""

    def __init__(self, codec: Any) -> None:
        self.headers: bytes = codec.extradata or b""
        self.is_in_order = codec.name in _NEVER_REORDERED  # whether frames are shown as they are stored
        self.is_self_contained = False  # whether `headers` and a packet's bytes are all that a decoder needs
        self.may_have_fields = False  # in packets of their own, two to a frame

    def is_key(self, packet: Any) -> bool:
        """Of a packet that the file calls one."""
        return True

    def starts_cleanly(self, packet: Any) -> bool:
        """Whether a decoder that begins here gives this packet's frame."""
        return packet.is_keyframe and self.is_key(packet)

    def is_hidden(self, packet: Any) -> bool:
        return False

    def may_be_reordered(self, packet: Any) -> bool:
        return not self.is_in_order

    def has_headers(self, packet: Any) -> bool:
        return False

    def changes_decoder(self, packet: Any) -> bool:
        """Whether it has other headers than the file's, which outlast a seek."""
        return False

    def primes_decoder(self, packet: Any) -> bool:
        """Whether this first packet holds something that later key frames need."""
        return packet.has_sidedata("palette")


class _Vp8(Bitstream):
    def is_hidden(self, packet: Any) -> bool:
        return not memoryview(packet)[0] & 0x10


class _Vp9(Bitstream):
    def is_hidden(self, packet: Any) -> bool:
        data = memoryview(packet)
        is_superframe = data[-1] >> 5 == 6  # which ends with a frame that is shown
        flags = data[0] << (data[0] >> 4 & 3 == 3)  # profile 3 has one more bit before them
        return not (is_superframe or flags & 0b1010)  # it shows neither an earlier frame nor its own


class _Mpeg4(Bitstream):
    def __init__(self, codec: Any) -> None:
        super().__init__(codec)
        self.is_in_order = codec.profile == "Simple Profile" and not codec.has_b_frames
        self.is_self_contained = bool(self.headers)

    def is_key(self, packet: Any) -> bool:
        return mpeg4.is_intra(bytes(packet))

    def may_be_reordered(self, packet: Any) -> bool:
        return mpeg4.is_bidirectional(bytes(packet))

    def has_headers(self, packet: Any) -> bool:
        return memoryview(packet)[:4] not in mpeg4.PICTURE_STARTS

    def changes_decoder(self, packet: Any) -> bool:
        return self.has_headers(packet) and memoryview(packet)[: len(self.headers)] != self.headers


class _Units(Bitstream):
    """H.264 and HEVC, whose units follow either their lengths or start codes."""

    _WIDTH_AT: int  # where the headers say how wide a length is

    def __init__(self, codec: Any) -> None:
        super().__init__(codec)
        has_lengths = self.headers[:1] == b"\1" and len(self.headers) > self._WIDTH_AT
        self._width = self.headers[self._WIDTH_AT] % 4 + 1 if has_lengths else 0

    def _units(self, packet: Any) -> Iterator[bytes | memoryview]:
        data, at, width = memoryview(packet), 0, self._width
        if not width:
            yield from filter(None, (unit.rstrip(b"\0") for unit in data.tobytes().split(b"\0\0\1")[1:]))
        while width and at + width < len(data):
            start, at = at + width, at + width + int.from_bytes(data[at : at + width])
            if start < at:
                yield data[start:at]

    def _is_header(self, first_byte: int) -> bool:
        raise NotImplementedError

    def has_headers(self, packet: Any) -> bool:
        return any(self._is_header(unit[0]) for unit in self._units(packet))

    def changes_decoder(self, packet: Any) -> bool:
        return any(self._is_header(unit[0]) and unit not in self.headers for unit in self._units(packet))


def _has_only_frames(sequence: bytes) -> bool:
    """The frame_mbs_only_flag of an H.264 sequence parameter set. False too if rare options come before it."""
    data = sequence[4:].replace(b"\0\0\3", b"\0\0")
    bits, at = f"{int.from_bytes(data):0{8 * len(data)}b}".ljust(512, "0"), 0

    def flag() -> bool:
        nonlocal at
        at += 1
        return bits[at - 1 : at] == "1"

    def number() -> int:
        nonlocal at
        start, at = at, 2 * bits.index("1", at) - at + 1
        return int(bits[start:at], 2) - 1

    try:
        number()  # its id
        if sequence[1] not in (66, 77, 88):  # the high profiles
            if number() == 3:  # 4:4:4
                flag()
            number(), number(), flag()  # the depths, and lossless coding
            if flag():  # scaling matrices
                return False
        number()  # the width of frame numbers
        if (order_type := number()) == 1:
            return False
        if order_type == 0:
            number()
        number(), flag(), number(), number()  # references, gaps, width and height
    except (IndexError, ValueError):
        return False
    return sequence[0] & 31 == 7 and flag()


class H264(_Units):
    _WIDTH_AT = 4
    _SLICE, _IDR_SLICE, _HEADERS = 1, 5, (7, 8)
    _SLICE_HEAD = 48  # bytes; a longer header is rare, and loses its frame

    def __init__(self, codec: Any) -> None:
        super().__init__(codec)
        self.is_self_contained = bool(self._width)
        sequence = self.headers[8:] if self._width else self.headers.partition(b"\0\0\1")[2]
        self.may_have_fields = not _has_only_frames(sequence[:64])

    def _is_header(self, first_byte: int) -> bool:
        return first_byte & 31 in self._HEADERS

    def starts_cleanly(self, packet: Any) -> bool:
        # After any other key frame, FFmpeg holds frames back until the picture has been refreshed.
        return packet.is_keyframe and any(unit[0] & 31 == self._IDR_SLICE for unit in self._units(packet))

    def may_be_reordered(self, packet: Any) -> bool:
        heads = [unit[1] for unit in self._units(packet) if len(unit) > 1 and unit[0] & 31 == self._SLICE]
        return any(head >> 4 == 0b1_010 or head >> 2 == 0b1_00111 for head in heads)  # macroblock 0, type B

    def without_pixels(self, packet: Any) -> bytes:
        """Each slice cut to about its header, which is all that decides when its frame is shown."""
        slices, width = (self._SLICE, self._IDR_SLICE), self._width
        units = [unit[: self._SLICE_HEAD] if unit[0] & 31 in slices else unit for unit in self._units(packet)]
        return b"".join((len(unit).to_bytes(width) if width else b"\0\0\1") + unit for unit in units)

    def primes_decoder(self, packet: Any) -> bool:
        # x264 wrote 4:4:4 wrongly before version 151. FFmpeg makes up for that once it has read the version.
        version = self.headers[1:2] == b"\xf4" and re.search(rb"x264 - core (\d{1,4})", memoryview(packet))
        return bool(version and int(version[1]) < 151)


class _Hevc(_Units):
    _WIDTH_AT = 21

    def _is_header(self, first_byte: int) -> bool:
        return 32 <= first_byte >> 1 <= 34


def bitstream_of(codec: Any) -> Bitstream:
    """Call it before anything is decoded, which changes what the codec says."""
    kinds = {"vp8": _Vp8, "vp9": _Vp9, "mpeg4": _Mpeg4, "h264": H264, "hevc": _Hevc}
    return kinds.get(codec.name, Bitstream)(codec)
