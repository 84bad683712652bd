"""From the arguments of a resize to each sample's new size, and the region that it shows.

DALI works in float32, and so does this wherever that could decide how a size is rounded.
"""

from typing import Literal

import numpy as np

from feedline._core.batch import repeat_row
from feedline._core.errors import refuse
from feedline._operators.geometry.windows import Number, Numbers

Mode = Literal["default", "stretch", "not_larger", "not_smaller"]
Region = tuple[np.ndarray, np.ndarray]

_FARTHEST = 1e9


def requested_size(
    rank: int,
    size: Numbers | None,
    per_axis: tuple[Number | None, Number | None, Number | None],
    shorter: Number | None,
    longer: Number | None,
    mode: Mode | None,
) -> tuple[tuple[Number, ...], Mode]:
    """A size for each of `rank` axes, 0 where it is open, and the mode. `per_axis` is z, y and x."""
    has_axes = any(each is not None for each in per_axis)
    if (size is not None) + has_axes + (shorter is not None) + (longer is not None) != 1:
        raise ValueError("give exactly one of size, resize_shorter, resize_longer, and resize_x/_y/_z")
    if has_axes:
        return tuple(0.0 if each is None else each for each in per_axis[-rank:]), mode or "default"
    if size is not None:
        return _per_axis(size, "size", rank), mode or "default"
    if mode is not None:
        raise ValueError("resize_shorter and resize_longer set the mode themselves; drop mode, or give size")
    if shorter is not None:
        return (shorter,) * rank, "not_smaller"
    assert longer is not None
    return (longer,) * rank, "not_larger"


def _per_axis(values: Numbers, name: str, rank: int) -> tuple[Number, ...]:
    columns = values if isinstance(values, tuple) else tuple(values.T)
    if len(columns) not in (1, rank):
        raise ValueError(f"{name} must hold one value, or one for each of {rank} axes, not {len(columns)}")
    return columns * (rank // len(columns))


def _rows(columns: tuple[Number, ...], name: str, count: int) -> np.ndarray:
    rows = np.empty((count, len(columns)))
    for axis, column in enumerate(columns):
        rows[:, axis] = column
    refuse(
        ~(np.abs(rows) <= _FARTHEST),
        lambda sample: f"{name} must be finite and within ±{_FARTHEST:g}, not {rows[sample].tolist()}",
    )
    return rows.astype(np.float32)


def region_of_interest(
    extents: np.ndarray, start: Numbers | None, end: Numbers | None, is_relative: bool
) -> Region | None:
    if start is None and end is None:
        return None
    if start is None or end is None:
        raise ValueError("roi_start and roi_end must be given together")
    count, rank = extents.shape
    low, high = (
        _rows(_per_axis(corner, name, rank), name, count).astype(np.float64) * (extents if is_relative else 1)
        for name, corner in (("roi_start", start), ("roi_end", end))
    )
    # A region without width still has a place at which to sample.
    widening = np.where(np.abs(high - low) < 1e-3, np.where(high < low, -5e-4, 5e-4), 0)
    low, high = np.where(extents > 0, (low - widening, high + widening), 0).astype(np.float32)
    return low, high


def output_sizes(
    extents: np.ndarray,
    wanted: tuple[Number, ...],
    mode: Mode,
    max_size: tuple[float, ...] | None,
    region: Region | None,
    subpixel_scale: bool,
) -> tuple[np.ndarray, Region | None]:
    """The whole sizes, and the region of the input that they cover if that may not be all of it."""
    count, rank = extents.shape
    is_plain = all(isinstance(size, float) and size.is_integer() and 0 < size < 1 << 24 for size in wanted)
    if is_plain and mode in ("default", "stretch") and not max_size and extents.all():
        return repeat_row([int(size) for size in wanted], count), region

    low, high = region or (np.zeros(extents.shape, np.float32), extents.astype(np.float32))
    sizes = _rows(wanted, "the size", count)
    is_flipped, spans = (high < low) != (sizes < 0), np.abs(high - low)
    limits = np.array(_per_axis(max_size, "max_size", rank), np.float32) if max_size else None
    sizes = _complete(
        np.abs(sizes), spans, mode, None if limits is None else np.where(limits > 0, limits, np.inf)
    )
    refuse(sizes > _FARTHEST, lambda sample: f"the size {sizes[sample].tolist()} is too large")
    whole = np.maximum((sizes.astype(np.float64) + 0.5).astype(np.int64), extents.all(axis=1, keepdims=True))
    low, high = np.minimum(low, high), np.maximum(low, high)
    if subpixel_scale:  # keeps the exact scale, and shows a little more or less around the same centre
        half = (high.astype(np.float64) - low) / 2
        centre, half = low + half, half * np.minimum(whole / np.maximum(sizes, 1e-30), 10)
        low, high = (centre - half).astype(np.float32), (centre + half).astype(np.float32)
    return whole, (np.where(is_flipped, high, low), np.where(is_flipped, low, high))


def _complete(sizes: np.ndarray, spans: np.ndarray, mode: Mode, limits: np.ndarray | None) -> np.ndarray:
    """Fills in the open sizes, and applies the mode and the limits."""
    is_given = (sizes > 0) & (spans > 0)
    divisors = np.where(spans > 0, spans, 1)
    scales, given = (sizes / divisors).astype(np.float64), is_given.sum(axis=1, keepdims=True)
    if mode in ("default", "stretch"):
        mean = np.where(is_given, scales, 1).prod(axis=1, keepdims=True) ** (1 / np.maximum(given, 1))
        result = np.where(is_given, sizes, spans * (mean if mode == "default" else 1))
        if limits is not None:
            result = np.minimum(result, limits)
    else:
        if mode == "not_smaller":
            scale = (scales * is_given).max(axis=1, keepdims=True)
        else:
            scale = scales.min(axis=1, keepdims=True, where=is_given, initial=_FARTHEST**2)
        if limits is not None:
            scale = np.minimum(scale, (limits / divisors.astype(np.float64)).min(axis=1, keepdims=True))
        result = np.where(is_given & (scales == scale), sizes, spans * scale)
    return np.where(given, result, spans).astype(np.float32)
