"""Signals, and audio files that hold them."""

import io

import av
import numpy as np
import soundfile

from tests.support.pipelines import apply, arrays


def voice(length, channels=1, seed=0):
    """Two tones per channel that swell and fade, with a little noise: float32, by time and channel."""
    rng, time = np.random.default_rng(seed), np.arange(length)[:, None]
    tones = sum(np.sin(time * rng.uniform(0.02, 0.3, channels)) for _ in range(2))
    return (0.4 * tones * np.hanning(length)[:, None] + rng.normal(0, 0.002, tones.shape)).astype(np.float32)


def written(samples, format="WAV", subtype=None, rate=16000, **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=format, **options)
    return file.getvalue()


def muxed(samples, format, codec, rate=16000, format_name=None, start=0, **options):
    """As FFmpeg writes it."""
    file, layout = io.BytesIO(), ("mono", "stereo")[samples.shape[1] - 1]
    with av.open(file, "w", format=format) as container:
        stream = container.add_stream(codec, rate, options, layout=layout)
        if format_name:
            stream.codec_context.format = format_name
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples.T), "fltp", layout)
        frame.sample_rate, frame.pts = rate, start
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def as_samples(*contents):
    return [np.frombuffer(each, np.uint8) for each in contents]


def decoded(*contents, **options):
    """The waveforms and the rates."""
    waves, rates = apply(lambda lib, x: tuple(lib.fn.decoders.audio(x, **options)), as_samples(*contents))
    return arrays(waves), [float(rate) for rate in arrays(rates)]
