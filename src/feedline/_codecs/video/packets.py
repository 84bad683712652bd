"""What is known of each packet of a video: from the file's own table if it can be trusted, or else by reading."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from feedline._codecs.video.bitstream import Bitstream
from feedline._codecs.video.container import Container, cut_short, mp4_boxes
from feedline._core.errors import DataError
from feedline._formats import storage

UNKNOWN = -(1 << 62)
_HEAD = 16  # packets, in which B-frames would show
_KEY_HEAD = 4096  # bytes of a key packet, in which its headers would lie
_SAMPLES = b"mdia", b"minf", b"stbl"  # where a track's tables are


class Packets(NamedTuple):
    """A column each, in the order of the file."""

    positions: np.ndarray
    pts: np.ndarray
    dts: np.ndarray
    sizes: np.ndarray
    is_key: np.ndarray
    is_shown: np.ndarray
    head: list[Any]  # the first few, as FFmpeg gives them
    # How the file turns and cuts its frames, if the packets can be read from their positions as they are.
    geometry: bytes | None = None


def packets_of(container: Container, table: "Table | None") -> Packets:
    if table:
        with container.at_start() as reader:
            if packets := table.packets(reader):
                return packets
    with container.at_start() as reader:
        return scan(reader)


class _Starts:
    """Judges the key packets after the first, in order. Once headers have changed, a start must repeat them."""

    def __init__(self, bitstream: Bitstream) -> None:
        self._bitstream, self._has_changed = bitstream, False

    def allow(self, packet: Any) -> bool:
        self._has_changed = self._has_changed or self._bitstream.changes_decoder(packet)
        return not self._has_changed or self._bitstream.has_headers(packet)


def scan(container: Container) -> Packets:
    rows, head, bitstream = list[tuple[int, ...]](), list[Any](), container.bitstream
    # MPEG-TS also flags the packet at which two recordings were joined, so there the decoder judges.
    trusts_flags = container.file.format.name != "mpegts"
    starts = _Starts(bitstream)
    for packet in container.packets():
        if packet.is_corrupt and trusts_flags:
            raise DataError(f"it is cut short or damaged after {len(rows)} frames")
        if len(head) < _HEAD:
            head.append(packet)
        position, pts, dts = packet.pos, packet.pts, packet.dts
        is_key = packet.is_keyframe and (bitstream.is_key if rows else bitstream.starts_cleanly)(packet)
        if is_key and rows:
            is_key = starts.allow(packet)
        rows.append(
            (
                UNKNOWN if position is None else position,
                UNKNOWN if pts is None else pts,
                UNKNOWN if dts is None else dts,
                packet.size,
                is_key,
                not (packet.is_discard or bitstream.is_hidden(packet)),
            )
        )
    return Packets._make([*np.array(rows, np.int64).reshape(-1, 6).T, head, None])


class Table(NamedTuple):
    """The table of an AVI or MP4 file, if it lists every packet and hides none."""

    entries: list[Any]
    sizes: list[int]

    @classmethod
    def of(cls, container: Container) -> "Table | None":
        video = container.video
        if not (container.is_avi or "mp4" in container.file.format.name) or container.codec.name == "vp8":
            return None
        if not (entries := video.index_entries[:]):
            return None
        if (end := entries[-1].pos + entries[-1].size) > container.size:
            raise cut_short(container.size, end)
        # AVI counts its empty chunks too, which FFmpeg does not list. Muxers write them to keep up with the sound.
        if video.frames != (entries[-1].timestamp + 1 if container.is_avi else len(entries)):
            return None
        sizes = [entry.size for entry in entries]
        if not min(sizes) or (not container.is_avi and any(entry.is_discard for entry in entries)):
            return None
        return cls(entries, sizes)

    def packets(self, container: Container) -> Packets | None:
        """None if the first packets are not as the table says."""
        rows = np.array([(each.pos, each.timestamp, each.is_keyframe) for each in self.entries], np.int64)
        (positions, dts, is_key), sizes = rows.T, np.array(self.sizes)
        reader = container.packets()
        head = [*islice(reader, 2)]
        if not head or [each.size for each in head] != self.sizes[:2] or head[0].pos is None:
            return None
        positions = positions + head[0].pos - positions[0]
        with container.open() as file:
            # AVI has no pts, and does not turn its frames.
            pts, geometry = (dts, b"") if container.is_avi else _from_track(file, container, dts, head)
            if not all(_lies_at(file, *pair) for pair in zip(positions[:2].tolist(), head, strict=True)):
                geometry = None
            elif _may_be_joined(container, head[0]):
                starts = _Starts(container.bitstream)
                for key in np.flatnonzero(is_key[1:]) + 1:
                    file.seek(max(positions[key], 0))
                    is_key[key] = starts.allow(file.read(min(sizes[key], _KEY_HEAD)))
        if pts is None:
            return None
        if not (container.is_avi or container.bitstream.is_in_order) and (np.diff(pts) > 0).all():
            head += islice(reader, _HEAD - 2)
        is_key[0] &= container.bitstream.starts_cleanly(head[0])
        return Packets(positions, pts, dts, sizes, is_key, np.ones_like(sizes), head, geometry)


def _may_be_joined(container: Container, first: Any) -> bool:
    """Joining puts each part's headers in its first packet. From afar, a look at every key costs too much."""
    is_remote = isinstance(container.source, str) and storage.is_url(container.source)
    return not is_remote and container.bitstream.has_headers(first)


