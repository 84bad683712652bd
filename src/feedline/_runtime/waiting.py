"""Waits that explain themselves when they are long."""

import logging
import time
from collections.abc import Callable

_log = logging.getLogger("feedline")
POLL = 0.1  # seconds; also how soon Ctrl-C is noticed where locks cannot be interrupted


class OutOfPatience(TimeoutError):
    """Unlike a `TimeoutError` from a user's source, it loses no batch."""


class Patience:
    """One wait for a batch. Call `check` every `POLL` seconds while it lasts."""

    def __init__(self, warn_after: float | None, timeout: float | None) -> None:
        self._start, self._next_warning, self._timeout = time.monotonic(), warn_after, timeout

    def check(self, explain: Callable[[], str]) -> None:
        waited = time.monotonic() - self._start
        if self._timeout is not None and waited >= self._timeout:
            raise OutOfPatience(f"no batch came within timeout={self._timeout:g} s: {explain()}")
        if self._next_warning is not None and waited >= self._next_warning:
            self._next_warning = 2 * waited
            _log.warning("no batch has come for %.1f s: %s", waited, explain())
