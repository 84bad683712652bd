"""Masks, random windows and users' own steps."""

import importlib

import numpy as np
from _inputs import BATCH, RNG


def blobs(shape, cell):
    """Masks of 3 classes, a third of whose cells are objects."""
    cells = RNG.integers(-5, 4, (BATCH, *(size // cell for size in shape))).clip(0).astype(np.uint8)
    return np.kron(cells, np.ones((1, *[cell] * len(shape)), np.uint8)), ""


MASKS, VOLUMES = blobs((224, 224), 16), blobs((64, 64, 64), 16)
COUNTS = [2 + i % 9 for i in range(BATCH)]
POLYGONS = [
    ([np.arange(0, count, 2, np.int32) for count in COUNTS], ""),
    ([np.int32([[i, 20 * i, 20 * i + 20] for i in range(count)]) for count in COUNTS], ""),
    ([RNG.random((20 * count, 2), np.float32) for count in COUNTS], ""),
]


def invert(out, image):
    out[:] = 255 - image


def cases(dali):
    fn, masks, byte = dali.fn, dali.fn.segmentation, dali.types.UINT8

    def compiled(x):
        return importlib.import_module(f"{dali.__name__}.plugin.numba").fn.numba_function(
            x, run_fn=invert, out_types=[byte], in_types=[byte], outs_ndim=[3], ins_ndim=[3]
        )

    return {
        "random_mask_pixel": (MASKS, lambda x: masks.random_mask_pixel(x, foreground=1)),
        "random_mask_pixel, none": (MASKS, lambda x: masks.random_mask_pixel(x, foreground=1, value=9)),
        "random_object_bbox": (MASKS, masks.random_object_bbox),
        "random_object_bbox 3-D": (VOLUMES, lambda x: masks.random_object_bbox(x, k_largest=2)),
        "random_object_bbox cached": (VOLUMES, lambda x: masks.random_object_bbox(x, cache_objects=True)),
        "random_object_bbox noise": ("classes", masks.random_object_bbox),
        "select_masks": (POLYGONS, masks.select_masks),
        "roi_random_crop": (
            "classes",
            lambda x: fn.roi_random_crop(x, roi_start=[20, 30], roi_end=[90, 70], crop_shape=[64, 64]),
        ),
        "random_crop_generator": ("ragged", lambda x: fn.random_crop_generator(x.shape())),
        "python_function": ("image", lambda x: fn.python_function(x, function=lambda a: 255 - a)),
        "python_function, labels": ("label", lambda x: fn.python_function(x, function=lambda a: a + 1)),
        "numba_function": ("image", compiled),
    }
