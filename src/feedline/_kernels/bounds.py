"""The bounds-checked build, for fuzzing, which `FEEDLINE_CHECK_BOUNDS=1` turns on.

Inside `watching`, an access to raw memory outside the given ranges is noted and sent to a dummy instead.
The ranges hold for the whole process, so only one thread may run kernels meanwhile.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import llvmlite.binding
import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils

from feedline._kernels.cache import CHECK_BOUNDS

_I64 = ir.IntType(64)
_SYMBOL = "feedline_checked_address"
_COUNT, _FAULTS, _ADDRESS, _SIZE, _RANGES = range(5)
_MOST_RANGES = 64


def _size_of(kind: ir.Type) -> int:
    if isinstance(kind, ir.VectorType):
        return kind.count * _size_of(kind.element)
    return {"half": 2, "float": 4, "double": 8}.get(str(kind)) or -(-kind.width // 8)


def checked(builder: ir.IRBuilder, address: ir.Value, extent: ir.Type | ir.Value) -> ir.Value:
    """The address to use for a value of some type, or for a number of bytes."""
    if not CHECK_BOUNDS:
        return address
    size = _I64(_size_of(extent)) if isinstance(extent, ir.Type) else extent
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_I64, [_I64, _I64]), _SYMBOL)
    return builder.call(function, [address, size])


if CHECK_BOUNDS:
    _watch, _dummy = np.zeros(_RANGES + 2 * _MOST_RANGES, np.int64), np.zeros(1 << 26, np.uint8)
    _WATCH, _DUMMY = _watch.ctypes.data, _dummy.ctypes.data

    @numba.extending.intrinsic
    def _as_pointer(_: object, address: object) -> object:
        kind = numba.types.CPointer(numba.int64)
        return kind(numba.int64), lambda c, builder, s, args: builder.inttoptr(args[0], _I64.as_pointer())

    @numba.cfunc(numba.int64(numba.int64, numba.int64), _nrt=False)
    def _check(address: int, size: int) -> int:
        watch = _as_pointer(_WATCH)
        for at in range(_RANGES, _RANGES + 2 * watch[_COUNT], 2):
            if watch[at] <= address and 0 <= size <= watch[at + 1] - address:
                return address
        if watch[_COUNT] == 0:
            return address
        if watch[_FAULTS] == 0:
            watch[_ADDRESS], watch[_SIZE] = address, size
        watch[_FAULTS] += 1
        return _DUMMY

    llvmlite.binding.add_symbol(_SYMBOL, _check.address)


@contextmanager
def watching(ranges: Sequence[tuple[int, int]]) -> Iterator[None]:
    """Raises `IndexError` at the end if kernels went outside these (address, size) ranges."""
    if not CHECK_BOUNDS:
        raise RuntimeError("set FEEDLINE_CHECK_BOUNDS=1 before importing feedline")
    _watch[_RANGES : _RANGES + 2 * len(ranges)] = [end for at, size in ranges for end in (at, at + size)]
    _watch[_COUNT], _watch[_FAULTS] = len(ranges), 0
    try:
        yield
    finally:
        _watch[_COUNT] = 0
    if _watch[_FAULTS]:
        address, size = _watch[_ADDRESS], _watch[_SIZE]
        number = min(
            range(len(ranges)), key=lambda n: min(abs(address - ranges[n][0]), abs(address - sum(ranges[n])))
        )
        start, length = ranges[number]
        raise IndexError(f"{size} bytes at offset {address - start} of range {number}, which has {length}")
