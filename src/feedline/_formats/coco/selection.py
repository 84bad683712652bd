"""Chooses images and objects from a COCO file's columns, and puts each image's objects together."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._formats.coco.annotations import Annotations, Shapes, Spans
from feedline._formats.coco.columns import FIRST_NAMED_ID, Columns
from feedline._formats.labels import narrowed

_BLOCK = 1 << 14  # polygons whose vertices are scaled at a time


@dataclass(frozen=True)
class Choices:
    """The arguments of `readers.coco` that shape the annotations. The defaults are the reader's."""

    images: Sequence[str] | None = None
    ltrb: bool = False
    ratio: bool = False
    size_threshold: float = 0.1
    skip_empty: bool = False
    include_iscrowd: bool = True
    avoid_class_remapping: bool = False


def load(path: str, choices: Choices, *, polygons: bool, pixels: bool) -> Annotations:
    """From a JSON file, with the outlines that polygons or pixel masks need."""
    try:
        with storage.open_stream(path) as stream:
            columns = Columns(stream, polygons or pixels, pixels)
        return _select(columns, choices, path, polygons=polygons, pixels=pixels)
    except DataError as error:
        raise DataError(error.cause, path) from None


def _select(columns: Columns, choices: Choices, path: str, *, polygons: bool, pixels: bool) -> Annotations:
    if not columns.names:
        raise DataError(
            'it lists no images; a COCO file has the lists "images", "annotations" and "categories"'
        )
    _warn_of_gaps(columns, path, polygons, pixels)
    ids, image_of = columns["image"], _owners(columns)
    kept = np.flatnonzero(_is_kept(columns, image_of, choices, path))
    kept = kept[image_of[kept].argsort(kind="stable")]
    objects = Spans.packed(np.bincount(image_of[kept], minlength=len(ids)))
    chosen = _chosen_images(columns, choices, objects.counts, path)
    sizes, boxes = columns["size"].clip(0, (1 << 31) - 1).round(), columns["box"][kept]
    if choices.ratio or pixels:
        for image in chosen[~(sizes[chosen] >= 1).all(axis=1)][:1]:
            need = "ratio" if choices.ratio else "pixelwise_masks"
            raise DataError(f"images[{image}]: {need}=True needs its width and height")
    extents = np.fmax(sizes[:, ::-1], 1).astype(np.float32)
    if choices.ltrb:
        boxes[:, 2:] += boxes[:, :2]
    if choices.ratio:
        boxes /= np.tile(extents, 2)[image_of[kept]]
    row_of = np.full(len(image_of), -1)
    row_of[kept] = np.arange(len(kept))

    def shapes(owners: np.ndarray, counts: np.ndarray, values: np.ndarray) -> tuple[Shapes, np.ndarray]:
        order = np.flatnonzero(row_of[owners] >= 0)
        order = order[row_of[owners[order]].argsort(kind="stable")]
        images = image_of[owners[order]]
        of_images = Spans.packed(np.bincount(images, minlength=len(ids)))[chosen]
        numbers = row_of[owners[order]] - objects.starts[images]
        return Shapes(of_images, numbers, Spans.packed(counts)[order], values), order

    outlines = run_masks = run_mask_sizes = None
    if polygons or pixels:
        owners, counts, vertices = columns["polygon_of"], columns["vertex_count"], columns["vertices"]
        if choices.ratio:
            _divide(vertices, counts, extents[image_of[owners]])
        outlines, _ = shapes(owners, counts, vertices)
    if pixels:
        run_masks, order = shapes(columns["run_mask_of"], columns["run_count"], columns["runs"])
        run_mask_sizes = columns["run_mask_size"][order]
    return Annotations(
        [columns.names[image] for image in chosen.tolist()],
        narrowed(ids[chosen]) if ids[chosen].max() < FIRST_NAMED_ID else None,
        sizes[chosen].astype(np.int64) if pixels else None,
        objects[chosen],
        boxes,
        _labels(columns, kept, choices.avoid_class_remapping),
        outlines,
        run_masks,
        run_mask_sizes,
        choices.ratio,
    )


