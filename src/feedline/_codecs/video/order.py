"""Which packet gives which frame. The file's times are believed unless something speaks against them."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from feedline._codecs.video import mpeg4
from feedline._codecs.video.bitstream import H264
from feedline._codecs.video.container import Container, decode, packet_of
from feedline._codecs.video.packets import UNKNOWN, Packets

_MOST_LATE = 32  # packets by which a frame can be shown before its turn: 16 frames of two fields
_TRIAL = 24  # frames, which reach past the longest run of B-frames


class Order(NamedTuple):
    packets: np.ndarray  # of each frame; -1 where the decoder does not say
    is_regular: bool  # whether every packet holds just the frame that it stands for


def keeps_time(stamps: np.ndarray) -> bool:
    """Whether times, in the order of the file, are all known and never start anew, as in joined recordings."""
    lateness = stamps.argsort(kind="stable") - np.arange(len(stamps))
    return bool(stamps.min() != UNKNOWN and lateness.max() <= _MOST_LATE)


def order_of(container: Container, packets: Packets) -> Order:
    bitstream, is_mpeg4 = container.bitstream, container.codec.name == "mpeg4"
    if not packets.is_shown.any():
        return _by_decoding(container, packets)
    is_uneven = is_mpeg4 and not mpeg4.has_a_frame_a_packet(bitstream.headers, packets.sizes.min())
    if is_uneven or (container.is_avi and not bitstream.is_in_order):
        return _without_times(container, packets)
    stated = np.flatnonzero(packets.is_shown)
    if not bitstream.is_in_order:
        stamps = packets.pts[stated]
        if not keeps_time(stamps) or len(np.unique(stamps)) < len(stamps):
            return _without_times(container, packets)
        stated = stated[stamps.argsort()]
    if not _is_doubtful(container, packets, stated):
        return Order(stated, True)
    return _by_trial(container, packets, stated) or _without_times(container, packets)


def _without_times(container: Container, packets: Packets) -> Order:
    return (
        _by_mpeg4_headers(container, packets)
        or _by_h264_headers(container, packets)
        or _by_decoding(container, packets)
    )


def _is_doubtful(container: Container, packets: Packets, stated: np.ndarray) -> bool:
    bitstream = container.bitstream
    if not packets.is_key[0]:
        return True
    if bitstream.is_in_order:
        return False
    if packets.pts[stated[0]] < packets.pts[0]:  # an open GOP, whose first frames lack what they refer to
        return True
    if bitstream.may_have_fields:
        return True
    # A stream that was copied from AVI or a raw file has times that merely count its packets.
    return bool((np.diff(stated) > 0).all()) and any(map(bitstream.may_be_reordered, packets.head))


def _decoded(codec: Any, stream: Iterator[Any], packets: Packets) -> Iterator[int]:
    """The packet of each frame of a plain decode."""

    def tagged() -> Iterator[Any]:
        for number, packet in enumerate(stream):
            packet.pts = number
            yield packet

    frames = decode(codec, tagged(), bool(packets.is_key[:1].all()))
    return (-1 if frame.pts is None else frame.pts for frame in frames)


def _by_decoding(container: Container, packets: Packets) -> Order:
    with container.at_start() as reader:
        return Order(np.fromiter(_decoded(reader.codec, reader.packets(), packets), np.int64), False)


def _by_trial(container: Container, packets: Packets, stated: np.ndarray) -> Order | None:
    """The stated order less the frames that are lost at its start, if the next few bear it out."""
    with container.at_start() as reader:
        frames = _decoded(reader.codec, reader.packets(), packets)
        found = [*islice(frames, 2)]
        found += islice(frames, _TRIAL if reader.codec.reorder_depth else 0)
    if not found or found[0] not in stated:
        return None
    lost = int((stated == found[0]).argmax())
    if stated[lost : lost + len(found)].tolist() != found:
        return None
    return Order(stated[lost:], not lost and bool(packets.is_key[0]))


def _by_h264_headers(container: Container, packets: Packets) -> Order | None:
    """A decoder that is given next to no pixels still puts the frames in order. None if it loses any."""
    import av

    bitstream = container.bitstream
    if not (isinstance(bitstream, H264) and packets.is_key[0] and packets.is_shown.all()):
        return None
    with container.at_start() as reader:
        reader.codec.options |= {"ec": "0", "skip_loop_filter": "all"}  # nothing is mended or smoothed
        heads = (
            each if each.has_sidedata("new_extradata") else packet_of(bitstream.without_pixels(each))
            for each in reader.packets()
        )
        try:
            order = np.fromiter(_decoded(reader.codec, heads, packets), np.int64)
        except av.FFmpegError:
            return None
    return Order(order, True) if np.array_equal(np.sort(order), np.arange(len(packets.sizes))) else None


def _by_mpeg4_headers(container: Container, packets: Packets) -> Order | None:
    def payloads() -> Iterator[bytes]:
        for position, size in zip(packets.positions.tolist(), packets.sizes.tolist(), strict=True):
            file.seek(position)
            yield file.read(size)

    if container.codec.name != "mpeg4" or not container.is_avi:
        return None
    if not packets.is_key[0] or packets.positions.min() < 0:
        return None
    with container.open() as file:
        if not (found := mpeg4.display_order(container.bitstream.headers, payloads())):
            return None
    order, is_packed = found
    return Order(np.array(order), len(order) == len(packets.sizes) and not is_packed)
