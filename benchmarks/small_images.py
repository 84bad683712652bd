"""CIFAR-sized images from memory, where a batch costs more to plan than to compute, beside DALI.

usage: python benchmarks/small_images.py

The two take many short turns, and the median of the turns' ratios counts.
"""

import time

import numpy as np
import nvidia.dali

import feedline

TURNS, BATCHES = 70, 100
IMAGES = np.random.default_rng(0).integers(0, 256, (5000, 32, 32, 3), np.uint8)


def pipeline(library, batch_size):
    fn = library.fn

    @library.pipeline_def(batch_size=batch_size, num_threads=2, device_id=None, seed=1)
    def recipe():
        batches = np.split(IMAGES, len(IMAGES) // batch_size)
        x, y = (fn.random.uniform(range=[0, 1]) for _ in range(2))
        return fn.crop_mirror_normalize(
            fn.external_source(batches, cycle=True, layout="HWC"),
            crop=(28, 28),
            crop_pos_x=x,
            crop_pos_y=y,
            mirror=fn.random.coin_flip(),
            mean=[125, 123, 114],
            std=[63, 62, 67],
        )

    return recipe()


def rate(pipe):
    start = time.perf_counter()
    for _ in range(BATCHES):
        np.asarray(pipe.run()[0].as_tensor())
    return BATCHES * pipe.max_batch_size / (time.perf_counter() - start)


if __name__ == "__main__":
    for batch_size in (50, 250):
        pipes = [pipeline(library, batch_size) for library in (feedline, nvidia.dali)]
        ours, theirs = np.transpose([list(map(rate, pipes)) for _ in range(1 + TURNS)][1:])
        print(f"batch {batch_size}: {np.median(ours):,.0f} images/s, {np.median(ours / theirs):.2f}x DALI")
