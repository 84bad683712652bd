"""Resampling filters, and the emitted code that turns one into taps for each output position."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from feedline._core.enums import DALIInterpType
from feedline._kernels.elements import load_each
from feedline._kernels.runs import rounded_product
from feedline._kernels.vectors import (
    Value,
    Variable,
    constant,
    float32,
    int32,
    int64,
    load,
    loop,
    maximum,
    minimum,
    select,
    store,
    when,
)

NEAREST, GAUSSIAN = int(DALIInterpType.INTERP_NN), int(DALIInterpType.INTERP_GAUSSIAN)
LANES = 8  # positions whose taps lie together: their first inputs, then each tap's weights
CELLS = 4 * LANES  # the bytes of each of those

STEPS = 384  # across a filter's support
_TABLE_LENGTH = STEPS + 8


def _cubic(x: np.ndarray) -> np.ndarray:
    """Keys' cubic with a = -0.5."""
    return np.where(x < 1, np.polyval([1.5, -2.5, 0, 1], x), np.polyval([-0.5, 2.5, -4, 2], x))


def _tabulate(window: Callable[[np.ndarray], np.ndarray], radius: int, steps: int) -> np.ndarray:
    """Like DALI, joins the window's values at a few steps by straight lines, which then fall to 0."""
    values = np.append(window(np.abs(np.linspace(-radius, radius, steps + 1))), 0)
    return np.interp(np.arange(_TABLE_LENGTH) * steps / STEPS, np.arange(steps + 2), values)


_TRIANGLE = _tabulate(lambda x: 1 - x, 1, 2)
_FILTERS = {
    DALIInterpType.INTERP_NN: (0.5, np.ones(_TABLE_LENGTH)),
    DALIInterpType.INTERP_LINEAR: (1, _TRIANGLE),
    DALIInterpType.INTERP_CUBIC: (2, _tabulate(_cubic, 2, 128)),
    DALIInterpType.INTERP_LANCZOS3: (3, _tabulate(lambda x: np.sinc(x) * np.sinc(x / 3) * (x < 3), 3, 192)),
    DALIInterpType.INTERP_TRIANGULAR: (1, _TRIANGLE),
    DALIInterpType.INTERP_GAUSSIAN: (1, _tabulate(lambda x: np.exp(-4 * x * x), 1, 64)),
}
# These three are indexed by DALIInterpType.
RADII = np.array([radius for radius, _ in _FILTERS.values()], np.float32)
TABLES = np.array([table for _, table in _FILTERS.values()], np.float32)
HAS_NEGATIVE_LOBES = (TABLES < 0).any(axis=1)


class Sampling(NamedTuple):
    """Along one axis, output `i` of the whole image is centred on `origin + (i + 0.5) * scale` of its input.

    A kernel sees `extent` inputs from `first` on, and computes the outputs from `skipped` on. The taps
    depend on the whole image alone, so a window comes out exactly as it would within the whole.
    """

    origin: Value
    scale: Value
    radius: Value
    filter: Value
    skipped: Value
    first: Value
    extent: Value

    @classmethod
    def load(cls, address: Value) -> Sampling:
        return cls(
            *(load(address + 8 * field, float32 if field < 3 else int64) for field in range(len(cls._fields)))
        )

    def store(self, address: Value) -> None:
        for field, value in enumerate(self):
            store(address + 8 * field, value)

    @property
    def taps(self) -> Value:
        return ceil(self.radius * 2.0).to(int64)


SAMPLING_SIZE = 8 * len(Sampling._fields)


def identity_samplings(extents: np.ndarray) -> np.ndarray:
    """A row of bytes for each extent: the `Sampling` that keeps it as it is."""
    rows = np.zeros((len(extents), SAMPLING_SIZE), np.uint8)
    rows.view(np.float32)[:, 2:5:2] = 1, RADII[NEAREST]
    rows.view(np.int64)[:, 3], rows.view(np.int64)[:, -1] = NEAREST, extents
    return rows


def ceil(value: Value) -> Value:
    """As int32. Values that no image reaches are clamped."""
    value = _in_range(value)
    whole = value.to(int32)
    return select(whole.to(value.dtype) < value, whole + 1, whole)


