"""CRC-32C, by the CPU's own instruction where it has one."""

import platform
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from feedline._kernels.jit import inline, subroutine
from feedline._kernels.memory import I64, i64, u8

_I32 = ir.IntType(32)
_ALL = 0xFFFFFFFF
_LANE = 512  # bytes; three lanes at a time hide the instruction's latency


def _make_tables() -> np.ndarray:
    """Row n is the effect of a byte that n more follow."""
    crc, rows = np.arange(256), []
    for _ in range(8):
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
        rows.append(crc)
    return np.array(rows, np.uint32)


def _make_shifts(tables: np.ndarray) -> np.ndarray:
    """Row n is the effect of a checksum's nth byte when `_LANE` zeros follow."""
    crc = np.arange(256) << 8 * np.arange(4)[:, None]
    for _ in range(_LANE // 8):
        crc = np.bitwise_xor.reduce([tables[7 - byte, crc >> 8 * byte & 255] for byte in range(4)])
    return crc


def _find_instruction() -> tuple[str, ir.IntType] | None:
    features = numba.config.CPU_FEATURES
    try:
        features = (
            llvmlite.binding.get_host_cpu_features().flatten() if features is None else features
        ).split(",")
    except RuntimeError:
        return None
    if platform.machine().lower() in ("x86_64", "amd64") and "+crc32" in features:
        return "llvm.x86.sse42.crc32.64.64", I64
    if platform.machine().lower() in ("aarch64", "arm64") and "+crc" in features:
        return "llvm.aarch64.crc32cx", _I32
    return None


_TABLES, _INSTRUCTION = _make_tables(), _find_instruction()
_SHIFTS = _make_shifts(_TABLES)


@intrinsic
def _by_instruction(_: Any, crc: Any, word: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        assert _INSTRUCTION
        name, state = _INSTRUCTION
        function = get_or_insert_function(builder.module, ir.FunctionType(state, [state, I64]), name)
        return builder.zext(builder.call(function, [builder.trunc(args[0], state), args[1]]), I64)

    return types.int64(types.int64, types.int64), emit


@inline
def _by_tables(crc: int, word: int) -> int:
    word, crc = word ^ crc, 0
    for byte in range(8):
        crc ^= _TABLES[7 - byte, word >> 8 * byte & 255]
    return crc


_add_word = _by_instruction if _INSTRUCTION else _by_tables


@inline
def _shifted(crc: int) -> int:
    shifted = 0
    for byte in range(4):
        shifted ^= _SHIFTS[byte, crc >> 8 * byte & 255]
    return shifted


@subroutine
def crc32c(address: int, size: int) -> int:
    crc = _ALL
    while size >= 3 * _LANE:
        second = third = 0
        for at in range(address, address + _LANE, 8):
            crc = _add_word(crc, i64(at))
            second = _add_word(second, i64(at + _LANE))
            third = _add_word(third, i64(at + 2 * _LANE))
        crc = _shifted(_shifted(crc) ^ second) ^ third
        address, size = address + 3 * _LANE, size - 3 * _LANE
    for at in range(address, address + (size & -8), 8):
        crc = _add_word(crc, i64(at))
    for at in range(address + (size & -8), address + size):
        crc = crc >> 8 ^ _TABLES[0, (crc ^ u8(at)) & 255]
    return crc ^ _ALL
