"""Tells from an audio file's headers what it is, whether it is whole, and which library can read it."""

import io
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO, Literal, NamedTuple

from feedline._codecs.ffmpeg import MATROSKA, matroska_size
from feedline._core.errors import DataError

Endian = Literal["little", "big"]

_HEAD = 4096  # bytes
_UNKNOWN_SIZE = 0x7FFF0000  # and above, as programs write when they cannot seek back
_LONGEST_OGG_PAGE = 65307
_EXTENSIBLE, _MPEG_TAGS = 0xFFFE, (0x50, 0x55)
# libsndfile's names for WAV's format tags and the bytes of a sample.
_SUBTYPES = {(1, 1): "PCM_U8", (1, 2): "PCM_16", (1, 3): "PCM_24", (1, 4): "PCM_32"}
_SUBTYPES |= {(3, 4): "FLOAT", (3, 8): "DOUBLE", (6, 1): "ALAW", (7, 1): "ULAW"}


class Raw(NamedTuple):
    subtype: str
    rate: int
    channels: int
    endian: Endian


class Stream(NamedTuple):
    """The bytes to decode. Neither library is left to guess, so a playlist cannot have other files opened."""

    name: str
    start: int
    stop: int
    demuxer: str | None = None  # FFmpeg's, unless libsndfile reads it
    raw: Raw | None = None  # if they are bare samples
    states_length: bool = False


