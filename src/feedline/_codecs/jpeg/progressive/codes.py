"""The Huffman table of a scan, and a reader of its symbols.

An entry has the bits that a symbol uses with its value (8 bits), its run of zeros plus one (8), and the mask
of its value (16). An entry of 0 stands for the long codes, which follow in a list of (end of range, entry).
"""

from typing import NamedTuple

from feedline._codecs.jpeg.markers import Require, byte
from feedline._codecs.jpeg.stream import word_at
from feedline._codecs.jpeg.workspace import CODE_BITS, LONG_CODES
from feedline._kernels import vectors as v
from feedline._kernels.vectors import Value

# Advances with a meaning. The first overshoots any band, so a bad code needs no test of its own.
INVALID, END_OF_BAND = 64, 128
_INVALID_ENTRY = 1 | INVALID << 8
_WHOLE = 1 << 16


def _entry(length: Value, symbol: Value, is_dc: Value, largest: Value) -> Value:
    run, size = symbol >> 4, symbol & 15
    is_end = ~is_dc & (size == 0) & (run != 15)
    bits = v.select(is_end, run, size)
    entry = length + bits | v.select(is_end, END_OF_BAND, run + 1) << 8 | (1 << bits) - 1 << 16
    return v.select(size <= largest, entry, _INVALID_ENTRY)


def build_codes(source: Value, table: Value, is_dc: Value, largest: Value, require: Require) -> None:
    """Values of more than `largest` bits are invalid."""

    def fill(start: Value, stop: Value, entry: Value) -> None:  # it may write seven entries too many
        with v.loop(table + 4 * (start >> 16 - CODE_BITS), table + 4 * (stop >> 16 - CODE_BITS), 32) as at:
            v.store(at, entry.to(v.uint32).spread(8))

    symbols, position, listed = v.Variable(source + 16), v.Variable(0), v.Variable(table + LONG_CODES)
    with v.loop(1, 17) as length:
        first, count, share = symbols.value, byte(source + length - 1), _WHOLE >> length
        require(position.value + count * share < _WHOLE)  # no code is all ones
        with v.when(length == CODE_BITS + 1):
            fill(position.value, v.constant(_WHOLE), v.constant(0))
        symbols.value += count
        with v.loop(first, first + count) as at:
            require(~is_dc | (byte(at) <= 15))
            entry = _entry(length, byte(at), is_dc, largest)
            position.value += share
            with v.when(length <= CODE_BITS):
                fill(position.value - share, position.value, entry)
            with v.when(length > CODE_BITS):
                v.store(listed.value, position.value | entry << 32)
                listed.value += 8
    v.store(listed.value, v.constant(_WHOLE | _INVALID_ENTRY << 32))


class Symbol(NamedTuple):
    used: Value
    advance: Value
    ones: Value  # the mask of its value
    raw: Value

    @property
    def value(self) -> Value:
        return v.select(2 * self.raw > self.ones, self.raw, self.raw - self.ones)


class Reader:
    """A position in the stream.

    A symbol is looked up in what is left of the word before, which need not wait for the next to be loaded.
    """

    MOST_SKIPPED = 57 - CODE_BITS

    def __init__(self, work: Value, bit: Value) -> None:
        self._work, self.bit = work, v.Variable(bit)
        self.word = v.Variable(word_at(work, bit))
        self._ahead = v.Variable(self.word.value)

    def symbol(self, table: Value) -> Symbol:
        """The next one, which is not skipped yet."""
        word = self.word.value
        entry = v.Variable(v.load(table + 4 * (self._ahead.value >> 64 - CODE_BITS).to(v.int64), v.uint32))
        with v.when(entry.value == 0, likely=False):
            at = v.Variable(table + LONG_CODES)
            with v.repeat(lambda: v.load(at.value, v.uint32) <= word >> 48):
                at.value += 8
            entry.value = v.load(at.value + 4, v.uint32)
        fields = entry.value.to(v.int64)
        used, ones = fields & 255, fields >> 16
        return Symbol(used, fields >> 8 & 255, ones, (word >> (-used & 63)).to(v.int64) & ones)

    def skip(self, count: Value) -> None:
        """At most `MOST_SKIPPED` bits."""
        self._ahead.value = self.word.value << (count & 63)
        self.bit.value += count
        self.word.value = word_at(self._work, self.bit.value)

    def jump(self, count: Value) -> None:
        """Any number of bits."""
        self.bit.value += count
        self._ahead.value = self.word.value = word_at(self._work, self.bit.value)

    def whole_word(self, offset: Value | int = 0) -> Value:
        """All 64 bits from `offset` bits further on."""
        bit = self.bit.value + offset
        return word_at(self._work, bit) | word_at(self._work, bit + 32) >> 32
