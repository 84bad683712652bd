"""Finished batches in a GPU's memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline._core.batch import Batch, Ragged, Stored, Strided
from feedline._gpu.card import Card


class Resident(Stored):
    """Packed samples, back to back in `memory`, a tensor of bytes. They are complete once `ready` has passed.

    Only outputs are resident, so no operator ever meets one.
    """

    ready: Any = None
    kept: object = None  # host memory that the GPU may read until then

    def __init__(self, card: Card, shapes: np.ndarray, like: Batch) -> None:
        self.card, self.shapes, self.dtype, self.layout = card, shapes, like.dtype, like.layout
        self.offsets = np.append(0, shapes.prod(axis=1).cumsum() * like.dtype.itemsize)
        self.memory, self.sources = card.allocate(int(self.offsets[-1])), like.sources

    @staticmethod
    def interleave(samples: Sequence[tuple[Any, int]]) -> Resident:
        """A copy of samples, each given as a batch and an index, of batches that this thread made."""
        import torch

        first, shapes = samples[0][0], np.array([batch.shapes[index] for batch, index in samples])
        with first.card.working():
            joined = Resident(first.card, shapes, first)
            torch.cat([batch._bytes(index) for batch, index in samples], out=joined.memory)
            joined.ready, joined.kept = first.card.mark(), [batch.kept for batch, _ in samples]
        joined.sources = [batch.source(index) for batch, index in samples].__getitem__
        return joined

    def _bytes(self, index: int) -> Any:
        return self.memory[self.offsets[index] : self.offsets[index + 1]]

    def _take(self, indices: np.ndarray) -> Stored:
        return Resident.interleave([(self, index) for index in indices.tolist()])

    def sample(self, index: int) -> np.ndarray:
        """A copy, since the host has no view of a GPU's memory."""
        self.ready.synchronize()
        return self._bytes(index).cpu().numpy().view(self.dtype).reshape(self.shapes[index])

    def strided(self) -> Strided:
        return Ragged(self.samples(), self.layout, self.dtype, self.ndim).strided()