def read_at(file: BinaryIO, start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(size)


def find_stream(file: BinaryIO) -> Stream:
    size, start = file.seek(0, io.SEEK_END), 0
    while (tag := read_at(file, start, 10)).startswith(b"ID3") and len(tag) == 10:
        start += 10 + sum(byte << 7 * i for i, byte in enumerate(tag[:5:-1])) + 10 * (tag[5] >> 4 & 1)
    head = read_at(file, start, _HEAD)
    for skip in 0, len(head) - len(head.lstrip(b"\0")):  # taggers leave padding that they do not count
        for signature, name, demuxer, inspect in _FORMATS:
            if re.match(signature, head[skip:], re.DOTALL):
                stream = Stream(name, start + skip, size, demuxer, states_length=name == "M4A")
                return inspect(file, head[skip:], stream) if inspect else stream
    cause = f"not WAV, FLAC, Ogg, MP3 or M4A audio: it starts with {head[:16]!r}"
    raise DataError(cause if size else "the file is empty")


def _at_least(stream: Stream, needed: int) -> Stream:
    if (there := stream.stop - stream.start) < needed:
        raise DataError(f"the {stream.name} file is cut short: it has {there:,} of {needed:,} bytes")
    return stream


def _chunks(file: BinaryIO, start: int, is_wide: bool, endian: Endian) -> Iterator[tuple[bytes, int, int]]:
    """Each one's name, and the place and stated size of its contents. Wave64 has wide headers, and counts them."""
    at, header, name_size, unit = (40, 24, 16, 8) if is_wide else (12, 8, 4, 2)
    while len(chunk := read_at(file, start + at, header)) == header:
        size = int.from_bytes(chunk[name_size:], endian) - header * is_wide
        if size < 0 or not chunk[:4].strip(b"\0"):
            raise DataError("the WAV file's header is damaged")
        yield chunk[:4], start + at + header, size
        at += header + min(size + -size % unit, 1 << 40)


def _wav(file: BinaryIO, head: bytes, stream: Stream) -> Stream:
    endian: Endian = "big" if head.startswith(b"RIFX") else "little"
    is_wide, form, sizes = head.startswith(b"riff"), b"", None
    for name, at, stated in _chunks(file, stream.start, is_wide, endian):
        if name == b"data":
            break
        if name == b"fmt ":
            form = read_at(file, at, min(stated, 28))
        elif name == b"ds64":  # where RF64 has the sizes of the file and of the sound
            sizes = struct.unpack("<QQ", read_at(file, at, 16).ljust(16, b"\0"))
    else:
        raise DataError("the WAV file has no data; it is cut short or damaged")
    whole, stated = sizes or (int.from_bytes(head[4:8], endian), stated)
    is_unknown = stated >= (1 << 62 if sizes or is_wide else _UNKNOWN_SIZE)
    was_never_closed = not stated and (
        whole <= at - stream.start - 8 or (whole >= _UNKNOWN_SIZE and not is_wide)
    )
    there = stream.stop - at
    if there < stated and not is_unknown:
        raise DataError(f"the WAV file is cut short: it has {there:,} of {stated:,} bytes of sound")
    layout = ("<" if endian == "little" else ">") + "HHIIHH8xI"
    tag, channels, rate, _, step, bits, subformat = struct.unpack(layout, form.ljust(28, b"\0"))
    tag = subformat & 0xFFFF if tag == _EXTENSIBLE else tag
    width = 4 if 16 < bits < 32 and step == 4 * channels else -(-bits // 8)  # recorders pad 24 bits to 32
    if not ((subtype := _SUBTYPES.get((tag, width))) and channels and 0 < rate < 1 << 31):
        return stream._replace(demuxer="wav" if tag in _MPEG_TAGS else None)
    stop = stream.stop if was_never_closed or stated == 0xFFFFFFFF else at + min(stated, there)
    return Stream("WAV", at, stop, raw=Raw(subtype, rate, channels, endian))


def _flac(_: BinaryIO, head: bytes, stream: Stream) -> Stream:
    word = int.from_bytes(head[18:26])
    suits_libsndfile = word % (1 << 36) and (word >> 36 & 31) + 1 in (8, 16, 24)  # the length and the depth
    return stream if suits_libsndfile else stream._replace(demuxer="flac", states_length=True)


def _ogg(file: BinaryIO, head: bytes, stream: Stream) -> Stream:
    tail = read_at(file, max(stream.stop - 2 * _LONGEST_OGG_PAGE, 0), 2 * _LONGEST_OGG_PAGE)
    serials = {  # of the streams whose last page is there, whole
        page[1]
        for page in re.finditer(rb"OggS\0[\4-\7].{8}(.{4}).{8}(.)", tail, re.DOTALL)
        if (body := page.end() + ord(page[2])) + sum(tail[page.end() : body]) <= len(tail)
    }
    if not serials:
        raise DataError("the Ogg file is cut short: its last page is missing")
    # libsndfile knows two codecs, and stops after the first of several streams in a row.
    suits_libsndfile = serials == {head[14:18]} and head[28:].startswith((b"\1vorbis", b"OpusHead"))
    return stream if suits_libsndfile else stream._replace(demuxer="ogg")


def _aiff(_: BinaryIO, head: bytes, stream: Stream) -> Stream:
    return _at_least(stream, int.from_bytes(head[4:8]) + 7)


def _au(_: BinaryIO, head: bytes, stream: Stream) -> Stream:
    offset, stated = int.from_bytes(head[4:8]), int.from_bytes(head[8:12])
    return _at_least(stream, offset + stated * (stated < _UNKNOWN_SIZE))


def _sphere(_: BinaryIO, head: bytes, stream: Stream) -> Stream:
    if b"shorten" in head[:1024]:
        raise DataError("the SPHERE file is compressed with Shorten; convert it with sph2pipe")
    fields = {name: int(value) for name, value in re.findall(rb"\n(\w+) -(?:i|s\d) (\d{1,18})", head[:1024])}
    samples = fields.get(b"sample_count", 0) * fields.get(b"channel_count", 1)
    return _at_least(stream, 1024 + samples * fields.get(b"sample_n_bytes", 1))


def _webm(_: BinaryIO, head: bytes, stream: Stream) -> Stream:
    return _at_least(stream, matroska_size(head[:128]))


def _mp3(_: BinaryIO, head: bytes, stream: Stream) -> Stream:
    if not (found := re.search(rb"(?:(?:Xing|Info)...(.).{4}|VBRI.{6})(.{4})", head[:80], re.DOTALL)):
        return stream
    if found[1] and not ord(found[1]) & 2:  # its flags say that it does not count bytes
        return stream._replace(states_length=True)
    # In a file that has a sixteenth more bytes than this header counts, FFmpeg only guesses the length.
    return stream._replace(states_length=16 * (stream.stop - stream.start) <= 17 * int.from_bytes(found[2]))


_FORMATS = (
    (rb"(RIFF|RIFX|RF64|BW64)....WAVE|riff", "WAV", None, _wav),
    (rb"fLaC", "FLAC", None, _flac),
    (rb"OggS", "Ogg", None, _ogg),
    (rb"FORM....AIF", "AIFF", None, _aiff),
    (rb"\.snd", "AU", None, _au),
    (rb"caff", "CAF", None, None),
    (rb"NIST_1A", "SPHERE", None, _sphere),
    (rb"....ftyp", "M4A", "mov", None),
    (MATROSKA, "WebM", "matroska", _webm),
    (rb"\xff[\xf0\xf1\xf8\xf9]", "AAC", "aac", None),
    (rb"\xff[\xe2-\xff]", "MP3", "mp3", _mp3),  # libsndfile's MP3 decoder writes to the console
)
