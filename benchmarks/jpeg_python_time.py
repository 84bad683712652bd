"""The time per sample that the training recipe spends in Python, and the core count at which it limits.

usage: python benchmarks/jpeg_python_time.py FOLDER

It is the CPU time of all threads but the workers, which hold the GIL for nearly all of it. On few cores
Python runs now and then, from caches that decoding has emptied. Where it is the limit it runs without a
break, which is staged here with images so small that the workers have next to nothing to do.
"""

import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from PIL import Image

from feedline import fn, pipeline_def

SAMPLES = 2560


@pipeline_def(num_threads=1, device_id=None, seed=1)
def recipe(files, size):
    jpegs, labels = fn.readers.file(files=files, random_shuffle=True)
    images = fn.resize(fn.decoders.image_random_crop(jpegs), size=[size, size])
    return fn.crop_mirror_normalize(
        images, mean=[124, 116, 104], std=[58, 57, 57], mirror=fn.random.coin_flip()
    ), labels


def cpu_times():
    """Of the other threads, and of the workers."""
    totals = np.zeros(2)
    for thread in threading.enumerate():
        totals[int("worker" in thread.name)] += time.clock_gettime(time.pthread_getcpuclockid(thread.ident))
    return totals


def microseconds(files, size, batch, **settings):
    with_all_seen = -(-len(files) // batch) + 1
    pipe = recipe(files, size, batch_size=batch, **settings)
    for runs in (with_all_seen, SAMPLES // batch):
        start = cpu_times()
        for _ in range(runs):
            np.asarray(pipe.run()[0].as_tensor())
    return (cpu_times() - start) / (runs * batch) * 1e6


def main(source):
    photos = sorted(
        str(path) for path in Path(source).rglob("*") if path.suffix.lower() in (".jpg", ".jpeg")
    )[:SAMPLES]
    with tempfile.TemporaryDirectory() as folder:
        tiny = [f"{folder}/{number}.jpg" for number in range(len(photos))]
        for path in tiny:
            Image.new("RGB", (16, 16)).save(path)
        _, first = microseconds(photos, 224, 50, jpeg_index_budget=0)
        for batch in (50, 128, 256):
            (cold, later), (warm, _) = microseconds(photos, 224, batch), microseconds(tiny, 8, batch)
            print(
                f"batch {batch:3}: Python {cold:4.1f} µs now and then, {warm:4.1f} µs without a break;",
                f"workers {first:.0f} µs at first and {later:.0f} µs later;",
                f"limits at {first / warm:.0f} and {later / warm:.0f} cores",
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
