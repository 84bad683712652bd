"""What all warps share: sizes, interpolation, borders and types."""

from collections.abc import Sequence

import numpy as np

from feedline._core.batch import Batch
from feedline._core.enums import DALIInterpType
from feedline._core.errors import refuse
from feedline._core.rounding import saturate
from feedline._operators.common.layouts import spatial_axes
from feedline._operators.common.limits import refuse_oversized
from feedline._schema.context import Context
from feedline._tape.convert import convert
from feedline._tape.warp import Map, Sampling, Warped

_TAPS = {DALIInterpType.INTERP_NN: 1, DALIInterpType.INTERP_LINEAR: 2, DALIInterpType.INTERP_CUBIC: 4}
_LONGEST = 1 << 24  # float32 tells pixels apart up to here


def taps_of(interpolation: DALIInterpType, most: int = 2, name: str = "interp_type") -> int:
    allowed = [kind for kind, taps in _TAPS.items() if taps <= most]
    if interpolation not in allowed:
        names = ", ".join(kind.name for kind in allowed)
        raise ValueError(f"{name} must be one of {names}, not {interpolation.name}")
    return _TAPS[interpolation]


def whole_sizes(size: tuple[float, ...] | np.ndarray, rank: int, cut_nodes: bool = True) -> np.ndarray:
    """The `size` argument, at least 1: a row per sample or one for all.

    Constants are rounded. Of a node, DALI's affine warps cut the fractions off.
    """
    sizes = np.atleast_2d(size)
    if sizes.shape[1] != rank:
        raise ValueError(f"size must hold {rank} extents, without frames or channels, not {sizes.shape[1]}")
    if (wrong := ~((sizes > 0) & (sizes <= _LONGEST))).any():
        raise ValueError(f"size must be above 0 and at most {_LONGEST}, not {sizes[wrong][0]}")
    is_cut = cut_nodes and isinstance(size, np.ndarray)
    return np.maximum(sizes if is_cut else sizes + 0.5, 1).astype(np.int64)


def warp(
    context: Context,
    images: Batch,
    mapping: Map,
    taps: int,
    *,
    sizes: np.ndarray | None = None,
    border: str = "constant",
    fill: float | Sequence[float] = 0.0,
    dtype: np.dtype | None = None,
) -> Batch:
    """Warps images whose layout ends in C. They keep their size and type unless others are given."""
    dtype, shapes = images.dtype if dtype is None else dtype, images.shapes
    if sizes is not None:
        shapes = shapes.copy()
        shapes[:, spatial_axes(images)] = sizes
        refuse_oversized(context, shapes, images.shapes, images.layout)
    if border != "constant" and not images.shapes.all():
        refuse(
            (shapes.min(axis=1) > 0) & (images.shapes.min(axis=1) == 0),
            lambda sample: f"an image of shape {tuple(images.shapes[sample].tolist())} needs a fill_value",
        )
    if taps == 1 and dtype != images.dtype:
        images = convert(images, dtype=dtype)
    if taps > 1 and (images.dtype.itemsize > 4 or images.dtype == np.bool_):
        raise TypeError(f"an input of {images.dtype} cannot be interpolated; use fn.cast first, or INTERP_NN")
    values = np.array(fill, np.float64, ndmin=1)
    if values.any():
        values = saturate(saturate(values, dtype), images.dtype)
    sampling = Sampling(taps, border, values.astype(images.dtype))
    result = Warped(
        images, shapes, mapping, sampling, dtype if dtype == images.dtype else np.dtype(np.float32)
    )
    return result if result.dtype == dtype else convert(result, dtype=dtype)
