"""Loads, stores and conversions for every element type of a tensor, in emitted code."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from feedline._kernels.memory import pointer
from feedline._kernels.vectors import (
    Value,
    builder,
    call_llvm,
    concatenate,
    constant,
    elementwise,
    float32,
    has_feature,
    int16,
    int32,
    int64,
    llvm_type,
    load,
    maximum,
    minimum,
    pack,
    select,
    shuffle,
    uint8,
    uint16,
    uint32,
)


@cache
def name_of(dtype: np.dtype) -> str:
    """`dtype.name`, which NumPy works out anew each time, in Python."""
    return dtype.name


def held_as(dtype: str) -> Any:
    """The Numba type that holds the bits of a NumPy type."""
    return {"bool": uint8, "float16": uint16}.get(dtype) or getattr(types, dtype)


def gather(parts: Sequence[Value], indices: Sequence[int]) -> Value:
    """Picks lanes from one to four vectors of one length, numbered through."""
    whole = concatenate(*parts, *(parts[:1] if len(parts) == 3 else ()))
    return shuffle(whole, whole, indices)


def vector_of(scalars: Sequence[Value]) -> Value:
    code = llvm_type(scalars[0].dtype, len(scalars))(ir.Undefined)
    for lane, scalar in enumerate(scalars):
        code = builder().insert_element(code, scalar.code, ir.IntType(32)(lane))
    return Value(code, scalars[0].dtype)


def load_each(table: Value, indices: Value, dtype: Any, step: int = 0) -> Value:
    """The element at each index, which counts `step` bytes or else whole elements. Gather instructions are slower."""
    step = step or dtype.bitwidth // 8
    return vector_of([load(table + step * indices[lane].to(int64), dtype) for lane in range(indices.lanes)])


def load_levels(address: Value, indices: Sequence[int], channels: int, size: int) -> Value:
    """As int32, some of `size` bytes that are pixels of up to four channels.

    Each four of `indices` must lie in four neighbouring pixels. They then take one load, and a shuffle that
    stays within 128 bits both picks and widens them.
    """
    quads = [indices[at : at + 4] for at in range(0, len(indices), 4)]
    starts = [min(min(quad) // channels * channels, size - 16) for quad in quads]
    loaded = concatenate(*(load(address + start, uint8, 16) for start in starts))
    picks = [16 * (lane // 4) + index - starts[lane // 4] for lane, index in enumerate(indices)]
    order = [byte for pick in picks for byte in (pick, *[loaded.lanes] * 3)]
    return shuffle(loaded, loaded.like(0), order).view(int32)


def _narrowed(levels: Value, target: Any) -> Value:
    """int32 that fit a smaller type. With AVX2 alone, LLVM would reorder lanes after each step, not once."""
    if (
        target != uint8
        or levels.lanes % 16
        or not levels.lanes
        or not has_feature("avx2")
        or has_feature("avx512bw")
    ):
        return levels.to(target)
    halves = [pack(levels[at : at + 8], levels[at + 8 : at + 16], int16) for at in range(0, levels.lanes, 16)]
    words = [
        pack(low, high, uint8).view(int32)
        for low, high in zip(halves[::2], halves[1::2] or halves, strict=True)
    ]
    return concatenate(*(shuffle(each, each, (0, 4, 1, 5, 2, 6, 3, 7)) for each in words)).view(uint8)[
        : levels.lanes
    ]


def store_past_cache(address: Value, value: Value) -> None:
    """Stores whole multiples of 16 bytes, so aligned, without first fetching the memory. See `fence`."""
    words = value.view(uint32)
    for lane in range(0, words.lanes, 4):
        part = words[lane : lane + 4].code
        written = builder().store(part, pointer(builder(), (address + 4 * lane).code, part.type), align=16)
        written.set_metadata("nontemporal", builder().module.add_metadata([ir.IntType(32)(1)]))


def fence() -> None:
    """Makes the stores that went past the cache visible to other threads."""
    if builder().module.triple.startswith("x86_64"):
        kind = ir.FunctionType(ir.VoidType(), [])
        builder().call(cgutils.get_or_insert_function(builder().module, kind, "llvm.x86.sse.sfence"), [])
    else:
        builder().fence("seq_cst")


def _converts_halves() -> bool:
    """Without the instructions, LLVM would call a library that Numba does not link."""
    return has_feature("f16c") or builder().module.triple.startswith(("aarch64", "arm64"))


def _half_type(lanes: int) -> ir.Type:
    return ir.VectorType(ir.HalfType(), lanes) if lanes else ir.HalfType()


def _from_half(bits: Value) -> Value:
    if _converts_halves():
        half = builder().bitcast(bits.code, _half_type(bits.lanes))
        return Value(builder().fpext(half, llvm_type(float32, bits.lanes)), float32)
    wide = bits.to(uint32)
    rest = (wide & 0x7FFF) << 13
    finite = (rest.view(float32) * 2.0**112).view(uint32)
    return (select(rest >= 0x7C00 << 13, rest | 0x7F800000, finite) | (wide & 0x8000) << 16).view(float32)


def _to_half(value: Value) -> Value:
    """Rounds to the nearest and, as DALI does, halfway cases away from 0."""
    bits = value.view(uint32)
    rest = bits & 0x7FFFFFFF
    bits = select(rest == 0x7F800000, bits, bits | 1)  # the lowest bit breaks ties
    if _converts_halves():
        half = builder().fptrunc(bits.view(float32).code, _half_type(value.lanes))
        return Value(builder().bitcast(half, llvm_type(uint16, value.lanes)), uint16)
    subnormal = ((rest | 1).view(float32) + 0.5).view(uint32) - 0x3F000000  # the adder does the rounding
    normal = minimum((rest - (112 << 23) + 0x1000) >> 13, 0x7C00)
    half = select(rest > 0x7F800000, 0x7E00, select(rest < 113 << 23, subnormal, normal))
    return (half | bits >> 16 & 0x8000).to(uint16)


def decode(bits: Value, dtype: str) -> Value:
    """The numbers that the elements of a tensor stand for."""
    return _from_half(bits) if dtype == "float16" else bits


def encode(value: Value, dtype: str, truncate: bool = False) -> Value:
    """Numbers as elements of a tensor. Integers saturate, and halves round away from 0 unless truncated."""
    target = held_as(dtype)
    if dtype == "bool":
        return (~(value == 0)).to(uint8)
    if dtype == "float16":
        return _to_half(value.to(float32))
    if isinstance(target, types.Float):
        return value.to(target)
    if not value.is_real:
        if target.minval > value.dtype.minval:
            value = maximum(value, target.minval)
        if target.maxval < value.dtype.maxval:
            value = minimum(value, target.maxval)
        return value.to(target)
    if not truncate:
        real = np.dtype(str(value.dtype)).type
        almost_half = constant(float(np.nextafter(real(0.5), real(0))), value.dtype, value.lanes)
        value = value + (elementwise("copysign", almost_half, value) if target.signed else almost_half)
    if target.bitwidth < 32:
        value = select(value == value, value, 0.0) if target.signed else value
        lowest = (
            target.minval - 0.5
        )  # which is cut like the whole number, but a bound of 0 takes two instructions
        return _narrowed(minimum(maximum(value, lowest), target.maxval).to(int32), target)
    lanes = f"v{value.lanes}" * bool(value.lanes)
    name = f"llvm.fpto{'us'[target.signed]}i.sat.{lanes}i{target.bitwidth}.{lanes}f{value.dtype.bitwidth}"
    return call_llvm(name, target, value.lanes, value)
