"""Random numbers that take an unknown number of draws."""

import math

import numpy as np

from feedline._core.memory import address_of
from feedline._kernels.jit import Kernel, inline
from feedline._kernels.memory import f64, put_f64
from feedline._kernels.philox import philox


@inline
def _log_gamma(alpha: float, key: int, stream: int) -> float:
    """Marsaglia and Tsang's method for `alpha + 1`, scaled down. Logarithms keep tiny alphas from giving 0 / 0."""
    d, logs, scale = alpha + 2 / 3, 0.0, 1.0
    for attempt in range(64):  # each is accepted at least 95 times in 100
        a, b, c, e = philox(key, attempt, stream, 0, 0)
        normal = math.sqrt(-2 * math.log((a + 0.5) / 2**32)) * math.cos(2 * math.pi * b / 2**32)
        logs, scale = 3 * math.log(max(1 + normal / math.sqrt(9 * d), 1e-100)), (e + 0.5) / 2**32
        if math.log((c + 0.5) / 2**32) < normal * normal / 2 + d * (logs - math.expm1(logs)):
            break
    return math.log(d) + logs + math.log(scale) / alpha


@Kernel
def _beta(parameters: int, cells: int, count: int) -> int:
    for sample in range(count):
        key, difference = int(f64(cells + 8 * sample) * 2.0**53), 0.0
        for which in range(2):
            difference = _log_gamma(f64(parameters + 16 * sample + 8 * which), key, which) - difference
        put_f64(cells + 8 * sample, 1 / (1 + math.exp(difference)))
    return 0


def beta_variates(parameters: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """One for each row of (alpha, beta), which a uniform draw decides."""
    parameters, cells = np.ascontiguousarray(parameters, np.float64), np.array(draws, np.float64)
    _beta(address_of(parameters), address_of(cells), len(cells))
    return cells
