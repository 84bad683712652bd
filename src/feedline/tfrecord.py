"""The features of a TFRecord file, for `fn.readers.tfrecord`."""

import typing as _typing
from collections import abc as _abc

from feedline._formats.examples import Feature

__all__ = ["Feature", "FixedLenFeature", "VarLenFeature", "float32", "int64", "string"]

int64, string, float32 = range(3)


def FixedLenFeature(shape: _abc.Sequence[int], dtype: int, default_value: _typing.Any = None) -> Feature:
    """A feature of one shape. A record that lacks it gives the default or, if there is none, a `DataError`."""
    return Feature.checked("", dtype, True, shape, default_value)


@_typing.overload
def VarLenFeature(dtype: int, default_value: _typing.Any = None, /) -> Feature: ...
@_typing.overload
def VarLenFeature(
    partial_shape: _abc.Sequence[int], dtype: int, default_value: _typing.Any = None, /
) -> Feature: ...
def VarLenFeature(*arguments: _typing.Any) -> Feature:
    """A feature with any number of values, or of rows of `partial_shape`. A record that lacks it gives none.

    So the default is never used.
    """
    shape, *rest = arguments if arguments and not isinstance(arguments[0], int) else ((), *arguments)
    if not 1 <= len(rest) <= 2:
        raise TypeError("VarLenFeature takes (dtype, default_value) or (partial_shape, dtype, default_value)")
    return Feature.checked("", rest[0], False, shape, None)
