"""Which frames a video has, and where. Only a file whose packets leave that in doubt is decoded to find out."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from feedline._codecs.video import mpeg4
from feedline._codecs.video.container import Container, Source, as_data_errors
from feedline._codecs.video.direct import Places
from feedline._codecs.video.packets import UNKNOWN, Packets, Table, scan
from feedline._core.errors import DataError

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
    rate: float  # frames a second, as the file states it
    places: Places | None = None  # if the packets can be read without FFmpeg

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def period(self) -> float:
        """A frame's seconds: the stated ones if most frames keep to them, and else the mean."""
        usual = np.median(np.diff(self.times)) if len(self) > 1 else 0
        return 1 / self.rate if abs(usual * self.rate - 1) < 0.05 else self.summary.seconds / len(self)

    def key_of(self, frames: Any) -> Any:
        return self.firsts.searchsorted(frames, "right") - 1


def summarize(source: Source, max_pixels: int, prefers_index: bool = False) -> Summary | Index:
    """Reads next to nothing where the file's own table of packets settles the matter."""
    with as_data_errors(), closing(Container(source, max_pixels)) as container:
        table, codec = Table.of(container), container.codec
        is_cheap = prefers_index and (not container.is_avi or _is_in_order(codec))
        if not table or is_cheap or not _is_a_frame_a_packet(container, min(table.sizes)):
            return _index(container, table)
        count, span = len(table.entries), table.entries[-1].timestamp - table.entries[0].timestamp
        seconds = _seconds(container, count, span * float(container.video.time_base))
        return Summary(count, seconds, codec.height, codec.width)


def _is_in_order(codec: Any) -> bool:
    is_simple = codec.name == "mpeg4" and codec.profile == "Simple Profile" and not codec.has_b_frames
    return is_simple or codec.name in _NEVER_REORDERED


def _is_a_frame_a_packet(container: Container, smallest: int) -> bool:
    is_mpeg4 = container.codec.name == "mpeg4"
    if is_mpeg4 and not mpeg4.has_a_frame_a_packet(container.codec.extradata, smallest):
        return False
    first, *others = [*islice(container.packets(), 2)] or [None]
    if first is None or not first.is_keyframe or any((each.pts or 0) < (first.pts or 0) for each in others):
        return False
    return not is_mpeg4 or mpeg4.has_a_frame_a_packet(bytes(first)[:256], smallest)


def build_index(source: Source, max_pixels: int) -> Index:
    with as_data_errors(), closing(Container(source, max_pixels)) as container:
        return index_of(container)


def _rate(container: Container) -> float:
    return float(container.video.guessed_rate or 25)


def _seconds(container: Container, count: int, first_to_last: float) -> float:
    return first_to_last * count / (count - 1) if first_to_last else count / _rate(container)


@contextmanager
def _at_start(container: Container) -> Iterator[Container]:
    if container.is_at_start:
        yield container
    else:
        with closing(Container(container.source, container.max_pixels)) as fresh:
            yield fresh


def _packets(container: Container, table: Table | None) -> Packets:
    with _at_start(container) as reader:
        if table and (packets := table.packets(reader)):
            return packets
    with _at_start(container) as reader:
        return scan(reader)


def _decoded_order(container: Container) -> np.ndarray:
    """The packet that each frame of a plain decode comes from."""
    with _at_start(container) as reader:
        tags = []
        for number, packet in enumerate(reader.packets()):
            packet.pts = number
            tags += [frame.pts for frame in reader.codec.decode(packet)]
        tags += [frame.pts for frame in reader.codec.decode(None)]
    return np.array([-1 if tag is None else tag for tag in tags], np.int64)


def _payloads(container: Container, packets: Packets) -> Iterator[bytes]:
    with container.open() as file:
        for position, size in zip(packets.positions.tolist(), packets.sizes.tolist(), strict=True):
            file.seek(position)
            yield file.read(size)


def _order(container: Container, packets: Packets) -> tuple[np.ndarray, bool]:
    """The packet of each frame, and whether every packet holds just the frame that it stands for."""
    codec, pts, order = container.codec, packets.pts, np.flatnonzero(packets.is_shown)
    if not (len(order) and packets.is_key[0]):
        return _decoded_order(container), False
    is_mpeg4 = codec.name == "mpeg4"
    is_uneven = is_mpeg4 and not mpeg4.has_a_frame_a_packet(codec.extradata, packets.sizes.min())
    if _is_in_order(codec) and not is_uneven:
        return order, True
    if not container.is_avi:
        order = order[pts[order].argsort(kind="stable")]
        if pts[order[0]] >= pts[0] != UNKNOWN and np.diff(pts[order]).all() and not is_uneven:
            return order, True
    elif is_mpeg4 and packets.positions.min() >= 0:
        found = mpeg4.display_order(codec.extradata or b"", _payloads(container, packets))
        if found:
            return np.array(found[0]), len(found[0]) == len(pts) and not found[1]
    return _decoded_order(container), False


def index_of(container: Container) -> Index:
    """Call it under `as_data_errors`."""
    return _index(container, Table.of(container))


def _index(container: Container, table: Table | None) -> Index:
    packets = _packets(container, table)
    positions, pts, dts, is_key = packets.positions, packets.pts, packets.dts, packets.is_key
    order, is_regular = _order(container, packets)
    if not (count := len(order)):
        raise DataError("its video stream has no frames")
    if order.max() >= len(pts):
        raise DataError(f"it is damaged: its table lists {len(pts)} frames, but there are more")
    stamps, tick = np.sort((dts if container.is_avi else pts)[order]), float(container.video.time_base)
    times = np.arange(count) / _rate(container) if stamps[0] == UNKNOWN else stamps * tick
    origin, times = float(times[0]), times - times[0]
    seconds = _seconds(container, count, float(times[-1]))
    summary = Summary(count, seconds, container.codec.height, container.codec.width)
    if not is_regular and (order.min() < 0 or len(np.unique(order)) < count):
        start = np.zeros((1, 4), np.int64)
        return Index(summary, times, origin, None, start, start[0, :1], 0, False, _rate(container))
    shown = np.full(len(pts), -1, np.int32)
    shown[order] = np.arange(count)
    starts = np.append(0, 1 + np.flatnonzero(is_key[1:]))
    next_shown = np.minimum.accumulate(np.where(shown < 0, count, shown)[::-1])[::-1]
    firsts = np.where(shown < 0, next_shown, shown)[starts]
    firsts[0] = 0
    if not (np.diff(positions) > 0).all():  # a packet would not be recognised after a seek
        positions = np.full(len(pts), UNKNOWN)
    keys = np.stack([starts, positions[starts], pts[starts], dts[starts]], axis=1)
    delay = int((np.arange(count) - shown[shown >= 0]).max())
    firsts = np.maximum.accumulate(firsts)
    places = Places.of(container, packets) if is_regular else None
    return Index(summary, times, origin, shown, keys, firsts, delay, is_regular, _rate(container), places)
