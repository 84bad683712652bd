"""Draws random arguments for many batches at once, since a call costs as much as thousands of numbers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from feedline._core.batch import Dense
from feedline._core.tickets import Tickets
from feedline._graph.nodes import Node

_MOST_BATCHES = 31  # a prime, or the batches that the meter samples could be just those that draw
_MOST_BYTES = 1 << 16


def needs_only_tickets(node: Node) -> bool:
    is_generator = node.operator.is_random and node.operator.only_computes and node.output_count == 1
    return is_generator and not (node.edges or node.branch or node.mixes_samples)


class Draws:
    """Of one such node. It guesses that the ordinals will go on rising as they did.

    What is drawn ahead is filed under its seed and ordinals, so a wrong guess, or a race, only costs time.
    """

    def __init__(self) -> None:
        self._ready: dict[tuple[int, bytes], Dense] = {}
        self._latest = 0, 0, 0  # a batch's first ordinal, by how much that rose, and its length
        self._reach = 0  # in batches

    def take(self, seed: int, tickets: Tickets, run: Callable[[Tickets], Sequence[Any]]) -> Sequence[Any]:
        """What `run(tickets)` would give."""
        ordinals, before = tickets.ordinals, self._latest
        first = ordinals.item(0)
        self._latest = _, step, count = first, first - before[0], len(ordinals)
        if (ready := self._ready.pop((seed, ordinals.tobytes()), None)) is not None:
            return (ready,)
        if (reach := self._reach) < 2 or step <= 0 or (step, count) != before[1:]:
            (batch,) = results = run(tickets)
            size = batch.array.nbytes if isinstance(batch, Dense) else _MOST_BYTES
            self._reach = min(_MOST_BATCHES, _MOST_BYTES // max(size, 1))
            return results
        coming = ordinals + step * np.arange(reach)[:, None]
        (drawn,) = run(Tickets(coming.ravel()))
        parts = drawn.array.reshape(reach, count, *drawn.array.shape[1:])
        own, *later = (Dense(part, drawn.layout) for part in parts)
        self._ready = {(seed, row.tobytes()): batch for row, batch in zip(coming[1:], later, strict=True)}
        return (own,)