def _lies_at(file: BinaryIO, position: int, packet: Any) -> bool:
    return position >= 0 and file.seek(position) == position and file.read(packet.size) == bytes(packet)


def _from_track(
    file: BinaryIO, container: Container, dts: np.ndarray, head: list[Any]
) -> tuple[np.ndarray | None, bytes | None]:
    """Each packet's pts, if they agree with those of `head`, and the geometry."""
    track = _track(file, container.video.id, container.size)
    if not track or head[0].pts is None or (offsets := _composition_offsets(file, track, len(dts))) is None:
        return None, None
    pts = dts + offsets + (head[0].pts - dts[0] - offsets[0])
    return pts if head[-1].pts == pts[len(head) - 1] else None, _geometry(file, track, container.size)


def _boxes(file: BinaryIO, start: int, end: int, name: bytes, *inner: bytes) -> Iterator[tuple[int, int]]:
    """Where the contents of the MP4 boxes at this path start and end."""
    for found, first, last in mp4_boxes(file, start, end):
        if found == name and last <= end:
            yield from _boxes(file, first, last, *inner) if inner else [(first, last)]


def _contents(file: BinaryIO, span: tuple[int, int], most: int, *path: bytes) -> bytes | None:
    for start, end in _boxes(file, *span, *path):
        file.seek(start)
        return file.read(min(end - start, most))
    return None


def _track(file: BinaryIO, number: int, size: int) -> tuple[int, int] | None:
    for span in _boxes(file, 0, size, b"moov", b"trak"):
        head = _contents(file, span, 24, b"tkhd") or b""
        if int.from_bytes(head[20:] if head[:1] == b"\1" else head[12:16]) == number:
            return span
    return None


def _composition_offsets(file: BinaryIO, track: tuple[int, int], count: int) -> np.ndarray | None:
    """Each packet's pts less its dts, but for a constant. FFmpeg keeps this table to itself."""
    if (data := _contents(file, track, 8 + 8 * count, *_SAMPLES, b"ctts")) is None:
        return np.zeros(count, np.int64)
    runs, offsets = np.frombuffer(data, ">i4", len(data) // 8 * 2).reshape(-1, 2)[1:].astype(np.int64).T
    return offsets.repeat(runs) if runs.sum() == count and runs.min() >= 0 else None


def _geometry(file: BinaryIO, track: tuple[int, int], size: int) -> bytes | None:
    """The matrices of the track and of the movie. None if the stream's headers change on the way."""
    own = _contents(file, track, 96, b"tkhd") or b""
    movie = _contents(file, (0, size), 112, b"moov", b"mvhd") or b""
    has_one_description = _contents(file, track, 8, *_SAMPLES, b"stsd") == (1).to_bytes(8)
    return own[-44:] + movie[-64:-28] if has_one_description else None
