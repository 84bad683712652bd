"""Which frames a video has, and where. Only a file whose packets leave that in doubt is decoded to find out."""

from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from feedline._codecs.video import mpeg4
from feedline._codecs.video.container import Container, Source, as_data_errors
from feedline._codecs.video.direct import Places
from feedline._codecs.video.order import keeps_time, order_of
from feedline._codecs.video.packets import UNKNOWN, Packets, Table, packets_of
from feedline._core.errors import DataError


class Summary(NamedTuple):
    frames: int
    seconds: float
    height: int
    width: int


class Key(NamedTuple):
    number: int
    position: int  # UNKNOWN if the packet would not be recognised after a seek
    size: int
    pts: int
    dts: int


@dataclass(frozen=True)
class Index:
    """Packets are numbered in the order of the file, and frames in the order in which they are shown."""

    summary: Summary
    times: np.ndarray  # of each frame, in seconds from the first
    origin: float  # the first frame's time on the file's clock
    has_clock: bool  # or else it is missing or starts anew, and `times` follow the stated rate
    shown: np.ndarray | None  # each packet's frame or -1; None if frames can only be counted from the start
    keys: np.ndarray  # the fields of a `Key` for each place where decoding can start
    firsts: np.ndarray  # the first frame that is right when decoding starts there
    delay: int  # by how many packets a frame may be late
    is_regular: bool  # whether every packet holds just the frame that it stands for
    rate: float  # frames a second, as the file states it
    starts_cleanly: bool  # or else packets may be undecodable until the first frame has come
    primer: Any = None  # the first packet, if a decoder must see it wherever it starts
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
        is_cheap = prefers_index and (not container.is_avi or container.bitstream.is_in_order)
        if not table or is_cheap or not _is_a_frame_a_packet(container, min(table.sizes)):
            return _index(container, table)
        count, span = len(table.entries), table.entries[-1].timestamp - table.entries[0].timestamp
        seconds = _seconds(container, count, span * float(container.video.time_base))
        return Summary(count, seconds, codec.height, codec.width)


def _is_a_frame_a_packet(container: Container, smallest: int) -> bool:
    is_mpeg4 = container.codec.name == "mpeg4"
    if container.bitstream.may_have_fields:
        return False
    if is_mpeg4 and not mpeg4.has_a_frame_a_packet(container.bitstream.headers, smallest):
        return False
    first, *others = [*islice(container.packets(), 2)] or [None]
    if first is None or not container.bitstream.starts_cleanly(first):
        return False
    if any((each.pts or 0) < (first.pts or 0) for each in others):
        return False
    return not is_mpeg4 or mpeg4.has_a_frame_a_packet(bytes(first)[:256], smallest)


def build_index(source: Source, max_pixels: int) -> Index:
    with as_data_errors(), closing(Container(source, max_pixels)) as container:
        return index_of(container)


def _rate(container: Container) -> float:
    return float(container.video.guessed_rate or 25)


def _seconds(container: Container, count: int, first_to_last: float) -> float:
    return first_to_last * count / (count - 1) if first_to_last else count / _rate(container)


def index_of(container: Container) -> Index:
    """Call it under `as_data_errors`."""
    return _index(container, Table.of(container))


def _index(container: Container, table: Table | None) -> Index:
    packets = packets_of(container, table)
    order, is_regular = order_of(container, packets)
    if not (count := len(order)):
        raise DataError("its video stream has no frames")
    if order.max() >= len(packets.sizes):
        raise DataError(f"it is damaged: its table lists {len(packets.sizes)} frames, but there are more")
    times, has_clock = _times(container, packets, order)
    origin, times = float(times[0]), times - times[0]
    seconds = _seconds(container, count, float(times[-1]))
    summary = Summary(count, seconds, container.codec.height, container.codec.width)
    rate, is_clean = _rate(container), bool(packets.is_key[0])
    if not is_regular and (order.min() < 0 or len(np.unique(order)) < count):
        start = np.zeros((1, len(Key._fields)), np.int64)
        return Index(summary, times, origin, has_clock, None, start, start[0, :1], 0, False, rate, is_clean)
    shown = np.full(len(packets.sizes), -1, np.int32)
    shown[order] = np.arange(count)
    keys, firsts = _keys(packets, shown, count)
    delay = int((np.arange(count) - shown[shown >= 0]).max())
    primer = packets.head[0] if container.bitstream.primes_decoder(packets.head[0]) else None
    places = Places.of(container, packets) if is_regular and primer is None else None
    return Index(
        summary,
        times,
        origin,
        has_clock,
        shown,
        keys,
        firsts,
        delay,
        is_regular,
        rate,
        is_clean,
        primer,
        places,
    )


def _times(container: Container, packets: Packets, order: np.ndarray) -> tuple[np.ndarray, bool]:
    """With `Index.has_clock`."""
    stamps = (packets.dts if container.is_avi else packets.pts)[np.sort(order)]
    if keeps_time(stamps):
        return np.sort(stamps) * float(container.video.time_base), True
    origin = 0 if stamps[0] == UNKNOWN else stamps[0] * float(container.video.time_base)
    return origin + np.arange(len(order)) / _rate(container), False


def _keys(packets: Packets, shown: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`Index.keys` and `Index.firsts`."""
    starts = np.append(0, 1 + np.flatnonzero(packets.is_key[1:]))
    next_shown = np.minimum.accumulate(np.where(shown < 0, count, shown)[::-1])[::-1]
    firsts = np.where(shown < 0, next_shown, shown)[starts]
    firsts[0] = 0
    # Several packets may share a position, that of a page or pack, or have none.
    positions = packets.positions[starts]
    known = np.flatnonzero(positions != UNKNOWN)
    clashes = np.flatnonzero(np.diff(positions[known]) <= 0)
    positions[known[clashes]] = positions[known[clashes + 1]] = UNKNOWN
    keys = np.stack(
        [starts, positions, packets.sizes[starts], packets.pts[starts], packets.dts[starts]], axis=1
    )
    return keys, np.maximum.accumulate(firsts)
