"""Checks of what users pass to automatic augmentations."""

import inspect
import numbers
from collections.abc import Callable
from typing import Any

from feedline._trace.data_node import DataNode


class MissingArgException(TypeError):
    """An augmentation's function needs a keyword that the call lacks."""


class UnusedArgException(TypeError):
    """No augmentation takes a keyword that the call has."""


def check_integer(name: str, value: Any, least: int, most: int | None = None) -> None:
    if (
        not isinstance(value, numbers.Integral)
        or int(value) < least
        or (most is not None and int(value) > most)
    ):
        wanted = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise ValueError(f"{name} must be an integer {wanted}, not {value!r:.80}")


def check_bin(name: str, value: Any) -> None:
    if not isinstance(value, numbers.Integral | DataNode):
        raise TypeError(f"{name} must be an integer or a node of integers, not {value!r:.80}")


def keywords(function: Callable[..., Any]) -> dict[str, bool]:
    """The parameters that follow the data and the augmentation's parameter, and whether each is required."""
    parameters = inspect.signature(function).parameters.values()
    positional = [
        each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
    ]
    if len(positional) < 2:
        raise TypeError(
            f"an augmentation's function must take at least two positional arguments, the data and a parameter, "
            f"but {function!r} takes {len(positional)}"
        )
    named = [*positional[2:], *(each for each in parameters if each.kind is each.KEYWORD_ONLY)]
    return {each.name: each.default is each.empty for each in named}
