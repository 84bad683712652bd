"""Samples and comparisons for the tests of colour operators and filters."""

import numpy as np

from tests.support.geometry import EXTENTS, samples
from tests.support.pipelines import apply, arrays, feed

SINGLE = {"F": 1, "D": 1, "H": 1, "W": 1}
EMPTY = [{"F": 2, "D": 2, "H": 0, "W": 6}, {"F": 1, "D": 2, "H": 4, "W": 0}, {"F": 0, "D": 0, "H": 0, "W": 0}]


def images(layout="HWC", dtype=np.uint8, channels=3):
    """Noise in four shapes, of which the last is a single pixel."""
    return samples(layout, dtype, channels, [*EXTENTS, SINGLE])


def empty_images(layout="HWC", dtype=np.uint8, channels=3):
    return samples(layout, dtype, channels, EMPTY)


def run(operation, batch, layout="HWC"):
    return arrays(apply(operation, batch, layout))


def per_frame(library, frames):
    """A node with a value for each frame, from an array per sample."""
    return library.fn.per_frame(feed(frames, library=library))


def assert_all_equal(got, wanted):
    for one, other in zip(got, wanted, strict=True):
        np.testing.assert_array_equal(one, other, strict=True)


def assert_all_close(got, wanted, atol):
    for one, other in zip(got, wanted, strict=True):
        np.testing.assert_allclose(
            one.astype(np.float64), other.astype(np.float64), rtol=0, atol=atol, strict=True
        )
