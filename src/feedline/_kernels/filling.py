"""Fills memory with one value."""

from numba import types

from feedline._kernels.jit import Address, Kernel
from feedline._kernels.memory import put_i64, put_u8

_memset = types.ExternalFunction("memset", types.int64(types.int64, types.int32, types.int64))


@Kernel
def fill_words(target: Address, size: int, pattern: int) -> int:
    """Repeats the eight bytes of `pattern` over `size` bytes."""
    if pattern == (pattern & 255) * 0x0101010101010101:
        _memset(target, types.int32(pattern & 255), size)  # which writes whole lines without fetching them
        return 0
    for word in range(size >> 3):
        put_i64(target + 8 * word, pattern)
    for at in range(size & ~7, size):
        put_u8(target + at, pattern >> 8 * (at & 7))
    return 0
