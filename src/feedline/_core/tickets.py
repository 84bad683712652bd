"""Tickets: all that a sample depends on, apart from the plan."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, slots=True)
class Tickets:
    """The tickets of one batch.

    A sample's ordinal is its place in the endless stream of samples, and keys its random numbers.
    Readers turn it into a position by their own order, unless `positions` dictates one.
    """

    ordinals: np.ndarray
    positions: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.ordinals)

    def take(self, indices: np.ndarray) -> Tickets:
        positions = None if self.positions is None else self.positions[indices]
        return Tickets(self.ordinals[indices], positions)
