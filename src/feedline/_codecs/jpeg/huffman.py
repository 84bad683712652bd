"""The tables and states that drive Huffman decoding, which then needs no branch that depends on the data.

An entry of a table stands for one symbol or two. It has minus the bits that they use, how far they advance
in the block, and a bias that turns those bits into the last one's coefficient. The index includes that
coefficient's first bit, which is why one addition is enough. A leading symbol is one without a run of zeros,
and its coefficient is in the entry as it is.

A table is known by one number, whose low six bits are also the shift that makes its index.

A state is a block of the MCU and a place in it. It gives the table to use, the state from which the advance
counts, where the coefficient just read belongs, and where the next place is. Each block has these:

    0-63     the next place is this one
    64-127   the block is complete; otherwise like state 0 of the next block
    128-191  like 0-63, after the first table has met a long code
    192-255  dead, after a code that does not exist
"""

import numpy as np

from feedline._codecs.jpeg import workspace as w
from feedline._codecs.jpeg.idct import POSITIONS
from feedline._codecs.jpeg.job import Job, Stages, element
from feedline._codecs.jpeg.markers import EOI
from feedline._core.once import once
from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel
from feedline._kernels.memory import call, copy_bytes, i64, put_u32, u8, u32
from feedline._kernels.vectors import Value, emitted

DONE, LONG, DEAD, IDLE = 64, 128, 192, 6 * 256
BASE, ENTER, LEAVE, LISTED = (w.STATE_FIELDS + 4 * w.STATE_COUNT * field for field in range(4))
_FIELDS_SIZE = 16 * w.STATE_COUNT

# An entry's bytes: minus the bits, the advance, two of bias, two of leading coefficient, and one unused.
# The last holds the bits that it takes to find the entry.
_LONG_ENTRY, _DEAD_ENTRY = 64 << 56 | LONG << 8, 64 << 56 | DEAD << 8 | 255
SKEW = 64 - w.AC_BITS & 7  # a table starts this far before its number, which aligns the AC entries
_LONG_BITS = 17
_WORTH_PAIRS = 1 << 13  # bytes of a file


@once
def state_fields(blocks: int) -> np.ndarray:
    """The fields that depend only on the number of blocks in an MCU."""
    fields = np.zeros((4, w.STATE_COUNT), np.int32)
    base, enter, leave, listed = fields[:, : 256 * blocks].reshape(4, blocks, 4, 64).swapaxes(1, 2)
    block, place = np.ogrid[:blocks, :64]
    base[0], enter[0], leave[0] = 256 * block + place, POSITIONS[place - 1], POSITIONS
    base[1], enter[1], leave[1], listed[1] = 256 * ((block + 1) % blocks), POSITIONS[63], 128, 4
    base[2], enter[2], leave[2] = base[0], POSITIONS, POSITIONS  # the next entry overwrites what this stores
    base[3], leave[3] = base[0] + DEAD, 128  # a dead lane moves on, so that it reaches its end
    leave -= enter
    fields[0, IDLE] = IDLE
    return fields


def _fill(address: Value, count: Value | int, word: Value | int) -> None:
    """May write three words too many, so tables are filled from the front."""
    with v.loop(address, address + 8 * count, 32) as at:
        v.store(at, address.like(word).spread(4))


def _build_table(source: Value, end: Value, is_ac: Value, table: Value, long_table: Value) -> Value:
    """Takes the numbers of both tables. Returns that of the second, moved to where its codes are, or 0."""
    first, second, coarse = table - SKEW, long_table - SKEW, (table & 63) - (64 - _LONG_BITS)
    bits, whole = _LONG_BITS - coarse, 1 << _LONG_BITS
    symbol, position, first_long = v.Variable(source + 16), v.Variable(0), v.Variable(0)
    is_legal = v.Variable(v.constant(True, v.boolean))
    end = v.minimum(end, source + 16 + v.select(is_ac, 256, 16))
    with v.loop(1, 17) as length:
        is_long, half = length >= bits, 1 << 16 - length
        first_long.value = v.select(length == bits, position.value, first_long.value)
        stop = symbol.value + v.load(source + length - 1, v.uint8)
        with v.when(
            (stop > end) | (position.value + 2 * half * (stop - symbol.value) >= whole), likely=False
        ):
            position.value = whole
        with v.loop(symbol.value, v.select(position.value < whole, stop, 0)) as at:
            value = v.load(at, v.uint8).to(v.int64)
            run, size = value >> 4, value & 15
            advance = v.select((size == 0) & (run != 15) & is_ac, DONE, run + 1)
            entry = -(length + size) & 255 | advance << 8 | length + v.minimum(size, 1) << 56
            bias = -(position.value >> _LONG_BITS - length << size)
            short = first + 8 * (position.value >> coarse)
            target = v.select(is_long, second + 8 * (position.value - first_long.value), short)
            count, exists = v.select(is_long, half, half >> coarse), v.select(is_ac, size <= 10, value <= 11)
            for side, each in enumerate((bias - (1 << size) + 1, bias)):
                _fill(
                    target + 8 * count * side,
                    count,
                    v.select(exists, entry | (each & 65535) << 16, _DEAD_ENTRY),
                )
            position.value += 2 * half
            is_legal.value &= is_ac | (value <= 15)
        symbol.value = stop
    used, long_start = position.value, first_long.value
    with v.when(used < whole):
        start, stop = long_start >> coarse, (used - 1 >> coarse) + 1
        _fill(second + 8 * (used - long_start), (stop << coarse) - used, _DEAD_ENTRY)
        _fill(first + 8 * start, stop - start, _LONG_ENTRY)
        _fill(first + 8 * stop, (1 << bits) - stop, _DEAD_ENTRY)
    return v.select((used < whole) & is_legal.value, long_table - 8 * long_start, 0)


