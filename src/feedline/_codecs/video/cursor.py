"""A decoder at some place in a video."""

import contextlib
import itertools
import os
from collections.abc import Collection, Iterator
from typing import Any, BinaryIO

from feedline._codecs.video import direct
from feedline._codecs.video.container import Container, Source, as_data_errors, open_source, refuse_oversized
from feedline._codecs.video.index import Index, index_of
from feedline._codecs.video.packets import UNKNOWN
from feedline._core.errors import DataError

_CAN_SKIP = ("h264", "mpeg4", "mpeg2video")  # no frame depends on those that these call non-reference


class Cursor:
    """For one thread at a time. After an error it can only be closed."""

    def __init__(self, source: Source, index: Index | None, max_pixels: int) -> None:
        """Without an index it opens the file at once, and makes one."""
        self._source, self._max_pixels = source, max_pixels
        self._container: Container | None = None
        self._file: BinaryIO | None = None  # in place of the container, if the index has places
        self._codec: Any = None
        self._is_untouched = True  # whether the codec knows no more than the file's header said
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
        return bool(self._codec and self._is_untouched and own and other and own.kind == other.kind)

    def move_to(self, source: Source, index: Index) -> None:
        self._close_file()
        self._source, self.index = source, index

    def read(self, wanted: Collection[int]) -> Iterator[tuple[int, Any]]:
        """These frames with their numbers, in ascending order."""
        self._wanted, self._last = wanted, max(wanted, default=0)
        with as_data_errors():
            for number in sorted(wanted):
                frame = self._advance(number) if self.reaches(number) else None
                if frame is None:
                    for key in dict.fromkeys((int(self.index.key_of(number)), 0)):  # some key frames lie
                        self._start(key)
                        if (frame := self._advance(number)) is not None:
                            break
                if frame is None:
                    raise DataError(f"frame {number} of {len(self.index)} is missing or cannot be decoded")
                refuse_oversized(frame.height, frame.width, self._max_pixels)
                yield number, frame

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
        self._codec, self._is_untouched = self._container.codec, True
        return self._container

    def _start(self, key: int) -> None:
        number, position, *stamps = self.index.keys[key].tolist()
        can_seek = position != UNKNOWN and (number or (self._container and self.index.is_regular))
        if self.index.places:
            packets: Iterator[Any] | None = self._read_directly(self.index.places, number)
        else:
            packets = self._seek(position, stamps) if can_seek else None
        if packets is None:
            packets = itertools.islice(self._open().packets(), number, None)
        self._frames, self.next = self._decode(packets, number), int(self.index.firsts[key])

    def _read_directly(self, places: direct.Places, first: int) -> Iterator[Any]:
        if self._codec is None:
            self._open()
        if self._file is None:
            self._close_file()
            self._file = open_source(self._source)
            if self._file.seek(0, os.SEEK_END) != places.file_size:
                raise DataError("it has changed since it was first opened")
        file, codec = self._file, self._codec
        codec.flush_buffers()

        def read(number: int) -> Any:
            packet = places.read(file, number)
            packet.is_keyframe = number == first and direct.is_key(codec, packet)
            self._is_untouched = self._is_untouched and not direct.changes_decoder(codec, packet)
            return packet

        return map(read, range(first, len(places.sizes)))

    def _seek(self, position: int, stamps: list[int]) -> Iterator[Any] | None:
        """Formats differ in the clock that they seek by, so the packet is told by its place in the file."""
        import av

        container = self._container or self._open()
        for stamp in stamps[:: -1 if container.is_avi else 1]:
            with contextlib.suppress(av.FFmpegError):
                container.file.seek(max(stamp, -(1 << 31)), stream=container.video)
                packets = container.packets()
                found = next((packet for packet in packets if (packet.pos or 0) >= position), None)
                if found is not None and found.pos == position:
                    container.codec.flush_buffers()
                    return itertools.chain([found], packets)
        return None

    def _decode(self, packets: Iterator[Any], first: int) -> Iterator[tuple[int, Any]]:
        codec, shown, counter = self._codec, self.index.shown, itertools.count()
        codec.skip_frame = "DEFAULT"
        can_skip = self.index.is_regular and self.index.delay and codec.name in _CAN_SKIP
        if codec.name == "h264":  # left to find this out, it may drop a frame
            codec.reorder_depth = max(codec.reorder_depth, min(self.index.delay, 16))
        if shown is not None:
            packets = itertools.islice(packets, len(shown) - first)
        for number, packet in enumerate(itertools.chain(packets, [None]), first):
            if number == first > 0 and (packet is None or not packet.is_keyframe):  # the table is wrong
                return
            if packet is not None and shown is not None:
                packet.pts = own = int(shown[number])  # the decoder hands it on to the frame
                if can_skip:
                    codec.skip_frame = "NONREF" if own < self._last and own not in self._wanted else "DEFAULT"
            for frame in codec.decode(packet):
                yield next(counter) if shown is None else -1 if frame.pts is None else frame.pts, frame

    def _close_file(self) -> None:
        for each in self._container, self._file:
            if each:
                each.close()
        self._container, self._file, self._frames, self.next = None, None, iter(()), -1

    def close(self) -> None:
        self._close_file()
        self._codec = None
