"""Copies pieces of memory together."""

from feedline._kernels.jit import Address, Kernel
from feedline._kernels.memory import copy_bytes, fill_bytes, i64

# The int64 fields of a region: its first byte and row stride in the source, its offset in the target, its size.
SOURCE, STRIDE, OFFSET, ROWS, BYTES, FIELDS = range(6)


@Kernel
def paste_regions(target: Address, size: int, row: int, regions: int, count: int) -> int:
    """Clears `size` bytes, whose rows are `row` bytes long, and copies the regions there in turn."""
    fill_bytes(target, 0, size)
    for region in range(regions, regions + 8 * FIELDS * count, 8 * FIELDS):
        source, first = i64(region + 8 * SOURCE), target + i64(region + 8 * OFFSET)
        for y in range(i64(region + 8 * ROWS)):
            copy_bytes(first + y * row, source + y * i64(region + 8 * STRIDE), i64(region + 8 * BYTES))
    return 0


@Kernel
def join_pieces(target: int, addresses: int, sizes: int, count: int) -> int:
    for piece in range(count):
        size = i64(sizes + 8 * piece)
        copy_bytes(target, i64(addresses + 8 * piece), size)
        target += size
    return 0
