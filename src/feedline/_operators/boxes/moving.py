"""Moves boxes and points as their images are flipped, pasted or rotated."""

from typing import Literal

import numpy as np

from feedline._core.batch import Stored
from feedline._operators.boxes.lists import BoxLayout, as_batch, per_row, read_extents, read_labels, read_rows
from feedline._operators.common.rows import divided
from feedline._operators.warps.affine import turned_sizes
from feedline._operators.warps.matrices import turning
from feedline._schema.arguments import Column
from feedline._schema.operator import INPUT_COUNT, operator


@operator("bb_flip", keeps_shape=True)
def bb_flip(
    input: Stored, *, horizontal: Column[int] = 1, vertical: Column[int] = 0, ltrb: bool = False
) -> Stored:
    """Mirrors boxes whose coordinates are shares of the image's extents.

    Args:
        horizontal: Other than 0 swaps left and right.
        vertical: Other than 0 swaps top and bottom.
        ltrb: Whether a box is `(left, top, right, bottom)` rather than `(left, top, width, height)`.
    """
    boxes, counts = read_rows(input, 4)
    if ltrb:
        flipped, flags = 1 - boxes.take([2, 3, 0, 1], axis=1), (horizontal, vertical) * 2
    else:
        flipped, flags = 1 - (boxes + boxes.take([2, 3, 0, 1], axis=1)), (horizontal, vertical, 0, 0)
    return divided(np.where(per_row(counts, *flags), flipped, boxes), input.shapes, input.layout)


@operator("coord_flip", keeps_shape=True)
def coord_flip(
    input: Stored,
    *,
    flip_x: Column[int] = 1,
    flip_y: Column[int] = 0,
    flip_z: Column[int] = 0,
    center_x: Column[float] = 0.5,
    center_y: Column[float] = 0.5,
    center_z: Column[float] = 0.5,
    layout: str = "",
) -> Stored:
    """Mirrors points of one to three coordinates, which are the rows of a table.

    Args:
        flip_x: Other than 0 mirrors x.
        flip_y: Other than 0 mirrors y.
        flip_z: Other than 0 mirrors z.
        center_x: The x that stays in place.
        center_y: The y that stays in place.
        center_z: The z that stays in place.
        layout: The order of a point's coordinates, by default "x", "xy" or "xyz".
    """
    rank = int(input.shapes[:, -1].max()) if input.ndim == 2 else -1
    if not 0 <= rank <= 3:
        raise ValueError(
            f"the input must be rows of 1 to 3 coordinates, not {tuple(input.shapes[0].tolist())}"
        )
    if not rank:
        return input
    layout = layout or "xyz"[:rank]
    if len(set(layout) & set("xyz")) != rank or len(layout) != rank:
        raise ValueError(f"layout must hold {rank} of the letters x, y and z, not be {layout!r}")
    points, counts = read_rows(input, rank, "points")
    flags, centres = {"x": flip_x, "y": flip_y, "z": flip_z}, {"x": center_x, "y": center_y, "z": center_z}
    flipped = per_row(counts, *(2 * centres[axis] for axis in layout)) - points
    chosen = np.where(per_row(counts, *(flags[axis] for axis in layout)), flipped, points)
    return divided(chosen, input.shapes, input.layout)


@operator("bbox_paste", keeps_shape=True, class_name="BBoxPaste")
def bbox_paste(
    input: Stored,
    *,
    ratio: Column[float],
    paste_x: Column[float] = 0.5,
    paste_y: Column[float] = 0.5,
    ltrb: bool = False,
) -> Stored:
    """Moves boxes, as shares of the image's extents, to where `fn.paste` puts their image.

    Args:
        ratio: The canvas's size over the image's.
        paste_x: From 0 for the canvas's left edge to 1 for its right one.
        paste_y: From 0 for its top to 1 for its bottom.
        ltrb: Whether a box is `(left, top, right, bottom)` rather than `(left, top, width, height)`.
    """
    if not np.all(ratio > 0):
        raise ValueError(f"ratio must be positive, not {np.min(ratio)}")
    boxes, counts = read_rows(input, 4)
    scale = 1 / ratio
    shifts = (1 - scale) * paste_x, (1 - scale) * paste_y
    moved = boxes * per_row(counts, scale) + per_row(counts, *shifts, *(shifts if ltrb else (0, 0)))
    if ltrb:  # rounding must not push a box off the canvas
        np.minimum(moved, 1, out=moved, where=(boxes <= 1) & (moved < 1 + 1e-6))
    return divided(moved, input.shapes, input.layout)


