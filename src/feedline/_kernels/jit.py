"""The three kinds of compiled function. Nothing is compiled, or loaded, before its first use."""

import ctypes
import os
import pickle
import shutil
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any

import numba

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


def inline(function: Callable[..., Any]) -> Any:
    """A helper for other compiled code, always inlined. Each costs compile time; an intrinsic costs less."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


def subroutine(function: Callable[..., Any]) -> Any:
    """A helper for other compiled code, which LLVM may leave as a call."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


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
            with _compiling:
                self._compiled = self._compiled or self._compile()
        return self._compiled.address

    def _compile(self) -> Any:
        signature = numba.int64(*[numba.int64] * len(self.parameters))
        folder = cache_folder(self.function.__code__.co_filename)
        if folder is not None:
            users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
            try:
                return numba.cfunc(signature, cache=True, **_OPTIONS)(self.function)
            except (OSError, EOFError, pickle.UnpicklingError):
                shutil.rmtree(folder, ignore_errors=True)  # a full disk or a damaged file
            finally:
                numba.config.CACHE_DIR = users_folder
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
