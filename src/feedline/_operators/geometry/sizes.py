"""From the arguments of a resize to each sample's new size, and the region that it shows."""

from typing import Literal

import numpy as np

from feedline._core.errors import refuse
from feedline._core.memory import address_of
from feedline._kernels import sizes as kernels
from feedline._operators.geometry.windows import Number, Numbers

Mode = Literal["default", "stretch", "not_larger", "not_smaller"]
Region = tuple[np.ndarray, np.ndarray]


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
        ~(np.abs(rows) <= kernels.FARTHEST),
        lambda sample: f"{name} must be finite and within ±{kernels.FARTHEST:g}, not {rows[sample].tolist()}",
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
    """The whole sizes, in a row per sample or one for all, and the region that they cover if not all."""
    count, rank = extents.shape
    is_whole = all(isinstance(size, float) and size.is_integer() and 0 < size < 1 << 24 for size in wanted)
    if (
        is_whole
        and mode in ("default", "stretch")
        and not max_size
        and np.count_nonzero(extents) == extents.size
    ):
        return np.array([wanted], np.int64), region
    cells = np.zeros((count, rank, kernels.FIELDS))
    cells[..., kernels.EXTENT] = extents
    if region is None:
        cells[..., kernels.HIGH] = extents
    else:
        cells[..., kernels.LOW], cells[..., kernels.HIGH] = region
    for axis, size in enumerate(wanted):
        cells[:, axis, kernels.WANTED] = size
    if max_size:
        cells[..., kernels.LIMIT] = _per_axis(max_size, "max_size", rank)
    if kernels.fitter(rank, mode)(address_of(cells), count, subpixel_scale):
        refuse(
            cells.view(np.int64)[..., kernels.SIZE] < 0,
            lambda sample: (
                f"the size {cells[sample, :, kernels.WANTED].tolist()} must be finite, "
                f"and give no extent above {kernels.FARTHEST:g}"
            ),
        )
    return cells.view(np.int64)[..., kernels.SIZE], (cells[..., kernels.LOW], cells[..., kernels.HIGH])
