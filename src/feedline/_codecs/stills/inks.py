"""RGB from the CMYK of a JPEG file, which stores it inverted."""

import numpy as np

from feedline._core.memory import address_of
from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel
from feedline._kernels.vectors import Value, emitted


@emitted
def _convert(source: Value, target: Value, count: Value) -> None:
    for pixel, run in v.sweep(count, (16, 1)):
        colours = [lane for lane in range(4 * run) if lane % 4 != 3]
        inks = v.load(source + 4 * pixel, v.uint8, 4 * run)
        colour, black = (v.shuffle(inks, inks, lanes) for lanes in (colours, [at | 3 for at in colours]))
        product = colour.to(v.uint16) * black.to(v.uint16) + 128
        v.store(target + 3 * pixel, (product + (product >> 8) >> 8).to(v.uint8))  # over 255, rounded


@Kernel
def _from_inks(source: int, target: int, count: int) -> int:
    _convert(source, target, count)
    return 0


def from_inks(inverted: np.ndarray) -> np.ndarray:
    inverted, rgb = np.ascontiguousarray(inverted), np.empty((*inverted.shape[:2], 3), np.uint8)
    _from_inks.without_gil(address_of(inverted), address_of(rgb), rgb.size // 3)
    return rgb
