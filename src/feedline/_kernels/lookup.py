"""Tables that map integers to other values, and histogram equalisation, which makes its own."""

from functools import reduce
from operator import xor

import numpy as np

from feedline._kernels.elements import held_as, name_of
from feedline._kernels.jit import Kernel
from feedline._kernels.runs import each_block
from feedline._kernels.variants import variant
from feedline._kernels.vectors import (
    Value,
    Variable,
    call_llvm,
    concatenate,
    constant,
    elementwise,
    float32,
    has_feature,
    int8,
    int32,
    int64,
    load,
    loop,
    maximum,
    minimum,
    repeat,
    select,
    store,
    uint8,
    uint32,
    uint64,
    when,
)

_HISTOGRAMS = 6  # filled in turn, since counting twice in one cell waits for the store
_HISTOGRAM_BYTES = 256 * 4
EQUALIZER_WORK = _HISTOGRAMS * _HISTOGRAM_BYTES + 3 * 256


def looker(source: np.dtype, itemsize: int) -> Kernel:
    """Keys of one byte index the table by their bits. Wider ones past its `last` entry get that one."""
    return variant(_look_up, ("uint8" if source.itemsize == 1 else name_of(source), itemsize), 2)


def equalizer() -> Kernel:
    return variant(_equalize, None, 3)


def _look_up(
    form: tuple[str, int], source: Value, target: Value, table: Value, last: Value, count: Value
) -> None:
    keys, size = form
    if form == ("uint8", 1):
        map_bytes(source, target, [table], count)
        return
    key_size, lanes = np.dtype(keys).itemsize, 16
    with each_block(count, lanes, source, key_size, target, size) as (_, start, to):
        for lane in range(lanes):
            key = load(start + lane * key_size, held_as(keys)).to(int64)
            if key_size > 1:
                key = minimum(key.to(uint64), last.to(uint64)).to(int64)
            store(to + lane * size, load(table + key * size, held_as(f"uint{8 * size}")))


def map_bytes(source: Value, target: Value, tables: list[Value], count: Value) -> None:
    """Consecutive bytes use the tables in turn."""
    if has_feature("avx512vbmi"):
        _map_by_permutes(source, target, tables, count)
    elif has_feature("avx2") and len(tables) == 1:
        _map_by_shuffles(source, target, tables[0], count)
    else:
        with each_block(count, 8 * len(tables), source, 1, target, 1) as (_, start, to):
            for lane, table in enumerate(8 * tables):
                store(to + lane, load(table + load(start + lane, uint8).to(int64), uint8))


def map_channels(source: Value, target: Value, tables: Value, count: Value, channels: Value) -> None:
    """For 1 or 3 interleaved channels, whose tables follow each other."""
    for period in (1, 3):
        with when(channels == period):
            map_bytes(source, target, [tables + 256 * turn for turn in range(period)], count)


def _map_by_shuffles(source: Value, target: Value, table: Value, count: Value) -> None:
    """A shuffle looks up 16 entries, and gives 0 for a negative key.

    So each half of the table is eight rows, each held as its difference from the one before. A key collects
    those up to its own row, and is negative from then on.
    """
    rows = [concatenate(*[load(table + 16 * row, int8, 16)] * 2) for row in range(16)]
    changes = [row ^ rows[number - 1] if number % 8 else row for number, row in enumerate(rows)]
    with each_block(count, 32, source, 1, target, 1) as (_, start, to):
        keys, found = load(start, int8, 32), []
        for number, change in enumerate(changes):
            own = elementwise("ssub.sat", keys ^ -128 * (number // 8), keys.like(16 * (number % 8)))
            found.append(call_llvm("llvm.x86.avx2.pshuf.b", int8, 32, change, own))
        store(to, reduce(xor, found))


def _map_by_permutes(source: Value, target: Value, tables: list[Value], count: Value) -> None:
    period = len(tables)
    quarters = [[load(table + 64 * part, uint8, 64) for part in range(4)] for table in tables]

    def mapped(keys: Value, parts: list[Value]) -> Value:
        name = "llvm.x86.avx512.vpermi2var.qi.512"
        low, high = (call_llvm(name, uint8, 64, parts[at], keys, parts[at + 1]) for at in (0, 2))
        return select(keys < 128, low, high)

    with each_block(count, 64 * period, source, 1, target, 1) as (_, start, to):
        for first in range(0, 64 * period, 64):
            keys = load(start + first, uint8, 64)
            turns = constant([(first + lane) % period for lane in range(64)], uint8)
            result = mapped(keys, quarters[0])
            for turn in range(1, period):
                result = select(turns == turn, mapped(keys, quarters[turn]), result)
            store(to + first, result)


def tally(histogram: Value, level: Value) -> None:
    """Adds one to a histogram of uint32."""
    cell = histogram + 4 * level.to(int64)
    store(cell, load(cell, uint32) + 1)


def clear(start: Value, size: int) -> None:
    """Zeroes a multiple of 64 bytes."""
    with loop(start, start + size, 64) as at:
        store(at, constant(0, uint8, 64))


def _equalize(
    _: None, source: Value, target: Value, work: Value, planes: Value, pixels: Value, channels: Value
) -> None:
    """Each plane has 1 or 3 interleaved channels."""
    size, tables = pixels * channels, work + _HISTOGRAMS * _HISTOGRAM_BYTES
    with loop(0, planes * size, maximum(size, 1)) as offset:
        _count(source + offset, size, work)
        with loop(0, channels) as turn:
            histogram = work + turn * _HISTOGRAM_BYTES
            _merge(histogram, tables, channels * _HISTOGRAM_BYTES)
            _flattening_table(histogram, pixels, tables + 256 * turn)
        map_channels(source + offset, target + offset, tables, size, channels)


def _count(source: Value, size: Value, histograms: Value) -> None:
    clear(histograms, _HISTOGRAMS * _HISTOGRAM_BYTES)
    step = 2 * _HISTOGRAMS
    whole = size - size % step
    with loop(source, source + whole, step) as at:
        for lane, level in enumerate([load(at + lane, uint8) for lane in range(step)]):
            tally(histograms + lane % _HISTOGRAMS * _HISTOGRAM_BYTES, level)
    with loop(whole, size) as at:
        tally(histograms + at % _HISTOGRAMS * _HISTOGRAM_BYTES, load(source + at, uint8))


def _merge(first: Value, end: Value, step: Value) -> None:
    with loop(first + step, end, step) as other, loop(0, _HISTOGRAM_BYTES, 64) as at:
        store(first + at, load(first + at, uint32, 16) + load(other + at, uint32, 16))


def _flattening_table(histogram: Value, pixels: Value, table: Value) -> None:
    """The darkest level that occurs becomes 0, and the others rise with their share of the other pixels."""
    darkest = Variable(0)
    with repeat(lambda: (darkest.value < 255) & (load(histogram + 4 * darkest.value, uint32) == 0)):
        darkest.value += 1
    others = pixels - load(histogram + 4 * darkest.value, uint32).to(int64)
    scale, below = 255.0 / maximum(others, 1).to(float32), Variable(0)
    with loop(0, 256) as level:
        below.value += select(level > darkest.value, load(histogram + 4 * level, uint32).to(int64), 0)
        spread = elementwise("rint", below.value.to(float32) * scale).to(int32)
        store(table + level, select(others == 0, level.to(int32), spread).saturate(uint8))
