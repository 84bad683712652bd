"""Batches that the cases of several families take, with their layouts."""

import numpy as np

BATCH = 32
RNG = np.random.default_rng(0)
INPUTS = {
    "image": (RNG.integers(0, 256, (BATCH, 224, 224, 3), np.uint8), "HWC"),
    "floats": (RNG.random((BATCH, 224, 224, 3), np.float32), "HWC"),
    "ragged": ([RNG.integers(0, 256, (200 + i, 240 - i, 3), np.uint8) for i in range(BATCH)], "HWC"),
    "classes": (RNG.integers(0, 8, (BATCH, 224, 224), np.uint8), "HW"),
    "label": (RNG.integers(0, 1000, (BATCH, 1), np.int32), ""),
    "boxes": ([RNG.random((1 + i % 9, 4), np.float32) for i in range(BATCH)], ""),
}
