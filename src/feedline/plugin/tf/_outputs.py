"""A pipeline's batches as the tensors that TensorFlow was promised."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import tensorflow as tf

from feedline._core.batch import Stored
from feedline._tensors.host import flattened
from feedline.plugin._sparse import coordinates
from feedline.plugin.tf._inference import Form
from feedline.plugin.tf._recipe import Recipe

Shape = tuple[int | None, ...]


def _fits(shape: Shape, wanted: Shape) -> bool:
    return all(a is None or b is None or a == b for a, b in zip(shape, wanted, strict=True))


def _matches(shape: Shape, wanted: Shape) -> set[Shape]:
    """What the shape can become by dropping axes of length 1, so as to fit the wanted one."""
    if len(wanted) > len(shape):
        return {wanted} if set(shape + wanted) == {1} else set()
    units = [axis for axis, length in enumerate(shape) if length == 1]
    options = (
        tuple(length for axis, length in enumerate(shape) if axis not in dropped)
        for dropped in combinations(units, len(shape) - len(wanted))
    )
    return {option for option in options if _fits(option, wanted)}


@dataclass(frozen=True)
class Promise:
    """The type and shape of one output, with the batch as its first axis."""

    number: int
    dtype: Any
    shape: Shape | None
    is_sparse: bool = False
    casts: bool = False

    @property
    def specs(self) -> list[Any]:
        """Of the dense tensor, or of a sparse one's indices, values and shape."""
        if not self.is_sparse:
            return [tf.TensorSpec(self.shape, self.dtype)]
        rank = None if self.shape is None else len(self.shape)
        return [
            tf.TensorSpec([None, rank], tf.int64),
            tf.TensorSpec([None], self.dtype),
            tf.TensorSpec([rank], tf.int64),
        ]

    def arrays(self, batch: Stored) -> list[np.ndarray]:
        """One for each of `specs`."""
        wanted = self.dtype.as_numpy_dtype
        if batch.dtype != wanted and not self.casts:
            raise TypeError(
                f"output {self.number} was declared as {self.dtype.name}, but the pipeline gives {batch.dtype}. "
                "Declare that, or add fn.cast"
            )
        if self.is_sparse:
            places, shape = coordinates(batch.shapes.tolist(), batch.ndim)
            return [places.T, flattened(batch).astype(wanted, copy=False), np.array(shape, np.int64)]
        try:
            array = batch.stack()
        except ValueError as error:
            raise ValueError(
                f"output {self.number} cannot be one tensor, since {error}. Resize or pad them in the pipeline"
            ) from None
        return [self._reshaped(array).astype(wanted, copy=False)]

    def _reshaped(self, array: np.ndarray) -> np.ndarray:
        if self.shape is None:
            return array
        if len(found := _matches(array.shape, self.shape)) != 1:
            fault = "which is ambiguous for" if found else "but the pipeline gives"
            raise ValueError(
                f"output {self.number} should have the shape {self.shape}, {fault} {array.shape}"
            )
        return array.reshape(found.pop())  # type: ignore[arg-type]


def as_shape(given: Any) -> Shape | None:
    if isinstance(given, list | tuple):
        given = [None if isinstance(length, int) and length == -1 else length for length in given]
    shape = tf.TensorShape(given)
    return None if shape.rank is None else tuple(shape.as_list())


def _refined(declared: Shape | None, form: Form | None) -> Shape | None:
    """The declared shape, with its gaps filled where the graph leaves no doubt."""
    if form is None or declared is None:
        return form.shape if form else declared
    has_doubts = len(declared) != len(form.shape) and None in form.shape[1:]
    if has_doubts or len(found := _matches(form.shape, declared)) != 1:
        return declared  # a mismatch is reported with the first batch
    return tuple(theirs if own is None else own for own, theirs in zip(declared, found.pop(), strict=True))


def promises(
    recipe: Recipe,
    dtypes: Sequence[Any],
    shapes: Sequence[Shape | None],
    sparse: Sequence[bool] = (),
    casts: bool = False,
) -> list[Promise]:
    """Each sequence has an entry per output, where None means to infer it, or is empty."""
    count = len(recipe.edges)
    for name, values in (("types", dtypes), ("shapes", shapes)):
        if len(values) not in (0, count):
            raise ValueError(f"{len(values)} {name} were given, but the pipeline has {count} outputs")
    if len(sparse) > count:
        raise ValueError(f"sparse has {len(sparse)} entries, but the pipeline has {count} outputs")
    dtypes, shapes, sparse = dtypes or [None] * count, shapes or [None] * count, [*sparse, *[False] * count]
    has_gaps = any(dtype is None for dtype in dtypes) or any(each is None or None in each for each in shapes)
    forms = recipe.forms() if has_gaps else [None] * count
    outputs = []
    for number, (dtype, shape, form) in enumerate(zip(dtypes, shapes, forms, strict=True)):
        if dtype is None:
            if form is None:
                raise TypeError(f"the type of output {number} cannot be inferred; give a tf.DType for each")
            dtype = form.dtype
        outputs.append(
            Promise(number, tf.as_dtype(dtype), _refined(shape, form), bool(sparse[number]), casts)
        )
    return outputs


def all_specs(outputs: Sequence[Promise]) -> list[Any]:
    return [spec for output in outputs for spec in output.specs]


def all_arrays(outputs: Sequence[Promise], batches: Sequence[Stored]) -> list[np.ndarray]:
    return [array for output, batch in zip(outputs, batches, strict=True) for array in output.arrays(batch)]


def call(function: Any, inputs: Sequence[Any], specs: Sequence[Any], stateful: bool = True) -> list[Any]:
    """An operation that calls a Python function on the host, and has static shapes."""
    with tf.device("/device:CPU:0"):
        tensors = tf.numpy_function(function, inputs, [spec.dtype for spec in specs], stateful=stateful)
    tensors = tf.nest.flatten(tensors)
    for tensor, spec in zip(tensors, specs, strict=True):
        tensor.set_shape(spec.shape)
    return tensors
