"""Decodes an audio file, or a part of it, with libsndfile or FFmpeg. Damage is never passed over."""

import io
import re
import struct
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np

from feedline._codecs.ffmpeg import open_container
from feedline._core.errors import DataError
from feedline._core.extras import require

SUFFIXES = (".aac", ".aif", ".aiff", ".flac", ".m4a", ".mp3", ".oga", ".ogg", ".opus", ".sph", ".wav")
# Signature, name, and FFmpeg's demuxer unless libsndfile reads it; its MP3 decoder writes to the console.
# Neither is left to guess, so a playlist cannot make FFmpeg open other files.
_FORMATS = (
    (rb"(RIFF|RIFX|RF64)....WAVE|riff", "WAV", None),
    (rb"fLaC", "FLAC", None),
    (rb"OggS", "Ogg", None),
    (rb"FORM....AIF", "AIFF", None),
    (rb"\.snd", "AU", None),
    (rb"caff", "CAF", None),
    (rb"NIST_1A", "SPHERE", None),
    (rb"....ftyp", "M4A", "mov"),
    (rb"\x1a\x45\xdf\xa3", "WebM", "matroska"),
    (rb"\xff[\xf0\xf1\xf8\xf9]", "AAC", "aac"),
    (rb"\0*\xff[\xe2-\xff]", "MP3", "mp3"),
)
_PLAIN_WAVS = {(1, 16): "<i2", (3, 32): "<f4"}  # by format tag and bits
_MPEG_TAGS = (0x50, 0x55)
_UNKNOWN_SIZE = 0x7FFF0000  # and above, as programs write when they cannot seek back
_LONGEST_OGG_PAGE = 65307
_LONGEST_PADDING = 3 * 1152  # samples by which a lossy stream may be shorter than its header says


class Sound(NamedTuple):
    samples: np.ndarray  # by time and channel: float32, or integers that use their full range
    rate: int
    format: str


@dataclass(frozen=True)
class Wanted:
    limit: int  # bytes, at four a sample
    offset: float = 0.0  # seconds
    duration: float | None = None
    integers: str | None = None  # the type in which to read a file that holds integers

    def span(self, length: int, rate: int) -> tuple[int, int]:
        """The first sample, and the number of them."""
        start = int(self.offset * rate)
        if start > length:
            raise DataError(f"offset={self.offset} is past the end of the file, at {length / rate:.2f} s")
        return start, length - start if self.duration is None else min(
            length - start, int(self.duration * rate)
        )

    def allow(self, count: int) -> None:
        if 4 * count > self.limit:
            raise DataError(
                f"{count:,} samples would take over max_record_bytes={self.limit}; if that is right, raise the limit"
            )


