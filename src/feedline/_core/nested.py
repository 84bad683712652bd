"""Lists, tuples and dicts of things: taking them apart, and putting them together again."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._core.batch import Stored


def _is_never_leaf(_: object) -> bool:
    return False


def leaves(tree: Any, is_leaf: Callable[[Any], bool] = _is_never_leaf) -> Iterator[Any]:
    if is_leaf(tree) or not isinstance(tree, list | tuple | dict):
        yield tree
    else:
        for part in tree.values() if isinstance(tree, dict) else tree:
            yield from leaves(part, is_leaf)


def rebuilt(like: list[Any] | tuple[Any, ...], parts: list[Any]) -> Any:
    """A list, tuple or named tuple, whichever `like` is."""
    if isinstance(like, list):
        return parts
    return type(like)(*parts) if hasattr(like, "_fields") else tuple(parts)


def map_leaves(
    function: Callable[[Any], Any], tree: Any, is_leaf: Callable[[Any], bool] = _is_never_leaf
) -> Any:
    """The same structure around `function(leaf)`, which is called in the order of `leaves`."""
    if is_leaf(tree) or not isinstance(tree, list | tuple | dict):
        return function(tree)
    if isinstance(tree, dict):
        return {key: map_leaves(function, part, is_leaf) for key, part in tree.items()}
    return rebuilt(tree, [map_leaves(function, part, is_leaf) for part in tree])


@dataclass(slots=True)
class Nested:
    """A batch of structured samples: that structure, with a `Stored` batch for each leaf."""

    tree: Any
    count: int

    def __len__(self) -> int:
        return self.count

    def take(self, indices: np.ndarray) -> Nested:
        return Nested(map_leaves(lambda part: Stored.take(part, indices), self.tree), len(indices))


def map_value(function: Callable[[Any], Stored], value: Any) -> Stored | Nested:
    """`function` of a batch, or of each part of a `Nested` one."""
    if isinstance(value, Nested):
        return Nested(map_leaves(function, value.tree), value.count)
    return function(value)
