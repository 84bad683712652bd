"""Weighted epochs, by systematic sampling: each sample comes as often as its weight says, rounded up or down."""

import hashlib
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from feedline._kernels.philox import uniform
from feedline._schema.table import Table

_MIXING_KEY = 0x3E16


class Weights:
    """The samples lie end to end, each as long as its weight, and an epoch picks at even distances."""

    def __init__(self, weights: np.ndarray, classes: np.ndarray | None = None) -> None:
        # In stored order, even distances could keep hitting one of two kinds of sample that alternate.
        order = np.argsort(uniform(_MIXING_KEY, np.arange(len(weights)), 1)[:, 0], kind="stable")
        if classes is not None:
            order = order[np.argsort(classes[order], kind="stable")]
        relative = weights / weights.max()
        self._order = order[relative[order] > 0]
        self._ends = np.cumsum(relative[self._order])
        self.digest = hashlib.sha256(relative.astype("<f4").tobytes()).hexdigest()[:16]

    @classmethod
    def of(cls, given: Any, size: int, tables: Iterable[Table]) -> Self:
        if isinstance(given, str) and given == "balanced":
            _, classes, counts = np.unique(_labels(tables), return_inverse=True, return_counts=True)
            return cls(1 / counts[classes], classes)
        try:
            weights = np.asarray(given.numpy(force=True) if hasattr(given, "detach") else given, np.float64)
        except (TypeError, ValueError):
            raise ValueError(
                f"weights must be 'balanced' or a number per sample, not {given!r:.80}"
            ) from None
        if weights.shape != (size,):
            raise ValueError(
                f"weights must have a number for each of {size:,} samples, not the shape {weights.shape}"
            )
        if len(wrong := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
            raise ValueError(
                f"weights must be finite and at least 0, but weights[{wrong[0]}] is {weights[wrong[0]]}"
            )
        if not weights.any():
            raise ValueError("all weights are 0, so there is nothing to read")
        return cls(weights)

    def choose(self, picks: np.ndarray, count: int, key: int, epoch: int) -> np.ndarray:
        """The readers' positions for some of an epoch's `count` picks."""
        points = (picks + uniform(key, np.array([epoch]), 1)[0, 0]) * (self._ends[-1] / count)
        return self._at(points)

    def draw(self, random_integers: np.ndarray) -> np.ndarray:
        """A position for each, as likely as its weight says."""
        return self._at(uniform(_MIXING_KEY, random_integers, 2)[:, 1] * self._ends[-1])

    def _at(self, points: np.ndarray) -> np.ndarray:
        return self._order[self._ends.searchsorted(points, "right").clip(max=len(self._order) - 1)]


def _labels(tables: Iterable[Table]) -> np.ndarray:
    for table in tables:
        if (listed := table.labels(np.arange(len(table)))) is not None:
            labels = listed.stack()
            if labels.size == len(table) and labels.dtype.kind in "iu":
                return labels.reshape(-1)
    raise ValueError(
        "weights='balanced' needs a reader that lists one integer label per sample, as readers.file does; "
        "with labels of your own, pass weights=1 / np.bincount(labels)[labels]"
    )
