"""Families of kernels that differ in constants, such as element types. Each is compiled on first use."""

import hashlib
import inspect
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

from feedline._kernels.jit import Kernel
from feedline._kernels.vectors import Value, constant, emitted


@cache
def variant(emit: Callable[..., Value | None], form: Hashable, addresses: int) -> Kernel:
    """The kernel whose code `emit(form, *arguments)` emits. Its first arguments are `addresses` addresses.

    The `repr` of `form` names the kernel in the cache.
    """

    def body(*arguments: Value) -> int:
        status: Any = emit(form, *arguments)
        return constant(0) if status is None else status  # type: ignore[return-value]

    # Numba wants a function with named parameters, and files its code under that function's name.
    parameters = list(inspect.signature(emit).parameters)[1:]
    name = f"{emit.__name__}_{hashlib.sha256(repr(form).encode()).hexdigest()[:12]}"
    annotated = [f"{each}: 'Address'" for each in parameters[:addresses]] + parameters[addresses:]
    text = f"def {name}({', '.join(annotated)}): return body({', '.join(parameters)})"
    scope: dict[str, Any] = {"__name__": emit.__module__, "body": emitted(body)}
    exec(compile(text, emit.__code__.co_filename, "exec"), scope)
    return Kernel(scope[name])
