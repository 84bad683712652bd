"""Checks whole scans without making pixels."""

from collections.abc import Sequence

import numpy as np

from feedline._codecs.jpeg import decoder
from feedline._codecs.jpeg.job import GREY
from feedline._codecs.jpeg.store import IndexStore
from feedline._core.memory import address_of, allocate


def sound(files: Sequence[np.ndarray], max_pixels: int, store: IndexStore | None = None) -> np.ndarray:
    """Which files are flawless baseline JPEG; these join `store`. Of the others nothing is known."""
    result = np.zeros(len(files), bool)
    if not len(files):
        return result
    files, store = [np.ascontiguousarray(file) for file in files], store or IndexStore()
    addresses, sizes = np.array([(address_of(file), file.nbytes) for file in files]).T
    jobs = decoder.read_headers(addresses, sizes, max_pixels, GREY, upright=False)
    jobs["shape"] = 0
    work = allocate(decoder.lay_out_all(jobs))
    for number in np.flatnonzero(jobs["usable"]).tolist():
        job, stages = address_of(jobs[number:]), address_of(decoder.stages(()))
        result[number] = not decoder.decode.without_gil(job, address_of(work), stages, store.address)
    return result
