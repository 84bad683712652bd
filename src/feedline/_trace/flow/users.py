"""Tells users' code and objects from those of libraries."""

import functools
import gc
import sys
import sysconfig
from collections import deque
from collections.abc import Iterable
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from feedline._trace.data_node import DataNode

# They decide nothing by a node, and rewriting them would only take time.
_LIBRARIES = {"feedline", "numpy", "scipy", "numba", "PIL", "torch", "jax", "tensorflow", "paddle", "pandas"}
_PLAIN = {int, float, bool, str, bytes, type(None), CodeType, FrameType, DataNode}
_MOST_OBJECTS, _MOST_PARTS = 20_000, 2_000  # so that a data set in memory costs no time


@functools.lru_cache(maxsize=1024)
def is_library(module: str, filename: str) -> bool:
    package = module.partition(".")[0]
    is_standard = package in sys.stdlib_module_names and filename.startswith(
        (sysconfig.get_path("stdlib"), "<")
    )
    return is_standard or package in _LIBRARIES


def _is_users(namespace: dict[str, Any]) -> bool:
    return not is_library(str(namespace.get("__name__")), str(namespace.get("__file__", "<built-in>")))


def _parts(thing: Any) -> list[Any]:
    kind = type(thing)
    if kind is FunctionType:
        own = [thing.__closure__, thing.__defaults__, thing.__kwdefaults__]
        return [*own, thing.__globals__] if _is_users(thing.__globals__) else own
    if issubclass(kind, ModuleType):
        return [vars(thing)] if _is_users(vars(thing)) else []
    if issubclass(kind, type):
        module = sys.modules.get(str(vars(thing).get("__module__", "builtins")))
        return [*vars(thing).values(), *thing.__bases__] if not module or _is_users(vars(module)) else []
    if kind in (list, tuple, dict, set) and len(thing) > _MOST_PARTS:
        return []
    return gc.get_referents(thing)[: 2 * _MOST_PARTS]


def reachable(roots: Iterable[Any]) -> dict[int, Any]:
    """The objects that users' code can get to from these, by `id`. Past a limit, the farthest are left out."""
    found: dict[int, Any] = {}
    pending = deque([roots])
    while pending and len(found) < _MOST_OBJECTS:
        for thing in pending.popleft():
            if type(thing) not in _PLAIN and id(thing) not in found:
                found[id(thing)] = thing
                pending.append(_parts(thing))
    return found
