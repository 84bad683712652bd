"""The record of skipped and dropped samples, and the budget for them."""

import logging
from collections.abc import Sequence
from typing import Any

from feedline._core.errors import DataError

_log = logging.getLogger("feedline")
_FAIR_SAMPLE = 200  # a share is judged only after this many samples
_MOST_LISTED = 100_000
_LONGEST_DROUGHT = 100_000  # bad samples in a row, whatever the budget: a run must not spin for ever


class BadSamples:
    """`budget` is a count of different bad samples, or, as a float, a share of all samples."""

    def __init__(self, budget: int | float) -> None:
        self._budget = budget
        self.listed: dict[str, DataError] = {}
        self._different = self._bad = self._good = self._drought = 0

    def add(self, errors: Sequence[DataError], good: int) -> None:
        """Accounts for one batch, and raises if it had errors and the budget is spent."""
        self._bad, self._good = self._bad + len(errors), self._good + good
        self._drought = 0 if good else self._drought + len(errors)
        if not errors:
            return
        for error in errors:
            if error.source not in self.listed:
                _log.warning("left out a bad sample: %s", error)
                self._different += 1
                if len(self.listed) < _MOST_LISTED:
                    self.listed[error.source] = DataError(error.cause, error.source, error.operator)
        seen = self._bad + self._good
        if self._drought > _LONGEST_DROUGHT:
            excess = f"the last {self._drought:,} samples were all bad"
        elif isinstance(self._budget, int) and self._different > self._budget:
            excess = f"{self._different:,} samples were bad, which is over max_errors={self._budget}"
        elif isinstance(self._budget, float) and self._bad > self._budget * seen and seen >= _FAIR_SAMPLE:
            excess = f"{self._bad:,} of {seen:,} samples were bad, which is over max_errors={self._budget}"
        else:
            return
        raise RuntimeError(f"{excess}. pipe.bad_samples() lists them. The latest: {errors[-1]}")

    def mark(self) -> tuple[int, int, int, int]:
        """Where the record stands now; cheap enough to take for every batch."""
        return len(self.listed), self._different, self._bad, self._good

    def state(self, mark: tuple[int, int, int, int]) -> dict[str, Any]:
        listed = [[error.cause, error.source, error.operator] for error in self.listed.values()]
        return {"listed": listed[: mark[0]], "counts": list(mark[1:])}

    def restore(self, state: dict[str, Any]) -> None:
        self.listed = {
            source: DataError(cause, source, operator) for cause, source, operator in state["listed"]
        }
        self._different, self._bad, self._good = state["counts"]
