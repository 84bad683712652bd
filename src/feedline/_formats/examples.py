"""What is to be taken from a `tf.train.Example`."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

KINDS = ("int64", "string", "float32")  # in the order of DALI's numbers for them


class Feature(NamedTuple):
    """A feature of a TFRecord file, as `FixedLenFeature` and `VarLenFeature` describe it."""

    name: str
    kind: str
    is_fixed: bool
    shape: tuple[int, ...]  # of one row, unless it is fixed
    default: tuple[int | float, ...] | None  # the bytes of a string

    @classmethod
    def checked(cls, name: str, kind: Any, is_fixed: bool, shape: Any, default: Any) -> Feature:
        if isinstance(kind, int) and 0 <= kind < len(KINDS):
            kind = KINDS[kind]
        if not isinstance(kind, str) or kind not in KINDS:
            raise TypeError(
                f"the type must be tfrecord.int64, tfrecord.float32 or tfrecord.string, not {kind!r}"
            )
        try:
            shape = tuple(map(operator.index, shape))
        except TypeError:
            raise TypeError(f"the shape must be a list of integers, not {shape!r}") from None
        if min(shape, default=1) < (0 if is_fixed else 1):
            raise ValueError(f"{list(shape)} is not a shape; for a length that varies, use VarLenFeature")
        if kind == "string" and math.prod(shape) != 1:
            raise ValueError(
                f"a string feature gives the bytes of one string, so it cannot have shape {list(shape)}"
            )
        return cls(name, kind, is_fixed, shape, None if default is None else _default(kind, shape, default))

    @property
    def dtype(self) -> np.dtype:
        return np.dtype("uint8" if self.kind == "string" else self.kind)

    @property
    def static_shape(self) -> tuple[int | None, ...]:
        return (None,) if self.kind == "string" else self.shape if self.is_fixed else (None, *self.shape)


def _default(kind: str, shape: tuple[int, ...], value: Any) -> tuple[int | float, ...]:
    try:
        if kind == "string":
            if not isinstance(value, str | bytes | tuple):
                raise TypeError
            return tuple(value.encode() if isinstance(value, str) else bytes(value))
        given = np.ravel(value)
        values = given.astype(kind, casting="same_kind")
    except (TypeError, ValueError):
        raise TypeError(f"the default {value!r:.80} is not of the feature's type, {kind}") from None
    if len(values) not in (1, math.prod(shape)):
        raise ValueError(f"the default has {len(values)} values, but the shape is {list(shape)}")
    return tuple(values.tolist())


class Features(tuple[Feature, ...]):
    """The `features` argument, in the order of the outputs."""

    wanted = "a dict from names to tfrecord.FixedLenFeature or tfrecord.VarLenFeature"

    @classmethod
    def from_argument(cls, value: Any) -> Features:
        if isinstance(value, tuple) and value and all(isinstance(each, tuple) for each in value):
            return cls(Feature.checked(*each) for each in value)  # converted before, or stored
        is_named = isinstance(value, Mapping) and value and all(isinstance(name, str) for name in value)
        if not is_named or not all(isinstance(each, Feature) for each in value.values()):
            raise TypeError(f"features must be {cls.wanted}, not {value!r:.80}")
        return cls(feature._replace(name=name) for name, feature in value.items())
