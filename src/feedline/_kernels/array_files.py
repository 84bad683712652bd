"""Reads parts of files that hold arrays, without the GIL. Anything unusual is left to Python, by returning 1."""

from feedline._kernels.files import close, open_to_read, read_at, size_of
from feedline._kernels.jit import Address, Kernel
from feedline._kernels.memory import i64, put_i64, put_u8, u8


@Kernel
def read_head(path: int, head: int, capacity: int, file_size: int) -> int:
    """Reads the first `capacity` bytes, or all there are, and leaves the file's size at `file_size`."""
    descriptor = open_to_read(path)
    if descriptor < 0:
        return 1
    size = size_of(descriptor)
    done = read_at(descriptor, head, capacity, 0)
    close(descriptor)
    put_i64(file_size, size)
    return 0 if 0 <= done == min(size, capacity) else 1


@Kernel
def read_runs(
    path: int, file_size: int, start: int, run_size: int, count: int, rank: int, grid: int, target: Address
) -> int:
    """Reads `count` runs of bytes, one after another into `target`, from a file that still has this size.

    They lie on a grid of `rank` int64 lengths and then as many strides, in C order.
    """
    descriptor = open_to_read(path)
    if descriptor < 0:
        return 1
    is_sound = count >= 0 and size_of(descriptor) == file_size
    for run in range(count):
        at, rest, done = start, run, 0
        for axis in range(rank - 1, -1, -1):
            length = i64(grid + 8 * axis)
            at, rest = at + rest % length * i64(grid + 8 * (rank + axis)), rest // length
        while is_sound and done < run_size:
            more = read_at(descriptor, target + run * run_size + done, run_size - done, at + done)
            is_sound, done = more > 0, done + more
    close(descriptor)
    return 0 if is_sound else 1


@Kernel
def swap_bytes(data: Address, size: int, itemsize: int) -> int:
    for item in range(data, data + size, itemsize):
        for byte in range(itemsize >> 1):
            first, last = item + byte, item + itemsize - 1 - byte
            value = u8(first)
            put_u8(first, u8(last))
            put_u8(last, value)
    return 0
