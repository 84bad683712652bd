"""What is known of each packet of a video: from the file's own table if it can be trusted, or else by reading."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from feedline._codecs.video.container import Container, cut_short, mp4_boxes
from feedline._core.errors import DataError

UNKNOWN = -(1 << 62)
_SAMPLES = b"mdia", b"minf", b"stbl"  # where a track's tables are


class Packets(NamedTuple):
    """A column each, in the order of the file."""

    positions: np.ndarray
    pts: np.ndarray
    dts: np.ndarray
    sizes: np.ndarray
    is_key: np.ndarray
    is_shown: np.ndarray
    # How the file turns and cuts its frames, if the packets can be read from their positions as they are.
    geometry: bytes | None = None


def scan(container: Container) -> Packets:
    rows, is_vp8 = list[tuple[int, ...]](), container.codec.name == "vp8"
    for packet in container.packets():
        if packet.is_corrupt:
            raise DataError(f"it is cut short or damaged after {len(rows)} frames")
        position, pts, dts = packet.pos, packet.pts, packet.dts
        is_hidden = packet.is_discard or (is_vp8 and not memoryview(packet)[0] & 0x10)
        rows.append(
            (
                UNKNOWN if position is None else position,
                UNKNOWN if pts is None else pts,
                UNKNOWN if dts is None else dts,
                packet.size,
                packet.is_keyframe,
                not is_hidden,
            )
        )
    return Packets._make([*np.array(rows, np.int64).reshape(-1, 6).T, None])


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
        """AVI has no pts. Reads two packets, to see that they are as the table says."""
        rows = np.array([(each.pos, each.timestamp, each.is_keyframe) for each in self.entries], np.int64)
        (positions, dts, is_key), sizes = rows.T, np.array(self.sizes)
        first = [*islice(container.packets(), 2)]
        if not first or [each.size for each in first] != self.sizes[:2] or first[0].pos is None:
            return None
        pts, geometry = dts, b"" if container.is_avi else None
        if not container.is_avi:
            with container.open() as file:
                if not (track := _track(file, container.video.id, container.size)):
                    return None
                offsets = _composition_offsets(file, track, len(dts))
                geometry = _geometry(file, track, container.size)
            if offsets is None or first[0].pts is None:
                return None
            pts = dts + offsets + (first[0].pts - dts[0] - offsets[0])
            if first[-1].pts != pts[len(first) - 1]:
                return None
        is_key[0] &= first[0].is_keyframe
        positions = positions + first[0].pos - positions[0]
        return Packets(positions, pts, dts, sizes, is_key, np.ones_like(sizes), geometry)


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
