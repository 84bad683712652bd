"""One-hot encoding."""

import math

import numpy as np

from feedline._core.batch import Batch, Dense, Stored, Strided
from feedline._operators.common.dtypes import FLOAT, c_cast
from feedline._operators.common.limits import refuse_oversized
from feedline._schema.context import Context
from feedline._schema.operator import operator
from feedline._tape.deferred import Deferred, place
from feedline._tape.tape import Tape

_FEW_CLASSES = 1 << 15  # up to here, one label per sample is not worth a step on the workers


@operator("one_hot")
def one_hot(
    context: Context,
    labels: Stored,
    *,
    num_classes: int = 0,
    axis: int | None = None,
    axis_name: str | None = None,
    on_value: float = 1.0,
    off_value: float = 0.0,
    dtype: np.dtype = FLOAT,
) -> Batch:
    """Adds an axis of `num_classes` elements that holds `on_value` at each label and `off_value` elsewhere.

    It comes last unless `axis` says otherwise. Without `axis`, samples of one element count as scalars.
    The result has a layout only if `axis_name` names the new axis. A label out of range switches nothing on.
    """
    if num_classes < 0:
        raise ValueError(f"num_classes cannot be negative, but is {num_classes}")
    are_single = bool((labels.shapes == 1).all())
    if are_single and axis is None:
        labels = Dense(labels.stack().reshape(-1))
    position = labels.ndim if axis in (None, -1) else axis
    if position is None or not 0 <= position <= labels.ndim:
        raise ValueError(f"axis must be from -1 to {labels.ndim} for these samples, not {axis}")
    layout = _layout(labels, position, axis_name)
    classes = np.full((len(labels), 1), num_classes)
    shapes = np.concatenate([labels.shapes[:, :position], classes, labels.shapes[:, position:]], axis=1)
    refuse_oversized(context, shapes, np.ones_like(shapes), "")
    on, off = c_cast(on_value, dtype), c_cast(off_value, dtype)
    if not are_single or num_classes > _FEW_CLASSES:
        return _OneHot(labels, position, on, off, shapes, layout)
    out = np.empty((len(labels), *shapes[0].tolist()), dtype)
    _encode(labels.stack(), out, position + 1, on, off)
    return Dense(out, layout)


def _layout(labels: Batch, position: int, name: str | None) -> str:
    if name is None:
        return ""
    if len(name) != 1:
        raise ValueError(f"axis_name must be one letter, not {name!r}")
    if labels.ndim and not labels.layout:
        raise ValueError("axis_name needs an input with a layout; see fn.reshape(x, layout=...)")
    return labels.layout[:position] + name + labels.layout[position:]


def _encode(labels: np.ndarray, out: np.ndarray, axis: int, on: np.ndarray, off: np.ndarray) -> None:
    if not out.size:
        return
    packed = out if out.flags.c_contiguous else np.empty(out.shape, out.dtype)
    if off.tobytes() == bytes(off.nbytes):
        packed.reshape(-1).view(np.uint8).fill(0)  # several times as fast as filling with a number
    else:
        packed.fill(off)
    classes, inner = out.shape[axis], math.prod(out.shape[axis + 1 :])
    with np.errstate(invalid="ignore"):
        numbers = labels.astype(np.int64, order="C").reshape(-1, inner)
    cells = numbers * inner
    cells += np.arange(0, out.size, classes * inner)[:, None]
    if inner > 1:
        cells += np.arange(inner)
    is_known = numbers.view(np.uint64) < classes
    packed.reshape(-1)[cells.reshape(-1) if is_known.all() else cells[is_known]] = on
    if packed is not out:
        out[...] = packed


class _OneHot(Deferred):
    def __init__(
        self, labels: Stored, axis: int, on: np.ndarray, off: np.ndarray, shapes: np.ndarray, layout: str
    ) -> None:
        self.labels, self.axis, self.on, self.off = labels, axis, on, off
        self.dtype, self.shapes, self.layout = on.dtype, shapes, layout

    def _write(self, tape: Tape, target: Strided) -> None:
        def encode(_: int, labels: np.ndarray, out: np.ndarray) -> None:
            _encode(labels, out, self.axis, self.on, self.off)

        tape.add_python(encode, place(self.labels, tape), target)
