"""The three kinds of compiled function. Nothing is compiled, or loaded, before its first use."""

import ctypes
import os
import pickle
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Annotated, Any

import numba
from numba.core.registry import CPUDispatcher

from feedline._core.interrupts import interrupts_put_off
from feedline._kernels.cache import cache_folder

Address = Annotated[int, "address"]
MOST_ARGUMENTS = 32

_OPTIONS = {"error_model": "numpy", "_nrt": False}
_compiling = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not inherit a compiler that is in mid-flight
    os.register_at_fork(
        before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_compiling.release
    )


def is_compiling() -> bool:
    """Whether another thread is in the compiler."""
    if idle := _compiling.acquire(blocking=False):
        _compiling.release()
    return not idle


@contextmanager
def _compiler(**settings: Any) -> Iterator[None]:
    """Numba's settings are global, and those that users choose for their own code must not reach ours."""
    with _compiling, interrupts_put_off():  # one would leave Numba's registries half filled
        settings["DISABLE_JIT"] = False
        theirs = {name: getattr(numba.config, name) for name in settings}
        vars(numba.config).update(settings)
        try:
            yield
        finally:
            vars(numba.config).update(theirs)


def _helper(function: Callable[..., Any], **options: bool) -> Any:
    """What `numba.njit` makes, even under NUMBA_DISABLE_JIT."""
    options |= {"nopython": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return CPUDispatcher(function, targetoptions=_OPTIONS | options)


def inline(function: Callable[..., Any]) -> Any:
    """A helper for other compiled code, always inlined. Each costs compile time; an intrinsic costs less."""
    return _helper(function, forceinline=True)


def subroutine(function: Callable[..., Any]) -> Any:
    """A helper for other compiled code, which LLVM may leave as a call."""
    return _helper(function)


class Kernel:
    """A C function of 64-bit integers that returns one. Use it as a decorator.

    Parameters annotated `Address` may point into a tape's scratch memory. Tapes call a kernel by its
    `address`, and so may other kernels. Calling it from Python keeps the GIL; `without_gil` does not.
    """

    def __init__(self, function: Callable[..., int]) -> None:
        code = function.__code__
        self.function = function
        self.parameters = code.co_varnames[: code.co_argcount]
        assert len(self.parameters) <= MOST_ARGUMENTS
        self.address_mask = sum(
            1 << index
            for index, name in enumerate(self.parameters)
            if function.__annotations__.get(name) in (Address, "Address")
        )
        self._compiled: Any = None
        KERNELS.append(self)

    @property
    def address(self) -> int:
        if self._compiled is None:
            with _compiler():
                self._compiled = self._compiled or self._compile()
        return self._compiled.address

    def _compile(self) -> Any:
        signature = numba.int64(*[numba.int64] * len(self.parameters))
        folder = cache_folder(self.function.__code__.co_filename)
        if folder is not None:
            try:
                with _compiler(CACHE_DIR=str(folder)):
                    return numba.cfunc(signature, cache=True, **_OPTIONS)(self.function)
            except (OSError, EOFError, pickle.UnpicklingError):
                shutil.rmtree(folder, ignore_errors=True)  # a full disk or a damaged file
        return numba.cfunc(signature, **_OPTIONS)(self.function)

    @cached_property
    def _with_gil(self) -> Callable[..., int]:
        return ctypes.PYFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * len(self.parameters))(self.address)

    @cached_property
    def without_gil(self) -> Callable[..., int]:
        return ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * len(self.parameters))(self.address)

    def __call__(self, *arguments: int) -> int:
        return self._with_gil(*arguments)


KERNELS: list[Kernel] = []
