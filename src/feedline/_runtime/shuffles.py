"""Permutations that keep neighbours together, for storage on which a seek is dear."""

from functools import lru_cache
from typing import Any

import numpy as np

from feedline._kernels.philox import permute
from feedline._schema.table import Blocks

_FOR_WINDOWS, _FOR_TURNS = 0x3C6EF372, 0x510E527F  # so that the three steps have keys of their own


def shuffle_blocks(
    key: int, offsets: np.ndarray, first: Any, size: Any, epochs: np.ndarray, blocks: Blocks
) -> np.ndarray:
    """Where each offset goes in a permutation of the `size` positions from `first` on.

    Runs start at multiples of their length, as a table fetches them. They are shuffled, and each window
    of that sequence is shuffled in itself.
    """
    span = blocks.length * blocks.window
    windows, places = np.divmod(offsets, span)
    widths = np.minimum(span, size - windows * span)
    mixed = windows * span + permute(
        key ^ _FOR_WINDOWS, places, widths, epochs * (size // span + 1) + windows
    )
    turns = permute(key ^ _FOR_TURNS, np.zeros_like(offsets), size, epochs)  # moves the odd ends about
    positions = first + (mixed + turns) % size
    low = -(-first // blocks.length)
    ranks, count = positions // blocks.length - low, (first + size) // blocks.length - low
    is_whole = (ranks >= 0) & (ranks < count)
    moved = permute(key, np.where(is_whole, ranks, 0), np.maximum(count, 1), epochs)
    return positions + np.where(is_whole, moved - ranks, 0) * blocks.length


@lru_cache(8)
def _file_order(key: int, count: int, epoch: int) -> np.ndarray:
    return permute(key, np.arange(count), count, epoch)


def shuffle_files(key: int, places: np.ndarray, bounds: np.ndarray, epochs: np.ndarray) -> np.ndarray:
    """The positions at these places, when each epoch goes through whole files in an order of its own."""
    positions = np.empty_like(places)
    for epoch in np.unique(epochs).tolist():
        order, chosen = _file_order(key, len(bounds) - 1, epoch), epochs == epoch
        ends = np.diff(bounds)[order].cumsum()
        turns = ends.searchsorted(places[chosen], "right")
        positions[chosen] = bounds[order[turns] + 1] + places[chosen] - ends[turns]
    return positions
