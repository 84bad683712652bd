"""Lets a suite's shears, translations and rotations share one branch, since each branch costs planning time."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from feedline._operators.warps import matrices
from feedline._trace.calls import call
from feedline._trace.data_node import DataNode
from feedline._trace.flow.conversion import converted
from feedline._trace.flow.forks import switch
from feedline.auto_aug import augmentations
from feedline.auto_aug.core._augmentation import Augmentation, _SignedMagnitudeBin

# Each function gives, for each of its parameters, what `_auto_aug.warp_matrix` wants: the source's x and y as
# multiples of the result's x and y, of 1, of the image's height and width, and of those in `shape`.
_X_Y, _ONE, _WIDTH_HEIGHT, _GIVEN_HEIGHT, _GIVEN_WIDTH = slice(0, 2), 2, [4, 3], 5, 6


def _still(count: int) -> np.ndarray:
    return np.tile(np.eye(2, 7), (count, 1, 1))


def _shear(factors: np.ndarray) -> np.ndarray:
    terms = _still(len(factors))
    terms[:, 0, 1], terms[:, 1, 0] = factors.T
    terms[..., _X_Y] = matrices.inverse(terms[..., _X_Y])
    return terms


def _translation(unit: int, offsets: np.ndarray) -> np.ndarray:
    terms = _still(len(offsets))
    terms[..., unit] -= offsets
    return terms


def _rotation(angles: np.ndarray) -> np.ndarray:
    terms, linear = _still(len(angles)), matrices.turning(angles)
    terms[..., _X_Y], terms[..., _WIDTH_HEIGHT] = linear, (np.eye(2) - linear) / 2
    return terms


_TERMS: dict[Callable[..., Any], tuple[tuple[int, ...], Callable[[np.ndarray], np.ndarray]]] = {
    augmentations.shear_x.op: ((2,), _shear),
    augmentations.shear_y.op: ((2,), _shear),
    augmentations.translate_x_no_shape.op: ((2,), partial(_translation, _ONE)),
    augmentations.translate_y_no_shape.op: ((2,), partial(_translation, _ONE)),
    augmentations.translate_x.op: ((2,), partial(_translation, _GIVEN_WIDTH)),
    augmentations.translate_y.op: ((2,), partial(_translation, _GIVEN_HEIGHT)),
    augmentations.rotate.op: ((), _rotation),
}
_BY_SHAPE = augmentations.translate_x.op, augmentations.translate_y.op


def _lists_nodes(shape: Any) -> bool:
    return isinstance(shape, list | tuple) and any(isinstance(length, DataNode) for length in shape)


def _terms(each: Augmentation, count: int, keywords: dict[str, Any]) -> np.ndarray | None:
    """For each signed bin, if it is one of our own warps and used in the usual way."""
    if type(each) is not Augmentation or each.op not in list(_TERMS) or each.mag_range is None:
        return None
    if each._missing(keywords) or not keywords.get("rotate_keep_size", True):
        return None
    if each.op in _BY_SHAPE and _lists_nodes(keywords["shape"]):
        return None
    (shape, make), parameters = _TERMS[each.op], each._signed_parameters(count)
    return make(parameters) if parameters.shape[1:] == shape else None


def apply_one(
    suite: Sequence[Augmentation],
    choice: DataNode,
    data: DataNode,
    bins: _SignedMagnitudeBin,
    count: int,
    keywords: dict[str, Any],
) -> DataNode:
    """What `select` gives for these augmentations, with `count` magnitude bins."""
    tables = [_terms(each, count, keywords) for each in suite]

    def warp() -> DataNode:
        table = np.stack([_still(2 * count) if each is None else each for each in tables])
        shape = keywords["shape"] if table[..., _GIVEN_HEIGHT:].any() else None
        matrix = call(
            "_auto_aug.warp_matrix", data, choice, bins.signed_magnitude_idx, table=table, shape=shape
        )
        fill_value, interp_type = keywords.get("fill_value", 128), keywords.get("interp_type")
        return call("warp_affine", data, matrix=matrix, fill_value=fill_value, interp_type=interp_type)

    given = {"magnitude_bin": bins, "num_magnitude_bins": count, **keywords}
    cases = [
        partial(converted(each), data, **given) if table is None else warp
        for each, table in zip(suite, tables, strict=True)
    ]
    return switch(choice, cases)
