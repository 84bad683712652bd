"""Which samples of a batch are still in it, and which of those take each branch."""

from collections.abc import Sequence

import numpy as np

from feedline._core.tickets import Tickets
from feedline._graph.nodes import Branch, Node


class Members:
    """A sample is known by its slot, which is where it stood at first. A branch is `in` this if it has any."""

    def __init__(self, tickets: Tickets) -> None:
        self._all = tickets
        self._slots: dict[Branch | None, np.ndarray] = {None: np.arange(len(tickets))}
        self._tickets: dict[Branch | None, Tickets] = {None: tickets}
        self._places: dict[tuple[Branch, Branch | None], np.ndarray] = {}

    def __contains__(self, branch: Branch | None) -> bool:
        return branch in self._slots

    def slots(self, branch: Branch | None) -> np.ndarray:
        return self._slots[branch] if branch in self._slots else np.arange(0)

    def tickets(self, branch: Branch | None) -> Tickets:
        if branch not in self._tickets:
            self._tickets[branch] = self._all.take(self._slots[branch])
        return self._tickets[branch]

    def places(self, inner: Branch, outer: Branch | None) -> np.ndarray:
        """Where the samples of a branch stand among those of one that encloses it."""
        if outer is None and len(self._slots[None]) == len(self._all):
            return self._slots[inner]
        if (inner, outer) not in self._places:
            self._places[inner, outer] = self._slots[outer].searchsorted(self._slots[inner])
        return self._places[inner, outer]

    def divide(self, choice: Node, cases: np.ndarray) -> None:
        """Sends each sample of the choice's own branch into the branch of its case."""
        slots = self._slots[choice.branch]
        for case in set(cases.tolist()):
            self._slots[Branch(choice, int(case))] = slots[cases == case]

    def remove(self, lost: Sequence[int]) -> dict[Branch | None, np.ndarray]:
        """Returns, for each branch, the places that its other samples had in it."""
        is_kept = np.ones(len(self._all), bool)
        is_kept[list(lost)] = False
        survivors = {branch: np.flatnonzero(is_kept[slots]) for branch, slots in self._slots.items()}
        self._slots = {branch: self._slots[branch][kept] for branch, kept in survivors.items() if len(kept)}
        self._tickets, self._places = {}, {}
        return survivors
