"""Operators of your own: one in NumPy, and one in Numba, which runs without the GIL.

To see each step: feedline preview examples/custom_operator.py:training --steps -o batch.png
"""

import numba
import numpy as np
import toy_data

import feedline
from feedline import Loader, fn, pipeline_def


@feedline.operator
def drop_rows(image, *, count: int, rng: np.random.Generator):
    """`count` may differ between samples. `rng` depends only on the seed and the sample."""
    image[rng.choice(len(image), count, replace=False)] = 0
    return image


@feedline.operator
@numba.njit
def histogram(image, *, bins: int = 16):
    counts = np.zeros(bins, np.int32)
    for value in image.flat:
        counts[value * bins // 256] += 1
    return counts


@pipeline_def(batch_size=25, seed=1)
def training():
    files, _ = fn.readers.file(file_root=toy_data.class_folders("val"))
    count = fn.random.choice([0, 4, 8])
    images = drop_rows(fn.decoders.image(files), count=count)
    return images, count, histogram(images, bins=4)


if __name__ == "__main__":
    for images, counts, histograms in Loader(training()):
        print(images.shape, f"first: {counts[0]} rows dropped, levels {histograms[0]}")
