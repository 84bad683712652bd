"""Random crops that heed an image's boxes."""

import logging
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from feedline._core.batch import Batch, Dense, Stored
from feedline._core.memory import address_of
from feedline._kernels import boxes as kernels
from feedline._operators.boxes.lists import (
    BoxLayout,
    as_batch,
    read_extents,
    read_labels,
    read_rows,
    refuse_rows,
)
from feedline._operators.common.layouts import laid_out
from feedline._schema.arguments import Column
from feedline._schema.context import Context
from feedline._schema.operator import INPUT_COUNT, operator

_log = logging.getLogger("feedline")
_MOST_ATTEMPTS = 100_000  # unless the user sets a limit
_QUICK_ATTEMPTS = 500  # for which the GIL is not worth letting go
_LEEWAY = 1e-5  # by which rounding may have pushed a box out of its image


class _Rules(NamedTuple):
    """In the kernel's order."""

    scaling: Sequence[float]
    ratios: Sequence[float]
    pruning: float = kernels.BY_CENTRE
    by_overlap: bool = False
    for_all: bool = True
    needs_box: bool = False
    has_shape: bool = False


class _Found(NamedTuple):
    starts: np.ndarray  # these two are shares of the extents, x first
    lengths: np.ndarray
    boxes: np.ndarray
    indices: np.ndarray  # of those boxes among all of the batch
    counts: np.ndarray
    failures: int


@operator(
    "random_bbox_crop",
    outputs=lambda arguments: 2 + arguments[INPUT_COUNT] + bool(arguments["output_bbox_indices"]),
    random=True,
    class_name="RandomBBoxCrop",
)
def random_bbox_crop(
    context: Context,
    boxes: Stored,
    labels: Stored | None = None,
    *,
    thresholds: tuple[float, ...] = (0.0,),
    threshold_type: Literal["iou", "overlap"] = "iou",
    all_boxes_above_threshold: bool = True,
    allow_no_crop: bool = True,
    scaling: tuple[float, ...] | None = None,
    aspect_ratio: tuple[float, ...] | None = None,
    crop_shape: Column[tuple[int, ...]] | None = None,
    input_shape: Column[tuple[int, ...]] | None = None,
    shape_layout: str = "",
    bbox_layout: str = "",
    ltrb: bool | None = None,
    bbox_prune_threshold: float | None = None,
    num_attempts: int = 1,
    total_num_attempts: int = -1,
    quiet: bool = False,
    output_bbox_indices: bool = False,
) -> list[Stored]:
    """Draws a window that covers a sample's boxes well enough and keeps at least one, for `fn.slice`.

    The outputs are the window's anchor and shape, x first; the boxes that stay, cut to the window and relative
    to it; their labels, if given; and their indices, if asked for. Boxes are shares of the image's extents, and
    so is the window unless `crop_shape` is given.

    Args:
        thresholds: The least cover to demand. One is drawn, and another after each `num_attempts` failures.
        threshold_type: Cover is the intersection over the union ("iou") or over the box ("overlap").
        all_boxes_above_threshold: Whether every box must be so covered, rather than any.
        allow_no_crop: Whether the whole image is one more outcome beside the thresholds. Not with `crop_shape`.
        scaling: The range of the window's share of each extent. By default it is 1.
        aspect_ratio: The range of its width over its height; for volumes also of x/z and y/z. By default it is 1.
        crop_shape: A fixed shape in pixels, in place of those ranges. It needs `input_shape`.
        input_shape: The image's shape. With it, `aspect_ratio` is of pixels rather than of shares.
        shape_layout: The axes of both shapes, by default "WH" or "WHD".
        bbox_layout: A box's numbers: x, y, z for its start, and X, Y, Z for its end or W, H, D for its size.
            By default it is "xyXY" or "xyzXYZ".
        ltrb: An older way to say "xyXY" (True) or "xyWH" (False).
        bbox_prune_threshold: The share of a box that must be inside. By default its centre must.
        num_attempts: How many windows to draw for one threshold.
        total_num_attempts: After how many to settle for the best so far. By default it is 100,000.
        quiet: Whether to do so without a warning.
        output_bbox_indices: Adds an output with the places that the remaining boxes had.
    """
    layout = _layout(boxes, bbox_layout, ltrb)
    rank, has_shape = layout.rank, crop_shape is not None
    if has_shape and (input_shape is None or scaling or aspect_ratio):
        raise ValueError("crop_shape needs input_shape, and excludes scaling and aspect_ratio")
    if not thresholds or not all(0 <= threshold <= 1 for threshold in thresholds):
        raise ValueError(f"thresholds must be one or more numbers from 0 to 1, not {list(thresholds)}")
    if bbox_prune_threshold is not None and not 0 <= bbox_prune_threshold <= 1:
        raise ValueError(f"bbox_prune_threshold must be from 0 to 1, not {bbox_prune_threshold}")
    if total_num_attempts == 0:
        raise ValueError("total_num_attempts must be positive, not 0")
    rules = _Rules(
        *_ranges(scaling or (1.0, 1.0), aspect_ratio or (1.0, 1.0)),
        kernels.BY_CENTRE if bbox_prune_threshold is None else bbox_prune_threshold,
        by_overlap=threshold_type == "overlap",
        for_all=all_boxes_above_threshold,
        has_shape=has_shape,
    )
    extents, shape = (
        1 if value is None else read_extents(name, value, shape_layout or "WHD"[:rank], rank)
        for name, value in (("input_shape", input_shape), ("crop_shape", crop_shape))
    )
    options = (*thresholds, *[kernels.NO_CROP] * (allow_no_crop and not has_shape))
    total = _MOST_ATTEMPTS if total_num_attempts < 0 else total_num_attempts
    corners, counts = _read_corners(boxes, layout)
    found = _search(context, rules, options, corners, counts, num_attempts, total, extents, shape)
    if found.failures and not quiet:
        message = (
            "%s: %d samples had no good window in %d attempts, and get the best one; quiet=True hides this"
        )
        _log.warning(message, context.operator, found.failures, total)
    window = (np.rint(each * extents) if has_shape else each for each in (found.starts, found.lengths))
    outputs = [
        *(Dense(each.astype(np.float32)) for each in window),
        as_batch(layout.rows(found.boxes), found.counts),
    ]
    if labels is not None:
        outputs.append(as_batch(read_labels(labels, counts)[found.indices], found.counts, labels))
    if output_bbox_indices:
        places = found.indices - (counts.cumsum() - counts).repeat(found.counts)
        outputs.append(as_batch(places.astype(np.int32), found.counts))
    return outputs


