"""Tells what kind of thing a `source` is."""

import functools
import inspect
from collections.abc import Iterable
from enum import Enum, auto
from typing import Any


class SourceKind(Enum):
    INDEXED = auto()  # a callable that is told which data to give
    CALLABLE = auto()  # one without parameters
    ITERABLE = auto()
    GENERATOR_FUNCTION = auto()


def _is_generator_function(source: Any) -> bool:
    while isinstance(source, functools.partial):
        source = source.func
    return callable(source) and any(map(inspect.isgeneratorfunction, (source, type(source).__call__)))


def _takes_an_index(source: Any) -> bool:
    try:
        signature = inspect.signature(source)
    except ValueError:  # some built-in functions do not tell
        return False
    parameters = signature.parameters.values()
    if [each.kind for each in parameters][:1] == [inspect.Parameter.VAR_POSITIONAL]:
        raise TypeError(
            f"a source that takes {signature} does not tell whether it wants an index; "
            "give it one named parameter, or none"
        )
    takes_one = any(each.kind not in (each.KEYWORD_ONLY, each.VAR_KEYWORD) for each in parameters)
    try:
        signature.bind(*[0] * takes_one)
    except TypeError:
        raise TypeError(
            f"a callable source takes one positional argument or none, but this one takes {signature}; "
            "bind the others with functools.partial"
        ) from None
    return takes_one


def source_kind(source: Any) -> SourceKind:
    is_class = isinstance(source, type)
    if isinstance(source, Iterable) or (hasattr(source, "__getitem__") and not is_class):
        return SourceKind.ITERABLE
    if _is_generator_function(source):
        return SourceKind.GENERATOR_FUNCTION
    if not callable(source):
        raise TypeError(f"source must be a callable, an iterable or a generator function, not {source!r:.80}")
    return SourceKind.INDEXED if _takes_an_index(source) else SourceKind.CALLABLE
