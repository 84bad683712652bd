"""Huffman decoding of several bit streams at once, without any branch that depends on the data.

One stream is a chain of dependent loads, which leaves most of a core idle; `LANES` of them fill it.
A lane is three registers: the position `bit`, a `state` and the offset `out`.

An entry of a code's table has minus the bits used, an advance, and a bias that turns those bits into the
coefficient. The index includes the coefficient's first bit, which is why one addition is enough.

A state is a block of the MCU and a place in it. It gives the table to use, the state from which the
advance counts, where the coefficient just read belongs, and how far `out` then moves. Per block:

    0-63     the next coefficient is this one
    64-127   the block is complete; otherwise like state 0 of the next block
    128-191  like 0-63, after the first table met a long code
    192-255  dead, after a code that does not exist

A table is known by one number, whose low six bits are also the shift that makes its index.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from feedline._codecs.jpeg import workspace as w
from feedline._codecs.jpeg.idct import POSITIONS
from feedline._codecs.jpeg.job import Job, Stages
from feedline._codecs.jpeg.workspace import (
    AC_BITS,
    AC_TABLE,
    DC_BITS,
    DC_TABLE,
    IDLE_TABLE,
    LONG_AC_TABLE,
    LONG_DC_TABLE,
    MAGNITUDES,
    QUANTISERS,
    SKIP_TABLE,
    STATE_COUNT,
    STATE_FIELDS,
    STATE_SKIP_TABLES,
    STATE_TABLES,
    TABLES,
    TABLES_SIZE,
    Lane,
)
from feedline._core.once import once
from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel
from feedline._kernels.memory import copy_bytes, i64, put_i64, put_u16, u8
from feedline._kernels.vectors import Value, emitted

DONE, LONG, DEAD, IDLE = 64, 128, 192, 6 * 256
_BASE, _ENTER, _LEAVE, _COUNT = (STATE_FIELDS + 4 * STATE_COUNT * field for field in range(4))
_LONG_ENTRY, _DEAD_ENTRY = LONG << 8, DEAD << 8 | 255
_SKEW = -1  # from a table's number to its first entry, which aligns the entries that are used most
_SKIP_REACH = 8  # coefficients that a skipping entry may pass before its last symbol


@once
def state_fields(blocks: int) -> np.ndarray:
    """The fields that depend only on the number of blocks in an MCU."""
    fields = np.zeros((4, STATE_COUNT), np.int32)
    base, enter, leave, count = fields[:, : 256 * blocks].reshape(4, blocks, 4, 64).swapaxes(1, 2)
    block, place = np.ogrid[:blocks, :64]
    base[0], enter[0] = 256 * block + place, POSITIONS[place - 1]
    base[1], enter[1], count[1] = 256 * ((block + 1) % blocks), POSITIONS[63], 4
    base[2], enter[2] = base[0], w.TRASH - w.BUFFERS
    base[3] = base[0] + DEAD
    leave[:] = -enter
    leave[1::2] += 128  # a dead lane moves on too, so that it reaches its end
    fields[:3, IDLE] = IDLE, w.TRASH - w.BUFFERS, w.BUFFERS - w.TRASH
    return fields


@emitted
def _fill(address: Value, count: Value, entry: Value) -> None:
    """May write seven entries too many, so tables are filled from the front."""
    with v.loop(address, address + 4 * count, 32) as at:
        v.store(at, entry.to(v.int32).spread(8))


@emitted
def _build_table(source: Value, end: Value, bits: Value, table: Value, second: Value, sizes: Value) -> Value:
    """Returns the number of the table of long codes, or 0 if the code is no valid one."""
    first, second = table + (64 - bits + _SKEW), second + (47 + _SKEW)
    is_ac, coarse = bits == AC_BITS, 17 - bits
    symbol, position, first_long = v.Variable(source + 16), v.Variable(0), v.Variable(0)  # of 2**17
    end = v.minimum(end, source + 16 + v.select(is_ac, 256, 16))
    with v.loop(1, 17) as length:
        is_long, half = length >= bits, 1 << 16 - length
        first_long.value = v.select(length == bits, position.value, first_long.value)
        stop = symbol.value + v.load(source + length - 1, v.uint8)
        after = position.value + 2 * half * (stop - symbol.value)
        with v.when((stop > end) | (after >= 1 << 17), likely=False):
            position.value = 1 << 17
        with v.loop(symbol.value, v.select(position.value < 1 << 17, stop, 0)) as at:
            value = v.load(at, v.uint8).to(v.int64)
            run, size = value >> 4, value & 15
            advance = v.select((size == 0) & (run != 15) & is_ac, DONE, run + 1)
            exists = v.select(is_ac, size <= 10, value <= 11)
            entry = -(length + size) & 255 | advance << 8 | -(position.value >> 17 - length << size) << 16
            short = first + 4 * (position.value >> coarse)
            target = v.select(is_long, second + 4 * (position.value - first_long.value), short)
            count = v.select(is_long, half, half >> coarse)
            _fill.emit(target, count, v.select(exists, entry - ((1 << size) - 1 << 16), _DEAD_ENTRY))
            _fill.emit(target + 4 * count, count, v.select(exists, entry, _DEAD_ENTRY))
            marks = sizes + (position.value >> coarse)
            with v.loop(marks, marks + v.select(is_long, 0, 2 * count), 32) as mark:
                v.store(mark, size.to(v.uint8).spread(32))
            position.value += 2 * half
        symbol.value = stop
    is_valid, position, first_long = position.value < 1 << 17, position.value, first_long.value
    with v.when(is_valid):
        start, stop = first_long >> coarse, (position - 1 >> coarse) + 1
        _fill.emit(second + 4 * (position - first_long), (stop << coarse) - position, v.constant(_DEAD_ENTRY))
        _fill.emit(first + 4 * start, stop - start, v.constant(_LONG_ENTRY))
        _fill.emit(first + 4 * stop, (1 << bits) - stop, v.constant(_DEAD_ENTRY))
    return v.select(is_valid, second - _SKEW - 4 * first_long, 0)


@emitted
def _build_skip_table(table: Value, skip: Value, sizes: Value) -> None:
    """Like an AC table without values, but an entry covers up to three symbols where its bits show them."""
    table, skip = (each + (64 - AC_BITS + _SKEW) for each in (table, skip))
    with v.loop(0, 1 << AC_BITS) as index:
        used = -v.load(table + 4 * index, v.int8).to(v.int64)
        advance = v.load(table + 4 * index + 1, v.uint8).to(v.int64)
        for _ in range(2):
            following = index << used & (1 << AC_BITS) - 1
            more_used = used - v.load(table + 4 * following, v.int8)
            more = v.load(table + 4 * following + 1, v.uint8).to(v.int64)
            is_shown = more_used - v.load(sizes + following, v.uint8) <= AC_BITS
            joins = is_shown & (advance <= _SKIP_REACH) & (more <= DONE)
            used, advance = v.select(joins, more_used, used), advance + v.select(joins, more, 0)
        v.store(skip + 4 * index, (-used & 255 | advance << 8).to(v.int32))


@emitted
def _set_tables(states: Value, first: Value, count: Value, table: Value) -> None:
    """May set three states too many."""
    with v.loop(first, first + count, 4) as state:
        v.store(states + 8 * state, table.spread(4))


@Kernel
def prepare(address: int, work: int, stages: int, to_survey: int) -> int:
    """Builds the tables and states. Returns whether the file's codes are valid."""
    job = Job(address)
    luma_blocks, end = job.luma_across * job.luma_down, job.data + job.size
    copy_bytes(work + STATE_FIELDS, i64(Stages(stages).states + 8 * job.blocks), 16 * STATE_COUNT)
    idle = work + IDLE_TABLE + 63
    put_i64(idle + _SKEW, 0)
    dc = ac = long_dc = long_ac = skip = 0
    for block in range(job.blocks):
        n = max(block - luma_blocks + 1, 0)
        tables = work + TABLES + n * TABLES_SIZE
        if block == 0 or n:
            for place in range(64):
                at = work + QUANTISERS + 256 * n + u8(Stages(stages).positions + place)
                at += u8(Stages(stages).positions + place) & 112  # each vector is there twice
                put_u16(at, u8(i64(job.quantisers + 8 * n) + place))
                put_u16(at + 16, u8(i64(job.quantisers + 8 * n) + place))
            for is_ac in range(2):
                source = (job.ac_tables if is_ac else job.dc_tables) + 8 * n
                if n and i64(source) == i64(source - 8):
                    continue
                bits = AC_BITS if is_ac else DC_BITS
                table = tables + (AC_TABLE if is_ac else DC_TABLE)
                second = tables + (LONG_AC_TABLE if is_ac else LONG_DC_TABLE)
                second = _build_table(i64(source), end, bits, table, second, work + MAGNITUDES)
                if second == 0:
                    return 0
                if not is_ac:
                    dc, long_dc = table + 64 - bits, second
                    continue
                ac, long_ac, skip = table + 64 - bits, second, table + 64 - bits
                if to_survey > 1:
                    _build_skip_table(table, tables + SKIP_TABLE, work + MAGNITUDES)
                    skip = tables + SKIP_TABLE + 64 - bits
        for skips in range(min(to_survey, 1) + 1):
            states = work + (STATE_SKIP_TABLES if skips else STATE_TABLES)
            _set_tables(states, 256 * ((block or job.blocks) - 1) + DONE, 64, dc)
            _set_tables(states, IDLE, 1, idle)
            states += 8 * 256 * block
            _set_tables(states, 0, 64, ac)
            _set_tables(states, 0, skips * (63 - _SKIP_REACH & -4), skip)
            _set_tables(states, LONG, 64, long_ac)
            _set_tables(states, DEAD, 64, idle)
            put_i64(states, dc)
            put_i64(states + 8 * LONG, long_dc)
    return 1


