"""The sound that goes with a clip."""

from contextlib import closing

import numpy as np

from feedline._codecs.video.container import Container, Source, as_data_errors

_RUN_IN = 0.5  # seconds; decoders and the resampler need some sound to settle


def read_sound(source: Source, start: float, count: int, rate: int, max_pixels: int) -> np.ndarray:
    """`count` mono samples from `start` on the file's clock, with silence where the file has none."""
    import av

    sound = np.zeros(count, np.float32)
    with as_data_errors(), closing(Container(source, max_pixels, with_sound=True)) as container:
        if not container.file.streams.audio:
            return sound
        stream, resampler, at = container.file.streams.audio[0], av.AudioResampler("fltp", rate=rate), None
        if start > _RUN_IN:
            container.file.seek(int((start - _RUN_IN) / container.video.time_base), stream=container.video)
        for packet in container.file.demux(stream):
            try:
                frames = packet.decode()
            except av.InvalidDataError:  # MP3 in AVI often starts in mid-frame
                if at is None:
                    continue
                raise
            for frame in frames if packet.size else [*frames, None]:
                if at is None:
                    at = round((((frame and frame.time) or 0) - start) * rate)
                for piece in resampler.resample(frame):
                    low, high = max(at, 0), min(at + piece.samples, count)
                    if low < high:
                        sound[low:high] = piece.to_ndarray()[:, low - at : high - at].mean(axis=0)
                    at += piece.samples
            if at is not None and at >= count:
                break
    return sound
