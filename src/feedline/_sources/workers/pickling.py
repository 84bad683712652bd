"""Gets a user's code to a process that was not forked."""

import ast
import contextlib
import importlib
import inspect
import io
import pickle
import sys
import types
from collections.abc import Iterator
from typing import Any, TypeVar

F = TypeVar("F")
_BY_VALUE = "_feedline_pickle_by_value"


def pickle_by_value(fun: F) -> F:
    """Marks a function to be sent to spawned workers as code, for when they cannot import its module."""
    if not isinstance(fun, types.FunctionType):
        raise TypeError(f"pickle_by_value decorates functions, not {fun!r:.80}")
    setattr(fun, _BY_VALUE, True)
    return fun


@contextlib.contextmanager
def _as_if_local(function: types.FunctionType) -> Iterator[None]:
    """cloudpickle sends by value whatever it cannot find by name."""
    name = function.__qualname__
    function.__qualname__ = f"<by value>.{name}"
    try:
        yield
    finally:
        function.__qualname__ = name


def _is_importable_main() -> bool:
    main = sys.modules["__main__"]
    name = getattr(main.__spec__, "name", "")
    return not name.endswith("__main__") and str(getattr(main, "__file__", "")).endswith(".py")


def dumps(thing: Any) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, obj: Any) -> Any:
            if isinstance(obj, types.FunctionType) and getattr(obj, _BY_VALUE, False):
                with _as_if_local(obj):
                    return super().reducer_override(obj)
            # A spawned worker runs the script's top level anyway, and its globals may not be picklable.
            is_of_script = isinstance(obj, type | types.FunctionType) and obj.__module__ == "__main__"
            if is_of_script and obj in imported:
                return NotImplemented
            return super().reducer_override(obj)

    imported = _top_level_of_script()
    Pickler(stream := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(thing)
    return stream.getvalue()


def _top_level_of_script() -> set[Any]:
    """The functions and classes that the main script defines whether or not it is run as such."""
    if not _is_importable_main():
        return set()
    main = sys.modules["__main__"]
    try:
        statements = ast.parse(inspect.getsource(main)).body
    except (OSError, SyntaxError):
        return set()
    names = {each.name for each in statements if isinstance(each, ast.FunctionDef | ast.ClassDef)}
    return {
        value
        for name, value in vars(main).items()
        if name in names and isinstance(value, type | types.FunctionType) and value.__qualname__ == name
    }


class Pickled:
    """Something pickled by a user's `py_callback_pickler`, or by ours. Unpickling this gives that thing."""

    def __init__(self, thing: Any, pickler: Any) -> None:
        self._pickler, for_dumps, self._for_loads = _parts(pickler)
        self._data = dumps(thing) if self._pickler is None else self._pickler.dumps(thing, **for_dumps)

    def __reduce__(self) -> tuple[Any, ...]:
        pickler = self._pickler.__name__ if isinstance(self._pickler, types.ModuleType) else self._pickler
        return _load, (pickler or "pickle", self._data, self._for_loads)


def _load(pickler: Any, data: bytes, options: dict[str, Any]) -> Any:
    return (importlib.import_module(pickler) if isinstance(pickler, str) else pickler).loads(data, **options)


def _parts(given: Any) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    parts = list(given) if isinstance(given, list | tuple) else [given]
    pickler, for_dumps, for_loads = [*parts, None, None, None][:3]
    if given is not None and not (
        hasattr(pickler, "dumps") and hasattr(pickler, "loads") and len(parts) <= 3
    ):
        raise ValueError(
            "py_callback_pickler must have dumps and loads, or be a tuple of such an object and the keywords "
            f"for those two, not {given!r:.80}"
        )
    return pickler, for_dumps or {}, for_loads or {}
