"""Vector loops over runs of any length, which touch no byte outside them."""

from collections.abc import Iterator
from contextlib import contextmanager

from llvmlite import ir
from numba.core import cgutils

from feedline._kernels.elements import decode, gather, held_as, load_levels
from feedline._kernels.memory import I64, emit_copy
from feedline._kernels.vectors import Value, builder, float32, int64, load, loop, select, store, when

_BYTE = ir.IntType(8)


def copy_run(target: Value, source: Value, size: Value) -> None:
    """Copies bytes between places that do not overlap."""
    emit_copy(builder(), target.code, source.code, size.code)


def prefetch(address: Value, size: int) -> None:
    """Starts fetching bytes into the cache. They need not exist."""
    for line in range(0, size, 64):
        place = builder().inttoptr((address + line).code, _BYTE.as_pointer())
        hints = [ir.IntType(32)(hint) for hint in (0, 3, 1)]  # to be read, to be kept, data
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in (place, *hints)])
        builder().call(
            cgutils.get_or_insert_function(builder().module, kind, "llvm.prefetch.p0"), [place, *hints]
        )


def _on_stack(size: int) -> Value:
    return Value(builder().ptrtoint(cgutils.alloca_once(builder(), ir.VectorType(_BYTE, size)), I64), int64)


@contextmanager
def each_block(
    count: Value, lanes: int, source: Value, source_size: int, target: Value, target_size: int
) -> Iterator[tuple[Value, Value, Value]]:
    """Yields the index of every `lanes`-th item, and where to read and to write that many.

    The sizes are an item's, in bytes. A short last block goes through the stack, except on a side whose
    size is 0: the caller finds those addresses, and has room for a whole block there.
    """
    with loop(0, count, lanes) as at:
        rest = count - at
        is_short = rest < lanes
        start, to = source + at * source_size, target + at * target_size
        read, write = start, to
        if source_size:
            read = select(is_short, _on_stack(lanes * source_size), start)
            with when(is_short, likely=False):
                copy_run(read, start, rest * source_size)
        if target_size:
            write = select(is_short, _on_stack(lanes * target_size), to)
        yield at, read, write
        if target_size:
            with when(is_short, likely=False):
                copy_run(to, write, rest * target_size)


def load_channels(address: Value, dtype: str, lanes: int, channels: int) -> list[Value]:
    """A vector per channel of `lanes` interleaved pixels, as float32."""
    picks = [range(channel, lanes * channels, channels) for channel in range(channels)]
    if dtype == "uint8" and channels > 1:
        return [load_levels(address, each, channels, lanes * channels).to(float32) for each in picks]
    held = held_as(dtype)
    parts = [load(address + part * lanes * held.bitwidth // 8, held, lanes) for part in range(channels)]
    return [decode(gather(parts, each), dtype).to(float32) for each in picks]


def store_channels(address: Value, planes: list[Value]) -> None:
    """Interleaves a vector per channel."""
    lanes, channels = planes[0].lanes, len(planes)
    order = [channel * lanes + pixel for pixel in range(lanes) for channel in range(channels)]
    for first in range(0, len(order), lanes):
        store(address + first * planes[0].dtype.bitwidth // 8, gather(planes, order[first : first + lanes]))


def rounded_product(first: Value, second: Value) -> Value:
    """A product of floats that is never fused with an addition, so that every CPU gives the same bits."""
    return Value(builder().fmul(first.code, first.like(second).code), first.dtype)
