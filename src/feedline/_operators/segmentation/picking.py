"""Random pixels and objects of a mask."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from feedline._core.batch import Dense, Stored
from feedline._core.errors import refuse
from feedline._kernels.blobs import digest, find_blobs
from feedline._schema.arguments import Column, RaggedColumn
from feedline._schema.context import Context
from feedline._schema.operator import operator

_GUESSES = 128  # pixels that are tried before the whole mask is searched
_CACHE_BYTES = 64 << 20
_ENTRY_BYTES = 850  # beside its boxes


def _own(argument: Any, sample: int) -> Any:
    return argument[sample] if isinstance(argument, np.ndarray) else argument


@operator("segmentation.random_mask_pixel", random=True)
def random_mask_pixel(
    context: Context,
    mask: Stored,
    *,
    foreground: Column[int] = 0,
    threshold: Column[float] | None = None,
    value: Column[int] | None = None,
) -> Dense:
    """The coordinates of a random element of each sample, as int64.

    Args:
        foreground: Unless 0, pick among the foreground only, if there is any.
        threshold: The foreground is what lies above it. The default is 0.
        value: Or the foreground is what equals this, in a mask of integers.
    """
    if value is not None and threshold is not None:
        raise ValueError("give value or threshold, not both")
    if value is not None and mask.dtype.kind == "f":
        raise TypeError(f"value is for masks of integers, not of {mask.dtype}; give threshold")
    sizes = mask.shapes.prod(axis=1)
    refuse(sizes == 0, lambda _: "an empty mask has no pixel to pick")
    draws, wanted = context.uniform(1)[:, 0], np.broadcast_to(foreground, len(mask)) != 0
    places = (draws * sizes).astype(np.int64)

    def is_foreground(pixels: np.ndarray, sample: int) -> np.ndarray:
        if value is not None:
            return pixels == int(_own(value, sample))
        limit = 0.0 if threshold is None else float(_own(threshold, sample))
        return pixels > (int(limit // 1) if mask.dtype.kind != "f" and np.isfinite(limit) else limit)

    def search(sample: int) -> None:
        if wanted[sample]:
            pixels = mask.sample(sample).reshape(-1)
            hits = is_foreground(pixels.take(guesses[sample]), sample)
            if hits[first := hits.argmax()]:
                places[sample] = guesses[sample, first]
            elif len(found := is_foreground(pixels, sample).nonzero()[0]):
                places[sample] = found[int(draws[sample] * len(found))]

    if wanted.any():
        guesses = (context.uniform(1 + _GUESSES)[:, 1:] * sizes[:, None]).astype(np.int64)
        context.map(search)
    coordinates = np.empty(mask.shapes.shape, np.int64)
    for axis in reversed(range(mask.ndim)):
        places, coordinates[:, axis] = np.divmod(places, mask.shapes[:, axis])
    return Dense(coordinates)


class _KnownBlobs:
    """Nothing is ever evicted: epochs go round the masks, so that would only ever throw out the next one."""

    def __init__(self) -> None:
        self._known: dict[object, tuple[np.ndarray, np.ndarray]] = {}
        self._room = _CACHE_BYTES

    def find(self, mask: np.ndarray, background: int) -> tuple[np.ndarray, np.ndarray]:
        key = mask.shape, mask.dtype, background, digest(mask)
        if (blobs := self._known.get(key)) is None:
            blobs = find_blobs(mask, background)
            if (size := _ENTRY_BYTES + blobs[0].nbytes + blobs[1].nbytes) <= self._room:
                self._known[key], self._room = blobs, self._room - size
        return blobs


def _count_outputs(arguments: Mapping[str, Any]) -> int:
    if arguments["ignore_class"]:
        for name in ("classes", "class_weights", "output_class"):
            if arguments[name] is not None and arguments[name] is not False:
                raise ValueError(f"{name} cannot be combined with ignore_class=True")
    if arguments["k_largest"] is not None and arguments["k_largest"] < 1:
        raise ValueError(f"k_largest must be at least 1, not {arguments['k_largest']}")
    return (1 if arguments["format"] == "box" else 2) + arguments["output_class"]


def _weighted_classes(classes: Any, weights: Any, background: int | None) -> tuple[list[Any] | None, int]:
    """One sample's (label, weight) pairs, if it has any, and its background."""
    if classes is None or not len(classes):
        background = background or 0
        if weights is None or not len(weights):
            return None, background
        classes = [label for label in range(len(weights) + 1) if label != background][: len(weights)]
    elif background is None:
        background = min(classes) - 1 if 0 in classes else 0
    elif background in classes:
        raise ValueError(f"classes holds {background}, which is the background")
    if weights is None or not len(weights):
        weights = [1.0] * len(classes)
    if len(weights) != len(classes):
        raise ValueError(f"there are {len(weights)} class_weights for {len(classes)} classes")
    return list(zip(classes, weights, strict=True)), background


