"""What `node[...]` and `a, b = node` do.

A key is a tuple of items, each of them one of ("at", index), ("slice", start, stop, step), ("name", text),
("new", axis name) and ("rest",). "input" in place of a number stands for the next input.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feedline._core.batch import Batch, Dense, Stored
from feedline._core.errors import refuse
from feedline._core.nested import Nested
from feedline._core.rounding import saturate
from feedline._schema.operator import operator
from feedline._tape.views import NEW_AXIS, every_nth, with_axes

_WHOLE = ("slice", None, None, None)
_FAR = 1 << 61  # beyond any axis, with room for sums

Item = Sequence[Any]


@operator("_subscript")
def subscript(data: Batch | Nested, *indices: Stored, key: Any) -> Batch | Nested:
    """Indexes and slices each sample."""
    if isinstance(data, Nested):
        if len(key) != 1 or indices or key[0][0] in ("new", "rest"):
            raise TypeError("these samples are lists, tuples or dicts, and take one constant index at a time")
        kind, *values = key[0]
        return _part(data, slice(*values) if kind == "slice" else values[0])
    items = _one_per_axis(key, data.ndim)
    layout = _layout(items, data.layout)
    if isinstance(data, Dense) and not indices and (view := _numpy_view(data.array, items)) is not None:
        return Dense(view, layout, data.has_slack)
    return _select(data, items, map(_column, indices), layout)


@operator("_unpack", outputs=lambda arguments: arguments["count"])
def unpack(data: Stored | Nested, *, count: int) -> list[Batch | Nested]:
    """The parts of a list or tuple, or of a tensor's first axis, which must be `count`."""
    if isinstance(data, Nested):
        if isinstance(data.tree, dict):
            raise TypeError(f"cannot unpack dicts; pick from their keys {list(data.tree)} with x[key]")
        if len(data.tree) != count:
            raise ValueError(f"cannot unpack {len(data.tree)} parts into {count} names")
    elif not data.ndim:
        raise TypeError("cannot unpack samples that are single numbers")
    else:
        lengths = data.shapes[:, 0]
        refuse(
            lengths != count,
            lambda sample: f"cannot unpack a first axis of length {lengths[sample]} into {count} names",
        )
    return [subscript(data, key=[("at", index)]) for index in range(count)]


def _part(data: Nested, key: int | str | slice) -> Batch | Nested:
    tree = data.tree
    if isinstance(tree, dict):
        if isinstance(key, slice) or key not in tree:
            raise IndexError(f"the samples have no key {key!r}; their keys are {list(tree)}")
    elif isinstance(key, str):
        if key not in getattr(tree, "_fields", ()):
            raise TypeError(f"the samples are lists or tuples, so the index must be a number, not {key!r}")
        key = tree._fields.index(key)
    elif isinstance(key, int) and not -len(tree) <= key < len(tree):
        raise IndexError(f"the index {key} is out of range for samples of {len(tree)} parts")
    part = tree[key]
    return part if isinstance(part, Batch) else Nested(part, data.count)


def _one_per_axis(key: Sequence[Item], ndim: int) -> list[Item]:
    kinds = [item[0] for item in key]
    if "name" in kinds:
        name = key[kinds.index("name")][1]
        raise TypeError(f"the samples are tensors, not dicts, so {name!r} cannot index them")
    used = kinds.count("at") + kinds.count("slice")
    if used > ndim:
        raise IndexError(f"too many indices ({used}) for samples with {ndim} axes")
    rest = kinds.index("rest") if "rest" in kinds else len(key)
    return [*key[:rest], *[_WHOLE] * (ndim - used), *key[rest + 1 :]]


def _layout(items: Sequence[Item], layout: str) -> str:
    old = iter(layout)
    names = [item[1] if item[0] == "new" else next(old, "") for item in items]
    kept = [name for name, item in zip(names, items, strict=True) if item[0] != "at"]
    if not layout and any(kept) and not all(kept):
        raise ValueError("a new axis can have a name only if the others do; see fn.reshape(x, layout=...)")
    return "".join(kept) if all(kept) else ""


def _numpy_view(array: np.ndarray, items: Sequence[Item]) -> np.ndarray | None:
    key = [None if kind == "new" else slice(*rest) if kind == "slice" else rest[0] for kind, *rest in items]
    try:
        return array[(slice(None), *key)]
    except (IndexError, OverflowError):
        return None  # `_select` words the error


def _column(index: Stored) -> np.ndarray:
    if index.dtype.kind not in "iu":
        raise TypeError(f"an index must be of integral type, not {index.dtype}; use fn.cast")
    if (index.shapes != 1).any():
        raise ValueError("an index must be a scalar: one number per sample")
    return saturate(index.stack().reshape(-1), np.dtype(np.int64)).clip(-_FAR, _FAR)


def _select(data: Batch, items: Sequence[Item], columns: Iterator[np.ndarray], layout: str) -> Batch:
    def resolve(value: int | str | None) -> Any:
        if isinstance(value, str):
            return next(columns)
        return None if value is None else np.full(len(data), max(-_FAR, min(value, _FAR)))

    starts, sizes, steps = np.zeros_like(data.shapes), data.shapes.copy(), np.ones_like(data.shapes)
    axes, axis = [], 0
    for kind, *values in items:
        if kind == "new":
            axes.append(NEW_AXIS)
            continue
        lengths = data.shapes[:, axis]
        if kind == "at":
            starts[:, axis], sizes[:, axis] = _position(resolve(values[0]), lengths, axis), 1
        else:
            axes.append(axis)
            if values != [None] * 3:
                starts[:, axis], sizes[:, axis], steps[:, axis] = _window(lengths, *map(resolve, values))
        axis += 1
    if (sizes != data.shapes).any():
        data = data.crop(starts, sizes)
    if (steps != 1).any():
        data = every_nth(data, steps)
    return with_axes(data, axes, layout)


def _position(index: np.ndarray, lengths: np.ndarray, axis: int) -> np.ndarray:
    refuse(
        (index < -lengths) | (index >= lengths),
        lambda sample: (
            f"the index {index[sample]} is out of range for axis {axis} of length {lengths[sample]}"
        ),
        IndexError,
    )
    return index + lengths * (index < 0)


def _window(
    lengths: np.ndarray, start: np.ndarray | None, stop: np.ndarray | None, step: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The start and size of the least window that holds a slice, and the step within it."""
    step = np.ones_like(lengths) if step is None else step
    refuse(step == 0, lambda _: "the step of a slice cannot be zero")
    backward = step < 0

    def bound(index: np.ndarray | None, at_end: np.ndarray) -> np.ndarray:
        """A position between two elements: before the index, or after it when going backwards."""
        if index is None:
            return lengths * at_end
        return np.minimum(np.maximum(index + lengths * (index < 0) + backward, 0), lengths)

    start, stop = bound(start, backward), bound(stop, ~backward)
    span = np.maximum(np.where(backward, start - stop, stop - start), 0)
    size = np.maximum((span - 1) // np.abs(step) * np.abs(step) + 1, 0)
    return start - size * backward, size, np.where(size > 1, step, 1)
