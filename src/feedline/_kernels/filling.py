"""Fills memory with one value."""

from feedline._kernels.jit import Address, Kernel
from feedline._kernels.memory import fill_bytes, put_i64, put_u8


@Kernel
def fill_words(target: Address, size: int, pattern: int) -> int:
    """Repeats the eight bytes of `pattern` over `size` bytes."""
    if pattern == (pattern & 255) * 0x0101010101010101:
        fill_bytes(target, pattern, size)
        return 0
    for word in range(size >> 3):
        put_i64(target + 8 * word, pattern)
    for at in range(size & ~7, size):
        put_u8(target + at, pattern >> 8 * (at & 7))
    return 0
