"""What is known of each packet of a video: from the file's own table if it can be trusted, or else by reading."""

import os
from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from feedline._codecs.video.container import Container, cut_short, mp4_boxes
from feedline._core.errors import DataError

UNKNOWN = -(1 << 62)


class Packets(NamedTuple):
    """A column each, in the order of the file."""

    positions: np.ndarray
    pts: np.ndarray
    dts: np.ndarray
    sizes: np.ndarray
    is_key: np.ndarray
    is_shown: np.ndarray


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
    return Packets(*np.array(rows, np.int64).reshape(-1, 6).T)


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
        pts = dts
        if not container.is_avi:
            with container.open() as file:
                offsets = _composition_offsets(file, container.video.id, len(dts))
            if offsets is None or first[0].pts is None:
                return None
            pts = dts + offsets + (first[0].pts - dts[0] - offsets[0])
            if first[-1].pts != pts[len(first) - 1]:
                return None
        is_key[0] &= first[0].is_keyframe
        return Packets(positions + first[0].pos - positions[0], pts, dts, sizes, is_key, np.ones_like(sizes))


def _boxes(file: BinaryIO, start: int, end: int, name: bytes, *inner: bytes) -> Iterator[tuple[int, int]]:
    """Where the contents of the MP4 boxes at this path start and end."""
    for found, first, last in mp4_boxes(file, start, end):
        if found == name and last <= end:
            yield from _boxes(file, first, last, *inner) if inner else [(first, last)]


def _composition_offsets(file: BinaryIO, track: int, count: int) -> np.ndarray | None:
    """Each packet's pts less its dts, but for a constant. FFmpeg keeps this table to itself."""
    for span in _boxes(file, 0, file.seek(0, os.SEEK_END), b"moov", b"trak"):
        file.seek(next(_boxes(file, *span, b"tkhd"), span)[0])
        head = file.read(24)
        if int.from_bytes(head[20:] if head[:1] == b"\1" else head[12:16]) != track:
            continue
        for start, end in _boxes(file, *span, b"mdia", b"minf", b"stbl", b"ctts"):
            file.seek(start + 8)
            data = file.read(max(0, min(end - start - 8, 8 * count)))
            runs, offsets = np.frombuffer(data, ">i4", len(data) // 8 * 2).reshape(-1, 2).astype(np.int64).T
            return offsets.repeat(runs) if runs.sum() == count and runs.min() >= 0 else None
        return np.zeros(count, np.int64)
    return None