def _word_at(work: Value, bit: Value) -> Value:
    """At least 57 bits of the stream, which are enough for any two entries."""
    word = v.elementwise("bswap", v.load(work + w.STREAM + (bit >> 3), v.uint64))
    return word << (bit & 7)


def _entry(table: Value, word: Value) -> Value:
    return table + 4 * (word >> (table & 63)).to(v.int64) + _SKEW


def _field(work: Value, field: int, state: Value) -> Value:
    return v.load(work + field + 4 * state.to(v.int64), v.uint32)


def _value(entry: Value, word: Value, minus_bits: Value) -> Value:
    return (word >> (minus_bits & 63)).to(v.int16) + v.load(entry + 2, v.int16)


def _step(work: Value, tables: int, word: Value, state: Value) -> tuple[Value, Value, Value]:
    entry = _entry(v.load(work + tables + 8 * state.to(v.int64), v.int64), word)
    state = _field(work, _BASE, state) + v.load(entry + 1, v.uint8)
    return entry, v.load(entry, v.int8).to(v.int64), state


_Registers = tuple[Value, Value, Value]


def _decode_symbol(work: Value, word: Value, bit: Value, state: Value, out: Value) -> _Registers:
    entry, minus_bits, state = _step(work, STATE_TABLES, word, state)
    out += _field(work, _ENTER, state)
    v.store(work + out, _value(entry, word, minus_bits))
    return bit - minus_bits, state, out + _field(work, _LEAVE, state)


