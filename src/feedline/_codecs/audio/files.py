"""Decodes an audio file, or a part of it, with libsndfile or FFmpeg. Damage is never passed over."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from feedline._codecs.audio.headers import Stream, find_stream, read_at
from feedline._codecs.ffmpeg import open_container
from feedline._core.errors import DataError
from feedline._core.extras import require

SUFFIXES = (".aac", ".aif", ".aiff", ".flac", ".m4a", ".mp3", ".oga", ".ogg", ".opus", ".sph", ".wav")
_PLAIN = {"PCM_16": "<i2", "FLOAT": "<f4"}  # which need no library
# FFmpeg's demuxers for formats that can hold more than libsndfile knows. Their headers tell a cut file.
_SECOND_TRY = {"WAV": "wav", "AIFF": "aiff", "Ogg": "ogg"}
# How a stream begins. Of several in a row, libsndfile gives only the first.
_BEGINNINGS = {"FLAC": re.compile(rb"fLaC[\0\x80]\0\0\x22"), "Ogg": re.compile(rb"OggS\0\x02")}
_READ_AHEAD = 1 << 17  # bytes, more than libsndfile reads before it needs them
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
    integers: bool = False  # whether a file that holds integers is to give them

    def span(self, length: int, rate: int) -> tuple[int, int]:
        """The first sample, and the number of them."""
        start = int(self.offset * rate)
        if start > length:
            raise DataError(f"offset={self.offset} is past the end of the file, at {length / rate:.2f} s")
        left = length - start
        return start, left if self.duration is None else min(left, int(self.duration * rate))

    def allow(self, count: int) -> None:
        if 4 * count > self.limit:
            raise DataError(
                f"{count:,} samples would take over max_record_bytes={self.limit}; if that is right, raise the limit"
            )


class _Window:
    """A stream's bytes as a file. An exception in one of libsndfile's callbacks would be printed, and lost."""

    def __init__(self, file: BinaryIO, stream: Stream) -> None:
        self._file, self._start, self._size, self._at = file, stream.start, stream.stop - stream.start, 0
        self.error: Exception | None = None

    def tell(self) -> int:
        return self._at

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        at = (0, self._at, self._size)[whence] + offset
        self._at = at if 0 <= at <= self._size else self._size  # a damaged header points outside the file
        return self._at

    def read(self, size: int) -> bytes:
        try:
            data = read_at(self._file, self._start + self._at, min(size, self._size - self._at))
        except Exception as error:
            self.error = error
            return b""
        self._at += len(data)
        return data


def decode(file: BinaryIO, wanted: Wanted) -> Sound:
    stream = find_stream(file)
    if (raw := stream.raw) and raw.endian == "little" and raw.subtype in _PLAIN:
        dtype = np.dtype(_PLAIN[raw.subtype])
        step = raw.channels * dtype.itemsize
        first, count = wanted.span((stream.stop - stream.start) // step, raw.rate)
        wanted.allow(count * raw.channels)
        data = read_at(file, stream.start + first * step, count * step)
        return Sound(np.frombuffer(data, dtype).reshape(count, raw.channels), raw.rate, stream.name)
    window = _Window(file, stream)
    try:
        sound = None if stream.demuxer else _with_libsndfile(window, stream, wanted)
        return sound or _with_ffmpeg(window, stream, wanted)
    finally:
        if window.error:
            raise window.error


def _damaged(stream: Stream, reason: object) -> DataError:
    return DataError(f"the {stream.name} file is damaged or cut short ({reason})")


def _with_libsndfile(window: _Window, stream: Stream, wanted: Wanted) -> Sound | None:
    """None for a file of which FFmpeg might make more."""
    soundfile, raw = require("soundfile", "audio"), stream.raw
    form, sound = (raw.rate, raw.channels, raw.subtype, raw.endian, "RAW") if raw else (), None
    try:
        with soundfile.SoundFile(window, "r", *form) as sound:
            start, count = wanted.span(sound.frames, sound.samplerate)
            wanted.allow(count * sound.channels)
            if start or sound.subtype == "OPUS":  # or else a stream that starts late keeps its run-in
                sound.seek(start)
            is_integer = wanted.integers and sound.subtype.startswith("PCM")
            samples = sound.read(count, "int32" if is_integer else "float32", always_2d=True)
            rate, is_at_end = sound.samplerate, start + count == sound.frames
    except soundfile.LibsndfileError as error:
        if sound is None and not raw and stream.name in _SECOND_TRY:
            return None
        raise _damaged(stream, error.error_string.removeprefix("Error : ").rstrip(".")) from None
    if (is_at_end or len(samples) < count) and _has_sequel(window, stream):
        if stream.name == "FLAC":  # FFmpeg may lose a frame at the joint
            raise DataError("it is several FLAC files in a row; split them, or encode them anew as one")
        return None
    if len(samples) < count:
        raise _damaged(stream, f"only {len(samples):,} of {count:,} samples can be decoded")
    return Sound(samples, rate, stream.name)


def _has_sequel(window: _Window, stream: Stream) -> bool:
    """Whether another stream begins near or after the place where libsndfile has stopped."""
    if not (beginning := _BEGINNINGS.get(stream.name)):
        return False
    window.seek(max(window.tell() - _READ_AHEAD, 1))
    return beginning.search(window.read(stream.stop)) is not None


def _with_ffmpeg(window: _Window, stream: Stream, wanted: Wanted) -> Sound:
    av = require("av", "audio")
    window.seek(0)
    try:
        with open_container(av, window, format=stream.demuxer or _SECOND_TRY[stream.name]) as container:
            if not container.streams.audio or (track := container.streams.audio[0]).codec_context is None:
                raise DataError(f"the {stream.name} file has no sound that can be decoded")
            is_flac = track.codec_context.name == "flac"
            track.codec_context.thread_count = 1
            track.codec_context.options = {"err_detect": "crccheck+explode"} if is_flac else {}
            seconds = float((track.duration or 0) * track.time_base) if stream.states_length else 0.0
            samples, rate, is_whole = _samples(av, _frames(av, container, track), wanted)
    except (av.FFmpegError, ValueError) as error:
        raise _damaged(stream, getattr(error, "strerror", error)) from None
    length, stated = len(samples), round(seconds * rate)
    if not length or (is_whole and length < stated - (0 if is_flac else _LONGEST_PADDING)):
        raise _damaged(stream, f"only {length:,} samples can be decoded")
    # AAC fills its last frame, and the container says where the sound ends.
    start, count = wanted.span(min(length, stated) if stream.name == "M4A" and stated else length, rate)
    return Sound(samples[start : start + count], rate, stream.name)


def _frames(av: Any, container: Any, track: Any) -> Iterator[Any]:
    """MP3 files often end in padding or in tags of many kinds. Only what has sound after it is damage."""
    failure = None
    for packet in container.demux(track):
        try:
            frames = packet.decode()
        except av.InvalidDataError as error:
            if container.format.name != "mp3":
                raise
            failure, frames = error, []
        if failure and frames:
            raise failure
        yield from frames


def _samples(av: Any, frames: Iterator[Any], wanted: Wanted) -> tuple[np.ndarray, int, bool]:
    """With their rate, and whether they are all that there are."""
    parts, count, rate, planar, is_whole = list[list[np.ndarray]](), 0, 0, None, True
    for frame in frames:
        if planar is None:
            is_integer = wanted.integers and frame.format.name.startswith("s")
            planar, dtype = av.AudioResampler("s32p" if is_integer else "fltp"), "i4" if is_integer else "f4"
        if rate and (frame.sample_rate, frame.layout.nb_channels) != (rate, len(parts[0])):
            raise DataError("its rate or its number of channels changes on the way")
        rate, count = frame.sample_rate, count + frame.samples
        wanted.allow(count * frame.layout.nb_channels)
        for each in planar.resample(frame):
            parts.append([np.frombuffer(plane, dtype, each.samples) for plane in each.planes])
        if wanted.duration is not None and count > (wanted.offset + wanted.duration) * rate:
            is_whole = False
            break
    channels = [np.concatenate(channel) for channel in zip(*parts, strict=True)]
    return np.stack(channels, axis=1) if channels else np.empty((0, 0)), rate, is_whole
