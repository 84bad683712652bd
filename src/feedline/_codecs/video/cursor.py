"""A decoder at some place in a video."""

import contextlib
import itertools
import os
from collections.abc import Collection, Iterator
from typing import Any, BinaryIO

import numpy as np

from feedline._codecs.video.bitstream import Bitstream
from feedline._codecs.video.container import (
    Container,
    Source,
    as_data_errors,
    decode,
    open_source,
    refuse_oversized,
)
from feedline._codecs.video.direct import Places
from feedline._codecs.video.index import Index, Key, index_of
from feedline._codecs.video.packets import UNKNOWN
from feedline._core.errors import DataError

_CAN_SKIP = ("h264", "mpeg4", "mpeg2video")  # no frame depends on those that these call non-reference
_BY_BYTE = ("mpegts", "h264", "hevc", "m4v", "mpegvideo")  # formats that can be read from any packet's place


class Cursor:
    """For one thread at a time. After an error it can only be closed."""

    def __init__(self, source: Source, index: Index | None, max_pixels: int) -> None:
        """Without an index it opens the file at once, and makes one."""
        self._source, self._max_pixels = source, max_pixels
        self._container: Container | None = None
        self._file: BinaryIO | None = None  # in place of the container, if the index has places
        self._codec: Any = None
        self._bitstream: Bitstream  # of the codec
        self._is_primed = False
        self._changed_at = -1  # the latest packet that gave the codec other headers than the file's
        self._frames: Iterator[tuple[int, Any]] = iter(())
        try:
            with as_data_errors():
                self.index = index or index_of(self._open())
        except BaseException:
            self.close()
            raise
        self._wanted: Collection[int] = ()
        self._last = 0
        self.next = -1  # the first frame that it can give without seeking
        self.decoded = 0

    def reaches(self, frame: int) -> bool:
        """Whether going on is no more work than seeking."""
        return self.index.firsts[self.index.key_of(frame)] <= self.next <= frame

    def suits(self, index: Index) -> bool:
        """Whether it can move on to that video with the decoder that it has."""
        own, other = self.index.places, index.places
        return bool(self._codec and self._changed_at < 0 and own and other and own.kind == other.kind)

    def move_to(self, source: Source, index: Index) -> None:
        self._close_file()
        self._source, self.index = source, index

    def read(self, wanted: Collection[int]) -> Iterator[tuple[int, Any]]:
        """These frames with their numbers, in ascending order."""
        numbers = sorted(wanted)
        self._wanted, self._last = wanted, max(numbers, default=0)
        keys = self.index.key_of(numbers)
        with as_data_errors():
            for number, key, first in zip(
                numbers, keys.tolist(), self.index.firsts[keys].tolist(), strict=True
            ):
                frame = self._advance(number) if first <= self.next <= number else None
                if frame is None:
                    frame = self._sought(number, key, first)
                if frame is None:
                    raise DataError(f"frame {number} of {len(self.index)} is missing or cannot be decoded")
                refuse_oversized(frame.height, frame.width, self._max_pixels)
                yield number, frame

    def _sought(self, target: int, key: int, first: int) -> Any:
        """A key that does not give its own frame lies, or begins a sweep of intra refresh.

        Such a sweep may lose its first strip without a word, so only a second one makes the picture whole.
        """
        self._start(key)
        frame = self._advance(first if key else target)
        if frame is not None and self.next <= target:
            frame = self._advance(target)
        for earlier in dict.fromkeys((max(key - 2, 0), 0)):
            if frame is None and earlier < key:
                self._start(earlier)
                frame = self._advance(target)
        return frame

    def _advance(self, target: int) -> Any:
        for number, frame in self._frames:
            self.decoded += 1
            if number >= self.next:
                if frame.is_corrupt:
                    raise DataError(f"frame {number} is damaged")
                self.next = number + 1
                if number >= target:
                    return frame if number == target else None
        return None

    def _open(self) -> Container:
        self.close()
        self._container = Container(self._source, self._max_pixels)
        self._codec, self._bitstream = self._container.codec, self._container.bitstream
        return self._container

    def _start(self, key_number: int) -> None:
        index, key = self.index, Key(*self.index.keys[key_number].tolist())
        if key.number < self._changed_at:
            self.close()
        packets = self._read_directly(index.places, key.number) if index.places else self._demux(key)
        if index.primer is not None and not self._is_primed:
            self._codec.decode(index.primer)
            self._is_primed = True
        self._codec.flush_buffers()
        self._frames, self.next = self._decode(packets, key.number), int(index.firsts[key_number])

    def _read_directly(self, places: Places, first: int) -> Iterator[Any]:
        if self._codec is None:
            self._open()
        if self._file is None:
            self._close_file()
            self._file = open_source(self._source)
            if self._file.seek(0, os.SEEK_END) != places.file_size:
                raise DataError("it has changed since it was first opened")
        packets = places.packets(self._file, first)
        key = next(packets)
        key.is_keyframe = True
        return itertools.chain([key], packets)

    def _demux(self, key: Key) -> Iterator[Any]:
        is_worthwhile = key.number or (self._container and self.index.is_regular)
        if key.position != UNKNOWN and is_worthwhile and (packets := self._seek(key)):
            return packets
        return itertools.islice(self._open().packets(), key.number, None)

    def _seek(self, key: Key) -> Iterator[Any] | None:
        """Formats differ in the clock that they seek by, so the packet is told by its place in the file."""
        import av

        def is_reached(packet: Any) -> bool:
            return packet.size == key.size if packet.pos == key.position else (packet.pos or 0) > key.position

        container = self._container or self._open()
        stamps = [key.dts, key.pts] if container.is_avi else [key.pts, key.dts]
        second = int(1 / container.video.time_base)  # formats without a table tend to land late
        stamps = [*stamps, max(stamps) - second] if max(stamps) != UNKNOWN else []
        by_byte = container.file.format.name in _BY_BYTE
        for place in [key.position] if by_byte else stamps:
            with contextlib.suppress(av.FFmpegError):
                place = max(place, -(1 << 31))
                container.file.seek(place, stream=container.video, unsupported_byte_offset=by_byte)
                packets = container.packets()
                found = next(filter(is_reached, packets), None)
                if found is not None and found.pos == key.position:
                    return itertools.chain([found], packets)
        return None

    def _decode(self, packets: Iterator[Any], first: int) -> Iterator[tuple[int, Any]]:
        codec, index = self._codec, self.index
        codec.skip_frame = "DEFAULT"
        if codec.name == "h264":  # left to find this out, it may drop a frame
            codec.reorder_depth = max(codec.reorder_depth, min(index.delay, 16))
        if index.shown is None:
            return enumerate(decode(codec, packets, index.starts_cleanly))
        frames = decode(codec, self._tagged(packets, first, index.shown), first > 0 or index.starts_cleanly)
        return ((-1 if frame.pts is None else frame.pts, frame) for frame in frames)

    def _tagged(self, packets: Iterator[Any], first: int, shown: np.ndarray) -> Iterator[Any]:
        """Each packet with its frame's number, which the decoder hands on."""
        codec, bitstream = self._codec, self._bitstream
        can_skip = self.index.is_regular and self.index.delay and codec.name in _CAN_SKIP
        for number, packet in zip(range(first, len(shown)), packets, strict=False):
            if number == first > 0 and not (packet.is_keyframe and bitstream.is_key(packet)):
                return  # the table is wrong
            packet.pts = own = shown.item(number)
            if can_skip:
                codec.skip_frame = "NONREF" if own < self._last and own not in self._wanted else "DEFAULT"
            if number > self._changed_at and bitstream.changes_decoder(packet):
                self._changed_at = number
            yield packet

    def _close_file(self) -> None:
        for each in self._container, self._file:
            if each:
                each.close()
        self._container, self._file, self._frames, self.next = None, None, iter(()), -1

    def close(self) -> None:
        self._close_file()
        self._codec, self._is_primed, self._changed_at = None, False, -1
