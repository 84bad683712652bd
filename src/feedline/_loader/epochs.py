"""Which samples each rank gets in each step, by arithmetic alone.

An epoch is one sequence of samples, whatever the number of ranks. A step takes the next stretch of it and
splits that among the ranks, so one number tells how far all of them have come.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feedline._core.tickets import Tickets
from feedline._kernels.philox import permute
from feedline._loader.weights import Weights
from feedline._plan.plan import derive_seed

_ORDINALS = 1 << 47  # stand-ins for bad samples take theirs from further on


class Place(NamedTuple):
    epoch: int
    position: int  # how much of the epoch is behind


class Share(NamedTuple):
    """One rank's part of a step: `count` samples from `first` on, and then padding up to `size`."""

    first: int
    count: int
    size: int


@dataclass(frozen=True)
class Epochs:
    length: int  # in samples, over all ranks
    batch_size: int
    last_batch: str
    shuffle: bool
    weights: Weights | None
    seed: int
    rank: int
    world_size: int

    def __len__(self) -> int:
        steps, rest = divmod(self.length, self.batch_size * self.world_size)
        return steps + (rest > 0 and self.last_batch != "drop")

    def stretch(self, position: int) -> int:
        """How many samples all ranks take together in the step that starts here. 0 if the epoch is over."""
        left, ranks = self.length - position, self.world_size
        full = self.batch_size * ranks
        if self.last_batch == "drop":
            return full if left >= full else 0
        if self.last_batch == "partial" and full < left < full + ranks and self.batch_size > 1:
            return left - ranks  # which leaves a sample for every rank's last batch
        return min(left, full)

    def share(self, position: int) -> Share:
        each, spare = divmod(self.stretch(position), self.world_size)
        count = each + (self.rank < spare)
        first = position + self.rank * each + min(self.rank, spare) if count else position
        return Share(first, count, self.batch_size if self.last_batch == "pad" else max(count, 1))

    def after(self, place: Place) -> Place:
        return Place(place.epoch, place.position + self.stretch(place.position))

    def next_step(self, place: Place) -> Place:
        """Where the first step from here on starts."""
        return place if self.stretch(place.position) else Place(place.epoch + 1, 0)

    def tickets(self, place: Place, goes_on: bool) -> Iterator[Tickets]:
        """This rank's batches from a step on: to the end of its epoch, or, with `goes_on`, without end."""
        key = derive_seed("epochs", self.seed)
        while self.stretch(place.position):
            share = self.share(place.position)
            indices = share.first + np.arange(share.size) % max(share.count, 1)
            positions = permute(key, indices, self.length, place.epoch) if self.shuffle else indices
            if self.weights is not None:
                positions = self.weights.choose(positions, self.length, key, place.epoch)
            yield Tickets(indices + place.epoch * self.length % _ORDINALS, positions)
            place = self.next_step(self.after(place)) if goes_on else self.after(place)
