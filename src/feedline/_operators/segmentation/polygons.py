"""Masks that are given as polygons."""

from collections.abc import Callable

import numpy as np

from feedline._core.batch import Stored
from feedline._core.errors import SampleErrors, refuse
from feedline._operators.common.rows import differ_only_in_rows, join_rows, split_rows
from feedline._schema.operator import operator


def _ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The numbers of many ranges, one range after the other."""
    numbers = (starts - lengths.cumsum() + lengths).repeat(lengths)
    return numbers + np.arange(len(numbers))


def _refuse_rows(wrong: np.ndarray, owners: np.ndarray, reason: Callable[[int], str]) -> None:
    if wrong.any():
        rows = np.flatnonzero(wrong).tolist()
        raise SampleErrors({int(owners[row]): ValueError(reason(row)) for row in rows})


@operator("segmentation.select_masks", outputs=2)
def select_masks(
    mask_ids: Stored, polygons: Stored, vertices: Stored, *, reindex_masks: bool = False
) -> tuple[Stored, Stored]:
    """The polygons and vertices of the chosen masks, in the order of `mask_ids`.

    A polygon is a row of (mask, first vertex, one past its last vertex), as `fn.readers.coco` gives them.
    With `reindex_masks`, a mask's new number is its place in `mask_ids`.
    """
    for name, batch, ndim in (("mask_ids", mask_ids, 1), ("polygons", polygons, 2)):
        if batch.ndim != ndim or batch.dtype.kind not in "iu":
            raise TypeError(f"{name} must be {ndim}-D integers, not {batch.ndim}-D {batch.dtype}")
    refuse(
        polygons.shapes[:, 1] != 3,
        lambda sample: f"polygons must have 3 columns, not {polygons.shapes[sample, 1]}",
    )
    if vertices.ndim != 2 or not differ_only_in_rows(vertices):
        raise ValueError("vertices must be 2-D, with the same number of columns in all samples")
    samples, ids, rows = np.arange(len(mask_ids)), join_rows(mask_ids), join_rows(polygons).astype(np.int64)
    askers, available = samples.repeat(mask_ids.shapes[:, 0]), vertices.shapes[:, 0]
    wanted, keys = (
        (askers << 33) + ids.astype(np.int64),
        (samples << 33).repeat(polygons.shapes[:, 0]) + rows[:, 0],
    )
    ordered = np.sort(wanted)
    _refuse_rows(ordered[1:] == ordered[:-1], askers, lambda _: "mask_ids holds one mask twice")
    order = keys.argsort(kind="stable")
    keys = keys[order]
    first = keys.searchsorted(wanted)
    counts = keys.searchsorted(wanted, "right") - first
    _refuse_rows(counts == 0, askers, lambda row: f"mask_ids holds {ids[row]}, which no polygon belongs to")
    kept, owners = rows[order[_ranges(first, counts)]], askers.repeat(counts)
    starts, lengths = kept[:, 1], kept[:, 2] - kept[:, 1]
    _refuse_rows(
        (starts < 0) | (lengths < 0) | (kept[:, 2] > available[owners]),
        owners,
        lambda row: f"the polygon {kept[row].tolist()} is out of range for {available[owners[row]]} vertices",
    )
    points = join_rows(vertices).take(
        _ranges(starts + (available.cumsum() - available)[owners], lengths), axis=0
    )
    totals = np.bincount(owners, lengths, len(samples)).astype(np.int64)
    kept[:, 2] = lengths.cumsum() - (totals.cumsum() - totals)[owners]
    kept[:, 1] = kept[:, 2] - lengths
    if reindex_masks:
        kept[:, 0] = _ranges(np.zeros_like(samples), mask_ids.shapes[:, 0]).repeat(counts)
    return split_rows(kept.astype(np.int32), np.bincount(owners, minlength=len(samples))), split_rows(
        points, totals
    )
