"""The sound that goes with a clip."""

from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain, groupby
from typing import Any

import numpy as np

from feedline._codecs.video.container import Container, Source, as_data_errors, decode, demux
from feedline._codecs.video.index import Index
from feedline._core.errors import DataError

_RUN_IN = 0.5  # seconds; decoders and the resampler need some sound to settle
_JITTER = 0.02  # seconds by which sound without a gap may stray from its stated times


def read_sound(
    source: Source, index: Index, first: int, count: int, rate: int, max_pixels: int
) -> np.ndarray:
    """`count` mono samples from the time of frame `first`, with silence where the file has none."""
    import av

    sound, start, at = np.zeros(count, np.float32), index.origin + index.times[first], None
    with as_data_errors(), closing(Container(source, max_pixels, with_sound=True)) as container:
        file, video = container.file, container.video
        if not file.streams.audio:
            return sound
        if index.has_clock and index.times[first] > _RUN_IN:
            with suppress(av.FFmpegError):  # as where no key frame comes before
                file.seek(int((start - _RUN_IN) / video.time_base), stream=video)
        for seconds, piece in _pieces(file, rate):
            stated = round(((seconds or 0) - start) * rate)
            if at is None or (index.has_clock and seconds is not None and abs(stated - at) > _JITTER * rate):
                at = stated
            low, high = max(at, 0), min(at + piece.samples, count)
            if low < high:
                sound[low:high] = piece.to_ndarray()[:, low - at : high - at].mean(axis=0)
            if (at := at + piece.samples) >= count:
                break
    return sound


def _pieces(file: Any, rate: int) -> Iterator[tuple[float | None, Any]]:
    """The first track, resampled, with the time that the file states for each piece."""
    import av

    def form(frame: Any) -> tuple[str, str, int]:
        return frame.format.name, frame.layout.name, frame.sample_rate

    track = file.streams.audio[0]
    if track.codec_context is None:
        raise DataError("FFmpeg has no decoder for its sound")
    # MP3 in AVI often starts in mid-frame.
    frames = decode(track.codec_context, demux(file, track), starts_cleanly=False)
    for _, alike in groupby(frames, form):  # broadcasts switch between stereo and surround
        resampler = av.AudioResampler("fltp", rate=rate)
        for frame in chain(alike, [None]):
            for piece in resampler.resample(frame):
                yield piece.time, piece