def _pick_class(labels: np.ndarray, weighted: list[Any] | None, draw: float) -> int | None:
    present = set(labels.tolist())
    if weighted is None:
        return sorted(present)[int(draw * len(present))] if present else None
    choices = [(label, weight) for label, weight in weighted if weight > 0 and label in present]
    rest, label = draw * sum(weight for _, weight in choices), None
    for label, weight in choices:
        if (rest := rest - weight) < 0:
            return label
    return label


@operator(
    "segmentation.random_object_bbox", outputs=_count_outputs, random=True, class_name="RandomObjectBBox"
)
def random_object_bbox(
    context: Context,
    mask: Stored,
    *,
    format: Literal["anchor_shape", "start_end", "box"] = "anchor_shape",
    foreground_prob: Column[float] = 1.0,
    background: Column[int] | None = None,
    classes: RaggedColumn[tuple[int, ...]] | None = None,
    class_weights: RaggedColumn[tuple[float, ...]] | None = None,
    ignore_class: bool = False,
    k_largest: int | None = None,
    threshold: Column[tuple[int, ...]] | None = None,
    output_class: bool = False,
    cache_objects: bool = False,
) -> list[Dense]:
    """The box of a random object: a connected region of one label. Without one, the box of the whole mask.

    A class is drawn among those that have a large enough object, and then one of its objects.

    Args:
        format: Two outputs, with the start and either the shape or the end; or one, with start and end.
        foreground_prob: The chance of looking for an object at all.
        background: The label of no object. The default is 0, or a number below `classes` if those hold 0.
        classes: The labels to choose among. The default is all others.
        class_weights: Their relative chances. Without `classes`, for the labels from 0 on but the background.
        ignore_class: Draw among all objects at once.
        k_largest: Draw among those with the largest boxes only.
        threshold: The least extent of a box along each axis.
        output_class: Add an output with the object's label, or the background's.
        cache_objects: Remember the objects of masks that come again, in up to 64 MiB per pipeline.
    """
    ndim = mask.ndim
    if mask.dtype.kind == "f" or not ndim:
        raise TypeError(f"the mask must be an array of integers or booleans, not {ndim}-D {mask.dtype}")
    if threshold is not None and (given := np.shape(threshold)[-1]) not in (0, 1, ndim):
        raise ValueError(f"threshold must hold one extent for each of the {ndim} axes, not {given}")
    draws = context.uniform(3)
    wanted = (draws[:, 0] < foreground_prob).tolist()
    boxes, chosen = np.zeros((len(mask), 2 * ndim), np.int32), np.empty(len(mask), np.int32)
    boxes[:, ndim:] = mask.shapes
    find = context.shared.resource(_KnownBlobs, _KnownBlobs).find if cache_objects else find_blobs

    def pick(sample: int) -> None:
        weighted, ignored = _weighted_classes(
            *(_own(each, sample) for each in (classes, class_weights, background))
        )
        chosen[sample] = ignored
        if not wanted[sample]:
            return
        labels, found = find(mask.sample(sample), ignored)
        if threshold is not None and len(least := _own(threshold, sample)):
            fits = (found[:, ndim:] - found[:, :ndim] >= least).all(axis=1)
            labels, found = labels[fits], found[fits]
        if not ignore_class:
            if (label := _pick_class(labels, weighted, draws[sample, 1])) is None:
                return
            chosen[sample], found = label, found[labels == label]
        if k_largest and len(found) > k_largest:
            volumes = (found[:, ndim:] - found[:, :ndim]).prod(axis=1)
            found = found[(-volumes).argsort(kind="stable")[:k_largest]]
        if len(found):
            boxes[sample] = found[int(draws[sample, 2] * len(found))]

    context.map(pick)
    starts, ends = boxes[:, :ndim], boxes[:, ndim:]
    outputs = [boxes] if format == "box" else [starts, ends if format == "start_end" else ends - starts]
    return [Dense(np.ascontiguousarray(each)) for each in outputs + [chosen] * output_class]
