"""A strided copy of any rank that can normalise, change the type, and interleave or separate channels.

The caller names up to three axes for the inner loops. Where their strides are those that the kernel's
form expects, or mirrored, it moves 16 pixels at a time; any other strides give the same result, slowly.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from feedline._kernels.axes import Axes, Axis
from feedline._kernels.elements import (
    decode,
    encode,
    fence,
    gather,
    held_as,
    load_levels,
    store_past_cache,
    vector_of,
)
from feedline._kernels.jit import Kernel
from feedline._kernels.variants import variant
from feedline._kernels.vectors import (
    Value,
    Variable,
    constant,
    elementwise,
    int64,
    load,
    loop,
    minimum,
    select,
    store,
    when,
)

BLOCK = 16
LARGEST_GROUP = 4


class Form(NamedTuple):
    source: str  # NumPy's names of the types
    target: str
    affine: str = ""  # the type in which `(x - mean) * scale + shift` is computed, if it is
    truncate: bool = False  # rather than round to integers
    group: int = 1  # channels that move together
    padding: int = 0  # channels of zeros that follow them in the target
    source_interleaved: bool = False
    target_interleaved: bool = False
    source_reversed: bool = False  # its interleaved channels run backwards
    source_repeats: bool = False  # one pixel stands for a whole row


def converter(form: Form) -> Kernel:
    return variant(_convert, form, 2)


def _convert(
    form: Form,
    source: Value,
    target: Value,
    geometry: Value,
    table: Value,
    rank: Value,
    group_axis: Value,
    x_axis: Value,
    row_axis: Value,
    channel_axis: Value,
    has_flips: Value,
    stream: Value,
) -> None:
    """See `Axes` for the geometry. With `has_flips`, a flag per axis follows it.

    `table` has a mean, scale and shift per index of `channel_axis`, which is neither x nor the rows.
    `stream` says that the target is too large to stay in the cache.
    """
    corner = Variable(source)
    with loop(geometry, geometry + 8 * rank * has_flips, 8) as cell, when(load(cell + 24 * rank, int64) != 0):
        stride = load(cell + 8 * rank, int64)
        corner.value += (load(cell, int64) - 1) * stride
        store(cell + 8 * rank, -stride)
    axes = Axes(geometry, rank, (group_axis, x_axis, row_axis))
    group, x, rows = axes.inner
    joined = (rows.source == x.size * x.source) & (rows.target == x.size * x.target)
    x = x._replace(size=select(joined, x.size * rows.size, x.size))
    rows = rows._replace(size=select(joined, 1, rows.size))
    target_bits = Variable(target | rows.target)
    with axes.each_outer() as (_, outer):
        target_bits.value |= outer.target
    copier = _PlaneCopier(form, group, x, rows, select(stream != 0, target_bits.value, 1))
    with axes.each_plane(corner.value, target, channel_axis) as (start, to, channel):

        def terms(member: Value | int) -> list[Value]:
            if not form.affine:
                return []
            size = np.dtype(form.affine).itemsize
            cell = table + 3 * size * select(
                channel_axis < 0, 0, channel + member * (channel_axis == group_axis).to(int64)
            )
            return [load(cell + term * size, held_as(form.affine)) for term in range(3)]

        copier.copy(start, to, terms)
    with when(copier.streams):
        fence()


class _PlaneCopier:
    """Emits the loops over rows, pixels and a group of channels."""

    def __init__(self, form: Form, group: Axis, x: Axis, rows: Axis, target_bits: Value) -> None:
        self.form, self.group, self.x, self.rows = form, group, x, rows
        self.channels = form.group + form.padding
        self.source_size, self.target_size = np.dtype(form.source).itemsize, np.dtype(form.target).itemsize
        self.source_pixel = self.source_size * (form.group if form.source_interleaved else 1)
        self.source_pixel *= not form.source_repeats
        self.target_pixel = self.target_size * (self.channels if form.target_interleaved else 1)
        fits = (x.size >= BLOCK) & (group.size == form.group) & (x.target == self.target_pixel)
        if form.source_interleaved:
            fits &= group.source == (-self.source_size if form.source_reversed else self.source_size)
        if form.target_interleaved:
            fits &= group.target == self.target_size
        elif self.channels > 1:
            target_bits |= group.target
        self.forward = fits & (x.source == self.source_pixel)
        self.backward = fits & (x.source == -self.source_pixel) & ~self.forward
        self.streams = (target_bits | x.size * self.target_pixel) & 15 == 0

    def copy(self, source: Value, target: Value, terms_of: Callable[[Value | int], list[Value]]) -> None:
        x, rows = self.x, self.rows
        for mirrored, applies in enumerate((self.forward, self.backward)):
            with when(applies):
                terms = [terms_of(member) for member in range(self.form.group)]
                with loop(0, rows.size) as row, loop(0, x.size, BLOCK) as start:
                    start = minimum(start, x.size - BLOCK)  # the last block overlaps the one before it
                    first = (-start - (BLOCK - 1) if mirrored else start) * self.source_pixel
                    to = target + row * rows.target + start * self.target_pixel
                    self._block(source + row * rows.source + first, to, terms, bool(mirrored))
        with when(~(self.forward | self.backward)):
            self._copy_slowly(source, target, terms_of)

    def _copy_slowly(self, source: Value, target: Value, terms_of: Callable[[Value], list[Value]]) -> None:
        form, group, x, rows = self.form, self.group, self.x, self.rows
        with loop(0, rows.size) as row:
            source, target = source + row * rows.source, target + row * rows.target
            with loop(0, group.size) as member:
                terms = terms_of(member)
                with loop(0, x.size) as at:
                    bits = load(source + member * group.source + at * x.source, held_as(form.source))
                    store(target + member * group.target + at * x.target, self._element(bits, terms))
            with loop(group.size, group.size + form.padding) as member, loop(0, x.size) as at:
                store(target + member * group.target + at * x.target, constant(0, held_as(form.target)))

    def _element(self, bits: Value, terms: list[Value]) -> Value:
        form = self.form
        if form.source == form.target and not terms:
            return bits
        value = decode(bits, form.source)
        if terms:
            mean, scale, shift = terms
            value = value.to(mean.dtype) - mean
            value = elementwise("fmuladd", value, value.like(scale), value.like(shift))
        return encode(value, form.target, form.truncate)

    def _block(self, source: Value, target: Value, terms: list[list[Value]], mirrored: bool) -> None:
        form, lanes = self.form, 0 if self.form.source_repeats else BLOCK
        source -= (form.group - 1) * self.source_size * form.source_reversed
        step = BLOCK * self.source_size if form.source_interleaved else self.group.source
        loaded = [load(source + part * step, held_as(form.source), lanes) for part in range(form.group)]
        loaded = [each.spread(BLOCK) for each in loaded] if form.source_repeats else loaded

        def pick(lanes: list[int]) -> Value:
            if form.source == "uint8" and form.source_interleaved and form.affine:
                return load_levels(source, lanes, form.group, BLOCK * form.group)
            return gather(loaded, lanes)

        results = [self._part(pick, terms, part, mirrored) for part in range(self.channels)]
        step = BLOCK * self.target_size if form.target_interleaved else self.group.target
        for applies, put in ((self.streams, store_past_cache), (~self.streams, store)):
            with when(applies):
                for part, result in enumerate(results):
                    put(target + part * step, result)

    def _part(
        self, pick: Callable[[list[int]], Value], terms: list[list[Value]], part: int, mirrored: bool
    ) -> Value:
        """The `part`th vector that a block puts into the target."""
        form = self.form
        if form.target_interleaved:
            cells = [divmod(part * BLOCK + lane, self.channels) for lane in range(BLOCK)]
        else:
            cells = [(lane, part) for lane in range(BLOCK)]
        padded = [channel >= form.group for _, channel in cells]
        if all(padded):
            return constant(0, held_as(form.target), BLOCK)
        cells = [(BLOCK - 1 - x if mirrored else x, min(channel, form.group - 1)) for x, channel in cells]
        places = range(form.group)[:: -1 if form.source_reversed else 1]
        lanes = [x * form.group + places[c] if form.source_interleaved else c * BLOCK + x for x, c in cells]
        patterns = [vector_of([terms[c][term] for _, c in cells]) for term in range(len(terms[0]))]
        result = self._element(pick(lanes), patterns)
        if not any(padded):
            return result
        zeros = constant(0, result.dtype, BLOCK)
        return gather([result, zeros], [lane + BLOCK * zero for lane, zero in enumerate(padded)])
