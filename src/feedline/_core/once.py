"""A cache for results whose address is handed to kernels."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


def once(function: Callable[..., T]) -> Callable[..., T]:
    """As `functools.cache`, but threads that race all get the one result that is kept for ever."""
    results: dict[Hashable, T] = {}

    @functools.wraps(function)
    def cached(*arguments: Any) -> T:
        if arguments in results:
            return results[arguments]
        return results.setdefault(arguments, function(*arguments))

    return cached
