"""From the arguments of a resize to each sample's new size, and the region that it shows."""

from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from feedline._core.errors import refuse
from feedline._core.memory import address_of
from feedline._kernels import sizes as kernels
from feedline._operators.common.axes import per_axis
from feedline._operators.common.checks import columns, require
from feedline._operators.geometry.windows import Number, Numbers

Mode = Literal["default", "stretch", "not_larger", "not_smaller"]
Region = tuple[np.ndarray, np.ndarray]


class Request(NamedTuple):
    """The arguments of a resize that ask for a size."""

    size: Numbers | None
    z: Number | None
    y: Number | None
    x: Number | None
    shorter: Number | None
    longer: Number | None
    mode: Mode | None


def _wanted(request: Request, rank: int) -> tuple[np.ndarray, Mode]:
    """Sizes in a row per sample or one for all, 0 where they are open, and the mode."""
    size, *lengths, shorter, longer, mode = request
    has_axes = any(each is not None for each in lengths)
    if (size is not None) + has_axes + (shorter is not None) + (longer is not None) != 1:
        raise ValueError("give exactly one of size, resize_shorter, resize_longer, and resize_x/_y/_z")
    if has_axes:
        given = columns(*(0.0 if each is None else each for each in lengths[-rank:]))
        return np.array(given).T, mode or "default"
    if size is not None:
        return per_axis(size, "size", rank), mode or "default"
    if mode is not None:
        raise ValueError("resize_shorter and resize_longer set the mode themselves; drop mode, or give size")
    side, mode = (longer, "not_larger") if shorter is None else (shorter, "not_smaller")
    return np.array(side, ndmin=2).T, mode


@lru_cache(maxsize=256)
def _constant(request: Request, rank: int) -> tuple[np.ndarray, Mode, np.ndarray | None]:
    """As `_wanted`, and the same sizes as integers if they leave nothing to work out."""
    wanted, mode = _wanted(request, rank)
    is_whole = ((wanted == np.rint(wanted)) & (wanted > 0) & (wanted < 1 << 24)).all()
    return wanted, mode, wanted.astype(np.int64) if is_whole and mode in ("default", "stretch") else None


def finite_rows(argument: Numbers, name: str, extents: np.ndarray) -> np.ndarray:
    """A value for each of `extents`, as float64 that is rounded to float32."""
    rows = per_axis(argument, name, extents.shape[1])
    require(np.abs(rows) <= kernels.FARTHEST, name, rows, f"finite and within ±{kernels.FARTHEST:g}")
    return np.broadcast_to(rows.astype(np.float32).astype(np.float64), extents.shape)


def region_of_interest(
    extents: np.ndarray, start: Numbers | None, end: Numbers | None, is_relative: bool
) -> Region | None:
    if start is None and end is None:
        return None
    if start is None or end is None:
        raise ValueError("roi_start and roi_end must be given together")
    unit = extents if is_relative else 1
    low, high = finite_rows(start, "roi_start", extents) * unit, finite_rows(end, "roi_end", extents) * unit
    # A region without width still has a place at which to sample.
    widening = np.where(np.abs(high - low) < 1e-3, np.where(high < low, -5e-4, 5e-4), 0)
    low, high = np.where(extents > 0, (low - widening, high + widening), 0).astype(np.float32)
    return low, high


def output_sizes(
    extents: np.ndarray,
    request: Request,
    max_size: tuple[float, ...] | None,
    region: Region | None,
    subpixel_scale: bool,
) -> tuple[np.ndarray, Region | None]:
    """The whole sizes, in a row per sample or one for all, and the region that they cover if not all."""
    count, rank = extents.shape
    if np.ndarray in map(type, request):
        wanted, mode = _wanted(request, rank)
    else:
        wanted, mode, whole = _constant(request, rank)  # type: ignore[arg-type]
        if whole is not None and not max_size and np.count_nonzero(extents) == extents.size:
            return whole, region
    cells = np.zeros((count, rank, kernels.FIELDS))
    cells[..., kernels.EXTENT] = extents
    if region is None:
        cells[..., kernels.HIGH] = extents
    else:
        cells[..., kernels.LOW], cells[..., kernels.HIGH] = region
    cells[..., kernels.WANTED] = wanted
    if max_size:
        cells[..., kernels.LIMIT] = per_axis(max_size, "max_size", rank)
    if kernels.fitter(rank, mode)(address_of(cells), count, subpixel_scale):
        refuse(
            cells.view(np.int64)[..., kernels.SIZE] < 0,
            lambda sample: (
                f"the size {cells[sample, :, kernels.WANTED].tolist()} must be finite, "
                f"and give no extent above {kernels.FARTHEST:g}"
            ),
        )
    return cells.view(np.int64)[..., kernels.SIZE], (cells[..., kernels.LOW], cells[..., kernels.HIGH])