def _skip_symbols(work: Value, word: Value, bit: Value, state: Value, out: Value) -> _Registers:
    """Leaves at `out` the position at which each block ends."""
    _, minus_bits, state = _step(work, STATE_SKIP_TABLES, word, state)
    bit -= minus_bits
    v.store(work + out, bit.to(v.uint32))
    return bit, state, out + _field(work, _COUNT, state)


def _run(work: Value, step: Callable[..., _Registers], goes_on: Callable[..., Value]) -> None:
    lanes = [Lane.emit(work + w.LANE_RECORDS + n * w.LANE_SIZE) for n in range(w.LANES)]
    registers = [
        [*map(v.Variable, (lane.bit, lane.state.to(v.uint32), lane.out.to(v.uint32)))] for lane in lanes
    ]
    with v.repeat(lambda: goes_on(lanes, [out.value for _, _, out in registers])):
        for bit, state, out in registers:
            word = _word_at(work, bit.value)
            middle = step(work, word, bit.value, state.value, out.value)
            word <<= middle[0] - bit.value & 63
            bit.value, state.value, out.value = step(work, word, *middle)
    for lane, (bit, state, out) in zip(lanes, registers, strict=True):
        lane.bit, lane.state, lane.out = bit.value, state.value, out.value


@emitted
def decode_until_full(work: Value) -> None:
    """Runs until a lane has reached its `end`, which it may pass by one symbol."""

    def goes_on(lanes: list[Any], outs: list[Value]) -> Value:
        room = [out - lane.end for lane, out in zip(lanes, outs, strict=True)]
        total = room[0]
        for each in room[1:]:
            total &= each
        return total.to(v.int32) < 0

    _run(work, _decode_symbol, goes_on)


@emitted
def skip_for(work: Value, iterations: Value) -> None:
    left = v.Variable(iterations)

    def goes_on(*_: object) -> Value:
        left.value -= 1
        return left.value >= 0

    _run(work, _skip_symbols, goes_on)


@emitted
def dc_difference(work: Value, block: Value, bit: Value) -> Value:
    """The first coefficient of a block that starts at `bit`."""
    word, states = _word_at(work, bit), work + STATE_TABLES + 8 * 256 * block
    entry = v.Variable(_entry(v.load(states, v.int64), word))
    with v.when(v.load(entry.value + 1, v.uint8) == LONG, likely=False):
        entry.value = _entry(v.load(states + 8 * LONG, v.int64), word)
    return _value(entry.value, word, v.load(entry.value, v.int8).to(v.int64)).to(v.int64)