def _read_at(file: BinaryIO, start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(size)


def decode(file: BinaryIO, wanted: Wanted) -> Sound:
    size, start = file.seek(0, io.SEEK_END), 0
    while (tag := _read_at(file, start, 10)).startswith(b"ID3") and len(tag) == 10:
        start += 10 + sum(byte << 7 * i for i, byte in enumerate(tag[:5:-1])) + 10 * (tag[5] >> 4 & 1)
    head = _read_at(file, start, 4096)
    found = next((row[1:] for row in _FORMATS if re.match(row[0], head, re.DOTALL)), None)
    if found is None:
        cause = f"not WAV, FLAC, Ogg, MP3 or M4A audio: it starts with {head[:16]!r}"
        raise DataError(cause if size else "the file is empty")
    name, demuxer = found
    if head.startswith(b"RIFF") and not start:
        tag_number, plain = _wav(file, size, wanted)
        if plain:
            return plain
        demuxer = "wav" if tag_number in _MPEG_TAGS else None
    elif name == "AIFF" and int.from_bytes(head[4:8]) + 7 > size:
        raise DataError("the AIFF file is cut short")
    elif name == "Ogg":
        _require_last_page(_read_at(file, max(size - 2 * _LONGEST_OGG_PAGE, 0), 2 * _LONGEST_OGG_PAGE))
    elif name == "FLAC" and not int.from_bytes(head[18:26]) % (1 << 36):
        demuxer = "flac"  # libsndfile cannot do without a length
    file.seek(0)
    if demuxer is None:
        return _with_libsndfile(file, name, wanted)
    states_length = name == "M4A" or (name == "MP3" and re.search(b"Xing|Info|VBRI", head[:64]) is not None)
    return _with_ffmpeg(file, name, demuxer, wanted, states_length)


def _wav(file: BinaryIO, size: int, wanted: Wanted) -> tuple[int, Sound | None]:
    """Checks the length. Returns the format's tag and, for the usual ones, the sound."""
    at, form = 12, b""
    while (chunk := _read_at(file, at, 8))[:4] != b"data" or len(chunk) < 8:
        if len(chunk) < 8:
            raise DataError("the WAV file has no data; it is cut short or damaged")
        length = int.from_bytes(chunk[4:], "little")
        if chunk[:4] == b"fmt ":
            form = file.read(min(length, 26))
        elif not chunk[:4].strip(b"\0"):
            raise DataError("the WAV file's header is damaged")
        at += 8 + length + length % 2
    stated, there = int.from_bytes(chunk[4:], "little"), size - at - 8
    if there < stated < _UNKNOWN_SIZE:
        raise DataError(f"the WAV file is cut short: it has {there:,} of {stated:,} bytes of sound")
    tag, channels, rate, _, _, bits = struct.unpack("<HHIIHH", form[:16].ljust(16, b"\0"))
    tag = int.from_bytes(form[24:], "little") if tag == 0xFFFE else tag
    if (tag, bits) not in _PLAIN_WAVS or not (channels and rate):
        return tag, None
    if not stated and int.from_bytes(_read_at(file, 4, 4), "little") <= at:  # the recorder never came back
        stated = there
    step = channels * bits // 8
    first, count = wanted.span(min(stated, there) // step, rate)
    wanted.allow(count * channels)
    data = _read_at(file, at + 8 + first * step, count * step)
    return tag, Sound(np.frombuffer(data, _PLAIN_WAVS[tag, bits]).reshape(count, channels), rate, "WAV")


def _require_last_page(tail: bytes) -> None:
    for match in re.finditer(rb"OggS\0[\4-\7].{20}(.)", tail, re.DOTALL):
        body = match.end() + ord(match[1])
        if body + sum(tail[match.end() : body]) <= len(tail):
            return
    raise DataError("the Ogg file is cut short: its last page is missing")


def _with_libsndfile(file: BinaryIO, name: str, wanted: Wanted) -> Sound:
    soundfile = require("soundfile", "audio")
    stream = _Guarded(file)
    try:
        with soundfile.SoundFile(stream) as sound:
            start, count = wanted.span(sound.frames, sound.samplerate)
            wanted.allow(count * sound.channels)
            if start:
                sound.seek(start)
            dtype = wanted.integers if wanted.integers and sound.subtype.startswith("PCM") else "float32"
            result = Sound(sound.read(count, dtype, always_2d=True), sound.samplerate, name)
    except soundfile.LibsndfileError as error:
        reason = error.error_string.removeprefix("Error : ").rstrip(".")
        raise stream.error or DataError(f"the {name} file is damaged or cut short ({reason})") from None
    if len(result.samples) < count:
        cause = (
            f"the {name} file is damaged: only {len(result.samples):,} of {count:,} samples can be decoded"
        )
        raise stream.error or DataError(cause)
    return result


class _Guarded:
    """A file for libsndfile. An exception in one of its callbacks would be printed, and lost."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.tell = file, file.tell
        self.error: Exception | None = None

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, OverflowError, ValueError):  # a damaged header points outside the file
            return self._file.seek(0, io.SEEK_END)

    def read(self, size: int) -> bytes:
        try:
            return self._file.read(size)
        except Exception as error:
            self.error = error
            return b""


def _with_ffmpeg(file: BinaryIO, name: str, demuxer: str, wanted: Wanted, states_length: bool) -> Sound:
    av, parts, count = require("av", "audio"), [], 0
    try:
        with open_container(av, file, format=demuxer) as container:
            if not container.streams.audio or container.streams.audio[0].codec_context is None:
                raise DataError(f"the {name} file has no sound that can be decoded")
            stream, planar = container.streams.audio[0], av.AudioResampler("fltp")
            stream.codec_context.thread_count = 1
            stream.codec_context.options = {"err_detect": "crccheck+explode"} if name == "FLAC" else {}
            seconds = float((stream.duration or 0) * stream.time_base) if states_length else 0.0
            for frame in container.decode(stream):
                rate, count = frame.sample_rate, count + frame.samples
                wanted.allow(count * frame.layout.nb_channels)
                for each in planar.resample(frame):
                    parts.append([np.frombuffer(plane, np.float32, each.samples) for plane in each.planes])
                if wanted.duration is not None and count > (wanted.offset + wanted.duration) * rate:
                    seconds = min(seconds, count / rate)
                    break
    except (av.FFmpegError, ValueError) as error:
        raise DataError(
            f"the {name} file is damaged or cut short ({getattr(error, 'strerror', error)})"
        ) from None
    if not count or count < seconds * rate - _LONGEST_PADDING:
        raise DataError(f"the {name} file is cut short: only {count:,} samples can be decoded")
    samples = np.stack([np.concatenate(channel) for channel in zip(*parts, strict=True)], axis=1)
    # AAC fills its last frame, and the container says where the sound ends.
    start, count = wanted.span(
        min(count, round(seconds * rate)) if name == "M4A" and seconds else count, rate
    )
    return Sound(samples[start : start + count], rate, name)
