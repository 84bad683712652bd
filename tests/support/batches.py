"""Helpers for testing deferred batches without a pipeline."""

from functools import cache

import numpy as np

from feedline._tape.engine import Engine


@cache
def _engine():
    return Engine(1)


def compute(batch):
    """The samples of any batch."""
    (stored,), failures = _engine().store([batch])
    for failure in failures.values():
        raise failure.error
    return stored.samples()


def noise(shape, dtype=np.uint8, seed=0):
    """Random elements: over the whole range of a short integer type, else from 0 to 255."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))
    return np.asarray(rng.uniform(0, 255, shape)).astype(dtype)
