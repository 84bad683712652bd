"""From whatever a user holds to trees: lists, tuples and dicts with arrays for leaves."""

import itertools
import os
import sys
from collections.abc import Iterable, Mapping, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._core.enums import ELEMENT_TYPES
from feedline._core.nested import rebuilt
from feedline._sources.arrays import ACCEPTED, FOREIGN_FLOATS, host_array, is_array
from feedline._sources.workers.desk import Keep

Path = tuple[Any, ...]  # the keys that lead from a sample to one of its parts
Who = int | str | None  # a sample's index or name; None for a whole batch
PYTHON_NUMBERS = frozenset({bool, int, float})
NUMBERS = (int, float, np.number, np.bool_)
_CONTAINERS = (list, tuple, dict, Mapping)


@dataclass(slots=True)
class Leaf:
    """An array of which more is known. Other leaves are bare arrays and Python numbers."""

    array: np.ndarray
    layout: str = ""
    source: str = ""
    is_loose: bool = False  # made of Python numbers, which have no type of their own


def place(sample: Who, path: Path = ()) -> str:
    """Names a part of a sample, or of the whole batch, in a message."""
    whole = f"sample {sample}" if isinstance(sample, int) else sample or "the batch"
    return f"part {''.join(f'[{key!r}]' for key in path)} of {whole}" if path else whole


@dataclass(frozen=True)
class Importer:
    """With `keep`, a result shares no memory with the value, which its owner may then reuse."""

    max_nesting: int
    keep: Keep | None

    def sample(self, value: Any, index: Who, path: Path = ()) -> Any:
        kind = type(value)
        if kind is np.ndarray and value.dtype in ELEMENT_TYPES:
            return self.keep(value) if self.keep else value
        if kind in PYTHON_NUMBERS:
            return value
        if isinstance(value, np.generic) and value.dtype in ELEMENT_TYPES:
            return np.asarray(value)
        if kind is bytes or (kind is str and value.isascii()):
            return self.sample(np.frombuffer(value if kind is bytes else value.encode(), np.uint8), index)
        if isinstance(value, _CONTAINERS):
            return self._container(value, index, path)
        plain = _checked_plain(value, index, path)
        if not isinstance(plain, Leaf):
            return self.sample(plain, index, path)
        plain.array = self.sample(plain.array, index, path)
        return plain

    def _container(self, value: Any, index: Who, path: Path) -> Any:
        self._check_depth(len(path), index, path)
        if not isinstance(value, list | tuple):
            return {key: self.sample(part, index, (*path, key)) for key, part in value.items()}
        kinds: set[type] = set()
        if not hasattr(value, "_fields") and self._has_only_numbers(value, kinds, len(path), index, path):
            try:
                array = np.array(value)
            except ValueError:
                pass  # rows of several lengths are parts of their own
            else:
                if array.dtype not in ELEMENT_TYPES:
                    raise TypeError(f"{place(index, path)} holds numbers that are complex or beyond 64 bits")
                return array if kinds - PYTHON_NUMBERS else Leaf(array, is_loose=True)
        return rebuilt(value, [self.sample(part, index, (*path, key)) for key, part in enumerate(value)])

    def _has_only_numbers(self, value: Any, found: set[type], depth: int, index: Who, path: Path) -> bool:
        self._check_depth(depth, index, path)
        kinds = set(map(type, value))
        if kinds and kinds <= {list, tuple}:
            return all(self._has_only_numbers(row, found, depth + 1, index, path) for row in value)
        found |= kinds
        return kinds <= PYTHON_NUMBERS or all(issubclass(kind, NUMBERS) for kind in kinds)

    def _check_depth(self, depth: int, index: Who, path: Path) -> None:
        if depth >= self.max_nesting:
            raise ValueError(
                f"{place(index, path[:3])} is nested more than max_nesting={self.max_nesting} deep; "
                "flatten it, or raise that setting of the pipeline"
            )

    def batch(self, value: Any, most: int, path: Path = ()) -> Any:
        """A list of samples, a leaf whose first axis counts them, or a dict of such batches."""
        if type(value) is np.ndarray and value.dtype in ELEMENT_TYPES and value.ndim:
            _check_size(len(value), most)
            return self.keep(value) if self.keep else value
        if type(value) is list:
            _check_size(len(value), most)
            return [self.sample(sample, index, path) for index, sample in enumerate(value)]
        if isinstance(value, Mapping) and value:
            self._check_depth(len(path), None, path)
            return {key: self.batch(part, most, (*path, key)) for key, part in value.items()}
        if hasattr(value, "is_dense_tensor"):  # another pipeline's output
            value = list(value.as_cpu())
        elif _is_array(value):
            plain = _checked_plain(value, None, path)
            value, layout = (plain.array, plain.layout) if isinstance(plain, Leaf) else (plain, "")
            if isinstance(value, np.ndarray) and value.ndim:
                return Leaf(self.batch(value, most, path), layout[1:])
        is_scalar = isinstance(value, str | bytes | bytearray | Mapping | np.ndarray)
        if is_scalar or not isinstance(value, Iterable):
            raise TypeError(
                f"{place(None, path)} is a lone {type(value).__name__}, where a list of samples or an array "
                "of them is wanted; a source that gives one sample at a time needs batch=False"
            )
        if isinstance(value, Sized):
            _check_size(len(value), most)
        return self.batch(list(itertools.islice(value, most + 1)), most, path)


