"""Resampling with a windowed sinc."""

import math
from functools import cache

import numpy as np

from feedline._core.memory import address_of
from feedline._kernels.signals import LANES, PHASES, interpolate
from feedline._kernels.variants import variant


def lobes_for(quality: float) -> int:
    if not 0 <= quality <= 100:
        raise ValueError(f"quality must be between 0 and 100, not {quality}")
    return int(0.007 * quality**2 - 0.09 * quality + 3.5)


@cache
def _filters(lobes: int) -> np.ndarray:
    offsets = np.arange(-(-2 * lobes // LANES) * LANES) - lobes + np.arange(PHASES + 1)[:, None] / PHASES
    window = np.cos(np.pi / 2 * offsets / (lobes + 0.5 / PHASES)) ** 2
    return (np.sinc(offsets) * window * (offsets < lobes)).astype(np.float32)


def resampled_length(length: int, in_rate: float, out_rate: float) -> int:
    return math.ceil(length * out_rate / in_rate)


def resample(signal: np.ndarray, step: float, length: int, lobes: int) -> np.ndarray:
    """float32 values at 0, step, 2 * step... along the first of one or two axes. Outside, the signal is 0."""
    result = np.empty((length, *signal.shape[1:]), np.float32)
    if not result.size:
        return result
    assert 0 <= (length - 1) * step <= len(signal) + 1
    filters, kernel = _filters(lobes), variant(interpolate, None, 2).without_gil
    padded, taps = np.zeros(len(signal) + lobes + filters.shape[1] + 2, np.float32), filters.shape[1]
    bits = int(np.float64(step).view(np.int64))
    for number, channel in enumerate(signal.T if signal.ndim == 2 else [signal]):
        padded[lobes : lobes + len(signal)] = channel
        target = address_of(result) + 4 * number
        kernel(address_of(padded), target, result.strides[0], length, bits, address_of(filters), taps)
    return result
