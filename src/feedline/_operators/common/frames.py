"""Arguments that are constant, or differ from sample to sample, or from frame to frame, as rows of one array."""

from typing import Any

import numpy as np

from feedline._core.batch import Batch, Dense, Stored
from feedline._core.errors import refuse
from feedline._operators.common.rows import flattened
from feedline._tape.pad import extend
from feedline._tape.views import NEW_AXIS, with_axes


class Numbers:
    """An argument that arrives as a flat tuple if it is constant, and else as the node's batch."""

    wanted = "a number, or an array of numbers"
    takes_batch = takes_frames = True

    @classmethod
    def from_argument(cls, value: Any) -> tuple[float, ...]:
        array = np.asarray(value.tolist() if hasattr(value, "tolist") else value)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"{value!r:.80} is not {cls.wanted}")
        return tuple(array.astype(np.float64).ravel().tolist())


def is_per_frame(value: Any) -> bool:
    return isinstance(value, Batch) and value.layout.startswith("F")


def frame_counts(*values: Any) -> np.ndarray | None:
    """Each sample's number of frames, by the first of the values that is a sequence."""
    return next((value.shapes[:, 0] for value in values if is_per_frame(value)), None)


def require_frames(name: str, value: Batch, frames: np.ndarray | None) -> None:
    """A value that is given per frame must have as many as the input, or one."""
    if frames is None:
        raise ValueError(f"{name} is given per frame, but the input's layout does not start with F")
    given = value.shapes[:, 0]
    refuse(
        (given != frames) & (given != 1),
        lambda sample: f"{name} has values for {given[sample]} frames, but there are {frames[sample]}",
    )


def as_sequences(batch: Batch, *values: Any) -> Batch:
    """Repeats each sample for every frame, if it is no sequence but one of the values is."""
    frames = frame_counts(*values)
    if frames is None or is_per_frame(batch):
        return batch
    stills = with_axes(batch, [NEW_AXIS, *range(batch.ndim)], batch.layout and "F" + batch.layout)
    shapes = np.column_stack([frames, batch.shapes])
    return extend(stills, np.zeros_like(shapes), shapes, "edge")


def rows(name: str, value: Any, frames: np.ndarray | None) -> np.ndarray:
    """As float32: one row for a constant, else a row for each sample, or for each frame if there are `frames`."""
    if not isinstance(value, Stored):
        with np.errstate(over="ignore"):
            return np.array([value], np.float32).reshape(1, -1)
    has_frames = is_per_frame(value)
    if isinstance(value, Dense) and frames is None and not has_frames:
        return value.array.astype(np.float32, copy=False).reshape(len(value), -1)
    sizes = value.shapes[:, int(has_frames) :].prod(axis=1)
    if (sizes != sizes[0]).any():
        raise ValueError(f"{name} must be of one size, not of {sizes.min()} and {sizes.max()} values")
    given = value.shapes[:, 0] if has_frames else np.ones(len(value), np.int64)
    table = flattened(value).astype(np.float32, copy=False).reshape(given.sum(), sizes[0])
    if has_frames:
        require_frames(name, value, frames)
    if frames is None:
        return table
    return table.repeat(np.where(given == frames, 1, frames).repeat(given), axis=0)


def sized_rows(name: str, value: Any, frames: np.ndarray | None, *sizes: int) -> np.ndarray:
    """As `rows`, whose length must be one of `sizes`."""
    table = rows(name, value, frames)
    if table.shape[1] not in sizes:
        wanted = " or ".join(map(str, sorted(set(sizes))))
        raise ValueError(f"{name} must hold {wanted} value{'s' * (wanted != '1')}, not {table.shape[1]}")
    return table
