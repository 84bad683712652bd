"""Keyword arguments of operators: what an annotation allows, and turning users' values into that.

An annotation is `int`, `float`, `bool`, `str`, an enum, `np.dtype` (given as a `DALIDataType`), a `Literal`,
`Any`, or `tuple[T, ...]` of one of these, for which a lone `T` will do. `| None` may follow.
A class with `from_argument` and `wanted` converts and describes its values itself. With `takes_batch`, it
gets a node's samples as they are.
"""

import enum
import os
import types
import typing
from dataclasses import dataclass
from inspect import Parameter
from typing import Annotated, Any, Literal, TypeVar

import numpy as np

from feedline._core.batch import Stored
from feedline._core.enums import ENUM_TYPES, DALIDataType, dali_dtype, numpy_dtype

T = TypeVar("T")

# Arguments that may also be nodes of the graph.
# An operator on samples gets each sample's own value.
PerSample = Annotated[T, "per sample"]
# An operator on batches gets a constant as it is, and a node as an int64, float64 or bool array:
# of shape (N,) for a scalar argument and (N, k) for a tuple.
Column = Annotated[T | np.ndarray, "per sample"]
# As `Column`, but tuples whose length differs from sample to sample come as a 1-D object array of arrays.
RaggedColumn = Annotated[T | np.ndarray, "per sample", "ragged"]

_COLUMN_TYPES = {float: np.float64, bool: np.bool_}


@dataclass(frozen=True)
class Argument:
    name: str
    element: Any
    is_tuple: bool
    per_sample: bool
    may_be_ragged: bool
    default: Any

    @classmethod
    def of(cls, parameter: Parameter) -> "Argument":
        annotation, marks = parameter.annotation, set[str]()
        while True:
            origin, members = typing.get_origin(annotation), typing.get_args(annotation)
            if origin is Annotated:
                annotation, marks = members[0], marks | set(members[1:])
            elif origin in (typing.Union, types.UnionType):
                (annotation,) = (member for member in members if member not in (type(None), np.ndarray))
            else:
                is_tuple = origin is tuple
                element = members[0] if is_tuple else annotation
                return cls(
                    parameter.name,
                    element,
                    is_tuple,
                    "per sample" in marks,
                    "ragged" in marks,
                    parameter.default,
                )

    @property
    def is_required(self) -> bool:
        return self.default is Parameter.empty

    @property
    def wanted(self) -> str:
        """What the argument must be, in words."""
        if hasattr(self.element, "from_argument"):
            return self.element.wanted
        if typing.get_origin(self.element) is Literal:
            one = "one of " + ", ".join(map(repr, typing.get_args(self.element)))
        else:
            names = {int: "an integer", float: "a number", bool: "True or False", str: "a string"}
            one = names.get(self.element) or f"a types.{self.type_name}"
        return f"{one}, or a list of such" if self.is_tuple else one

    @property
    def type_name(self) -> str:
        if typing.get_origin(self.element) is Literal:
            return f"Literal{list(typing.get_args(self.element))}"
        if hasattr(self.element, "from_argument"):
            return "Any"
        return "DALIDataType" if self.element is np.dtype else self.element.__name__

    def convert(self, value: Any) -> Any:
        """A user's value as the operator wants it."""
        if self.element is Any:
            return value
        if hasattr(self.element, "from_argument"):
            return self.element.from_argument(value)
        try:
            if hasattr(value, "tolist"):  # NumPy's and the frameworks' arrays and scalars
                value = np.ravel(value.tolist()).tolist() if np.ndim(value) > 1 else value.tolist()
            is_many = isinstance(value, list | tuple | range)
            if self.is_tuple:
                return tuple(map(self._convert_one, value if is_many else [value]))
            return self._convert_one(value[0] if is_many and len(value) == 1 else value)
        except (TypeError, ValueError, OverflowError) as error:
            is_choice = isinstance(value, str) and typing.get_origin(self.element) is Literal
            kind = ValueError if is_choice or not isinstance(error, TypeError) else TypeError
            raise kind(f"{self.name} must be {self.wanted}, not {value!r:.80}") from None

    def _convert_one(self, value: Any) -> Any:
        element = self.element
        if element is str:
            return value if type(value) is str else os.fsdecode(value)
        if element in (int, float, bool):
            if isinstance(value, str | bytes) or not hasattr(value, "__float__"):
                raise TypeError
            return element(value)
        if isinstance(value, enum.Enum) and not isinstance(
            value, DALIDataType if element is np.dtype else element
        ):
            raise TypeError
        if element is np.dtype:
            if isinstance(value, int) and value in ENUM_TYPES:
                return np.dtype(np.int32)
            return numpy_dtype(DALIDataType(value) if isinstance(value, int) else dali_dtype(value))
        if isinstance(element, type) and issubclass(element, enum.Enum):
            return element(value)
        if value not in typing.get_args(element):
            raise TypeError
        return value

    def column(self, batch: Stored) -> np.ndarray | Stored:
        """A node's values, a row per sample."""
        if getattr(self.element, "takes_batch", False):
            return batch
        dtype = _COLUMN_TYPES.get(self.element, np.int64)
        if self.may_be_ragged and not batch.is_uniform:
            return np.fromiter(
                (sample.ravel().astype(dtype) for sample in batch.samples()), object, len(batch)
            )
        try:
            values = batch.stack()
        except ValueError as error:
            raise ValueError(f"{self.name}: {error}") from None
        if values.ndim != 1 + self.is_tuple:
            values = values.reshape(len(values), -1)
            if not self.is_tuple:
                if values.shape[1] != 1:
                    raise ValueError(f"{self.name} must hold one value per sample, not {values.shape[1]}")
                values = values[:, 0]
        return values.astype(dtype, copy=False)
