"""Inputs that hold a file's content or its name."""

import numpy as np

from feedline._core.batch import Ragged, Stored


def as_bytes(batch: Stored, what: str = "the bytes of files") -> Stored:
    """The batch as uint8. Signed bytes are taken too, as in DALI."""
    if batch.dtype not in (np.uint8, np.int8) or batch.ndim != 1:
        raise TypeError(f"the input must be {what} (1-D uint8), not {batch.ndim}-D {batch.dtype}")
    if batch.dtype == np.uint8:
        return batch
    unsigned = Ragged([sample.view(np.uint8) for sample in batch.samples()], ndim=1)
    unsigned.sources = batch.sources
    return unsigned
