"""An interpreter for element-wise programs, and its instructions.

It runs the whole program on one block of elements before the next, so that intermediate results stay in
the first-level cache. An instruction is compiled once per function and type, whatever the program.
"""

from __future__ import annotations

import operator
from collections.abc import Callable

from feedline._kernels.elements import decode, encode, held_as
from feedline._kernels.jit import Address, Kernel
from feedline._kernels.memory import call, copy_bytes, i64, put_i64
from feedline._kernels.variants import variant
from feedline._kernels.vectors import (
    Value,
    elementwise,
    float32,
    float64,
    int32,
    load,
    loop,
    maximum,
    minimum,
    select,
    store,
    uint8,
    uint32,
)

BLOCK = 768  # elements; a whole number of pixels of 1 to 4 channels
REGISTER_BYTES = 8 * BLOCK
MOST_INPUTS = 12
TARGET_SLOT = MOST_INPUTS  # the inputs' slots come before it, and the registers' after it
_LANES = 16


def _absolute(value: Value) -> Value:
    if value.is_real:
        return elementwise("fabs", value)
    return maximum(value, -value) if value.is_signed else value


def _divide(left: Value, right: Value) -> Value:
    if left.is_real:
        return left / right
    negates = right == -1 if left.is_signed else right == 0
    divisor = select(negates | (right == 0), 1, right)  # the processor would trap on either
    if left.dtype.bitwidth == 64:
        quotient = left // divisor
    else:  # exact, and unlike integer division it has vector instructions
        real = float64 if left.dtype.bitwidth == 32 else float32
        quotient = (left.to(real) / divisor.to(real)).to(left.dtype)
    return select(right == 0, 0, select(negates, -left, quotient))


def _remainder(left: Value, right: Value) -> Value:
    return select(right == 0, 0, left - _divide(left, right) * right)


def _shift(function: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def shift(value: Value, count: Value) -> Value:
        wide = value if value.dtype.bitwidth >= 32 else value.to(int32 if value.is_signed else uint32)
        return function(wide, count.to(wide.dtype) & wide.dtype.bitwidth - 1).to(value.dtype)

    return shift


def _clamp(value: Value, low: Value, high: Value) -> Value:
    value = select(value < low, low, value)
    return select(value > high, high, value)


_EMITTERS: dict[str, Callable[..., Value]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "xor", "invert")},
    **{name: getattr(operator, name) for name in ("eq", "lt", "le", "gt", "ge")},
    "ne": lambda left, right: ~(left == right),
    "and": operator.and_,
    "or": operator.or_,
    "neg": lambda value: value * -1.0 if value.is_real else -value,
    "floordiv": _divide,
    "mod": _remainder,
    "lshift": _shift(operator.lshift),
    "rshift": _shift(operator.rshift),
    "abs": _absolute,
    "fabs": _absolute,
    "min": minimum,
    "max": maximum,
    "clamp": _clamp,
    "sqrt": lambda value: elementwise("sqrt", value),
    "rsqrt": lambda value: 1.0 / elementwise("sqrt", value),
    "floor": lambda value: elementwise("floor", value),
    "ceil": lambda value: elementwise("ceil", value),
}


def is_instruction(name: str, dtype: str) -> bool:
    return name in _EMITTERS and not (name == "mod" and dtype.startswith("float"))


def instruction(name: str, arity: int, source: str, target: str) -> Kernel:
    """One of `_core.arithmetic.FUNCTIONS`; or "promote", which wraps; or "cast", which saturates."""
    return variant(_instruction, (name, arity, source, target), 0)


def _cast(value: Value, target: str) -> Value:
    if target == "bool" and value.is_real:
        return (~(_absolute(value) < 0.5)).to(uint8)
    return encode(value, target)


def _result(name: str, operands: list[Value], source: str, target: str) -> Value:
    if name == "cast":
        return _cast(decode(operands[0], source), target)
    if source == "bool":
        operands = [minimum(operand, 1) for operand in operands]  # any byte but 0 is true
        if name == "invert":
            return operands[0] ^ 1
        if name == "lshift":
            return operands[0]
    return (operands[0] if name == "promote" else _EMITTERS[name](*operands)).to(held_as(target))


def _instruction(
    form: tuple[str, int, str, str], result: Value, first: Value, second: Value, third: Value, size: Value
) -> None:
    name, arity, source, target = form
    source_size, target_size = held_as(source).bitwidth // 8, held_as(target).bitwidth // 8
    wide = _LANES * (4 if max(source_size, target_size) == 1 else 1)
    whole = size & -wide
    for start, stop, lanes in ((0, whole, wide), (whole, size, 0)):
        with loop(start, stop, lanes or 1) as at:
            addresses = [address + at * source_size for address in (first, second, third)[:arity]]
            operands = [load(address, held_as(source), lanes) for address in addresses]
            store(result + at * target_size, _result(name, operands, source, target))


@Kernel
def interpret(
    a: Address,
    b: Address,
    c: Address,
    d: Address,
    e: Address,
    f: Address,
    g: Address,
    h: Address,
    i: Address,
    j: Address,
    k: Address,
    m: Address,
    target: Address,
    workspace: Address,
    size: int,
    slots: int,
    slot_count: int,
    program: int,
    length: int,
) -> int:
    """Computes `size` packed elements. `workspace` has a register per slot, and one more.

    `slots` has two numbers per slot: the size of an element, or 0 for a register; and, for an input that
    repeats, how many bytes of it do. `program` has a kernel, its result's slot and three operands' slots
    per instruction.
    """
    given = (a, b, c, d, e, f, g, h, i, j, k, m, target)
    for slot in range(slot_count):
        itemsize, period = i64(slots + 16 * slot), i64(slots + 16 * slot + 8)
        address = workspace + (slot + 1) * REGISTER_BYTES
        if period:
            copy_bytes(address, given[slot], period)
            wanted = min(size, BLOCK) * itemsize
            while period < wanted:
                copy_bytes(address + period, address, min(period, wanted - period))
                period *= 2
            itemsize = 0
        elif itemsize:
            address = given[slot]
        put_i64(workspace + 16 * slot, address)
        put_i64(workspace + 16 * slot + 8, itemsize * BLOCK)
    for start in range(0, size, BLOCK):
        for row in range(program, program + 40 * length, 40):
            result, first = i64(workspace + 16 * i64(row + 8)), i64(workspace + 16 * i64(row + 16))
            second, third = i64(workspace + 16 * i64(row + 24)), i64(workspace + 16 * i64(row + 32))
            call(i64(row), (result, first, second, third, min(size - start, BLOCK)))
        for cell in range(workspace, workspace + 16 * (TARGET_SLOT + 1), 16):
            put_i64(cell, i64(cell) + i64(cell + 8))
    return 0
