"""Loops over packed float32 signals and their features."""

import math
from collections.abc import Callable
from typing import Any

from numba import types

from feedline._kernels.jit import Address, Kernel
from feedline._kernels.vectors import (
    Value,
    Variable,
    constant,
    elementwise,
    emitted,
    float32,
    float64,
    int32,
    int64,
    load,
    loop,
    maximum,
    select,
    store,
    sweep,
    when,
)

LANES = 8
PHASES = 32  # at which the resampling filter is tabulated, between two samples


def _fold(value: Value, combine: Callable[[Value, Value], Value] = Value.__add__) -> Value:
    while value.lanes > 1:
        value = combine(value[: value.lanes // 2], value[value.lanes // 2 :])
    return value[0] if value.lanes else value


def emphasise(dtype: str, source: Value, target: Value, count: Value, border: Value, factor: Value) -> None:
    """`border` is the index of what stands before the first sample, or -1 for 0. `factor` is a double's bits."""
    real = getattr(types, dtype)
    size, factor = real.bitwidth // 8, factor.view(float64).to(float32).to(real)
    with when(count > 0):
        before = select(border < 0, 0.0, load(source + size * maximum(border, 0), real))
        store(target, load(source, real) - before * factor)
        for index, lanes in sweep(count - 1, (LANES, 0)):
            previous, present = (load(source + size * (index + step), real, lanes) for step in (0, 1))
            store(target + size * (index + 1), present - previous * factor)


@emitted
def _weigh(source: Value, target: Value, inner: Value, weights: Value, start: Value, stop: Value) -> None:
    for index, lanes in sweep(inner, (4 * LANES, LANES, 0)):
        total = Variable(constant(0.0, float32, lanes))
        with loop(start, stop) as row:
            values = load(source + 4 * (row * inner + index), float32, lanes)
            total.value += values * load(weights + 4 * row, float32)
        store(target + 4 * index, total.value)


@emitted
def _span(spans: Value, row: Value) -> Any:
    return load(spans + 16 * row, int64), load(spans + 16 * row + 8, int64)


@Kernel
def project(
    source: Address, target: Address, outer: int, length: int, inner: int, rows: int, matrix: int, spans: int
) -> int:
    """Multiplies the middle axis by a matrix. `spans` says where each of its rows is other than 0."""
    for block in range(outer):
        for row in range(rows):
            start, stop = _span(spans, row)
            into = target + 4 * inner * (block * rows + row)
            _weigh(source + 4 * inner * block * length, into, inner, matrix + 4 * row * length, start, stop)
    return 0


def _logarithm(value: Value) -> Value:
    """Of positive numbers, by the series of atanh."""
    is_tiny = value < 2.0**-100
    bits = select(is_tiny, value * 2.0**64, value).view(int32)
    exponent = (bits - 0x3F3504F3) >> 23  # leaves a mantissa between the roots of 1/2 and of 2
    mantissa = (bits - (exponent << 23)).view(float32)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square = ratio * ratio
    series = (((square * (2 / 9) + 2 / 7) * square + 2 / 5) * square + 2 / 3) * square + 2.0
    result = select(is_tiny, exponent - 64, exponent).to(float32) * math.log(2) + ratio * series
    return select(value < math.inf, result, value)


def decibels(_: None, source: Value, target: Value, count: Value, terms: Value) -> None:
    """`terms` holds a factor for natural logarithms, the least ratio, and the reference or 0."""
    factor, least, given = (load(terms + 4 * index, float32) for index in range(3))
    reference = Variable(given)
    with when(given == 0.0):
        peaks = Variable(constant(0.0, float32, LANES))
        for index, lanes in sweep(count, (LANES, 0)):
            peaks.value = maximum(peaks.value.like(load(source + 4 * index, float32, lanes)), peaks.value)
        peak = _fold(peaks.value, maximum)
        reference.value = select(peak > 0.0, peak, 1.0)
    for index, lanes in sweep(count, (LANES, 0)):
        ratio = load(source + 4 * index, float32, lanes) / reference.value
        store(target + 4 * index, _logarithm(maximum(ratio, least)) * factor)


def interpolate(
    _: None, source: Value, target: Value, stride: Value, count: Value, step: Value, table: Value, taps: Value
) -> None:
    """Output i is a filter over `taps` inputs from ceil(i * step) on. `table` has a row for each phase."""
    with loop(0, count) as index:
        position = index.to(float64) * step.view(float64)
        first = elementwise("ceil", position)
        fraction = (first - position) * float(PHASES)
        phase = select(fraction < float(PHASES), fraction.to(int64), PHASES - 1)
        blend, row = (fraction - phase).to(float32), table + 4 * taps * phase
        total = Variable(constant(0.0, float32, LANES))
        with loop(0, 4 * taps, 4 * LANES) as at:
            low, high = load(row + at, float32, LANES), load(row + 4 * taps + at, float32, LANES)
            values = load(source + 4 * first.to(int64) + at, float32, LANES)
            total.value += values * (low + (high - low) * blend)
        store(target + stride * index, _fold(total.value))
