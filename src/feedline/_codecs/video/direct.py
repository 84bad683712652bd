"""Reads H.264 and MPEG-4 packets straight from their places in a file.

For a short clip, opening a file with FFmpeg and setting up a decoder costs a third as much as decoding does.
This needs neither, so one decoder can go from file to file where their streams are of one kind.

FFmpeg does not promise that its demuxers hand packets on as they lie in the file. `Table.packets` checks that
for each file, and only PyAV's public interface is used.
"""

from collections.abc import Hashable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from feedline._codecs.video.container import Container, packet_of
from feedline._codecs.video.packets import Packets
from feedline._core.errors import DataError

_MOST_AT_ONCE, _LONGEST_READ = 16, 1 << 18  # packets and bytes; each read gives up the GIL


class Places(NamedTuple):
    kind: Hashable  # all that a decoder learns from the file's header
    file_size: int
    positions: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, container: Container, packets: Packets) -> "Places | None":
        """Call it before anything is decoded, which changes what the codec says."""
        codec, headers = container.codec, container.bitstream.headers
        if packets.geometry is None or not container.bitstream.is_self_contained:
            return None
        colours = int(codec.colorspace), int(codec.color_range)
        kind = codec.name, codec.codec_tag, headers, codec.height, codec.width, colours, packets.geometry
        positions = packets.positions.astype(np.uint32 if container.size < 1 << 32 else np.int64)
        if packets.positions.min() < 0 or (packets.positions + packets.sizes).max() > container.size:
            raise DataError("it is damaged: its table of frames points outside it")
        return cls(kind, container.size, positions, packets.sizes.astype(np.uint32))

    def packets(self, file: BinaryIO, first: int) -> Iterator[Any]:
        for number in range(first, len(self.sizes), _MOST_AT_ONCE):
            run = slice(number, number + _MOST_AT_ONCE)
            positions, sizes = self.positions[run].tolist(), self.sizes[run].tolist()
            start, data = 0, memoryview(b"")
            for position, size in zip(positions, sizes, strict=True):
                if not start <= position <= start + len(data) - size:
                    ahead = min(positions[-1] + sizes[-1] - position, _LONGEST_READ)
                    start, data = file.seek(position), memoryview(file.read(max(size, ahead)))
                    if len(data) < size:
                        raise DataError("it has been cut short since it was first opened")
                yield packet_of(data[position - start : position - start + size])
