"""Checks whole scans without making pixels."""

from collections.abc import Sequence

import numpy as np

from feedline._codecs.jpeg import decoder
from feedline._codecs.jpeg.job import GREY
from feedline._codecs.jpeg.store import IndexStore
from feedline._core.memory import address_of, allocate


def sound_sizes(files: Sequence[np.ndarray], max_pixels: int, store: IndexStore | None = None) -> np.ndarray:
    """The upright height and width of each file that our decoder finds flawless; these join `store`.

    Of the others, which get zeros, nothing is known.
    """
    sizes = np.zeros((len(files), 2), np.int64)
    if not len(files):
        return sizes
    files, store = [np.ascontiguousarray(file) for file in files], store or IndexStore()
    addresses, lengths = np.array([(address_of(file), file.nbytes) for file in files]).T
    jobs = decoder.read_headers(addresses, lengths, max_pixels, GREY, upright=True)
    shapes, jobs["shape"] = jobs["shape"].copy(), 0
    work, stages = allocate(decoder.lay_out_all(jobs)), decoder.stages(jobs, ())
    for number in np.flatnonzero(jobs["usable"]).tolist():
        if not decoder.decode.without_gil(address_of(jobs[number:]), address_of(work), stages, store.address):
            sizes[number] = shapes[number, :2]
    return sizes
