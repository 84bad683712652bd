"""Which frames a video has, and where. Only a file whose packets leave that in doubt is decoded to find out."""

from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from feedline._codecs.video.container import Container, Source, as_data_errors, cut_short
from feedline._core.errors import DataError

UNKNOWN = -(1 << 62)
_LONGEST_EMPTY_VOP = 8  # bytes. In MPEG-4 it is a dropped frame, or stands in for a packed B-frame.
_NEVER_REORDERED = ("mjpeg", "vp8", "vp9", "libdav1d", "rawvideo", "ffv1", "huffyuv", "msmpeg4", "msmpeg4v2")


class Summary(NamedTuple):
    frames: int
    seconds: float
    height: int
    width: int


@dataclass(frozen=True)
class Index:
    """Packets are numbered in the order of the file, and frames in the order in which they are shown."""

    summary: Summary
    times: np.ndarray  # of each frame, in seconds from the first
    origin: float  # the first frame's time on the file's clock
    shown: np.ndarray | None  # each packet's frame or -1; None if frames can only be counted from the start
    keys: np.ndarray  # the packet, byte position, pts and dts of each place where decoding can start
    firsts: np.ndarray  # the first frame that is right when decoding starts there
    delay: int  # by how many packets a frame may be late
    is_regular: bool  # whether every packet holds just the frame that it stands for

    def __len__(self) -> int:
        return len(self.times)

    def key_of(self, frames: Any) -> Any:
        return self.firsts.searchsorted(frames, "right") - 1


def summarize(source: Source, max_pixels: int) -> Summary | Index:
    """From the file's own table of packets where that settles the matter, and else from reading them all."""
    with as_data_errors(), closing(Container(source, max_pixels)) as container:
        summary = _from_table(container)
    return summary or build_index(source, max_pixels)


def _from_table(container: Container) -> Summary | None:
    video, codec = container.video, container.codec
    entries = video.index_entries
    if not (container.is_avi or "mp4" in container.file.format.name) or not len(entries):
        return None
    if (end := entries[-1].pos + entries[-1].size) > container.size:
        raise cut_short(container.size, end)
    if len(entries) != video.frames or not video.duration or codec.name == "vp8":
        return None
    if container.is_avi:
        if min([entry.size for entry in entries]) <= _LONGEST_EMPTY_VOP:
            return None
    elif any(entry.is_discard or entry.size <= _LONGEST_EMPTY_VOP for entry in entries):
        return None
    first, *others = [*islice(container.packets(), 2)] or [None]
    if first is None or not first.is_keyframe or any((each.pts or 0) < (first.pts or 0) for each in others):
        return None
    return Summary(len(entries), float(video.duration * video.time_base), codec.height, codec.width)


def _scan(container: Container) -> np.ndarray:
    """Each packet's byte position, pts, dts and size, and whether it is a key frame, and is shown."""
    rows, is_vp8 = [], container.codec.name == "vp8"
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
    return np.array(rows, np.int64).reshape(-1, 6)


def _decoded_order(source: Source, max_pixels: int) -> np.ndarray:
    """The packet that each frame of a plain decode comes from."""
    with closing(Container(source, max_pixels)) as container:
        tags = []
        for number, packet in enumerate(container.packets()):
            packet.pts = number
            tags += [frame.pts for frame in container.codec.decode(packet)]
        tags += [frame.pts for frame in container.codec.decode(None)]
    return np.array([-1 if tag is None else tag for tag in tags], np.int64)


def build_index(source: Source, max_pixels: int) -> Index:
    with as_data_errors():
        with closing(Container(source, max_pixels)) as container:
            packets, video, codec, is_avi = (
                _scan(container),
                container.video,
                container.codec,
                container.is_avi,
            )
            tick, rate, size = float(video.time_base), video.guessed_rate or 25, (codec.height, codec.width)
            is_plain, is_mpeg4 = codec.name in _NEVER_REORDERED, codec.name == "mpeg4"
        positions, pts, dts, sizes, is_key, is_shown = packets.T
        order = np.flatnonzero(is_shown)
        if not is_plain:
            order = order[pts[order].argsort(kind="stable")]
        is_regular = bool(len(order) and is_key[0]) and (
            is_plain
            or bool(
                (is_mpeg4 or not is_avi)  # AVI stores no pts, and FFmpeg can work them out for few codecs
                and pts[order[0]] >= pts[0] != UNKNOWN
                and np.diff(pts[order]).all()
                and not (is_mpeg4 and sizes.min() <= _LONGEST_EMPTY_VOP)
            )
        )
        if not is_regular:
            order = _decoded_order(source, max_pixels)
    if not (count := len(order)):
        raise DataError("its video stream has no frames")
    stamps = np.sort((dts if is_avi else pts)[order])
    times = np.arange(count) / float(rate) if stamps[0] == UNKNOWN else stamps * tick
    origin, times = float(times[0]), times - times[0]
    summary = Summary(count, float(times[-1] * count / (count - 1) if times[-1] else count / rate), *size)
    if order.min() < 0 or len(np.unique(order)) < count:
        return Index(
            summary, times, origin, None, np.zeros((1, 4), np.int64), np.zeros(1, np.int64), 0, False
        )
    shown = np.full(len(packets), -1, np.int32)
    shown[order] = np.arange(count)
    starts = np.union1d([0], np.flatnonzero(is_key))
    next_shown = np.minimum.accumulate(np.where(shown < 0, count, shown)[::-1])[::-1]
    firsts = np.where(shown < 0, next_shown, shown)[starts]
    firsts[0] = 0
    if not (np.diff(positions) > 0).all():  # a packet would not be recognised after a seek
        positions = np.full(len(packets), UNKNOWN)
    keys = np.stack([starts, positions[starts], pts[starts], dts[starts]], axis=1)
    delay = int((np.arange(count) - shown[shown >= 0]).max())
    return Index(summary, times, origin, shown, keys, np.maximum.accumulate(firsts), delay, is_regular)
