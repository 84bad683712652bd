"""Turns boxes into the targets of a detector with anchors."""

from typing import Any

import numpy as np

from feedline._core.batch import Stored, repeat_row
from feedline._kernels.boxes import LANES, encode_boxes
from feedline._operators.boxes.lists import read_labels, read_rows
from feedline._schema.context import Context
from feedline._schema.operator import operator


class Anchors:
    """Arrives as a float32 array with a row for each anchor."""

    wanted = "a list of numbers, four for each anchor"

    @classmethod
    def from_argument(cls, value: Any) -> np.ndarray:
        try:
            anchors = np.array(value, np.float32).reshape(-1, 4)
        except (TypeError, ValueError):
            anchors = np.empty((0, 4), np.float32)
        if not len(anchors) or not np.isfinite(anchors).all():
            raise ValueError(f"anchors must be {cls.wanted}, not {value!r:.80}")
        return anchors


@operator("box_encoder", outputs=2, box_form=lambda arguments: None if arguments["offset"] else "centre")
def box_encoder(
    context: Context,
    boxes: Stored,
    labels: Stored,
    *,
    anchors: Anchors,
    criteria: float = 0.5,
    offset: bool = False,
    scale: float = 1.0,
    means: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0),
    stds: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0),
) -> tuple[Stored, Stored]:
    """Gives each anchor a box and its label, as SSD does. Boxes come as `(left, top, right, bottom)`.

    Each box takes the anchor that it overlaps best. Any other anchor takes its best box if they overlap enough,
    and else stands for itself, with the label 0. The results are `(centre x, centre y, width, height)`.

    Args:
        anchors: Their corners, in the order of the boxes'.
        criteria: The intersection over union that a match must exceed.
        offset: Whether to give each box relative to its anchor: the centre's shift in anchor sizes, and the
            logarithm of the ratio of sizes. Anchors without a box get zeros.
        scale: Multiplies boxes and anchors before the offsets are taken.
        means: Are subtracted from the four offsets.
        stds: Then divide them.
    """
    if not 0 <= criteria <= 1:
        raise ValueError(f"criteria must be from 0 to 1, not {criteria}")
    if len(means) != 4 or len(stds) != 4 or 0 in stds:
        raise ValueError(f"means and stds must hold 4 values each, and stds no 0, not {means} and {stds}")
    rows, counts = read_rows(boxes, 4)
    classes = read_labels(labels, counts)
    if classes.size != len(rows) or classes.dtype.kind not in "iu":
        raise TypeError("the labels must be one integer for each box")
    _, sides, unmatched = context.shared.resource(
        (Anchors, id(anchors), offset), lambda: _tables(anchors, offset)
    )
    encoded, matches = (
        context.engine.allocate(repeat_row((len(unmatched), *shape), len(counts)), np.dtype(dtype))
        for shape, dtype in (((4,), np.float32), ((), np.int32))
    )
    tape, firsts = context.tape(), counts.cumsum() - counts
    tape.keep((encoded, matches))
    tape.add(
        encode_boxes,
        tape.scratch(2 * sides[0].nbytes),
        tape.table(rows) + 16 * firsts,
        tape.table(classes.astype(np.int32)) + 4 * firsts,
        counts,
        tape.table(sides),
        sides[0].nbytes,
        tape.table(unmatched),
        len(unmatched),
        tape.table(np.array([criteria, scale, *means, *stds], np.float32)),
        offset,
        encoded.strided().addresses,
        matches.strided().addresses,
    )
    context.run(tape)
    return encoded, matches


def _tables(anchors: Any, offset: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The anchors, so that their `id` lasts; their sides and areas; and the result where there is no box."""
    low, high = anchors[:, :2], anchors[:, 2:]
    sides = np.zeros((5, -(-len(anchors) // LANES) * LANES), np.float32)
    sides[4] = -1
    sides[:4, : len(anchors)], sides[4, : len(anchors)] = anchors.T, (high - low).prod(axis=1).clip(0)
    return anchors, sides, np.zeros_like(anchors) if offset else np.hstack([(low + high) / 2, high - low])