@operator("ssd_random_crop", outputs=3, random=True, class_name="SSDRandomCrop")
def ssd_random_crop(
    context: Context, data: Batch, boxes: Stored, labels: Stored, *, num_attempts: int = 1
) -> tuple[Batch, Stored, Stored]:
    """Crops an image, its boxes and its labels as SSD does. `fn.random_bbox_crop` is the more general way.

    A window has 0.3 to 1 of each extent, in a ratio of up to 2. It holds some box's centre, and its intersection
    over union with each is at least one of 0, 0.1, 0.3, 0.5, 0.7 and 0.9. A seventh outcome is the whole image.

    Args:
        num_attempts: How many windows to draw before drawing another outcome.
    """
    images = laid_out(data, ("HWC", "FHWC"))
    corners, counts = _read_corners(boxes, BoxLayout("xyXY"))
    rules = _Rules((0.3, 1.0), (0.5, 2.0) * 3, needs_box=True)
    options = 0.0, 0.1, 0.3, 0.5, 0.7, 0.9, kernels.NO_CROP
    found = _search(context, rules, options, corners, counts, num_attempts, _MOST_ATTEMPTS)
    starts, ends = np.zeros_like(images.shapes), images.shapes.copy()
    for edges, shares in ((starts, found.starts), (ends, found.starts + found.lengths)):
        edges[:, -3:-1] = shares[:, ::-1] * images.shapes[:, -3:-1] + 0.5
    kept = as_batch(read_labels(labels, counts)[found.indices], found.counts, labels)
    return images.crop(starts, ends - starts), as_batch(found.boxes, found.counts), kept


def _layout(boxes: Stored, letters: str, ltrb: bool | None) -> BoxLayout:
    if letters and ltrb is not None:
        raise ValueError("ltrb is the old way to give bbox_layout; give only the latter")
    rank = 3 if boxes.ndim == 2 and boxes.shapes[:, 1].max() == 6 else 2
    return BoxLayout(letters or "xyz"[:rank] + ("WHD" if ltrb is False else "XYZ")[:rank])


def _ranges(scaling: tuple[float, ...], ratios: tuple[float, ...]) -> tuple[Sequence[float], Sequence[float]]:
    if len(scaling) != 2 or not (0 <= scaling[0] <= scaling[1] and 0 < scaling[1] < np.inf):
        raise ValueError(f"scaling must be a (low, high) of at least 0, not {list(scaling)}")
    if len(ratios) not in (2, 6) or not all(
        0 < ratios[at] <= ratios[at + 1] for at in range(0, len(ratios), 2)
    ):
        raise ValueError(f"aspect_ratio must be one or three (low, high) above 0, not {list(ratios)}")
    return scaling, ratios * (6 // len(ratios))


def _read_corners(boxes: Stored, layout: BoxLayout) -> tuple[np.ndarray, np.ndarray]:
    rows, counts = read_rows(boxes, 2 * layout.rank)
    corners = layout.corners(rows)
    refuse_rows(~(np.abs(corners - 0.5) <= 0.5 + _LEEWAY), rows, counts, "must lie within 0 and 1")
    return corners, counts


def _search(
    context: Context,
    rules: _Rules,
    thresholds: Sequence[float],
    corners: np.ndarray,
    counts: np.ndarray,
    each: int,
    total: int,
    extents: np.ndarray | int = 1,
    shape: np.ndarray | int = 1,
) -> _Found:
    if each < 1:
        raise ValueError(f"num_attempts must be positive, not {each}")
    rank, table = corners.shape[1] // 2, np.array([*rules.scaling, *rules.ratios, *rules[2:], *thresholds])
    fresh = np.zeros((len(counts), kernels.CELLS))
    fresh[:, kernels.RANDOM] = context.uniform(1)[:, 0]
    fresh[:, kernels.EXTENTS :][:, :rank], fresh[:, kernels.SHAPE :][:, :rank] = extents, shape
    boxes, indices = np.empty_like(corners), np.empty(len(corners), np.int64)
    # A longer search starts with the same draws, so it gives the same to the samples that were done.
    for find, attempts in (
        (kernels.find_windows, _QUICK_ATTEMPTS),
        (kernels.find_windows.without_gil, total),
    ):
        cells, kept = fresh.copy(), counts.copy()
        done = find(
            address_of(table),
            len(thresholds),
            address_of(cells),
            address_of(kept),
            len(counts),
            address_of(corners),
            rank,
            each,
            min(attempts, total),
            address_of(boxes),
            address_of(indices),
        )
        if not (failures := len(counts) - np.count_nonzero(cells[:, kernels.FOUND])) or total <= attempts:
            break
    window = cells[:, kernels.WINDOW :]
    return _Found(
        window[:, :rank], window[:, 3 : 3 + rank], boxes[:done], indices[:done], kept, int(failures)
    )
