"""Recognises element-wise formulas that only scale, shift and cast one batch, such as `(x / 255 - mean) / std`."""

from typing import NamedTuple

import numpy as np

from feedline._core.batch import Batch, Dense
from feedline._tape.convert import convert
from feedline._tape.elementwise import Formula, is_small


class _Line(NamedTuple):
    """`x * scale + shift`, by sample and channel. A constant has no scale."""

    scale: np.ndarray | None
    shift: np.ndarray


def as_conversion(formula: Formula) -> Batch | None:
    """A batch with the same values, to within float32's rounding, or None."""
    large = [batch for batch in formula.inputs if not (is_small(batch) and batch.ndim <= 1)]
    if len(large) != 1 or not np.array_equal(large[0].shapes, formula.shapes):
        return None
    inputs, steps, stack = iter(formula.inputs), list(formula.steps), []
    if steps[-1].name == "cast":
        steps.pop()
    for name, arity, dtype in steps:
        if not arity:
            batch = next(inputs)
            if batch is large[0]:
                stack.append(_Line(np.ones((1, 1)), np.zeros((1, 1))))
            else:
                assert isinstance(batch, Dense)
                stack.append(_Line(None, batch.array.reshape(len(batch), -1).astype(np.float64)))
        elif dtype != np.float32:
            return None
        elif name not in ("promote", "cast"):
            with np.errstate(all="ignore"):
                line = _combine(name, *stack[-2:]) if arity == 2 else None
            if line is None or not all(part is not None and np.isfinite(part).all() for part in line):
                return None
            stack[-2:] = [line]
    scale, shift = stack[0] if len(steps) > 1 else (None, None)
    return convert(
        large[0],
        dtype=formula.dtype,
        scale=scale,
        shift=shift,
        layout=formula.layout,
        channel_axis=formula.ndim - 1,
    )


def _combine(name: str, first: _Line, second: _Line) -> _Line | None:
    if name in ("add", "sub"):
        sign = 1 if name == "add" else -1
        scales = [np.zeros((1, 1)) if each.scale is None else each.scale for each in (first, second)]
        return _Line(scales[0] + sign * scales[1], first.shift + sign * second.shift)
    if name == "mul" and first.scale is None:
        first, second = second, first
    if name not in ("mul", "truediv") or first.scale is None or second.scale is not None:
        return None
    factor = second.shift if name == "mul" else 1 / second.shift
    return _Line(first.scale * factor, first.shift * factor)
