"""Where crop windows lie, and what happens to those that reach outside their samples."""

from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from feedline._core.batch import Batch
from feedline._core.errors import refuse
from feedline._core.memory import address_of
from feedline._kernels import windows as kernels
from feedline._operators.common.borders import BORDER_NAMES
from feedline._operators.common.limits import refuse_oversized
from feedline._schema.context import Context
from feedline._tape.pad import extend, pad

Rounding = Literal["round", "truncate"]
Number = float | np.ndarray
Numbers = tuple[float, ...] | np.ndarray

_POLICIES = {
    **{policy: policy for policy in ("error", "trim_to_shape", "pad")},
    **{name: "pad" if border == "constant" else border for name, border in BORDER_NAMES.items()},
}
_FIRST_ATTEMPTS = 10  # random numbers for more are drawn only when a sample needs them
_MOST_ATTEMPTS = 10_000


class Window(NamedTuple):
    starts: np.ndarray
    shapes: np.ndarray
    is_inside: bool  # in every sample


def positioned_window(
    shapes: np.ndarray,
    layout: str,
    crop: Numbers | None,
    sizes: tuple[Number | None, Number | None, Number | None],
    positions: tuple[Number, Number, Number],
    rounding: Rounding,
) -> Window | None:
    """The window that the `crop...` arguments ask for, if any. The tuples hold depth, height and width."""
    depth, height, width = sizes
    if crop is not None:
        if not (depth is height is width is None):
            raise ValueError("give either crop, or crop_h and crop_w (and crop_d), not both")
        columns = crop if isinstance(crop, tuple) else crop.T
        if len(columns) not in (2, 3):
            raise ValueError(
                f"crop must be (height, width) or (depth, height, width), not of length {len(columns)}"
            )
        depth, height, width = (None, *columns)[-3:]
    elif depth is height is width is None:
        return None
    elif height is None or width is None:
        raise ValueError("crop_h and crop_w must both be given; 0 keeps the whole extent")
    cells = np.zeros((5, *shapes.shape))
    cells[0] = shapes
    axes = layout.find("D" if "D" in layout else "F"), layout.find("H"), layout.find("W")
    for axis, size, position in zip(axes, (depth, height, width), positions, strict=True):
        if axis >= 0 and size is not None:
            cells[1, :, axis], cells[2, :, axis] = size, position
    findings = kernels.place_windows(address_of(cells), shapes.size, rounding == "round")
    if findings & kernels.BAD_POSITION:
        bad = (cells[1] >= 1) & ~((cells[2] >= 0) & (cells[2] <= 1))
        refuse(
            bad,
            lambda sample: (
                f"crop_pos_{'zyx'[axes.index(int(bad[sample].argmax()))]} must be from 0 to 1, "
                f"not {cells[2, sample][bad[sample]][0]:g}"
            ),
        )
    integers = cells.view(np.int64)
    return Window(integers[3], integers[4], not findings & kernels.OUTSIDE)


def random_window(
    context: Context,
    shapes: np.ndarray,
    height_axis: int,
    area: tuple[float, ...],
    aspect_ratio: tuple[float, ...],
    attempts: int,
) -> Window:
    """A window of random area and shape, anywhere along the height and the axis after it."""
    if attempts > _MOST_ATTEMPTS:
        raise ValueError(f"num_attempts must be at most {_MOST_ATTEMPTS}, not {attempts}")
    ranges = _ranges(area, aspect_ratio)
    shapes = np.ascontiguousarray(shapes)
    windows = np.zeros((2, *shapes.shape), np.int64)
    windows[1] = shapes
    tried = max(0, min(attempts, _FIRST_ATTEMPTS))
    while True:
        draws = context.uniform(2 + 2 * tried)
        exhausted = kernels.draw_windows(
            address_of(shapes) + 8 * height_axis,
            *shapes.shape,
            address_of(draws),
            tried,
            address_of(ranges),
            address_of(windows) + 8 * height_axis,
        )
        if not exhausted or tried >= attempts:
            return Window(windows[0], windows[1], True)
        tried = min(attempts, 4 * tried)


@lru_cache(maxsize=256)
def _ranges(area: tuple[float, ...], aspect_ratio: tuple[float, ...]) -> np.ndarray:
    for name, bounds in (("random_area", area), ("random_aspect_ratio", aspect_ratio)):
        is_positive = bounds and (bounds[0] > 0 or (name == "random_area" and bounds[0] == 0))
        if not (is_positive and len(bounds) <= 2 and bounds[0] <= bounds[-1] < np.inf):
            raise ValueError(f"{name} must be a range [least, most] of positive numbers, not {list(bounds)}")
    return np.array((area[0], area[-1], aspect_ratio[0], aspect_ratio[-1]), np.float32).astype(np.float64)


def bounds_policy(name: str) -> str:
    """The usual spelling of an `out_of_bounds_policy`."""
    if (policy := _POLICIES.get(name.lower())) is None:
        choices = ", ".join(map(repr, dict.fromkeys(_POLICIES.values())))
        raise ValueError(f"out_of_bounds_policy must be one of {choices}, not {name!r}")
    return policy


def refuse_outside(shapes: np.ndarray, window: Window, way_out: str) -> None:
    def reason(sample: int) -> str:
        whole, start, size = (tuple(rows[sample].tolist()) for rows in (shapes, window.starts, window.shapes))
        return f"a window of shape {size} at {start} is out of bounds in a sample of shape {whole}. {way_out}"

    if not window.is_inside:
        refuse((window.starts < 0) | (window.starts + window.shapes > shapes), reason)


def cut(
    context: Context, batch: Batch, window: Window | None, policy: str, fill: tuple[float, ...] = (0,)
) -> Batch:
    """The window of each sample. `policy` comes from `bounds_policy`."""
    if window is None:
        return batch
    starts, shapes, is_inside = window
    if is_inside:
        return batch.crop(starts, shapes)
    if policy == "error":
        refuse_outside(batch.shapes, window, 'Resize it first, or pass out_of_bounds_policy="pad".')
    if policy == "trim_to_shape":
        first = starts.clip(0, batch.shapes)
        return batch.crop(first, (starts + shapes).clip(0, batch.shapes) - first)
    refuse_oversized(context, shapes, batch.shapes, batch.layout)
    if policy == "pad":
        return padded(batch, starts, shapes, fill)
    is_hopeless = (batch.shapes == 0).any(axis=1) & (shapes > 0).all(axis=1)
    refuse(
        is_hopeless, lambda _: f"an empty sample has nothing for out_of_bounds_policy={policy!r} to repeat"
    )
    return extend(batch, starts, shapes, policy)


def padded(batch: Batch, starts: np.ndarray, shapes: np.ndarray, fill: tuple[float, ...]) -> Batch:
    """Pads with `fill_values`, which are cut to whole numbers for integer types."""
    channel_axis = batch.layout.find("C") if batch.layout else batch.ndim - 1
    if len(fill) > 1:
        if channel_axis < 0:
            raise ValueError(
                f"several fill_values need a channel axis C, which layout {batch.layout!r} lacks"
            )
        channels = shapes[:, channel_axis]
        refuse(
            channels != len(fill), lambda i: f"there are {len(fill)} fill_values for {channels[i]} channels"
        )
    values = np.array(fill or (0,), np.float32).tolist()
    if batch.dtype.kind in "iu":
        limits = np.iinfo(batch.dtype)
        values = [int(min(max(value, limits.min), limits.max)) for value in np.nan_to_num(values).tolist()]
    return pad(batch, starts, shapes, np.array(values, batch.dtype), channel_axis)
