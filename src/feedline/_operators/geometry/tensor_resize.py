"""Resizing along any neighbouring axes."""

from typing import Any, Literal

import numpy as np

from feedline._core.batch import Batch
from feedline._core.enums import DALIInterpType
from feedline._core.errors import refuse
from feedline._operators.common.axes import chosen_axes
from feedline._operators.geometry.resize import HINTS, resize
from feedline._operators.geometry.sizes import Mode, finite_rows, region_of_interest
from feedline._schema.arguments import Column
from feedline._schema.context import Context
from feedline._schema.operator import operator
from feedline._tape.convert import convert
from feedline._tape.views import reshape

_ROUNDINGS: dict[str, Any] = {
    "round": lambda sizes: np.floor(sizes + 0.5),
    "truncate": np.floor,
    "ceil": np.ceil,
}
_LONGEST = 1 << 24


@operator("tensor_resize", hints=HINTS)
def tensor_resize(
    context: Context,
    input: Batch,
    *,
    sizes: Column[tuple[float, ...]] | None = None,
    scales: Column[tuple[float, ...]] | None = None,
    axes: tuple[int, ...] | None = None,
    axis_names: str | None = None,
    size_rounding: Literal["round", "truncate", "ceil"] = "round",
    alignment: Column[tuple[float, ...]] = (0.5,),
    mode: Mode = "default",
    max_size: tuple[float, ...] | None = None,
    roi_start: Column[tuple[float, ...]] | None = None,
    roi_end: Column[tuple[float, ...]] | None = None,
    roi_relative: bool = False,
    subpixel_scale: bool = True,
    interp_type: Column[DALIInterpType] = DALIInterpType.INTERP_LINEAR,
    min_filter: Column[DALIInterpType] | None = None,
    mag_filter: Column[DALIInterpType] | None = None,
    antialias: bool = True,
    dtype: np.dtype | None = None,
) -> Batch:
    """Resamples a tensor of any layout. The axes that change must lie within three neighbouring ones.

    Sizes, scales, limits and corners have a value for each of the chosen axes, or one for all. The arguments
    from `mode` on are those of `fn.resize`.

    Args:
        sizes: The new extents. 0 leaves one to the `mode`, and a negative one flips that axis.
        scales: The new extents over the input's, in place of `sizes`.
        axes: The axes to resize, by default all.
        axis_names: The same by their letters in the layout.
        size_rounding: How a fractional size becomes whole.
        alignment: The point that stays in place when rounding changes a size, from 0 (start) to 1 (end).
    """
    if (sizes is None) == (scales is None):
        raise ValueError("give exactly one of sizes and scales")
    if scales is not None and mode.startswith("not_"):
        raise ValueError(f"mode={mode!r} needs sizes, not scales")
    chosen = chosen_axes(input, axes, axis_names)[0].tolist() or list(range(input.ndim))
    extents = input.shapes[:, chosen]
    low, high = region_of_interest(extents, roi_start, roi_end, roi_relative) or (0 * extents, extents)
    low, high = low.astype(np.float64), high.astype(np.float64)
    limits = finite_rows(max_size, "max_size", extents) if max_size else np.full(extents.shape, np.inf)
    if sizes is not None:
        wanted = _fitted(finite_rows(sizes, "sizes", extents), np.abs(high - low), mode, limits, input.ndim)
    else:
        assert scales is not None
        wanted = finite_rows(scales, "scales", extents) * extents
    lengths = np.minimum(np.abs(wanted), limits).astype(np.float32).astype(np.float64)
    refuse(~(lengths <= _LONGEST), lambda sample: f"the sizes {lengths[sample].tolist()} exceed {_LONGEST}")
    whole = np.where(extents > 0, np.maximum(_ROUNDINGS[size_rounding](lengths), 1), 0)
    low, high = np.where(wanted < 0, (high, low), (low, high))
    if subpixel_scale:
        growth = np.minimum(whole / np.maximum(lengths, 1e-9), 10)
        still = low + (high - low) * finite_rows(alignment, "alignment", extents)
        low, high = (
            np.where(whole == lengths, edge, still + (edge - still) * growth) for edge in (low, high)
        )
    shapes, starts, ends = input.shapes.copy(), np.zeros(input.shapes.shape), input.shapes.astype(np.float64)
    shapes[:, chosen], starts[:, chosen], ends[:, chosen] = whole, low, high
    options = {"interp_type": interp_type, "min_filter": min_filter, "mag_filter": mag_filter}
    return _resample(context, input, shapes, starts, ends, dtype, antialias=antialias, **options)


def _fitted(wanted: np.ndarray, extents: np.ndarray, mode: Mode, limits: np.ndarray, rank: int) -> np.ndarray:
    """The sizes after the mode has had its say. Of the tensor's `rank` axes, the others keep their scale."""
    is_given = (wanted != 0) & (extents > 0)
    if mode == "stretch" or (mode == "default" and is_given.all()):
        return np.where(is_given, wanted, extents)
    scales = np.divide(np.abs(wanted), extents, out=np.ones(wanted.shape), where=is_given)
    if mode == "default":
        known = np.maximum(rank - (~is_given).sum(axis=1, keepdims=True), 1)
        return np.where(is_given, wanted, extents * scales.prod(axis=1, keepdims=True) ** (1 / known))
    reduce, neutral = (np.min, np.inf) if mode == "not_larger" else (np.max, 0.0)
    scale = np.where(is_given.any(axis=1), reduce(scales, axis=1, where=is_given, initial=neutral), 1)
    scale = np.minimum(scale, (limits / np.maximum(extents, 1e-9)).min(axis=1))
    return np.copysign(extents * scale[:, None], wanted)


def _resample(
    context: Context,
    batch: Batch,
    shapes: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    dtype: np.dtype | None,
    **options: Any,
) -> Batch:
    """Shows the tensor to `fn.resize` as a sequence of images or volumes."""
    changed = np.flatnonzero(((shapes != batch.shapes) | (starts != 0) | (ends != shapes)).any(axis=0))
    if not len(changed):
        return batch if dtype is None or dtype == batch.dtype else convert(batch, dtype=dtype)
    first, stop = int(changed[0]), int(changed[-1]) + 1
    if stop - first > 3:
        raise ValueError(
            f"the axes that change must lie within three neighbouring ones, not be {changed.tolist()}"
        )
    layout = "FDHWC" if stop - first == 3 else "FHWC"

    def spatial(rows: np.ndarray, missing: int) -> np.ndarray:
        columns = np.full((len(rows), len(layout) - 2), missing, rows.dtype)
        columns[:, first - stop :] = rows[:, first:stop]
        return columns

    old = batch.shapes
    folded = np.column_stack([old[:, :first].prod(axis=1), spatial(old, 1), old[:, stop:].prod(axis=1)])
    result = resize(
        context,
        reshape(batch, folded, batch.dtype, layout),
        size=spatial(shapes, 1).astype(np.float64),
        mode="stretch",
        roi_start=spatial(starts, 0),
        roi_end=spatial(ends, 1),
        dtype=dtype,
        **options,
    )
    assert isinstance(result, Batch)
    return reshape(result, shapes, result.dtype, batch.layout)
