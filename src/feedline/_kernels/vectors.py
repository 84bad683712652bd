"""Portable vectors for compiled code. LLVM picks the instructions for the host.

A function decorated with `emitted` is ordinary Python that runs once, at compile time, on `Value`s, and
whose operations become straight-line code in its caller. Its Python loops are thus unrolled and its
helpers are free, which compiles far faster than Numba functions do::

    @emitted
    def halve(source, target, size):
        with loop(0, size, 16) as at:
            store(target + at, (load(source + at, int16, 16) >> 1).saturate(uint8))
"""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

from feedline._kernels.memory import pointer

boolean, float32, float64 = types.boolean, types.float32, types.float64
int8, int16, int32, int64 = types.int8, types.int16, types.int32, types.int64
uint8, uint16, uint32, uint64 = types.uint8, types.uint16, types.uint32, types.uint64

_I32 = ir.IntType(32)
_emitting = threading.local()


class Vector(types.Type):
    """The Numba type of a vector that passes from one emitted function to another."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"{dtype}x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, llvm_type(vector.dtype, vector.lanes))


def builder() -> ir.IRBuilder:
    """Where code is being emitted."""
    return _emitting.builder


def has_feature(name: str) -> bool:
    """Whether the CPU that Numba compiles for has an LLVM feature, such as "avx2"."""
    return f"+{name}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def llvm_type(dtype: Any, lanes: int = 0) -> ir.Type:
    if isinstance(dtype, types.Float):
        element = ir.FloatType() if dtype == float32 else ir.DoubleType()
    else:
        element = ir.IntType(1 if dtype == boolean else dtype.bitwidth)
    return ir.VectorType(element, lanes) if lanes else element


def _operator(signed: str, unsigned: str = "", real: str = "", swap: bool = False) -> Any:
    def apply(self: Value, other: Any) -> Value:
        first, second = self._pair(other)[:: -1 if swap else 1]
        if self.is_real:
            return Value(getattr(builder(), real)(first, second, flags=("contract",)), self.dtype)
        name = signed if self.is_signed else unsigned or signed
        return Value(getattr(builder(), name)(first, second), self.dtype)

    return apply


def _comparison(symbol: str) -> Any:
    def apply(self: Value, other: Any) -> Value:
        name = "fcmp_ordered" if self.is_real else "icmp_signed" if self.is_signed else "icmp_unsigned"
        return Value(getattr(builder(), name)(symbol, *self._pair(other)), boolean)

    return apply


class Value:
    """A scalar, which has 0 lanes, or a vector. Arithmetic wraps, and keeps the element type.

    The other operand may be a Python number or a scalar, which is converted and spread over the lanes.
    """

    def __init__(self, code: ir.Value, dtype: Any) -> None:
        self.code, self.dtype = code, dtype
        self.lanes: int = code.type.count if isinstance(code.type, ir.VectorType) else 0
        self.is_real, self.is_signed = isinstance(dtype, types.Float), getattr(dtype, "signed", False)

    def like(self, other: Any) -> Value:
        """`other` with this one's type and lanes."""
        if not isinstance(other, Value):
            return constant(other, self.dtype, self.lanes)
        return other if other.lanes else other.to(self.dtype).spread(self.lanes)

    def _pair(self, other: Any) -> tuple[ir.Value, ir.Value]:
        return self.code, self.like(other).code

    __add__ = __radd__ = _operator("add", real="fadd")
    __sub__, __rsub__ = _operator("sub", real="fsub"), _operator("sub", real="fsub", swap=True)
    __mul__ = __rmul__ = _operator("mul", real="fmul")
    __truediv__, __rtruediv__ = _operator("", real="fdiv"), _operator("", real="fdiv", swap=True)
    __floordiv__, __mod__ = _operator("sdiv", "udiv"), _operator("srem", "urem")  # these round towards 0
    __and__ = __rand__ = _operator("and_")
    __or__ = __ror__ = _operator("or_")
    __xor__ = __rxor__ = _operator("xor")
    __lshift__, __rlshift__ = _operator("shl"), _operator("shl", swap=True)
    __rshift__, __rrshift__ = _operator("ashr", "lshr"), _operator("ashr", "lshr", swap=True)
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__ = _comparison("==")

    def __ne__(self, other: Any) -> Value:  # type: ignore[override]
        return ~(self == other)  # which holds for NaN, unlike LLVM's ordered comparison

    def __neg__(self) -> Value:
        return 0 - self

    def __invert__(self) -> Value:
        return Value(builder().not_(self.code), self.dtype)

    def __bool__(self) -> bool:
        raise TypeError("a Value is unknown at compile time; use `when` or `select`")

    def __getitem__(self, lanes: int | slice) -> Value:
        if isinstance(lanes, slice):
            return shuffle(self, self, range(self.lanes)[lanes])
        return Value(builder().extract_element(self.code, _I32(lanes)), self.dtype)

    def to(self, dtype: Any) -> Value:
        """Converts each element: integers wrap, and floats are cut towards 0."""
        target = llvm_type(dtype, self.lanes)
        if target == self.code.type:
            return Value(self.code, dtype)
        if self.is_real and isinstance(dtype, types.Float):
            name = "fpext" if dtype == float64 else "fptrunc"
        elif self.is_real:
            name = "fptosi" if dtype.signed else "fptoui"
        elif isinstance(dtype, types.Float):
            name = "sitofp" if self.is_signed else "uitofp"
        elif self.dtype != boolean and dtype.bitwidth < self.dtype.bitwidth:
            name = "trunc"
        else:
            name = "sext" if self.is_signed else "zext"
        return Value(getattr(builder(), name)(self.code, target), dtype)

    def saturate(self, dtype: Any) -> Value:
        """Converts integers to a narrower type, clamping them to its range."""
        low = maximum(self, dtype.minval) if self.is_signed else self
        return minimum(low, dtype.maxval).to(dtype)

    def view(self, dtype: Any) -> Value:
        """The same bits as elements of another type; a scalar if they make just one."""
        width = 1 if self.dtype == boolean else self.dtype.bitwidth
        lanes = (self.lanes or 1) * width // dtype.bitwidth
        return Value(builder().bitcast(self.code, llvm_type(dtype, lanes if lanes > 1 else 0)), dtype)

    def spread(self, lanes: int) -> Value:
        """A vector that has this scalar in every lane."""
        if not lanes:
            return self
        first = builder().insert_element(llvm_type(self.dtype, lanes)(ir.Undefined), self.code, _I32(0))
        return shuffle(Value(first, self.dtype), Value(first, self.dtype), [0] * lanes)

    def any(self) -> Value:
        """Whether any lane is other than 0."""
        flags = self if self.dtype == boolean else self != 0
        bits = builder().bitcast(flags.code, ir.IntType(self.lanes))
        return Value(builder().icmp_unsigned("!=", bits, bits.type(0)), boolean)


