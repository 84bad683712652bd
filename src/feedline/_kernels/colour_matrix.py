"""Multiplies every pixel by a matrix and adds an offset, in float32."""

from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from feedline._kernels.elements import encode, gather
from feedline._kernels.jit import Kernel
from feedline._kernels.runs import each_block, load_channels, rounded_product, store_channels
from feedline._kernels.variants import variant
from feedline._kernels.vectors import Value, float32, load, store, uint8

_LANES = 32


class Form(NamedTuple):
    source: str  # NumPy's names of the types
    target: str
    inputs: int  # channels
    outputs: int


def mixer(form: Form) -> Kernel:
    return variant(_mix, form, 2)


def picker(inputs: int, picks: tuple[int, ...]) -> Kernel:
    """For a matrix that only copies channels of bytes: output `i` is input `picks[i]`."""
    return variant(_pick, (inputs, picks), 2)


def _pick(form: tuple[int, tuple[int, ...]], source: Value, target: Value, pixels: Value) -> None:
    (inputs, picks), lanes = form, 64
    with each_block(pixels, lanes, source, inputs, target, len(picks)) as (_, start, to):
        parts = [load(start + lanes * part, uint8, lanes) for part in range(inputs)]
        order = [pixel * inputs + pick for pixel in range(lanes) for pick in picks]
        for first in range(0, len(order), lanes):
            store(to + first, gather(parts, order[first : first + lanes]))


def _mix(form: Form, source: Value, target: Value, matrix: Value, pixels: Value) -> None:
    """`matrix` has a row per output channel: a weight per input channel, then the offset."""
    width = form.inputs + 1
    rows = [
        [load(matrix + 4 * (row * width + column), float32) for column in range(width)]
        for row in range(form.outputs)
    ]
    source_pixel = form.inputs * np.dtype(form.source).itemsize
    target_pixel = form.outputs * np.dtype(form.target).itemsize
    with each_block(pixels, _LANES, source, source_pixel, target, target_pixel) as (_, start, to):
        channels = load_channels(start, form.source, _LANES, form.inputs)
        mixed = [reduce(add, map(rounded_product, channels, row)) + row[-1] for row in rows]
        store_channels(to, [encode(channel, form.target) for channel in mixed])
