"""Which samples each rank gets in each step, by arithmetic alone.

An epoch is one sequence of samples, whatever the number of ranks. A step takes the next stretch of it and
splits that among the ranks, so one number tells how far all of them have come.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from feedline._core.tickets import Tickets
from feedline._kernels.philox import permute
from feedline._loader.weights import Weights
from feedline._plan.plan import derive_seed
from feedline._runtime.shuffles import shuffle_blocks
from feedline._schema.table import Blocks

_ORDINALS = 1 << 47  # stand-ins for bad samples take theirs from further on


class Place(NamedTuple):
    epoch: int
    position: int  # how much of the epoch is behind


class Share(NamedTuple):
    """One rank's part of a step: `samples` from `first` on, and then padding up to `size`."""

    first: int
    samples: int
    size: int


class Lanes(NamedTuple):
    """How an epoch that is shuffled in blocks is dealt out, so that each block goes to one rank."""

    epoch: int
    batch_size: int
    world_size: int

    def offsets(self, indices: np.ndarray, length: int) -> np.ndarray:
        """A permutation by which each rank goes through one stretch of the order."""
        steps, rest = np.divmod(indices, self.batch_size * self.world_size)
        ranks, slots = np.divmod(rest, self.batch_size)
        whole_steps = length // (self.batch_size * self.world_size)
        return np.where(steps < whole_steps, (ranks * whole_steps + steps) * self.batch_size + slots, indices)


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
    blocks: Blocks | None = None  # of a shuffle that keeps runs of samples together
    resumed: Lanes | None = None  # an epoch keeps the order that it began with, whatever the ranks are now

    def lanes(self, epoch: int) -> Lanes:
        if self.resumed and self.resumed.epoch == epoch:
            return self.resumed
        return Lanes(epoch, self.batch_size, self.world_size)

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

    def tickets(self, place: Place) -> Tickets:
        """This rank's batch in the step that starts here."""
        share = self.share(place.position)
        indices = share.first + np.arange(share.size) % max(share.samples, 1)
        return Tickets(
            ordinals=indices + place.epoch * self.length % _ORDINALS,
            positions=self._positions(self._key, indices, place.epoch),
            in_runs=bool(self.blocks) or (not self.shuffle and self.world_size == 1),
            substitutes=self.weights.draw if self.weights else None,
        )

    @cached_property
    def _key(self) -> int:
        return derive_seed("epochs", self.seed)

    def _positions(self, key: int, indices: np.ndarray, epoch: int) -> np.ndarray:
        if self.blocks:
            offsets = self.lanes(epoch).offsets(indices, self.length)
            return shuffle_blocks(key, offsets, 0, self.length, np.full_like(offsets, epoch), self.blocks)
        picks = permute(key, indices, self.length, epoch) if self.shuffle else indices
        return self.weights.choose(picks, self.length, key, epoch) if self.weights else picks