def constant(numbers: Any, dtype: Any = int64, lanes: int = 0) -> Value:
    """A number in every lane, or a sequence of numbers that is repeated to fill them."""
    if isinstance(numbers, Sequence):
        lanes = lanes or len(numbers)
        numbers = list(numbers) * (lanes // len(numbers))
    elif lanes:
        numbers = [numbers] * lanes
    return Value(ir.Constant(llvm_type(dtype, lanes), numbers), dtype)


def _value(thing: Any) -> Value:
    return thing if isinstance(thing, Value) else constant(thing)


def load(address: Value, dtype: Any, lanes: int = 0) -> Value:
    return Value(builder().load(pointer(builder(), address.code, llvm_type(dtype, lanes)), align=1), dtype)


def store(address: Value, value: Value) -> None:
    builder().store(value.code, pointer(builder(), address.code, value.code.type), align=1)


def shuffle(first: Value, second: Value, indices: Iterable[int]) -> Value:
    """Picks lanes; those of `second` are numbered after those of `first`."""
    mask = constant(list(indices), int32).code
    return Value(builder().shuffle_vector(first.code, second.code, mask), first.dtype)


def concatenate(*parts: Value) -> Value:
    """Joins 1, 2, 4, ... vectors of one length."""
    if len(parts) == 1:
        return parts[0]
    first, second = concatenate(*parts[: len(parts) // 2]), concatenate(*parts[len(parts) // 2 :])
    return shuffle(first, second, range(2 * first.lanes))


def interleave(first: Value, second: Value, run: int = 1, group: int = 0) -> tuple[Value, Value]:
    """Alternates runs of lanes from the low, and from the high, half of each group of lanes.

    The group is 128 bits unless given, and then each result takes one instruction.
    """
    group = group or 128 // first.dtype.bitwidth
    low = [
        start + offset + source + lane
        for start in range(0, first.lanes, group)
        for offset in range(0, group // 2, run)
        for source in (0, first.lanes)
        for lane in range(run)
    ]
    return shuffle(first, second, low), shuffle(first, second, [lane + group // 2 for lane in low])


def transpose(rows: Sequence[Value]) -> list[Value]:
    """Transposes each square tile of 2, 4, 8 or 16 vectors. It is fastest where a tile is 128 bits wide."""
    rows, size, run = list(rows), len(rows), 1
    while run < size:
        pairs = [(row, row + run) for row in range(size) if not row & run]
        rows = [half for a, b in pairs for half in interleave(rows[a], rows[b], run, size)]
        run *= 2
    return rows


def select(condition: Value, yes: Any, no: Any) -> Value:
    model = yes if isinstance(yes, Value) else _value(no)
    return Value(builder().select(condition.code, model.like(yes).code, model.like(no).code), model.dtype)


def minimum(first: Value, second: Any) -> Value:
    return select(first < second, first, second)


def maximum(first: Value, second: Any) -> Value:
    return select(first > second, first, second)


def call_llvm(name: str, dtype: Any, lanes: int, *arguments: Value) -> Value:
    """Calls an LLVM intrinsic by its full name."""
    kind = ir.FunctionType(llvm_type(dtype, lanes), [argument.code.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder().module, kind, name)
    return Value(builder().call(function, [argument.code for argument in arguments]), dtype)


def elementwise(name: str, first: Value, *others: Value) -> Value:
    """An overloaded LLVM intrinsic that keeps its first argument's type: "sadd.sat", "rint", "bswap"..."""
    suffix = f"v{first.lanes}" * bool(first.lanes) + "if"[first.is_real] + str(first.dtype.bitwidth)
    return call_llvm(f"llvm.{name}.{suffix}", first.dtype, first.lanes, first, *others)


def _on_x86(names: tuple[str, str, str], dtype: Any, first: Value, second: Value) -> Value | None:
    """One instruction in its 512-, 256- or 128-bit form, as often as the vectors need; None elsewhere.

    LLVM would miss the pattern of the portable form as soon as an operand had left the loop.
    """
    total = first.lanes * first.dtype.bitwidth
    widest = 512 if has_feature("avx512bw") else 256 if has_feature("avx2") else 128
    if total < 128 or not has_feature("ssse3"):
        return None
    bits = min(total, widest)
    name, step = "llvm.x86." + names[(512, 256, 128).index(bits)], bits // first.dtype.bitwidth
    parts = [(first[at : at + step], second[at : at + step]) for at in range(0, first.lanes, step)]
    return concatenate(*(call_llvm(name, dtype, bits // dtype.bitwidth, *part) for part in parts))


def multiply_high(first: Value, second: Any) -> Value:
    """The high half of each 16-bit product."""
    second, (name, wide) = first.like(second), ("pmulh.w", int32) if first.is_signed else ("pmulhu.w", uint32)
    names = f"avx512.{name}.512", f"avx2.{name}", f"sse2.{name}"
    if (found := _on_x86(names, first.dtype, first, second)) is not None:
        return found
    return (first.to(wide) * second.to(wide) >> 16).to(first.dtype)


def multiply_pairs(first: Value, second: Any) -> Value:
    """Multiplies int16 lanes and adds each two neighbours, into half as many int32 lanes."""
    second, names = first.like(second), ("avx512.pmaddw.d.512", "avx2.pmadd.wd", "sse2.pmadd.wd")
    if (found := _on_x86(names, int32, first, second)) is not None:
        return found
    products = first.to(int32) * second.to(int32)
    return products[::2] + products[1::2]


def multiply_rounded(first: Value, second: Any) -> Value:
    """Each int16 product over 2**15, rounded half up."""
    second, names = first.like(second), ("avx512.pmul.hr.sw.512", "avx2.pmul.hr.sw", "ssse3.pmul.hr.sw.128")
    if (found := _on_x86(names, int16, first, second)) is not None:
        return found
    return (first.to(int32) * second.to(int32) + (1 << 14) >> 15).to(int16)


def pack(first: Value, second: Value, dtype: Any) -> Value:
    """Saturates int32 to int16, or int16 to 8 bits. Each 128 bits hold `first`'s lanes, then `second`'s."""
    name = {int16: "packssdw", int8: "packsswb", uint8: "packuswb"}[dtype]
    names = f"avx512.{name}.512", f"avx2.{name}", f"sse2.{name}.128"
    if (found := _on_x86(names, dtype, first, second)) is not None:
        return found
    group, lanes = 64 // dtype.bitwidth, first.lanes
    order = [at + side + i for at in range(0, lanes, group) for side in (0, lanes) for i in range(group)]
    return shuffle(first.saturate(dtype), second.saturate(dtype), order)


class Variable:
    """A value that changes in a `loop` or under `when`. LLVM keeps it in a register."""

    def __init__(self, initial: Any) -> None:
        self._model = _value(initial)
        self._slot = cgutils.alloca_once(builder(), self._model.code.type)
        self.value = self._model

    @property
    def value(self) -> Value:
        return Value(builder().load(self._slot), self._model.dtype)

    @value.setter
    def value(self, value: Any) -> None:
        builder().store(self._model.like(value).code, self._slot)


@contextmanager
def repeat(condition: Callable[[], Value]) -> Iterator[None]:
    """A `while` loop, which LLVM neither unrolls nor vectorises."""
    emit = builder()
    head, body, end = (emit.append_basic_block(name) for name in ("head", "body", "end"))
    emit.branch(head)
    emit.position_at_end(head)
    emit.cbranch(condition().code, body, end)
    emit.position_at_end(body)
    yield
    module = emit.module
    hints = [module.add_metadata(["llvm.loop.unroll.disable"])]
    hints.append(module.add_metadata(["llvm.loop.isvectorized", _I32(1)]))
    identity = module.add_metadata([body.name + emit.function.name])
    identity.operands = (identity, *hints)
    emit.branch(head).set_metadata("llvm.loop", identity)
    emit.position_at_end(end)


@contextmanager
def loop(start: Any, stop: Any, step: Any = 1) -> Iterator[Value]:
    """`for index in range(start, stop, step)` at run time, for a positive step."""
    counter = Variable(start)
    with repeat(lambda: counter.value < stop):
        index = counter.value
        yield index
        counter.value = index + step


def sweep(count: Value, widths: tuple[int, ...]) -> Iterator[tuple[Value, int]]:
    """A `for` over this emits loops that cover `count` elements with ever narrower vectors: (index, lanes).

    Each width is a power of two, or 0 for scalars. `count` must not be negative.
    """
    start = constant(0)
    for lanes in widths:
        stop = count & -(lanes or 1)
        with loop(start, stop, lanes or 1) as index:
            yield index, lanes
        start = stop


def when(condition: Value, likely: bool | None = None) -> Any:
    """`with when(condition):` is an `if` at run time."""
    return builder().if_then(condition.code, likely)


def _wrap(code: ir.Value, kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return tuple(_wrap(builder().extract_value(code, index), part) for index, part in enumerate(kind))
    value = Value(code, kind.dtype if isinstance(kind, Vector) else kind)
    return value.to(int64) if isinstance(kind, types.Integer) else value


def _kind(result: Any) -> Any:
    if isinstance(result, tuple | list):
        return types.Tuple([_kind(part) for part in result])
    return (
        types.void if result is None else Vector(result.dtype, result.lanes) if result.lanes else result.dtype
    )


def _unwrap(context: Any, result: Any) -> ir.Value:
    if isinstance(result, tuple | list):
        return context.make_tuple(builder(), _kind(result), [_unwrap(context, part) for part in result])
    return context.get_dummy_value() if result is None else result.code


def emitted(function: Callable[..., Any]) -> Any:
    """Makes a function of `Value`s callable from compiled code; other emitted code calls its `.emit`.

    It takes and returns scalars, vectors and tuples of them. Integers arrive as int64. Annotating the
    result as `None` or `int` (for an int64) saves a trial run that finds its type.
    """

    def run(emit: ir.IRBuilder, codes: Any, kinds: Any) -> Any:
        _emitting.builder = emit
        return function(*map(_wrap, codes, kinds))

    def generate(context: Any, emit: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return _unwrap(context, run(emit, cgutils.unpack_tuple(emit, args[0]), signature.args[0]))

    def declare(_: Any, *kinds: Any) -> Any:
        plain = [types.unliteral(kind) for kind in kinds]
        result = {None: types.void, "None": types.void, "int": int64, int: int64}.get(annotation)
        if result is None:
            context = cpu_target.target_context
            shape = ir.FunctionType(ir.VoidType(), [context.get_value_type(kind) for kind in plain])
            trial = ir.Function(context.create_module("trial"), shape, "trial")
            result = _kind(run(ir.IRBuilder(trial.append_basic_block()), trial.args, plain))
        return result(types.StarArgTuple.from_types(plain)), generate

    annotation = function.__annotations__.get("return", inspect.Signature.empty)
    declare.__name__ = function.__name__
    made = intrinsic(declare)
    made.emit = function
    return made
