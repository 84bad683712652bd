"""What rewritten code reads in place of a value that a merge could not, or could not in place, make right."""

import threading
from typing import Any


class Unusable:
    """Takes the place of a value that could not be merged. That is an error only if something reads it."""

    def __init__(self, error: Exception) -> None:
        self.error = error

    def __repr__(self) -> str:
        return f"<no value: {self.error}>"


class _Table(threading.local):
    def __init__(self) -> None:
        self.entries: dict[
            int, tuple[Any, Any]
        ] = {}  # by `id`: the container, which keeps it, and its stand-in


_table = _Table()


def forget() -> None:
    _table.entries.clear()


def stand_in(value: Any) -> Any:
    """A node for an array that differs between samples, `Unusable` for such a list, or else the value."""
    entry = _table.entries.get(id(value))
    return value if entry is None else entry[1]


def replace(container: Any, by: Any) -> None:
    _table.entries[id(container)] = container, by


def usable(value: Any) -> Any:
    if _table.entries:
        value = stand_in(value)
    if type(value) is Unusable:
        raise value.error.with_traceback(None)
    return value
