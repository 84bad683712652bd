"""From the trees of some samples to a batch."""

import math
from typing import Any, NamedTuple

import numpy as np

from feedline._core.batch import Dense, Ragged, Sources, Stored
from feedline._core.enums import ELEMENT_TYPES
from feedline._core.memory import Pool
from feedline._core.nested import Nested, leaves, rebuilt
from feedline._sources.values import PYTHON_NUMBERS, Leaf, Path, place

_STRUCTURES = (list, tuple, dict)
_WORTH_STACKING = 1 << 13  # bytes of a sample; copying a smaller one is cheaper than keeping track of it


class Form(NamedTuple):
    """What the arrays of an output, or of one of its parts, are like. None and "" leave that open."""

    dtype: np.dtype | None = None
    ndim: int | None = None
    layout: str = ""


def _describe(tree: Any) -> str:
    if isinstance(tree, dict):
        return f"a dict with the keys {', '.join(sorted(map(repr, tree)))}"
    if isinstance(tree, list | tuple):
        return f"a sequence of {len(tree)} parts"
    return "one array"


class Collator:
    """Makes the batches of one output. With `is_steady`, each must have the form of those before it."""

    def __init__(self, declared: Form, pool: Pool, is_steady: bool = True) -> None:
        self.declared, self.pool, self.is_steady = declared, pool, is_steady
        self.seen: dict[Path, Form] = {}

    def __call__(
        self, batch: Any, copies: bool, layout: str = "", path: Path = (), names: Sources | None = None
    ) -> Stored | Nested:
        """`batch` is as `Importer.batch` gives it. `path` and `names` are for messages."""
        if layout and self.declared.layout not in ("", layout):
            raise ValueError(f"the data has the layout {layout!r}, but {self.declared.layout!r} was declared")
        tree = _Collation(self, copies, layout or self.declared.layout, names).batch(batch, path)
        if isinstance(tree, Stored):
            return tree
        counts = {len(part) for part in leaves(tree)} or {len(batch)}
        if len(counts) > 1:
            raise ValueError(f"the parts of the batch differ in their number of samples: {sorted(counts)}")
        return Nested(tree, counts.pop())


