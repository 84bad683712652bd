"""A data set's annotations in a few flat arrays."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._formats.list_text import Speller, is_plain
from feedline._formats.listing import FileTable, from_paths


@dataclass(frozen=True)
class Spans:
    """For each owner, the run of rows that it has in some other array."""

    starts: np.ndarray
    counts: np.ndarray

    @classmethod
    def packed(cls, counts: np.ndarray) -> Spans:
        counts = counts.astype(np.int64, copy=False)
        return cls(counts.cumsum() - counts, counts)

    def __getitem__(self, owners: np.ndarray) -> Spans:
        return Spans(self.starts[owners], self.counts[owners])

    def rows(self) -> np.ndarray:
        """The numbers of all rows, owner after owner."""
        return np.arange(self.counts.sum()) + (self.starts - Spans.packed(self.counts).starts).repeat(
            self.counts
        )

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The sum of each owner's values."""
        totals = np.concatenate([[0], values.cumsum(dtype=np.int64)])
        return totals[self.starts + self.counts] - totals[self.starts]


@dataclass(frozen=True)
class Shapes:
    """Polygons, or run-length masks."""

    of_images: Spans
    objects: np.ndarray  # for each shape, the number within the image of the object that it outlines
    of_shapes: Spans
    values: np.ndarray  # float32 vertices, or uint32 lengths of runs down the columns, the first of zeros

    def gather(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Packs these images' shapes: rows of (object, start, end), their count per image, values, and theirs.

        Starts and ends count from the image's first value.
        """
        owned = self.of_images[images]
        shapes, packed = owned.rows(), Spans.packed(owned.counts)
        spans = self.of_shapes[shapes]
        totals = packed.sums(spans.counts)
        starts = Spans.packed(spans.counts).starts - Spans.packed(totals).starts.repeat(packed.counts)
        rows = np.stack([self.objects[shapes], starts, starts + spans.counts], axis=1).astype(np.int32)
        return rows, packed.counts, self.values[spans.rows()], totals


@dataclass(frozen=True)
class Annotations:
    names: list[str]
    ids: np.ndarray | None
    sizes: np.ndarray | None  # each image's height and width
    objects: Spans  # each image's rows of `boxes` and `labels`
    boxes: np.ndarray
    labels: np.ndarray
    polygons: Shapes | None = None
    run_masks: Shapes | None = None
    run_mask_sizes: np.ndarray | None = None
    is_relative: bool = False  # whether vertices are shares of the image's size

    def files(self, root: str, source: str) -> FileTable:
        """The images' paths. `source` is what to blame for a name that cannot be one."""
        is_spelled = is_plain("".join(self.names)) or storage.is_url(root)
        try:
            return from_paths(
                self.names if is_spelled else list(map(Speller(root).name, self.names)), root=root
            )
        except (DataError, ValueError) as error:
            raise DataError(str(error), source) from None
