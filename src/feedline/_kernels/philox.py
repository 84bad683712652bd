"""Counter-based random numbers (Philox4x32-10), and permutations that need no table."""

import numpy as np

from feedline._core.memory import address_of
from feedline._kernels.jit import Kernel, inline
from feedline._kernels.memory import i64, put_f64, put_i64

_LOW = 0xFFFFFFFF
_ROUNDS = 12  # of the Feistel network; small domains need more than the textbook four


@inline
def philox(key: int, a: int, b: int, c: int, d: int) -> tuple[int, int, int, int]:
    low_key, high_key = key & _LOW, key >> 32 & _LOW
    for _ in range(10):
        p, q = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = (q >> 32 & _LOW) ^ b ^ low_key, q & _LOW, (p >> 32 & _LOW) ^ d ^ high_key, p & _LOW
        low_key, high_key = (low_key + 0x9E3779B9) & _LOW, (high_key + 0xBB67AE85) & _LOW
    return a, b, c, d


@Kernel
def _uniform(key: int, stream: int, ordinals: int, count: int, width: int, out: int) -> int:
    for sample in range(count):
        ordinal = i64(ordinals + 8 * sample)
        for draw in range(0, width, 2):
            a, b, c, d = philox(key, ordinal & _LOW, ordinal >> 32 & _LOW, draw >> 1 & _LOW, stream)
            cell = out + 8 * (sample * width + draw)
            put_f64(cell, (a << 21 | b >> 11) * 2.0**-53)
            if draw + 1 < width:
                put_f64(cell + 8, (c << 21 | d >> 11) * 2.0**-53)
    return 0


@Kernel
def _permute(key: int, cells: int, count: int) -> int:
    """A Feistel network on the next even number of bits, repeated until the result is in range."""
    for sample in range(count):
        index, size, variant = (
            i64(cells + 8 * sample),
            i64(cells + 8 * (count + sample)),
            i64(cells + 8 * (2 * count + sample)),
        )
        half = 2
        while 1 << 2 * half < size:
            half += 1
        mask = (1 << half) - 1
        while True:
            left, right = index >> half, index & mask
            for turn in range(_ROUNDS):
                noise = philox(key, right, turn, variant & _LOW, variant >> 32 & _LOW)[0]
                left, right = right, (left + noise) & mask
            index = left << half | right
            if index < size:
                break
        put_i64(cells + 8 * sample, index)
    return 0


def uniform(key: int, ordinals: np.ndarray, width: int, stream: int = 0) -> np.ndarray:
    """`width` doubles in [0, 1) per ordinal. Asking for more leaves the first ones as they were."""
    ordinals = np.ascontiguousarray(ordinals, np.int64)
    out = np.empty((len(ordinals), width))
    fill = _uniform if out.size < 1 << 16 else _uniform.without_gil
    fill(key, stream, address_of(ordinals), len(ordinals), width, address_of(out))
    return out


def permute(
    key: int, indices: np.ndarray, sizes: np.ndarray | int, variants: np.ndarray | int = 0
) -> np.ndarray:
    """Where each index goes in the permutation of `range(size)` that the key and its variant choose."""
    cells = np.empty((3, len(indices)), np.int64)
    cells[0], cells[1], cells[2] = indices, sizes, variants
    assert ((cells[0] >= 0) & (cells[0] < cells[1])).all()
    _permute(key, address_of(cells), len(indices))
    return cells[0]
