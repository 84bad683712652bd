"""Tickets: all that a sample depends on, apart from the plan."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(slots=True)
class Tickets:
    """The tickets of one batch.

    A sample's ordinal is its place in the endless stream of samples, and keys its random numbers.
    Readers turn it into a position by their own order, unless `positions` dictates one.
    """

    ordinals: np.ndarray
    positions: np.ndarray | None = None
    in_runs: bool = False  # whether the neighbours of these positions come soon before or after them
    substitutes: Callable[[np.ndarray], np.ndarray] | None = None  # random integers to stand-ins' positions

    def __len__(self) -> int:
        return len(self.ordinals)

    def take(self, indices: np.ndarray) -> Tickets:
        positions = None if self.positions is None else self.positions[indices]
        return Tickets(self.ordinals[indices], positions, self.in_runs, self.substitutes)
