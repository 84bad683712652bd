"""Tells slow tables which samples are coming, further ahead than the batches in flight."""

from collections.abc import Iterable

import numpy as np

from feedline._core.settings import Settings
from feedline._core.shared import Shared
from feedline._core.tickets import Tickets
from feedline._runtime.order import Reader


class Foresight:
    """Each sample is announced once, in order, and no later than its batch starts."""

    def __init__(self, readers: Iterable[Reader], settings: Settings, shared: Shared) -> None:
        self._readers = [reader for reader in readers if reader.table.is_slow]
        self._settings, self._shared = settings, shared
        self._next_ordinal, self._frontiers = -1, [0] * len(self._readers)

    def follow(self, first: int, count: int) -> None:
        """For the batch of these ordinals, in the readers' own orders."""
        for number, reader in enumerate(self._readers):
            in_runs = reader.order.keeps_runs
            start = self._frontiers[number] if first == self._next_ordinal else first
            stop = self._frontiers[number] = max(start, first + count + reader.table.look_ahead(in_runs))
            if start < stop:
                positions = reader.order.positions(np.arange(start, stop))
                reader.table.expect(self._shared, self._settings, positions, in_runs)
        self._next_ordinal = first + count

    def announce(self, tickets: Tickets) -> int:
        """For dictated tickets. Returns by how many samples the tables want to be warned."""
        reach = 0
        for reader in self._readers:
            reader.table.expect(self._shared, self._settings, reader.positions(tickets), tickets.in_runs)
            reach = max(reach, reader.table.look_ahead(tickets.in_runs))
        return reach