def _warn_of_gaps(columns: Columns, path: str, polygons: bool, pixels: bool) -> None:
    """Such files are valid, but far more often a mistake that would train a model on nothing."""
    if not len(columns["image_of"]):
        warnings.warn(f'{path}: it has no "annotations", so no image has an object', stacklevel=2)
    elif (
        (polygons or pixels)
        and not columns["vertex_count"].max(initial=0) > 1
        and not len(columns["run_count"])
    ):
        advice = "polygons are written [[x, y, x, y, ...], ...]"
        warnings.warn(
            f"{path}: no annotation has {'an outline' if pixels else 'a polygon'}; {advice}", stacklevel=2
        )


def _find(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The first place of each wanted value among the keys, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    if keys.min() >= 0 and (largest := keys.max()) < 16 * len(wanted):  # a table is quicker than a search
        table = np.full(largest + 2, -1)
        values, first = np.unique(keys, return_index=True)
        table[values] = first
        return table[wanted.clip(-1, largest + 1)]
    order = keys.argsort(kind="stable")
    places = order[keys[order].searchsorted(wanted).clip(max=len(keys) - 1)]
    return np.where(keys[places] == wanted, places, -1)


def _owners(columns: Columns) -> np.ndarray:
    ids = columns["image"]
    first = _find(ids, ids)
    for image in np.flatnonzero(first != np.arange(len(ids)))[:1]:
        raise DataError(
            f"images[{first[image]}] and images[{image}] both have the id {columns.id_text(ids[image])}, "
            "so their objects cannot be told apart"
        )
    return _find(ids, columns["image_of"])


def _is_kept(columns: Columns, image_of: np.ndarray, choices: Choices, path: str) -> np.ndarray:
    extents = columns["box"][:, 2:]
    for wrong, fault in (
        (image_of < 0, 'their image_id is not among the "images"'),
        (extents[:, 0] == -np.inf, "they have no bbox"),
    ):
        if wrong.any():
            message = f"{path}: {wrong.sum()} of {len(wrong)} annotations are left out, since {fault}"
            warnings.warn(f"{message}; the first is annotations[{wrong.argmax()}]", stacklevel=2)
    least = np.float32(max(choices.size_threshold, -1e38))
    is_kept = (image_of >= 0) & (extents[:, 0] >= least) & (extents[:, 1] >= least)
    return is_kept if choices.include_iscrowd else is_kept & ~columns["is_crowd"]


def _chosen_images(columns: Columns, choices: Choices, counts: np.ndarray, path: str) -> np.ndarray:
    if choices.images:
        places = {name: image for image, name in enumerate(columns.names)}
        chosen = np.array([places[name] for name in choices.images if name in places], np.int64)
        if missing := [name for name in choices.images if name not in places]:
            message = f"{len(missing)} of the names in images= are no file_name here, such as {missing[0]!r}"
            if not len(chosen):
                raise DataError(f"{message}; one that is there is {columns.names[0]!r}")
            warnings.warn(f"{path}: {message}; they are left out", stacklevel=2)
    else:
        chosen = np.minimum(columns["image"], FIRST_NAMED_ID).argsort(kind="stable")
    if choices.skip_empty:
        chosen = chosen[counts[chosen] > 0]
        if not len(chosen):
            raise DataError("no image has an object, so skip_empty=True leaves none")
    return chosen


def _labels(columns: Columns, kept: np.ndarray, as_given: bool) -> np.ndarray:
    categories = columns["category_of"][kept]
    labels = categories if as_given else _find(columns["category"], categories) + 1
    if (wrong := labels != labels.astype(np.int32) if as_given else labels == 0).any():
        fault = (
            "is no 32-bit integer; leave out avoid_class_remapping"
            if as_given
            else 'is not among the "categories"; add it, or pass avoid_class_remapping=True'
        )
        first = wrong.argmax()
        if categories[first] == columns.named_ids.get("None"):
            raise DataError(f"annotations[{kept[first]}]: it has no category_id")
        raise DataError(
            f"annotations[{kept[first]}]: its category_id {columns.id_text(categories[first])} {fault}"
        )
    return labels.astype(np.int32)


def _divide(vertices: np.ndarray, counts: np.ndarray, extents: np.ndarray) -> None:
    done = 0
    for start in range(0, len(counts), _BLOCK):
        divisors = extents[start : start + _BLOCK].repeat(counts[start : start + _BLOCK], axis=0)
        vertices[done : done + len(divisors)] /= divisors
        done += len(divisors)
