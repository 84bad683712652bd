"""Addresses as users give them."""

import ctypes
import numbers
from typing import Any

_POINTERS = (ctypes.c_void_p, ctypes._Pointer, ctypes.Array)


def raw_address(pointer: Any) -> int:
    """Of an integer, or of a pointer or array of `ctypes`, whose `cast` would take a string's memory too."""
    if isinstance(pointer, numbers.Integral):
        return int(pointer)
    if not isinstance(pointer, _POINTERS):
        raise TypeError(f"an address must be an integer or a ctypes pointer, not {pointer!r:.80}")
    return ctypes.cast(pointer, ctypes.c_void_p).value or 0


def target_address(pointer: Any) -> int:
    """As `raw_address`, for memory that is about to be written."""
    if (address := raw_address(pointer)) <= 0:
        raise ValueError(f"nothing can be copied to the address {address}")
    return address
