"""Copies pieces of memory together."""

from feedline._kernels.jit import Address, Kernel
from feedline._kernels.memory import copy_bytes, fill_bytes, i64

# The int64 fields of a region: its first byte and row stride in the source, its first row and byte in a frame
# of the target, and its size.
SOURCE, STRIDE, TOP, LEFT, ROWS, BYTES, FIELDS = range(7)
_BAND = 1 << 16  # bytes, which are still in the cache after they are cleared


@Kernel
def paste_regions(target: Address, frames: int, height: int, row: int, regions: int, count: int) -> int:
    """Clears each frame, whose rows are `row` bytes long, and copies its `count` regions there in turn."""
    band, step = _BAND // max(row, 1) + 1, 8 * FIELDS
    for _ in range(frames if row else 0):
        for first in range(0, height, band):
            end = min(first + band, height)
            fill_bytes(target + first * row, 0, (end - first) * row)
            for region in range(regions, regions + step * count, step):
                top, left = i64(region + 8 * TOP), target + i64(region + 8 * LEFT)
                for y in range(max(first, top), min(end, top + i64(region + 8 * ROWS))):
                    source = i64(region + 8 * SOURCE) + (y - top) * i64(region + 8 * STRIDE)
                    copy_bytes(left + y * row, source, i64(region + 8 * BYTES))
        target, regions = target + height * row, regions + step * count
    return 0


@Kernel
def join_pieces(target: int, addresses: int, sizes: int, count: int) -> int:
    for piece in range(count):
        size = i64(sizes + 8 * piece)
        copy_bytes(target, i64(addresses + 8 * piece), size)
        target += size
    return 0
