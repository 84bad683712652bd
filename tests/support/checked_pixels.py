"""Runs random chains of resizes, pads and conversions in the bounds-checked build."""

import sys

import numpy as np

from feedline._core.batch import Ragged
from feedline._core.memory import SLACK, address_of, allocate
from feedline._kernels.borders import BORDERS
from feedline._kernels.bounds import watching
from feedline._kernels.resize_filters import TABLES
from feedline._tape.convert import convert
from feedline._tape.deferred import write
from feedline._tape.pad import extend, pad
from feedline._tape.resize import resize
from feedline._tape.tape import Tape
from tests.support.batches import noise


class SeparateTape(Tape):
    """Each piece of scratch memory is an allocation of its own, so that overruns cannot hide."""

    def __init__(self, count):
        super().__init__(count, 1)
        self.ranges = []

    def scratch(self, size):
        buffer = allocate(int(size))
        self.keep(buffer)
        self.ranges.append((address_of(buffer), int(size) + SLACK // 2))  # a short row's reads may run on
        return address_of(buffer)

    def table(self, array):
        self.ranges.append((address_of(array), array.nbytes))
        return super().table(array)


def random_chain(rng):
    spatial, channels = rng.choice([2, 2, 2, 3]), rng.choice([1, 3, 5])
    sides = [1, 2, 7, 15, 16, 17, 31, 32, 33, 64, 300][: 11 if spatial == 2 else 8]
    axis, dtype = rng.integers(2), rng.choice(["uint8", "uint8", "float32"])
    shapes = np.insert(rng.choice(sides, (2, spatial)), 0 if axis else spatial, channels, axis=1)
    samples = [noise(shape, dtype) for shape in shapes]
    batch = Ragged(samples, "C" * axis + "DHW"[-spatial:] + "C" * (1 - axis))
    region = tuple(rng.uniform(-100, 400, (2, 2, spatial))) if rng.random() < 0.5 else None
    filters = rng.integers(0, 6, (2, 2, 1))
    batch = resize(
        batch, axis, rng.choice(sides, (2, spatial)), region, *filters, rng.random() < 0.8, batch.dtype
    )
    if rng.random() < 0.5:
        starts = rng.integers(-3, batch.shapes)
        window = starts, rng.integers(0, batch.shapes - starts + 3)
        batch = pad(batch, *window) if rng.random() < 0.5 else extend(batch, *window, rng.choice(BORDERS))
    return samples, convert(batch, dtype=np.float32, scale=2, flips=rng.random(shapes.shape) < 0.5)


def main(count):
    for seed in range(count):
        samples, batch = random_chain(np.random.default_rng(seed))
        results, tape = [np.empty(shape, batch.dtype) for shape in batch.shapes], SeparateTape(2)
        write(batch, tape, Ragged(results).strided())
        for array in (*samples, *results, TABLES):
            tape.table(array)
        with watching(tape.ranges):
            for sample in range(2):
                for step in tape.steps:
                    assert step.kernel(*step.rows[sample].tolist()) == 0


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 250)