def _check_size(count: int, most: int) -> None:
    if count > most:
        raise ValueError(
            f"the batch has {count} samples, but the pipeline's batch_size allows at most {most}; "
            "a source that gives one sample at a time needs batch=False"
        )


def _is_image(value: Any) -> bool:
    return "PIL.Image" in sys.modules and isinstance(value, sys.modules["PIL.Image"].Image)


def _is_array(value: Any) -> bool:
    return is_array(value) and not _is_image(value)


def _checked_plain(value: Any, index: Who, path: Path) -> Any:
    try:
        return _plain(value)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise TypeError(f"{place(index, path)} cannot be used: {error}") from None


def _plain(value: Any) -> Any:
    """An array of an element type, a `Leaf` of one, or the Python objects that an array of others holds."""
    if isinstance(value, str | os.PathLike):
        value = os.fspath(value)
        value = value.encode(errors="surrogateescape") if isinstance(value, str) else value
    if isinstance(value, bytes | bytearray):
        return np.frombuffer(value, np.uint8)
    if isinstance(value, range):
        return list(value)
    if isinstance(value, int | float) and not isinstance(value, np.generic):
        return int(value) if isinstance(value, int) else float(value)
    if _is_image(value):
        # NumPy would get the pixels of a 1-bit image as booleans whose bytes are 255.
        pixels = np.asarray(value.convert("L")) > 0 if value.mode == "1" else _elements(np.asarray(value))
        return Leaf(pixels, "HWC"[: pixels.ndim])
    if hasattr(value, "as_cpu") and hasattr(value, "source_info"):
        return Leaf(np.asarray(value.as_cpu()), value.layout(), value.source_info())
    return _elements(host_array(value))


def _elements(array: np.ndarray) -> Any:
    dtype = array.dtype
    if dtype in ELEMENT_TYPES:
        return array
    if dtype.kind in "OSUT":
        items = array.tolist()
        if array.ndim == 0 and _is_array(items):
            raise TypeError(f"it is an array around another object; {ACCEPTED}")
        return items
    if dtype.kind in "biuf" and dtype.newbyteorder("=") in ELEMENT_TYPES:
        return array.astype(dtype.newbyteorder("="))
    if dtype.name.startswith(FOREIGN_FLOATS):
        return array.astype(np.float32)
    raise TypeError(f"its elements are {dtype}, but a tensor holds booleans, integers or floats")
