"""Small generated videos, and the frames that a plain decode gives."""

from contextlib import closing
from fractions import Fraction

import av
import numpy as np

from feedline import fn
from feedline._codecs.video.cursor import Cursor
from feedline._codecs.video.index import Index, build_index, summarize
from tests.support.pipelines import build, pull

LIMIT = 1 << 20  # pixels
H264 = {"codec": "libx264", "x264-params": "bframes=3:b-adapt=0:scenecut=0:threads=1"}
OPEN_GOP = {"codec": "libx264", "x264-params": "bframes=2:b-adapt=0:scenecut=0:open-gop=1:threads=1"}
REFRESH = {"codec": "libx264", "x264-params": "intra-refresh=1:threads=1"}
# x265 writes past its buffers for frames as narrow as the usual ones.
HEVC = {"codec": "libx265", "size": (64, 128), "x265-params": "log-level=none:pools=none"}


def picture(height, width, phase):
    y, x = np.mgrid[:height, :width]
    waves = [np.sin(x / 19 + phase), np.cos(y / 15 + 0.7 * phase), np.sin((x - y) / 27 + 2.3 * phase)]
    return (128 + 110 * np.dstack(waves)).astype(np.uint8)


def record(
    path,
    times=range(22),
    codec="mpeg4",
    size=(32, 48),
    pixels="yuv420p",
    colour=None,
    rotation=0,
    mirrored=False,
    audio=None,
    phase=0,
    **options,
):
    """A frame at each of `times`, in 25ths of a second. The sound's pitch rises by 400 Hz a second."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as file:
        video = file.add_stream(codec, 25, {"g": "8", "b": "1M", **options})
        sound = audio and file.add_stream(audio, rate=48000, layout="stereo")
        context = video.codec_context
        (context.height, context.width), context.pix_fmt = size, pixels
        if rotation or mirrored:
            video.set_display_rotation(rotation, hflip=mirrored)
        for number, time in enumerate(times):
            frame = av.VideoFrame.from_ndarray(picture(*size, phase + 0.4 * number), "rgb24")
            frame = frame.reformat(format=pixels, threads=1, **colour or {})
            if colour and not number:
                context.colorspace, context.color_range = frame.colorspace, frame.color_range
            frame.pts, frame.time_base = time, Fraction(1, 25)
            file.mux(video.encode(frame))
        file.mux(video.encode())
        if sound:
            seconds = np.arange(len(times) * 1920) / 48000
            wave = np.sin(2 * np.pi * (500 * seconds + 200 * seconds**2)).astype(np.float32) / 2
            frame = av.AudioFrame.from_ndarray(np.stack([wave, wave]), "fltp", "stereo")
            frame.sample_rate, frame.pts = 48000, 0
            file.mux(sound.encode(frame) + sound.encode())
    return str(path)


def remux(source, path, change=list, **options):
    """Copies the video's packets, as `change(packets)` returns them."""
    with av.open(source) as old, av.open(str(path), "w", options=options) as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in change([packet for packet in old.demux(video=0) if packet.size]):
            packet.stream = stream
            new.mux(packet)
    return str(path)


def counted(packets):
    """Times that merely count the packets, as after a copy from AVI or a raw stream."""
    for number, packet in enumerate(packets):
        packet.pts = packet.dts = round(number / 25 / packet.time_base)
    return packets


def plain_frames(path):
    with av.open(path) as file:
        return list(file.decode(video=0))


def plain_rgb(path):
    return np.stack([frame.to_ndarray(format="rgb24", threads=1) for frame in plain_frames(path)])


def assert_exact(path, want=None, seed=0):
    """Any frame, reached by any route, is bit for bit that of a plain decode. Returns the index."""

    def pixels(frame):
        return frame.to_ndarray(format="rgb24" if frame.format.has_palette else None)

    want, index = list(map(pixels, want or plain_frames(path))), build_index(path, LIMIT)
    found = summarize(path, LIMIT)
    assert len(index) == len(want) == (len(found) if isinstance(found, Index) else found.frames)
    random, everything = np.random.default_rng(seed), range(len(want))
    routes = [[number] for number in reversed(everything)]
    routes += [random.choice(len(want), 4, replace=False).tolist() for _ in range(15)] + [everything]
    with closing(Cursor(path, index, LIMIT)) as cursor:
        for route in routes:
            got = dict(cursor.read(set(route)))
            for number in route:
                np.testing.assert_array_equal(pixels(got[number]), want[number], f"frame {number}")
    return index


def assert_close(clip, frames):
    """Within the rounding of FFmpeg's own conversion."""
    assert np.shape(clip) == np.shape(frames)
    assert np.abs(np.asarray(clip, int) - frames).max() <= 3


def epoch(reader=None, library_options=None, **options):
    """A list of samples for each output."""

    def graph():
        outputs = (reader or fn.readers.video)(name="Reader", **options)
        return tuple(outputs) if isinstance(outputs, list) else outputs

    pipe = build(graph, 1, **library_options or {})
    return pull(pipe, pipe.epoch_size("Reader"))


def frame_numbers(reader=None, library_options=None, **options):
    return [
        each.tolist() for each in epoch(reader, library_options, enable_frame_num="sequence", **options)[-1]
    ]
