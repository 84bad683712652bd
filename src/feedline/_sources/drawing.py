"""Takes a value from something that gives it only once, so that Ctrl-C cannot lose it."""

from collections.abc import Callable
from itertools import starmap
from typing import Any


def draw(held: list[Any], function: Callable[..., Any], *arguments: Any) -> Any:
    """The value in `held`, which is first filled from the function if it is empty.

    Python raises an interrupt between a call and the storing of its result, unless C code does both.
    """
    if not held:
        held.extend(starmap(function, [arguments]))
    if not held:  # `extend` took the function's StopIteration for the end
        raise StopIteration
    return held[0]
