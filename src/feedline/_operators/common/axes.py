"""Arguments that choose axes, name them, or hold a value for each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feedline._core.batch import Batch


class Axes(NamedTuple):
    """Stands for samples that are not there yet."""

    ndim: int
    layout: str


def chosen_axes(data: Batch | Axes, axes: Sequence[int] | np.ndarray | None, names: str | None) -> np.ndarray:
    """The axes that `axes` or `axis_names` gives, counted from the front: one row, or a row per sample."""
    if names:
        if axes is not None and np.size(axes):
            raise ValueError("give axes or axis_names, not both")
        for name in names:
            if name not in data.layout:
                raise ValueError(f"axis_names has {name!r}, which is not in the layout {data.layout!r}")
        axes = [data.layout.index(name) for name in names]
    rows, ndim = np.array(() if axes is None else axes, np.int64, ndmin=2), data.ndim
    for row in dict.fromkeys(map(tuple, rows.tolist())):
        if outside := [axis for axis in row if not -ndim <= axis < ndim]:
            raise ValueError(f"axes has {outside[0]}, which is out of range for samples with {ndim} axes")
        if len({axis % ndim for axis in row}) < len(row):
            raise ValueError(f"{'axis_names' if names else 'axes'} gives the same axis twice")
    return rows % max(ndim, 1)


def checked_layout(layout: str, ndim: int, argument: str) -> str:
    if layout and len(layout) != ndim:
        raise ValueError(
            f"{argument}={layout!r} does not fit a result with {ndim} axes; give a letter for each"
        )
    return layout


def same_for_all(rows: Sequence[int] | np.ndarray, argument: str) -> list[int]:
    rows = np.array(rows, np.int64, ndmin=2)
    if (rows != rows[0]).any():
        raise ValueError(f"{argument} must be the same for all samples of a batch")
    return rows[0].tolist()


def per_axis(argument: Sequence[float] | np.ndarray, name: str, axes: int) -> np.ndarray:
    """A row per sample, or one for all, and a column per axis. A lone value holds for every axis."""
    if isinstance(argument, np.ndarray) and argument.dtype == object:
        return np.concatenate([per_axis(row, name, axes) for row in argument])
    rows = np.array(argument, ndmin=2)
    if rows.shape[1] not in (1, axes):
        raise ValueError(f"{name} must have one value, or one for each of {axes} axes, not {rows.shape[1]}")
    return rows if rows.shape[1] == axes else rows.repeat(axes, axis=1)
