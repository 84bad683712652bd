"""Kernels around users' Numba functions. They are compiled in each process, and never cached."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic, is_jitted

from feedline._kernels.jit import Kernel
from feedline._kernels.memory import copy_bytes, i64, put_i64

_malloc = types.ExternalFunction("malloc", types.int64(types.int64))
_free = types.ExternalFunction("free", types.void(types.int64))


class Form(NamedTuple):
    """The type of a packed array, or with `is_python` of a number or tuple that is held in one."""

    dtype: str
    ndim: int
    is_python: bool = False
    length: int = 0  # of a tuple; or of an array's last axis, if that is to be a constant of the code


@intrinsic
def _pointer(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(types.voidptr))

    return types.voidptr(types.int64), emit


@Kernel
def free_all(addresses: int, count: int, stride: int) -> int:
    for index in range(count):
        _free(i64(addresses + index * stride))
    return 0


def _view(form: Form, address: str, extents: str) -> str:
    lengths = [f"i64({extents} + {8 * axis})" for axis in range(form.ndim)]
    if form.length:
        lengths[-1] = str(form.length)
    shape = "".join(f"{length}, " for length in lengths)
    array = f"carray(pointer({address}), ({shape}), np.{form.dtype.replace('bool', 'bool_')})"
    if not form.is_python:
        return array
    return (
        f"({''.join(f'{array}[{index}], ' for index in range(form.length))})" if form.ndim else f"{array}[()]"
    )


def _offsets(forms: Sequence[Form]) -> list[int]:
    """Where each array's extents are in a row of them all."""
    return (8 * np.cumsum([0, *(form.ndim for form in forms)])).tolist()


def _define(name: str, parameters: Sequence[str], body: Sequence[str], **known: Any) -> Any:
    scope = {"np": np, "carray": numba.carray, "pointer": _pointer, "malloc": _malloc, **known}
    scope |= {"i64": i64, "put_i64": put_i64, "copy_bytes": copy_bytes, "__name__": __name__}
    exec(f"def {name}({', '.join(parameters)}):\n" + "".join(f"    {line}\n" for line in body), scope)
    return scope[name]


class UserKernel(Kernel):
    """Returns 1 where the user's function raises. `run`, called from Python, then gives the exception."""

    def __init__(self, addresses: int, others: Sequence[str], body: Sequence[str], **known: Any) -> None:
        self.parameters = (*(f"at{number}" for number in range(addresses)), *others)
        self.address_mask = (1 << addresses) - 1
        signature = numba.int64(*[numba.int64] * len(self.parameters))
        self.run = numba.njit(signature, nogil=True)(_define("run", self.parameters, body, **known))
        guard = ["try:", f"    return run({', '.join(self.parameters)})", "except Exception:", "    return 1"]
        self.function = _define("guarded", self.parameters, guard, run=self.run)
        self._compiled = numba.cfunc(signature)(self.function)

    def recover(self, sample: int, status: int, arguments: dict[str, int]) -> None:
        if self.run(*arguments.values()):
            raise MemoryError("there is no room for the function's result")


@lru_cache(maxsize=256)
def jitted(function: Callable[..., Any]) -> Any:
    return function if is_jitted(function) else numba.njit(function, forceinline=True)


@lru_cache(maxsize=256)
def filling_kernel(function: Callable[..., Any], forms: tuple[Form, ...]) -> UserKernel:
    """(an address for each array, the address of their extents): calls the function with those arrays."""
    offsets = _offsets(forms)
    views = [_view(form, f"at{n}", f"extents + {offsets[n]}") for n, form in enumerate(forms)]
    body = [f"function({', '.join(views)})", "return 0"]
    return UserKernel(len(forms), ["extents"], body, function=jitted(function))


@lru_cache(maxsize=256)
def batch_caller(function: Callable[..., Any], forms: tuple[Form, ...]) -> Callable[..., None]:
    """(addresses, extents), each with a row per sample: calls the function with a list of samples per array."""
    offsets = _offsets(forms)
    views = [
        _view(form, f"addresses[i, {n}]", f"np.int64(extents.ctypes.data) + i * {offsets[-1]} + {offsets[n]}")
        for n, form in enumerate(forms)
    ]
    body = [f"function({', '.join(f'[{view} for i in range(len(addresses))]' for view in views)})"]
    return numba.njit(nogil=True)(_define("run", ["addresses", "extents"], body, function=jitted(function)))


@cache
def _type_of(form: Form) -> Any:
    element = numba.from_dtype(np.dtype(form.dtype))
    if not form.is_python:
        return types.Array(element, form.ndim, "C")
    return types.UniTuple(element, form.length) if form.ndim else element


@lru_cache(maxsize=256)
def returning_kernel(
    function: Any, forms: tuple[Form | None, ...], count: int
) -> tuple[UserKernel, tuple[Form, ...]]:
    """A kernel of (an address for each form, extents, seed, results), and the forms of the function's results.

    It passes None for a form that is None. Each result goes into memory from `malloc`, and its address and
    extents into the row at `results`.
    """
    given = [form for form in forms if form]
    signature = tuple(_type_of(form) if form else types.none for form in forms)
    function.compile(signature)
    returned = function.overloads[signature].signature.return_type
    is_tuple = isinstance(returned, types.BaseTuple)
    parts = list(returned) if is_tuple else [] if returned == types.none else [returned]
    if len(parts) != count:
        raise ValueError(f"the function returns {len(parts)} outputs, but num_outputs is {count}")
    if not all(isinstance(part, types.Array | types.Number | types.Boolean) for part in parts):
        raise TypeError(f"the function must return arrays or numbers, not {returned}")
    results = tuple(Form(str(getattr(part, "dtype", part)), getattr(part, "ndim", 0)) for part in parts)
    offsets = _offsets(given)
    views = iter(_view(form, f"at{n}", f"extents + {offsets[n]}") for n, form in enumerate(given))
    call = f"function({', '.join(next(views) if form else 'None' for form in forms)})"
    body, cell = ["np.random.seed(seed)", f"returned = {call}"], 0
    for number, form in enumerate(results):
        out, value = f"out{number}", f"returned[{number}]" if is_tuple else "returned"
        body += [
            f"{out} = np.ascontiguousarray({value})",
            f"memory = malloc({out}.nbytes + 1)",
            "if memory == 0: return 1",
            f"copy_bytes(memory, np.int64({out}.ctypes.data), {out}.nbytes)",
            f"put_i64(results + {cell}, memory)",
            *(f"put_i64(results + {cell + 8 + 8 * axis}, {out}.shape[{axis}])" for axis in range(form.ndim)),
            # Numba frees an array after its last use, which taking its address would be.
            f"if {out}.size < 0: return 1",
        ]
        cell += 8 + 8 * form.ndim
    return UserKernel(
        len(given), ["extents", "seed", "results"], [*body, "return 0"], function=function
    ), results
