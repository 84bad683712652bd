"""Clips per second from H.264 and MPEG-4 files, beside decord and TorchCodec, on the same threads and clips.

pip install decord torchcodec  # the second needs FFmpeg's shared libraries
python benchmarks/video.py PHOTO
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import av
import click
import decord
import numpy as np
import torch
from PIL import Image
from torchcodec.decoders import VideoDecoder

from feedline import fn, pipeline_def

KINDS = {"H.264": ("mp4", "libx264", {"g": "50"}), "MPEG-4": ("avi", "mpeg4", {"g": "12", "b": "1M"})}
CLIPS = {
    "every clip, shuffled": {"sequence_length": 16, "random_shuffle": True},
    "one random clip a video": {
        "sequence_length": 16,
        "stride": 4,
        "clips_per_video": 1,
        "clip_sampling": "random",
    },
    "overlapping, in order": {"sequence_length": 5, "step": 2},
}
BATCH, VIDEOS = 8, 400


def write_videos(folder, pixels, suffix, codec, options):
    """A pan over a photo at UCF-101's size, under so many names that shuffled clips rarely share a file."""
    first = folder / f"0.{suffix}"
    with av.open(str(first), "w") as file:
        stream = file.add_stream(codec, 25, options, width=320, height=240)
        for at in range(160):
            view = np.ascontiguousarray(pixels[at : at + 240, 2 * at : 2 * at + 320])
            file.mux(stream.encode(av.VideoFrame.from_ndarray(view, "rgb24")))
        file.mux(stream.encode())
    paths = [first.with_stem(str(number)) for number in range(VIDEOS)]
    for path in paths[1:]:
        path.hardlink_to(first)
    return list(map(str, paths))


def timed(function):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function()
    return np.array([time.perf_counter() - wall, time.process_time() - cpu]), result


def with_feedline(paths, options, threads, count):
    @pipeline_def(batch_size=BATCH, num_threads=threads, device_id=None, seed=1)
    def clips():
        return tuple(fn.readers.video(filenames=paths, labels=[], enable_frame_num="sequence", **options))

    def run(count):
        batches = (pipe.run() for _ in range(count))
        return [
            list(zip(videos.as_array()[:, 0], frames.as_array(), strict=True))
            for _, videos, frames in batches
        ]

    pipe = clips()
    pipe.build()
    try:
        run(count // 4)  # so that as much is done ahead when the clock starts as when it stops
        return timed(lambda: run(count))
    finally:
        pipe.close()


def decord_reader(path):
    reader = decord.VideoReader(path, num_threads=1)
    return lambda frames: reader.get_batch(frames).asnumpy()


def torchcodec_reader(path, seek_mode):
    decoder = VideoDecoder(path, dimension_order="NHWC", num_ffmpeg_threads=1, seek_mode=seek_mode)
    return lambda frames: decoder.get_frames_at(frames).data.numpy()


PEERS = {
    "decord": decord_reader,
    "TorchCodec": partial(torchcodec_reader, seek_mode="exact"),
    "TorchCodec, approximate": partial(torchcodec_reader, seek_mode="approximate"),
}


def with_peer(opener, paths, batches, threads):
    """Each thread makes whole batches, as a DataLoader's workers do, and keeps its latest file open."""

    def make(batch):
        clips, latest, read = [], None, None
        for video, frames in batch:
            if video != latest:
                latest, read = video, opener(paths[video])
            clips.append(read(frames.tolist()))
        return np.stack(clips).shape

    with ThreadPoolExecutor(threads) as pool:
        return timed(lambda: list(pool.map(make, batches)))[0]


def compare(paths, options, threads, count):
    """Clips a second, and each peer's time over feedline's: on the clock, and of the CPU."""
    ours, batches = with_feedline(paths, options, threads, count)
    ratios = [with_peer(opener, paths, batches, threads) / ours for opener in PEERS.values()]
    return np.append(BATCH * count / ours[0], ratios)


@click.command(help=__doc__)
@click.argument("photo", type=click.Path(exists=True, dir_okay=False))
@click.option("--threads", default=2)
@click.option("--rounds", default=3)
@click.option("--batches", default=16)
@click.option("--codec", "kinds", type=click.Choice(list(KINDS)), multiple=True, default=list(KINDS))
def main(photo, threads, rounds, batches, kinds):
    torch.set_num_threads(1)
    pixels = np.asarray(Image.open(photo).convert("RGB").resize((640, 480)))
    for kind in kinds:
        with tempfile.TemporaryDirectory() as folder:
            paths = write_videos(Path(folder), pixels, *KINDS[kind])
            compare(paths[:1], CLIPS["overlapping, in order"], threads, 4)  # loads the kernels and libraries
            for name, options in CLIPS.items():
                rate, *ratios = np.median(
                    [compare(paths, options, threads, batches) for _ in range(rounds)], axis=0
                )
                rows = zip(PEERS, ratios[::2], ratios[1::2], strict=True)
                peers = "; ".join(f"{wall:.2f}x {peer} (CPU {cpu:.2f}x)" for peer, wall, cpu in rows)
                print(f"{kind:7}{name:24}{rate:5.0f} clips/s: {peers}", flush=True)


if __name__ == "__main__":
    main()
