"""The boxes and labels of a whole batch, as rows of one array."""

import numpy as np

from feedline._core.batch import Stored
from feedline._core.errors import SampleErrors, refuse
from feedline._operators.common.rows import divided, flattened, split_rows


def read_rows(batch: Stored, width: int, name: str = "boxes") -> tuple[np.ndarray, np.ndarray]:
    """All rows, and how many each sample has. A sample is a table of that width, or its rows run together."""
    if batch.dtype != np.float32:
        raise TypeError(f"the {name} must be of float32, not {batch.dtype}; use fn.cast first")
    counts, rest = np.divmod(batch.shapes.prod(axis=1), width)
    refuse(
        (batch.shapes[:, -1] != width) & (counts + rest > 0) if batch.ndim > 1 else rest,
        lambda sample: (
            f"the {name} must have {width} coordinates each, not {tuple(batch.shapes[sample].tolist())}"
        ),
    )
    return flattened(batch).reshape(-1, width), counts


def read_labels(labels: Stored, counts: np.ndarray) -> np.ndarray:
    """A row for each box."""
    if not labels.ndim:
        raise ValueError("the labels must have an axis that counts the boxes")
    refuse(
        labels.shapes[:, 0] != counts,
        lambda sample: f"there are {labels.shapes[sample, 0]} labels for {counts[sample]} boxes",
    )
    shapes = labels.shapes[counts > 0, 1:]
    if (shapes != shapes[:1]).any():
        raise ValueError("the labels must have one shape for all boxes of a batch")
    return flattened(labels).reshape(counts.sum(), shapes[:1].prod())


def as_batch(rows: np.ndarray, counts: np.ndarray, like: Stored | None = None) -> Stored:
    """Gives each sample its count of rows, which are shaped as they are or as those of `like`."""
    if like is None:
        return split_rows(rows, counts)
    shapes = like.shapes.copy()
    shapes[:, 0] = counts
    return divided(rows, shapes)


def per_row(counts: np.ndarray, *values: float | np.ndarray) -> np.ndarray:
    """Constants or values per sample, as the float32 columns of a table that goes with the rows."""
    is_constant = not any(isinstance(value, np.ndarray) for value in values)
    table = np.empty((1 if is_constant else len(counts), len(values)), np.float32)
    for column, value in enumerate(values):
        table[:, column] = value
    return table if is_constant else table.repeat(counts, axis=0)


def refuse_rows(wrong: np.ndarray, rows: np.ndarray, counts: np.ndarray, reason: str) -> None:
    """Fails the samples with a row for which `wrong` holds anywhere."""
    if np.count_nonzero(wrong):
        indices = np.flatnonzero(wrong.any(axis=1))
        owners = counts.cumsum().searchsorted(indices, "right").tolist()
        raise SampleErrors(
            {
                owner: ValueError(f"the box {rows[row]} {reason}")
                for owner, row in zip(owners, indices, strict=True)
            }
        )


class BoxLayout:
    """The order of a box's numbers: x, y and z are its start, X, Y and Z its end, and W, H and D its size."""

    def __init__(self, letters: str) -> None:
        self.rank = rank = len(letters) // 2
        for names in ("XYZ", "WHD"):
            wanted = "xyz"[:rank] + names[:rank]
            if rank in (2, 3) and sorted(wanted) == sorted(letters):
                self._has_sizes = names == "WHD"
                self._order = [letters.index(letter) for letter in wanted]
                self._inverse = [wanted.index(letter) for letter in letters]
                return
        raise ValueError(f"bbox_layout must be xyXY, xyWH, xyzXYZ or xyzWHD, in any order, not {letters!r}")

    def corners(self, rows: np.ndarray) -> np.ndarray:
        """A copy with the starts first, then the ends."""
        corners = rows.take(self._order, axis=1)
        if self._has_sizes:
            corners[:, self.rank :] += corners[:, : self.rank]
        return corners

    def rows(self, corners: np.ndarray) -> np.ndarray:
        """The reverse of `corners`, whose argument it may overwrite."""
        if self._has_sizes:
            corners[:, self.rank :] -= corners[:, : self.rank]
        return corners.take(self._inverse, axis=1)


def read_extents(name: str, value: tuple[int, ...] | np.ndarray, layout: str, rank: int) -> np.ndarray:
    """The width, height and depth out of a shape: a row per sample, or one for all."""
    shapes, wanted = np.atleast_2d(value), "WHD"[:rank]
    if any(layout.count(axis) != 1 for axis in wanted):
        raise ValueError(f"shape_layout must name each of {wanted} once, not be {layout!r}")
    if shapes.shape[1] < len(layout):
        raise ValueError(f"{name} must hold an extent for each of {layout}, not {shapes.shape[1]}")
    extents = shapes.take([layout.index(axis) for axis in wanted], axis=1)
    if extents.min() <= 0:
        raise ValueError(f"{name} must be positive, not {extents.min()}")
    return extents