def _build_pairs(singles: Value, pairs: Value) -> None:
    singles, pairs, index = singles - SKEW, pairs - SKEW, v.Variable(0)
    with v.repeat(lambda: index.value < 1 << w.AC_BITS):
        start = index.value
        entry = v.load(singles + 8 * start, v.int64)
        used = -entry.to(v.int8).to(v.int64)
        leads = ((entry >> 8 & 255) == 1) & (used <= w.AC_BITS - 2)
        spare = v.select(leads, w.AC_BITS - used, 0)
        v.store(pairs + 8 * start, entry)
        with v.when(leads):
            prefix = start >> spare
            lead = (prefix + (entry >> 16) & 65535) << 32 | 1 << 8
            with v.loop(0, 1 << spare) as rest:
                second = v.load(singles + 8 * (rest << used), v.int64)
                bias = (second >> 16) - (prefix << (-second & 63)) & 65535
                both = (second - used & 255) + (second & 0xFF00) + (bias << 16) + lead
                v.store(pairs + 8 * (start + rest), v.select(second >> 56 <= spare, both, entry))
        index.value = start + (1 << spare)


@emitted
def _build_states(address: Value, work: Value) -> Value:
    job = Job.emit(address)
    idle, is_valid = work + w.IDLE_TABLE + 63, v.Variable(1)
    _fill(idle - SKEW, 2, 0)
    numbers = work + w.TABLE_NUMBERS  # by component: DC, long DC, AC, long AC, pairs
    with v.loop(0, job.components) as n:
        own, tables = numbers + 40 * n, work + w.TABLES + n * w.TABLES_SIZE
        with v.loop(0, 2) as kind:
            is_ac = kind == 1
            source = v.select(is_ac, job.ac_tables, job.dc_tables) + 8 * n
            is_new = (n == 0) | (v.load(source, v.int64) != v.load(source - 8, v.int64))
            with v.when(~is_new):
                v.store(own + 16 * kind, v.load(own + 16 * kind - 40, v.int64, 2))
                v.store(own + 32, v.load(own - 8, v.int64))
            with v.when(is_new):
                table = tables + v.select(is_ac, w.AC_TABLE + 64 - w.AC_BITS, w.DC_TABLE + 64 - w.DC_BITS)
                long_table = tables + v.select(is_ac, w.LONG_AC_TABLE, w.LONG_DC_TABLE) + (64 - _LONG_BITS)
                long_table = _build_table(
                    v.load(source, v.int64), job.data + job.size, is_ac, table, long_table
                )
                is_valid.value = v.select(long_table == 0, 0, is_valid.value)
                v.store(own + 16 * kind, table)
                v.store(own + 16 * kind + 8, long_table)
                v.store(own + 32, table)
                with v.when(is_ac & (long_table != 0) & (job.size >= _WORTH_PAIRS)):
                    _build_pairs(table, table + (w.PAIR_TABLE - w.AC_TABLE))
                    v.store(own + 32, table + (w.PAIR_TABLE - w.AC_TABLE))

    states, luma_blocks = work + w.STATE_TABLES, job.luma_across * job.luma_down
    with v.loop(0, job.blocks) as block:
        own = numbers + 40 * v.maximum(block - luma_blocks + 1, 0)
        dc, long_dc, ac, long_ac, pairs = (element(own, n) for n in range(5))
        _fill(states + 8 * (256 * (v.select(block == 0, job.blocks, block) - 1) + DONE), 64, dc)
        for first, table in ((0, pairs), (LONG, long_ac), (DEAD, idle)):
            _fill(states + 8 * (256 * block + first), 64, table)
        for state, table in ((0, dc), (63, ac), (LONG, long_dc)):
            v.store(states + 8 * (256 * block + state), table)
    v.store(states + 8 * IDLE, idle)
    return is_valid.value


@Kernel
def prepare(address: int, work: int, stages: int) -> int:
    """Makes the stream, tables and states of a sequential file. Returns whether all is in order."""
    job, segments = Job(address), work + Job(address).segments
    count = (job.mcus - 1) // job.interval + 1
    put_u32(segments, 0)
    marker = call(Stages(stages).unstuff, (job.scan, job.data + job.size, work, segments, count))
    if marker == 0 or u8(marker + 1) != EOI:
        return 0
    job.bits, job.scans, job.places = u32(segments + 4 * count), 1, job.mcus
    copy_bytes(work + w.STATE_FIELDS, i64(Stages(stages).states + 8 * job.blocks), _FIELDS_SIZE)
    return _build_states(address, work)
