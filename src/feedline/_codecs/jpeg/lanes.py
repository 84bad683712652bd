"""The inner loops, which decode several bit streams at once.

One stream is a chain of dependent loads, which leaves most of a core idle. A lane is three numbers: the
position `bit`, a `state` of those that `huffman` explains, and the offset `out`. One word of the stream is
enough for any two entries.

The order of the statements, and what is kept in registers, were found by measuring.
"""

from typing import Any

from llvmlite import ir

from feedline._codecs.jpeg import workspace as w
from feedline._codecs.jpeg.huffman import BASE, ENTER, LEAVE, LISTED, LONG, SKEW
from feedline._codecs.jpeg.stream import word_at
from feedline._codecs.jpeg.workspace import Lane
from feedline._kernels import vectors as v
from feedline._kernels.vectors import Value, emitted


def _entry(work: Value, state: Value, word: Value) -> Value:
    table = v.load(work + w.STATE_TABLES + 8 * state.to(v.int64), v.int64)
    return table + 8 * (word >> (table & 63)).to(v.int64) - SKEW


def _field(work: Value, field: int, state: Value) -> Value:
    return v.load(work + field + 4 * state.to(v.int64), v.uint32)


def _coefficient(entry: Value, word: Value) -> Value:
    return (word >> (entry & 63)).to(v.int16) + (entry >> 16)


@emitted
def dc_difference(work: Value, block: Value, bit: Value) -> Value:
    """The first coefficient of a block that starts at `bit`."""
    word = word_at(work, bit)
    entry = v.Variable(v.load(_entry(work, 256 * block, word), v.uint32))
    with v.when(entry.value >> 8 & 255 == LONG, likely=False):
        entry.value = v.load(_entry(work, 256 * block + LONG, word), v.uint32)
    return _coefficient(entry.value, word).to(v.int64)


def _pinned(value: Value) -> Value:
    """Keeps LLVM from putting off or regrouping a sum, for which there are not enough registers."""
    kind = value.code.type
    return Value(v.builder().asm(ir.FunctionType(kind, [kind]), "", "=r,0", [value.code], True), value.dtype)


def _lanes(work: Value, count: int) -> list[Any]:
    return [Lane.emit(work + w.LANE_RECORDS + n * w.LANE_SIZE) for n in range(count)]


@emitted
def decode_until_full(work: Value) -> None:
    """Stores coefficients until a lane has reached its `end`, which it may pass by one symbol."""
    lanes = _lanes(work, w.LANES)
    registers = [
        [*map(v.Variable, (lane.bit, lane.state.to(v.uint32), word_at(work, lane.bit)))] for lane in lanes
    ]
    outs = v.Variable(0)
    with v.repeat(lambda: outs.value & w.FULL == 0):
        outs.value = 0
        for is_last in (False, True):
            for lane, (bit, state, word) in zip(lanes, registers, strict=True):
                address, out = _entry(work, state.value, word.value), lane.out.to(v.uint32)
                entry = v.load(address, v.uint32)
                v.store(work + out, v.load(address + 4, v.int16))
                state.value = _pinned(_field(work, BASE, state.value) + (entry >> 8 & 255))
                minus_bits, coefficient = entry.to(v.int8).to(v.int64), _coefficient(entry, word.value)
                bit.value = _pinned(bit.value - minus_bits)
                if not is_last:
                    word.value = _pinned(word.value << (-minus_bits & 63))
                out = (out & 0xFFFFFF80) + _field(work, ENTER, state.value)
                v.store(work + out, coefficient)
                lane.out = out = out + _field(work, LEAVE, state.value)
                if is_last:
                    word.value = _pinned(word_at(work, bit.value))
                    outs.value |= out
    for lane, (bit, state, _) in zip(lanes, registers, strict=True):
        lane.bit, lane.state = bit.value, state.value


@emitted
def skip_for(work: Value, iterations: Value) -> None:
    """Decodes no values, but lists at `out` the position at which each block ends."""
    lanes = _lanes(work, w.SURVEY_LANES)
    bits = [v.Variable(lane.bit) for lane in lanes]
    with v.loop(0, iterations):
        for lane, bit in zip(lanes, bits, strict=True):
            word, state, out = word_at(work, bit.value), lane.state.to(v.uint32), lane.out.to(v.uint32)
            for is_last in (False, True):
                address = _entry(work, state, word)
                minus_bits = v.load(address, v.int8).to(v.int64)
                state = _pinned(_field(work, BASE, state) + v.load(address + 1, v.uint8))
                bit.value = _pinned(bit.value - minus_bits)
                if not is_last:
                    word = _pinned(word << (-minus_bits & 63))
                v.store(work + out, bit.value.to(v.uint32))
                out = _pinned(out + _field(work, LISTED, state))
            lane.state, lane.out = state, out
    for lane, bit in zip(lanes, bits, strict=True):
        lane.bit = bit.value