@operator("bbox_rotate", outputs=lambda arguments: arguments[INPUT_COUNT], class_name="BBoxRotate")
def bbox_rotate(
    bboxes: Stored,
    labels: Stored | None = None,
    *,
    angle: Column[float],
    input_shape: Column[tuple[int, ...]],
    shape_layout: str = "HW",
    bbox_layout: str = "xyXY",
    bbox_normalized: bool = True,
    keep_size: bool = False,
    size: Column[tuple[float, ...]] | None = None,
    mode: Literal["expand", "fixed", "halfway"] = "expand",
    remove_threshold: float = 0.1,
) -> Stored | tuple[Stored, Stored]:
    """Moves boxes to where `fn.rotate` puts their contents, and cuts them to the canvas. Labels follow their boxes.

    Args:
        angle: In degrees, anticlockwise.
        input_shape: The image's shape before the rotation.
        shape_layout: The axes of `input_shape`. Any after them are passed over.
        bbox_layout: "xyXY" for corners, or "xyWH" for a corner and a size.
        bbox_normalized: Whether coordinates are shares of the extents rather than pixels.
        keep_size: As given to `fn.rotate`.
        size: As given to `fn.rotate`, in place of `keep_size`.
        mode: "expand" holds all of the turned box. "fixed" keeps its size, turned by the nearest right angle.
            "halfway" lies between them.
        remove_threshold: A box goes if less than this share of it is on the canvas.
    """
    layout, has_size = BoxLayout(bbox_layout), size is not None and len(size) > 0
    if layout.rank != 2:
        raise ValueError(f"bbox_layout must be of two dimensions, not {bbox_layout!r}")
    if not 0 <= remove_threshold <= 1:
        raise ValueError(f"remove_threshold must be from 0 to 1, not {remove_threshold}")
    if keep_size and has_size:
        raise ValueError("give keep_size or size, not both")
    rows, counts = read_rows(bboxes, 4)
    extents, linear = (
        read_extents("input_shape", input_shape, shape_layout, 2),
        turning(-np.atleast_1d(angle)),
    )
    if size is not None and has_size:
        canvas = read_extents("size", np.asarray(size).astype(np.int64), "HW", 2)
    else:
        canvas = extents if keep_size else turned_sizes(linear, extents)
    extents, canvas, linear = (
        each if len(each) == 1 else each.repeat(counts, axis=0) for each in (extents, canvas, linear)
    )
    corners = layout.corners(rows).reshape(-1, 2, 2) * (extents[:, None] if bbox_normalized else 1.0)
    low, high = corners[:, 0], corners[:, 1]
    centres = (
        np.vecdot(linear, (low + high - extents)[:, None]) + canvas
    )  # these and the sizes are halved below
    reach = np.abs(linear)
    if mode != "expand":
        upright = np.where(reach[:, :1, :1] >= reach[:, :1, 1:], np.eye(2), 1 - np.eye(2))
        reach = upright if mode == "fixed" else (upright + reach) / 2
    sizes = np.vecdot(reach, (high - low)[:, None])
    corners[:, 0], corners[:, 1] = centres - sizes, centres + sizes
    corners /= 2
    corners = np.minimum(np.maximum(corners, 0), canvas[:, None])
    left = corners[:, 1] - corners[:, 0]
    stays = left[:, 0] * left[:, 1] >= sizes[:, 0] * sizes[:, 1] * (remove_threshold - 1e-9)
    if bbox_normalized:
        corners /= canvas[:, None]
    kept = np.bincount(np.arange(len(counts)).repeat(counts)[stays], minlength=len(counts))
    boxes = as_batch(layout.rows(corners.reshape(-1, 4)[stays]).astype(np.float32), kept)
    return boxes if labels is None else (boxes, as_batch(read_labels(labels, counts)[stays], kept, labels))
