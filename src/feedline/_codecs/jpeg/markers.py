"""Reading the segments of a file that cannot be trusted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from feedline._kernels import vectors as v
from feedline._kernels.vectors import Value

SOF0, SOF1, SOF2, DHT, RST0, EOI, SOS, DQT, DRI = 0xC0, 0xC1, 0xC2, 0xC4, 0xD0, 0xD9, 0xDA, 0xDB, 0xDD
APP0, APP1, APP14, COMMENT = 0xE0, 0xE1, 0xEE, 0xFE
DC_SLOTS, AC_SLOTS, SLOTS = 4, 8, 12  # tables as a file numbers them, after four quantisers

Require = Callable[..., None]


@contextmanager
def attempt() -> Iterator[Require]:
    """Gives `require(*conditions)`, which jumps to the end of the block unless they all hold."""
    end = v.builder().append_basic_block("attempted")

    def require(*conditions: Value) -> None:
        for condition in conditions:
            with v.when(~condition, likely=False):
                v.builder().branch(end)

    yield require
    v.builder().branch(end)
    v.builder().position_at_end(end)


def byte(address: Value) -> Value:
    return v.load(address, v.uint8).to(v.int64)


def number(address: Value, dtype: Any = v.uint16, is_big_endian: Value | None = None) -> Value:
    stored = v.load(address, dtype)
    swapped = v.elementwise("bswap", stored)
    return (swapped if is_big_endian is None else v.select(is_big_endian, swapped, stored)).to(v.int64)


def read_segment(at: Value, end: Value, require: Require) -> tuple[Value, Value, Value]:
    """The marker, and the start and size of its content. A fill byte is the marker 0xFF, of size -3."""
    require(at + 4 <= end)
    marker, start = byte(at + 1), at + 4
    size = v.select(marker == 0xFF, -3, number(at + 2) - 2)
    require(byte(at) == 0xFF, (size >= 0) | (marker == 0xFF), start + size <= end)
    return marker, start, size


def is_metadata(marker: Value) -> Value:
    return (marker >> 4 == APP0 >> 4) | (marker >= COMMENT)


def note_tables(slots: Value, start: Value, end: Value, is_huffman: Value, require: Require) -> None:
    """Puts the address of each table of a segment in its slot."""
    at = v.Variable(start)
    with v.repeat(lambda: at.value < end):
        require(at.value + 17 <= end)
        name, counts = byte(at.value), v.load(at.value + 1, v.uint8, 16).to(v.uint16)
        symbols = v.call_llvm("llvm.vector.reduce.add.v16i16", v.uint16, 0, counts).to(v.int64)
        size = v.select(is_huffman, 17 + symbols, 65)
        require(name & v.select(is_huffman, 0xEC, 0xFC) == 0, size <= 17 + 256, at.value + size <= end)
        v.store(slots + 8 * (v.select(is_huffman, DC_SLOTS + (name >> 2), 0) + (name & 3)), at.value + 1)
        at.value += size
