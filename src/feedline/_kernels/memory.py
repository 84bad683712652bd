"""Loads and stores by address, for compiled code."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from feedline._kernels.bounds import checked

I64, _BYTE = ir.IntType(64), ir.IntType(8)


def pointer(builder: ir.IRBuilder, address: ir.Value, pointee: ir.Type) -> ir.Value:
    """Every access to raw memory gets its pointer here, so that a checked build can watch them all."""
    return builder.inttoptr(checked(builder, address, pointee), pointee.as_pointer())


def _scalar_access(stored: types.Type) -> tuple[Any, Any]:
    """`load(address)` and `store(address, value)`. Integers are held as int64."""
    held = stored if isinstance(stored, types.Float) else types.int64

    @intrinsic
    def load(_: Any, address: Any) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
            value = builder.load(pointer(builder, args[0], context.get_value_type(stored)), align=1)
            return context.cast(builder, value, stored, held)

        return held(types.int64), emit

    @intrinsic
    def store(_: Any, address: Any, value: Any) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
            value = context.cast(builder, args[1], held, stored)
            builder.store(value, pointer(builder, args[0], value.type), align=1)

        return types.void(types.int64, held), emit

    return load, store


u8, put_u8 = _scalar_access(types.uint8)
i8, _ = _scalar_access(types.int8)
u16, put_u16 = _scalar_access(types.uint16)
u32, put_u32 = _scalar_access(types.uint32)
i32, put_i32 = _scalar_access(types.int32)
i64, put_i64 = _scalar_access(types.int64)
f32, put_f32 = _scalar_access(types.float32)
f64, put_f64 = _scalar_access(types.float64)


def emit_copy(builder: ir.IRBuilder, target: ir.Value, source: ir.Value, size: ir.Value) -> None:
    """Copies bytes between places that do not overlap."""
    to, start = (builder.inttoptr(checked(builder, at, size), _BYTE.as_pointer()) for at in (target, source))
    cgutils.raw_memcpy(builder, to, start, size, 1)


@intrinsic
def copy_bytes(_: Any, target: Any, source: Any, size: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        emit_copy(builder, *args)

    return types.void(types.int64, types.int64, types.int64), emit


@intrinsic
def fill_bytes(_: Any, target: Any, byte: Any, size: Any) -> Any:
    """`memset`, which writes whole cache lines without fetching them."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        to = builder.inttoptr(checked(builder, args[0], args[2]), _BYTE.as_pointer())
        cgutils.memset(builder, to, args[2], builder.trunc(args[1], _BYTE))

    return types.void(types.int64, types.int64, types.int64), emit


@intrinsic
def atomic_add(_: Any, address: Any, amount: Any) -> Any:
    """Adds to an aligned int64 and returns its old value."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return builder.atomic_rmw("add", pointer(builder, args[0], I64), args[1], "seq_cst")

    return types.int64(types.int64, types.int64), emit


@intrinsic
def swap_if(_: Any, address: Any, expected: Any, value: Any) -> Any:
    """Atomically replaces an aligned uint32 if it is as expected, and returns whether it was."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        old, new = (builder.trunc(arg, ir.IntType(32)) for arg in args[1:])
        outcome = builder.cmpxchg(pointer(builder, args[0], old.type), old, new, "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(types.int64, types.int64, types.int64), emit


@intrinsic
def call(_: Any, function: Any, arguments: Any) -> Any:
    """`call(kernel_address, (a, b, ...))`: lets kernels share code that is compiled only once."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        values = [
            context.cast(builder, builder.extract_value(args[1], index), kind, types.int64)
            for index, kind in enumerate(arguments)
        ]
        return builder.call(
            builder.inttoptr(args[0], ir.FunctionType(I64, [I64] * len(values)).as_pointer()), values
        )

    return types.int64(types.int64, arguments), emit
