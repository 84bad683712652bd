"""Reads H.264 and MPEG-4 packets straight from their places in a file.

For a short clip, opening a file with FFmpeg and setting up a decoder costs a third as much as decoding does.
This needs neither, so one decoder can go from file to file where their streams are of one kind.
"""

from collections.abc import Hashable
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from feedline._codecs.video import mpeg4
from feedline._codecs.video.container import Container
from feedline._codecs.video.packets import Packets
from feedline._core.errors import DataError

_PARAMETER_SETS = (7, 8)  # types of H.264's units


class Places(NamedTuple):
    kind: Hashable  # all that a decoder learns from the file's header
    file_size: int
    positions: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, container: Container, packets: Packets) -> "Places | None":
        """Call it before anything is decoded, which changes what the codec says."""
        codec, headers = container.codec, container.codec.extradata or b""
        has_long_lengths = codec.name == "h264" and headers[:1] == b"\1" and headers[4:5] == b"\xff"
        if packets.geometry is None or not (has_long_lengths or (codec.name == "mpeg4" and headers)):
            return None
        colours = int(codec.colorspace), int(codec.color_range)
        kind = codec.name, codec.codec_tag, headers, codec.height, codec.width, colours, packets.geometry
        positions = packets.positions.astype(np.uint32 if container.size < 1 << 32 else np.int64)
        if packets.positions.min() < 0 or (packets.positions + packets.sizes).max() > container.size:
            raise DataError("it is damaged: its table of frames points outside it")
        return cls(kind, container.size, positions, packets.sizes.astype(np.uint32))

    def read(self, file: BinaryIO, number: int) -> Any:
        import av

        packet = av.Packet(int(self.sizes[number]))  # which has the padding that decoders need
        file.seek(int(self.positions[number]))
        if file.readinto(packet) != packet.size:  # type: ignore[attr-defined]
            raise DataError("it has been cut short since it was first opened")
        return packet


def changes_decoder(codec: Any, packet: Any) -> bool:
    """Whether the packet has headers of its own, which would outlast the file."""
    data, at = memoryview(packet), 0
    if codec.name == "mpeg4":
        return (
            not mpeg4.starts_with_picture(data[:4].tobytes())
            and data[: codec.extradata_size] != codec.extradata
        )
    while at + 4 < len(data):
        if data[at + 4] & 31 in _PARAMETER_SETS:
            return True
        at += 4 + int.from_bytes(data[at : at + 4])
    return False


def is_key(codec: Any, packet: Any) -> bool:
    """Of a packet that the table calls one. AVI files are often wrong about that."""
    return codec.name != "mpeg4" or mpeg4.is_intra(bytes(packet))