def _floor(value: Value) -> Value:
    return -ceil(-value)


def _in_range(position: Value) -> Value:
    return minimum(maximum(position, -1e9), 1e9)


class Taps:
    """A table at `address` for `count` outputs, padded to `room`. Each input is `channels` elements.

    An output's first input is counted in elements, and lies at most `taps - 1` inputs before the window.
    Weights are float32, or with a `unit`, 16-bit integers that add up to it, each stored twice.
    """

    def __init__(
        self, address: Value, sampling: Sampling, count: Value, room: Value, channels: Value
    ) -> None:
        self.address, self.sampling = address, sampling
        self.count, self.room, self.channels = count, room, channels
        self.taps = sampling.taps
        self.block_size = CELLS * (self.taps + 1)
        self.end = address + room // LANES * self.block_size

    def cell(self, output: Value) -> Value:
        """The address of an output's first input. Its weights follow, `CELLS` apart."""
        return self.address + (output >> 3) * self.block_size + 4 * (output & 7)

    def fill(self, tables: Value, unit: int) -> None:
        sampling, channels = self.sampling, self.channels.to(int32)
        table = tables + 4 * _TABLE_LENGTH * sampling.filter
        corner = sampling.origin + (sampling.scale * 0.5 - 0.5 - sampling.radius)
        lanes = constant(list(range(LANES)), int32)
        pixels, parts = Variable(lanes // channels), Variable(lanes % channels)
        whole_step, part_step = lanes.like(LANES)[0] // channels, lanes.like(LANES)[0] % channels
        with loop(self.address, self.end, self.block_size) as block:
            output = (minimum(pixels.value, self.count - 1) + sampling.skipped).to(float32)
            edge = _in_range(rounded_product(output, sampling.scale) + corner)
            nearest = _floor(rounded_product(output + 0.5, sampling.scale) + sampling.origin)
            first = select(sampling.filter == NEAREST, nearest, ceil(edge))
            store(block, self._within_window(first) * channels + parts.value)
            self._weigh(block + CELLS, table, ceil(edge).to(float32) - edge, unit)
            carry = parts.value + part_step >= channels
            pixels.value += carry.to(int32) + whole_step
            parts.value = parts.value + part_step - carry.to(int32) * channels

    def _within_window(self, first: Value) -> Value:
        return minimum(maximum(first - self.sampling.first, 1 - self.taps), self.sampling.extent - 1)

    def _weigh(self, start: Value, table: Value, phase: Value, unit: int) -> None:
        zeros, stop = constant(0.0, float32, LANES), start + CELLS * self.taps
        step = STEPS / 2 / self.sampling.radius
        distance, total = Variable(phase), Variable(zeros)
        with loop(start, stop, CELLS) as cells:
            position = minimum(distance.value * step, _TABLE_LENGTH - 2.0)
            index = position.to(int32)
            pairs = load_each(table, index, int64, step=4)
            low, high = pairs.view(float32)[::2], pairs.view(float32)[1::2]
            weight = low + (position - index.to(float32)) * (high - low)
            store(cells, weight)
            total.value += weight
            distance.value += 1.0
        gain = (unit or 1.0) / total.value
        running, given = Variable(zeros), Variable(zeros.to(int32))
        with loop(start, stop, CELLS) as cells:
            weight = load(cells, float32, LANES)
            if unit:  # rounding the running sum keeps errors from adding up
                running.value += weight
                due = (running.value * gain + (unit + 0.5)).to(int32) - unit
                store(cells, (due - given.value & 0xFFFF) * 0x10001)
                given.value = due
            else:
                store(cells, weight / total.value)

    def walk_nearest(self) -> None:
        """DALI finds the nearest rows by adding up the scale, and the rounding errors settle ties."""
        sampling = self.sampling
        with when(sampling.filter == NEAREST):
            centre = Variable(sampling.origin + sampling.scale * 0.5)
            with loop(-sampling.skipped, self.count) as output:
                with when(output >= 0):
                    store(self.cell(output), self._within_window(_floor(centre.value)))
                centre.value += sampling.scale
