"""Checks of what users give to constructors."""

import numbers
from typing import Any

_LARGEST = 1 << 63


def integer(name: str, value: Any, least: int, below: int = _LARGEST) -> int:
    """The value as a Python integer. NumPy's are taken too."""
    if not isinstance(value, numbers.Integral) or not least <= int(value) < below:
        limit = f" and less than {below}" if below < _LARGEST else ""
        raise ValueError(f"{name} must be an integer of at least {least}{limit}, not {value!r:.80}")
    return int(value)
