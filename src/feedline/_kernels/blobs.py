"""The bounding boxes of connected regions of equal elements, found by joining runs along the last axis."""

import numpy as np

from feedline._core.memory import address_of
from feedline._kernels.jit import Kernel, inline
from feedline._kernels.memory import i64, put_i64, put_u8, u8
from feedline._kernels.vectors import Value, Variable, emitted, load, loop, store, uint64

# The fields of a run. It counts elements from the start of the array, and its parent is an earlier run's address.
_START, _END, _PARENT, _BLOB, _RUN = 0, 8, 16, 24, 32
_DIGEST_LANES = 32


@inline
def _are_equal(first: int, second: int, size: int) -> bool:
    difference = 0
    for byte in range(size):
        difference |= u8(first + byte) ^ u8(second + byte)
    return difference == 0


@Kernel
def _find_runs(data: int, rows: int, width: int, size: int, background: int, runs: int, room: int) -> int:
    """Returns their number, even if there is no room for all. `background` is an element's address, or 0."""
    count, shift = 0, (size > 1) + (size > 2) + (size > 4)
    for row in range(rows):
        start = data + row * width * size
        last = start + (width - 1) * size
        while start <= last:
            at = start  # moves to the first byte that differs from its like in the next element
            while at + 8 <= last and i64(at) == i64(at + size):
                at += 8
            while at < last and u8(at) == u8(at + size):
                at += 1
            end = start + (((at - start) >> shift) + 1 << shift)
            if background == 0 or not _are_equal(start, background, size):
                if count < room:
                    run = runs + count * _RUN
                    put_i64(run + _START, start - data >> shift)
                    put_i64(run + _END, end - data >> shift)
                    put_i64(run + _PARENT, run)
                count += 1
            start = end
    return count


@inline
def _root(run: int) -> int:
    while i64(run + _PARENT) != run:
        put_i64(run + _PARENT, i64(i64(run + _PARENT) + _PARENT))
        run = i64(run + _PARENT)
    return run


@Kernel
def _join_runs(data: int, shape: int, ndim: int, size: int, runs: int, count: int) -> int:
    """Numbers the blobs, and returns how many there are."""
    stop, step = runs + count * _RUN, i64(shape + 8 * (ndim - 1))
    for axis in range(ndim - 2, -1, -1):
        block, before = step * i64(shape + 8 * axis), runs
        for run in range(runs, stop, _RUN):
            start, end = i64(run + _START), i64(run + _END)
            if start % block < step:
                continue
            while i64(before + _END) + step <= start:
                before += _RUN
            other = before
            while i64(other + _START) + step < end:
                if _are_equal(data + start * size, data + i64(other + _START) * size, size):
                    first, second = _root(run), _root(other)
                    put_i64(max(first, second) + _PARENT, min(first, second))
                other += _RUN
        step = block
    blobs = 0
    for run in range(runs, stop, _RUN):
        is_new = i64(run + _PARENT) == run
        put_i64(run + _BLOB, blobs if is_new else i64(i64(run + _PARENT) + _BLOB))
        blobs += is_new
    return blobs


@Kernel
def _bound_blobs(shape: int, ndim: int, runs: int, count: int, boxes: int, firsts: int) -> int:
    for run in range(runs, runs + count * _RUN, _RUN):
        place, length = i64(run + _START), i64(run + _END) - i64(run + _START)
        is_first, box = i64(run + _PARENT) == run, boxes + 16 * ndim * i64(run + _BLOB)
        if is_first:
            put_i64(firsts + 8 * i64(run + _BLOB), place)
        for axis in range(ndim - 1, -1, -1):
            low, high, at = box + 8 * axis, box + 8 * (ndim + axis), place % i64(shape + 8 * axis)
            put_i64(low, at if is_first else min(at, i64(low)))
            put_i64(high, at + length if is_first else max(at + length, i64(high)))
            place, length = place // i64(shape + 8 * axis), 1
    return 0


@emitted
def _stir(lanes: Value, data: Value, size: Value) -> None:
    """`size` is a multiple of the lanes' bytes."""
    state = Variable(load(lanes, uint64, _DIGEST_LANES))
    with loop(data, data + size, 8 * _DIGEST_LANES) as at:
        product = (state.value ^ load(at, uint64, _DIGEST_LANES)) * 0x2545F4914F6CDD1D
        state.value = product ^ product >> 32
    store(lanes, state.value)


@Kernel
def _digest(data: int, size: int, lanes: int) -> int:
    whole = size & -8 * _DIGEST_LANES
    _stir(lanes, data, whole)
    for at in range(size - whole):
        put_u8(lanes + at, u8(lanes + at) ^ u8(data + whole + at))
    return 0


def digest(mask: np.ndarray) -> bytes:
    """Tells masks apart. hashlib's functions take as long as finding the blobs does."""
    mask, lanes = np.ascontiguousarray(mask), np.arange(1, 1 + _DIGEST_LANES)
    _digest.without_gil(address_of(mask), mask.nbytes, address_of(lanes))
    return lanes.tobytes()


def find_blobs(mask: np.ndarray, background: int) -> tuple[np.ndarray, np.ndarray]:
    """Each blob's label, and its box as a row of starts and then ends. Neighbours share a face."""
    mask, shape = np.ascontiguousarray(mask), np.array(mask.shape, np.int64)
    ignored = np.array([background]).astype(mask.dtype)
    data, width = address_of(mask), mask.shape[-1]
    rows, skip = mask.size // max(width, 1), address_of(ignored) if int(ignored[0]) == background else 0
    runs, count = np.empty((0, 4), np.int64), min(mask.size, 1 << 16)
    while count > len(runs):
        runs = np.empty((count, 4), np.int64)
        count = _find_runs.without_gil(data, rows, width, mask.itemsize, skip, address_of(runs), count)
    join, bound = (each if count < 1 << 12 else each.without_gil for each in (_join_runs, _bound_blobs))
    blobs = join(data, address_of(shape), mask.ndim, mask.itemsize, address_of(runs), count)
    boxes, firsts = np.empty((blobs, 2 * mask.ndim), np.int64), np.empty(blobs, np.int64)
    bound(address_of(shape), mask.ndim, address_of(runs), count, address_of(boxes), address_of(firsts))
    return mask.reshape(-1)[firsts].astype(np.int64), boxes
