"""Opens video files, and turns FFmpeg's errors into ours."""

import errno
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain, islice
from typing import Any, BinaryIO

import numpy as np

from feedline._codecs.ffmpeg import MATROSKA, matroska_size, open_container
from feedline._codecs.video.bitstream import bitstream_of
from feedline._core.errors import DataError
from feedline._formats import storage

Source = str | bytes | np.ndarray  # a path or URL, or a file's bytes

_SUFFIXES = "avi mp4 m4v mov mkv webm mpg mpeg ts mts flv wmv ogv 3gp"
FILTERS = tuple(f"*.{suffix}" for suffix in _SUFFIXES.split())
# Playlists and the like are missing on purpose: they would have FFmpeg open other files and URLs.
_FORMATS = "avi,mov,matroska,mpeg,mpegts,flv,asf,ogg,ivf,mxf,nut,gif,h264,hevc,m4v,mpegvideo,yuv4mpegpipe"
_OUR_FAULT = (errno.EMFILE, errno.ENFILE)


def is_video(path: str) -> bool:
    return "*" + os.path.splitext(path)[1].lower() in FILTERS


def open_source(source: Source) -> BinaryIO:
    return storage.open_stream(source) if isinstance(source, str) else io.BytesIO(bytes(source))


@contextmanager
def as_data_errors() -> Iterator[None]:
    import av

    try:
        yield
    except av.FFmpegError as error:
        if error.errno in _OUR_FAULT:
            raise
        if error.errno == errno.ENOMEM:  # FFmpeg also says so of an absurd size in a header
            np.empty(1 << 27, np.uint8)  # which raises if memory is really short
        raise DataError(f"it is damaged, or no video in a known format ({error.strerror})") from None


def cut_short(size: int, needed: int) -> DataError:
    return DataError(f"it is cut short: it has {size:,} bytes, but its header speaks of {needed:,}")


def mp4_boxes(file: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """Each box's name, and where its contents start and end. The last may claim to reach past `end`."""
    while start + 8 <= end:
        file.seek(start)
        head = file.read(16)
        size, skip = int.from_bytes(head[:4]) or end - start, 8
        if size == 1:
            size, skip = int.from_bytes(head[8:]), 16
        if size < skip:
            return
        yield head[4:8], start + skip, start + size
        start += size


def _declared_size(file: BinaryIO, head: bytes, size: int) -> int:
    """0 where the header does not say."""
    if head[4:8] == b"ftyp":
        boxes = islice(mp4_boxes(file, 0, size), 8)
        return max((end for name, _, end in boxes if name in (b"moov", b"mdat")), default=0)
    if head.startswith(b"RIFF"):
        size = int.from_bytes(head[4:8], "little")
        return 0 if size == 0xFFFFFFFF else size
    return matroska_size(head) if head.startswith(MATROSKA) else 0


def refuse_oversized(height: int, width: int, max_pixels: int) -> None:
    if height * width > max_pixels:
        raise DataError(f"its frames have {width} x {height} pixels, which is over max_pixels={max_pixels}")


def demux(file: Any, stream: Any) -> Iterator[Any]:
    with suppress(IndexError):  # from PyAV, after the last packet, if other streams began on the way
        yield from (packet for packet in file.demux(stream) if packet.size)


def packet_of(data: bytes | memoryview) -> Any:
    import av

    packet: Any = av.Packet(len(data))  # one made from the bytes would lack the padding that decoders need
    packet.update(data)
    return packet


def decode(codec: Any, packets: Iterable[Any], starts_cleanly: bool) -> Iterator[Any]:
    """As in players, a stream that was cut anywhere may be undecodable until its first frame."""
    import av

    may_fail = not starts_cleanly
    for packet in chain(packets, [None]):
        try:
            frames = codec.decode(packet)
        except av.InvalidDataError:
            if may_fail:
                continue
            raise
        may_fail = may_fail and not frames
        yield from frames


def _video_stream(file: Any) -> Any:
    for stream in file.streams.video:
        if not stream.disposition & type(stream.disposition).attached_pic:
            if stream.codec_context is None:
                raise DataError("FFmpeg has no decoder for its video stream")
            return stream
    raise DataError("it has no video stream")


class Container:
    """An open file and its video stream. Call the constructor under `as_data_errors`."""

    def __init__(self, source: Source, max_pixels: int, with_sound: bool = False) -> None:
        self.source, self.max_pixels, self._is_at_start = source, max_pixels, True
        with ExitStack() as stack:
            self.file: Any = stack.enter_context(self._demuxer(stack, with_sound))
            self.video: Any = _video_stream(self.file)
            self.codec: Any = self.video.codec_context
            refuse_oversized(self.codec.height, self.codec.width, max_pixels)
            self.codec.thread_count = 1  # clips are decoded side by side instead
            # Decoders count the padding of their rows too; the exact limit is applied to what they give.
            self.codec.options = {"max_pixels": str(min(2 * max_pixels + (1 << 16), 2**31 - 1))}
            self.bitstream, self.is_avi = bitstream_of(self.codec), self.file.format.name == "avi"
            for stream in () if with_sound else self.file.streams:
                if stream.index != self.video.index:
                    stream.discard = type(stream.discard).all
            self.close = stack.pop_all().close

    def _demuxer(self, stack: ExitStack, with_sound: bool) -> Any:
        import av

        file = stack.enter_context(self.open())
        head, self.size = file.read(128), file.seek(0, os.SEEK_END)
        if not head:
            raise DataError("it is empty")
        if (needed := _declared_size(file, head, self.size)) > self.size:
            raise cut_short(self.size, needed)
        file.seek(0)
        target: Any = file
        if isinstance(self.source, str) and not storage.is_url(self.source):
            file.close()
            target = f"file:{self.source}"  # FFmpeg reads it without the GIL
        options = {"max_pixels": str(min(self.max_pixels, 2**31 - 1))}
        if not with_sound and (head.startswith(MATROSKA) or head[4:8] == b"ftyp"):
            options["codec_whitelist"] = "none"  # these headers say enough, so spare the trial decoding
        return open_container(av, target, options=options, container_options={"format_whitelist": _FORMATS})

    def open(self) -> BinaryIO:
        """The file's bytes, apart from FFmpeg's view of them."""
        return open_source(self.source)

    @contextmanager
    def at_start(self) -> Iterator["Container"]:
        """This one if nothing has been read from it, and else a fresh one."""
        if self._is_at_start:
            yield self
        else:
            with closing(Container(self.source, self.max_pixels)) as fresh:
                yield fresh

    def packets(self) -> Iterator[Any]:
        self._is_at_start = False
        return demux(self.file, self.video)