class _Collation:
    def __init__(self, collator: Collator, copies: bool, layout: str, names: Sources | None) -> None:
        self._declared, self._seen, self._pool = collator.declared, collator.seen, collator.pool
        self._is_steady, self._copies, self._layout, self._names = collator.is_steady, copies, layout, names

    def _place(self, index: int, path: Path) -> str:
        return place(index if self._names is None else self._names(index), path)

    def batch(self, batch: Any, path: Path) -> Any:
        if isinstance(batch, list):
            return self._samples(batch, path) if batch else self._nothing(path)
        if isinstance(batch, dict):
            return {key: self.batch(part, (*path, key)) for key, part in batch.items()}
        array, layout = (batch.array, batch.layout) if isinstance(batch, Leaf) else (batch, "")
        if not len(array):
            return Dense(np.empty_like(array), self._layout if len(self._layout) == array.ndim - 1 else "")
        layout = self._check(Form(array.dtype, array.ndim - 1, self._layout or layout), path)
        if not self._copies and _is_plain(array):
            return Dense(array, layout)
        copy = self._allocate(array.shape, array.dtype)
        copy[...] = array
        return Dense(copy, layout, has_slack=True)

    def _allocate(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        return self._pool.allocate(math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)

    def _nothing(self, path: Path) -> Stored:
        form = self._seen.get(path, self._declared)
        return Ragged([], form.layout, form.dtype, form.ndim or 0)

    def _samples(self, trees: list[Any], path: Path) -> Any:
        first, kinds = trees[0], set(map(type, trees))
        if not any(issubclass(kind, _STRUCTURES) for kind in kinds):
            return self._leaves(trees, kinds, path)
        for index, tree in enumerate(trees):
            if isinstance(first, dict):
                fits = isinstance(tree, dict) and tree.keys() == first.keys()
            elif isinstance(first, list | tuple):
                fits = isinstance(tree, list | tuple) and len(tree) == len(first)
            else:
                fits = not isinstance(tree, _STRUCTURES)
            if not fits:
                raise ValueError(
                    f"{self._place(index, path)} is {_describe(tree)}, but {self._place(0, path)} is "
                    f"{_describe(first)}; all samples need one structure, so stack what varies in number "
                    "into one array"
                )
        keys = first if isinstance(first, dict) else range(len(first))
        parts = [self._samples([tree[key] for tree in trees], (*path, key)) for key in keys]
        return dict(zip(first, parts, strict=True)) if isinstance(first, dict) else rebuilt(first, parts)

    def _leaves(self, values: list[Any], kinds: set[type], path: Path) -> Stored:
        if kinds == {np.ndarray}:
            return self._arrays(values, "", path)
        if kinds <= PYTHON_NUMBERS and self._declared.dtype is None:
            numbers = np.array(values)
            if numbers.dtype in ELEMENT_TYPES:
                return Dense(numbers, self._check(Form(numbers.dtype, 0, self._layout), path, is_loose=True))
        parts = [_as_leaf(value) for value in values]
        layouts = {part.layout for part in parts if part.array.ndim == parts[0].array.ndim} - {""}
        if len(layouts) > 1 and not self._layout:
            raise ValueError(f"the samples of {place(None, path)} differ in layout: {sorted(layouts)}")
        is_loose = all(part.is_loose for part in parts)
        batch = self._arrays(self._typed(parts, path), min(layouts, default=""), path, is_loose)
        if any(sources := [part.source for part in parts]):
            batch.sources = sources.__getitem__
        return batch

    def _typed(self, parts: list[Leaf], path: Path) -> list[np.ndarray]:
        """Gives Python numbers the type of what is around them, and `[]` the rank too."""
        known = self._seen.get(path, self._declared)
        filled = [part.array for part in parts if part.array.shape != (0,) or not part.is_loose]
        dtype = self._declared.dtype or next((part.array.dtype for part in parts if not part.is_loose), None)
        if dtype is None:
            dtype = np.result_type(*{array.dtype for array in filled} or [known.dtype or np.float64])
        ndim = known.ndim or len(self._layout) or 1
        empty = np.empty((0, *filled[0].shape[1:]) if filled else (0,) * ndim, dtype)
        arrays = []
        for index, part in enumerate(parts):
            array = part.array
            if part.is_loose and array.shape == (0,):
                array = empty
            elif part.is_loose and array.dtype.kind == "O":
                raise TypeError(f"{self._place(index, path)} is an integer beyond 64 bits")
            elif part.is_loose and array.dtype != dtype:
                with np.errstate(all="ignore"):
                    array = array.astype(dtype)
                if dtype.kind != "f" and (array != part.array).any():
                    raise ValueError(f"{self._place(index, path)} holds a number that {dtype} cannot")
            arrays.append(array)
        return arrays

    def _arrays(self, arrays: list[np.ndarray], layout: str, path: Path, is_loose: bool = False) -> Stored:
        first = arrays[0]
        dtype, ndim, shape, is_uniform = first.dtype, first.ndim, first.shape, True
        for index, array in enumerate(arrays):
            if array.dtype != dtype or array.ndim != ndim:
                raise TypeError(
                    f"{self._place(index, path)} is {array.dtype} of shape {array.shape}, but "
                    f"{self._place(0, path)} is {dtype} of shape {shape}; the samples of a batch need one "
                    "type and one number of axes"
                )
            is_uniform = is_uniform and array.shape == shape
        is_blank = is_loose and not any(array.size for array in arrays)
        layout = self._check(Form(dtype, ndim, self._layout or layout), path, is_loose, is_blank)
        if is_uniform and first.nbytes < _WORTH_STACKING:
            return Dense(np.array(arrays), layout)
        if is_uniform and self._copies:
            return Dense(np.stack(arrays, out=self._allocate((len(arrays), *shape), dtype)), layout, True)
        return Ragged(
            [each if not self._copies and _is_plain(each) else each.copy() for each in arrays], layout
        )

    def _check(self, form: Form, path: Path, is_loose: bool = False, is_blank: bool = False) -> str:
        """Returns the layout. Python numbers may change their form, and empty lists tell nothing of it."""
        seen, declared = self._seen.get(path), self._declared
        if seen is not None and form == seen:
            return form.layout
        what = place(None, path)
        if declared.dtype is not None and declared.dtype != form.dtype:
            raise TypeError(
                f"{what} is of type {form.dtype}, but dtype says {declared.dtype}; convert it first"
            )
        if form.layout and len(form.layout) != form.ndim:
            raise ValueError(
                f"the layout {form.layout!r} does not fit {what}, whose samples have {form.ndim} axes"
            )
        if declared.ndim is not None and declared.ndim != form.ndim:
            raise ValueError(f"the samples of {what} have {form.ndim} axes, but ndim says {declared.ndim}")
        if seen is not None and not is_loose:
            for name in ("dtype", "ndim", "layout"):
                before, now = getattr(seen, name), getattr(form, name)
                if before != now and (name != "layout" or (before and now)):
                    raise ValueError(
                        f"the {name} of {what} has changed from {before} to {now}; it must stay as it was "
                        "in the first batch"
                    )
        if seen is not None and not form.layout and seen.ndim == form.ndim:
            form = Form(form.dtype, form.ndim, seen.layout)
        if self._is_steady and not is_blank:
            self._seen[path] = form
        return form.layout


def _as_leaf(value: Any) -> Leaf:
    return (
        value if isinstance(value, Leaf) else Leaf(np.asarray(value), is_loose=type(value) in PYTHON_NUMBERS)
    )


def _is_plain(array: np.ndarray) -> bool:
    return array.flags.carray  # contiguous, aligned and writable
