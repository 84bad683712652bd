"""Look-up tables, given or made from an image's histogram."""

from functools import lru_cache

import numpy as np

from feedline._core.batch import Batch, Strided
from feedline._core.rounding import saturate
from feedline._kernels.lookup import EQUALIZER_WORK, equalizer
from feedline._operators.common.checks import require_type
from feedline._operators.common.dtypes import FLOAT
from feedline._operators.common.layouts import laid_out
from feedline._schema.operator import operator
from feedline._tape.colour import Lookup
from feedline._tape.convert import convert
from feedline._tape.steps import Computed, around
from feedline._tape.tape import Tape

_LARGEST_KEY = 65535


@operator("lookup_table", keeps_shape=True)
def lookup_table(
    input: Batch,
    *,
    keys: tuple[int, ...] = (),
    values: tuple[float, ...] = (),
    default_value: float = 0.0,
    dtype: np.dtype = FLOAT,
) -> Batch:
    """Replaces each integer that is among `keys` with its partner in `values`, and others with `default_value`.

    Args:
        keys: From 0 to 65535. Of equal keys the last one counts.
        dtype: The type that the values are rounded and saturated to.
    """
    if input.dtype.kind not in "iu":
        raise TypeError(f"the input must hold integers, not {input.dtype}")
    return Lookup(input, _table(keys, values, default_value, input.dtype, dtype))


@lru_cache(maxsize=64)
def _table(
    keys: tuple[int, ...], values: tuple[float, ...], default: float, source: np.dtype, dtype: np.dtype
) -> np.ndarray:
    if len(keys) != len(values):
        raise ValueError(f"keys and values must be equally many, not {len(keys)} and {len(values)}")
    if outside := [key for key in keys if not 0 <= key <= _LARGEST_KEY]:
        raise ValueError(f"keys must be from 0 to {_LARGEST_KEY}, not {outside[0]}")
    table = np.full(max(256, max(keys, default=0) + 2), default, np.float32)
    pairs = {key: value for key, value in zip(keys, values, strict=True) if key <= np.iinfo(source).max}
    table[list(pairs)] = list(pairs.values())
    return saturate(table, dtype)


@operator("equalize", keeps_shape=True)
def equalize(input: Batch) -> Batch:
    """Spreads the levels of uint8 images evenly over the whole range, for each frame and channel by itself."""
    images = laid_out(input, ("HW", "HWC", "CHW", "FHWC", "FHW", "FCHW"))
    require_type(images, "uint8")
    layout = images.layout
    if layout.endswith("C") and ((images.shapes[:, -1] | 2) != 3).any():  # the kernel takes 1 or 3 channels
        planar = layout.replace("HWC", "CHW")
        planes = equalize(convert(images, axes=[layout.index(axis) for axis in planar]))
        return convert(planes, axes=[planar.index(axis) for axis in layout])

    def plan(tape: Tape, source: Strided, target: Strided) -> None:
        sizes = around(source.shapes, layout.index("H"), layout.index("W"))
        tape.add(equalizer(), source.addresses, target.addresses, tape.scratch(EQUALIZER_WORK), sizes)

    return Computed(images, images.shapes, plan)
