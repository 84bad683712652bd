"""DALI's folder of preprocessed annotations. Each `.dat` file is a uint32 count and that many items."""

import contextlib
import os
import struct
import uuid
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._formats.coco.annotations import Annotations, Shapes, Spans
from feedline._formats.list_text import lines_of

_ITEMS: dict[str, np.dtype] = {
    **dict.fromkeys(("offsets", "counts", "labels", "heights", "widths", "masks_rles_idx"), np.dtype("<i4")),
    **dict.fromkeys(
        ("polygon_offset", "polygons_count", "vertices_offset", "vertices_count"), np.dtype("<i8")
    ),
    **dict.fromkeys(("masks_offset", "mask_count"), np.dtype("<i8")),
    "boxes": np.dtype("<f4"),
    "polygon_data": np.dtype(("<i4", 3)),
    "vertices": np.dtype(("<f4", 2)),
}
_RUN_MASK = struct.Struct("<3Q")  # height, width, and the count of the uint32 runs that follow
_OTHER_FILES = ("filenames", "original_ids", "masks_rles")


def _counted(values: np.ndarray) -> bytes:
    return struct.pack("<I", len(values)) + values.tobytes()


def _columns(annotations: Annotations) -> Iterator[tuple[str, np.ndarray]]:
    rows, objects = annotations.objects.rows(), Spans.packed(annotations.objects.counts)
    yield from (("offsets", objects.starts), ("counts", objects.counts))
    yield from (("boxes", annotations.boxes[rows].ravel()), ("labels", annotations.labels[rows]))
    if annotations.polygons:
        polygons, counts, vertices, totals = annotations.polygons.gather(np.arange(len(annotations.names)))
        yield from (("polygon_data", polygons), ("vertices", vertices))
        yield from (("polygon_offset", Spans.packed(counts).starts), ("polygons_count", counts))
        yield from (("vertices_offset", Spans.packed(totals).starts), ("vertices_count", totals))
    if (masks := annotations.run_masks) and annotations.sizes is not None:
        yield from (("heights", annotations.sizes[:, 0]), ("widths", annotations.sizes[:, 1]))
        counts = masks.of_images.counts
        yield from (("masks_offset", Spans.packed(counts).starts), ("mask_count", counts))
        yield "masks_rles_idx", masks.objects[masks.of_images.rows()]


def _files(annotations: Annotations) -> Iterator[tuple[str, bytes]]:
    yield "filenames", "".join(f"{name}\n" for name in annotations.names).encode(errors="surrogateescape")
    for name, values in _columns(annotations):
        yield name, _counted(values.astype(_ITEMS[name].base))
    if annotations.ids is not None:
        yield "original_ids", _counted(annotations.ids.astype(annotations.ids.dtype.newbyteorder("<")))
    if (masks := annotations.run_masks) and annotations.run_mask_sizes is not None:
        rows = masks.of_images.rows()
        spans, parts = masks.of_shapes[rows], [struct.pack("<I", len(rows))]
        for size, start, count in zip(
            annotations.run_mask_sizes[rows], spans.starts, spans.counts, strict=True
        ):
            parts += [
                _RUN_MASK.pack(*size, count),
                masks.values[start : start + count].astype("<u4").tobytes(),
            ]
        yield "masks_rles", b"".join(parts)


def save(annotations: Annotations, folder: str) -> None:
    """Several ranks may do this at once."""
    if storage.is_url(folder):
        raise ValueError(f"save_preprocessed_annotations_dir must be a local folder, not {folder}")
    if any("\n" in name or "\r" in name for name in annotations.names):
        raise ValueError("preprocessed annotations cannot hold a file_name with a line break")
    os.makedirs(folder, exist_ok=True)
    stale = {*_ITEMS, *_OTHER_FILES}
    for name, data in _files(annotations):
        partial = Path(folder, f".{uuid.uuid4().hex}")
        partial.write_bytes(data)
        partial.replace(Path(folder, f"{name}.dat"))
        stale.remove(name)
    for name in stale:  # of an earlier run with other arguments
        with contextlib.suppress(FileNotFoundError):
            Path(folder, f"{name}.dat").unlink()


class _Folder:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def path(self, name: str) -> str:
        return storage.join(self._folder, f"{name}.dat")

    def check(self, name: str, is_sound: object) -> None:
        if not is_sound:
            raise DataError(
                "is damaged, or does not fit the files beside it; save them anew", self.path(name)
            )

    def read(self, name: str) -> tuple[int, np.ndarray]:
        data = storage.read(self.path(name))
        self.check(name, len(data) >= 4)
        return int(data[:4].view("<u4")[0]), data[4:]

    def column(self, name: str, length: int | None = None) -> np.ndarray:
        if length is None and not storage.exists(self.path(name)):  # DALI writes no file for an empty list
            return np.empty(0, _ITEMS[name])
        count, data = self.read(name)
        item = _ITEMS.get(name) or np.dtype("<i8" if len(data) == 8 * count else "<i4")
        self.check(name, len(data) == count * item.itemsize and length in (None, count))
        return np.frombuffer(data.tobytes(), item)

    def spans(self, starts: str, counts: str, length: int, rows: int) -> Spans:
        spans = Spans(*(self.column(name, length).astype(np.int64) for name in (starts, counts)))
        is_inside = (spans.starts >= 0) & (spans.counts >= 0) & (spans.counts <= rows - spans.starts)
        self.check(counts, is_inside.all() and spans.counts.sum() <= rows)
        return spans

    def need(self, name: str, argument: str) -> None:
        if not storage.exists(self.path(name)):
            raise DataError(f"they were saved without {argument}=True; save them anew with it", self._folder)

    def check_objects(self, name: str, shapes: Shapes, objects: Spans) -> None:
        numbers = shapes.objects[shapes.of_images.rows()]
        self.check(name, ((numbers >= 0) & (numbers < objects.counts.repeat(shapes.of_images.counts))).all())


def load(path: str, *, ids: bool, polygons: bool, pixels: bool) -> Annotations:
    folder = _Folder(path)
    with storage.open_stream(listed := folder.path("filenames")) as stream:
        names = [name for line in lines_of(stream, listed) if (name := line.rstrip())]
    labels, boxes = folder.column("labels"), folder.column("boxes")
    folder.check("boxes", len(boxes) == 4 * len(labels))
    boxes, objects = boxes.reshape(-1, 4), folder.spans("offsets", "counts", len(names), len(labels))
    outlines = _polygons(folder, objects) if polygons or pixels else None
    sizes = run_masks = run_mask_sizes = None
    if pixels:
        folder.need("heights", "pixelwise_masks")
        sizes = np.stack([folder.column(name, len(names)) for name in ("heights", "widths")], 1).astype(
            np.int64
        )
        folder.check("heights", (sizes > 0).all())
        run_masks, run_mask_sizes = _run_masks(folder, objects)
    if ids:
        folder.need("original_ids", "image_ids")
    # The format does not say whether `ratio` was set, but most boxes are larger than a pixel.
    is_relative = 2 * np.count_nonzero(boxes[:, 2:] > 1.5) < len(boxes)
    original_ids = folder.column("original_ids", len(names)) if ids else None
    return Annotations(
        names,
        original_ids,
        sizes,
        objects,
        boxes,
        labels,
        outlines,
        run_masks,
        run_mask_sizes,
        bool(is_relative),
    )


def _polygons(folder: _Folder, objects: Spans) -> Shapes:
    folder.need("polygons_count", "polygon_masks")
    images, rows, vertices = len(objects.counts), folder.column("polygon_data"), folder.column("vertices")
    owned = folder.spans("polygon_offset", "polygons_count", images, len(rows))
    points = folder.spans("vertices_offset", "vertices_count", images, len(vertices))
    points = points[np.arange(images).repeat(owned.counts)]
    numbers, starts, ends = rows[owned.rows()].astype(np.int64).T
    is_inside = (starts >= 0) & (starts <= ends) & (ends <= points.counts)
    folder.check("polygon_data", is_inside.all() and (ends - starts).sum() <= len(vertices))
    shapes = Shapes(
        Spans.packed(owned.counts), numbers, Spans(points.starts + starts, ends - starts), vertices
    )
    folder.check_objects("polygon_data", shapes, objects)
    return shapes


def _run_masks(folder: _Folder, objects: Spans) -> tuple[Shapes, np.ndarray]:
    numbers = folder.column("masks_rles_idx")
    count, data = folder.read("masks_rles") if len(numbers) else (0, np.empty(0, np.uint8))
    folder.check("masks_rles", count == len(numbers))
    rows, at = np.empty((count, 4), np.int64), 0
    for row in rows:
        folder.check("masks_rles", at + _RUN_MASK.size <= len(data))
        height, width, runs = _RUN_MASK.unpack_from(data.data, at)
        start, at = at + _RUN_MASK.size, at + _RUN_MASK.size + 4 * runs
        folder.check("masks_rles", at <= len(data) and max(height, width) < 1 << 31)
        row[:] = height, width, start // 4, runs
    owned = folder.spans("masks_offset", "mask_count", len(objects.counts), count)
    shapes = Shapes(owned, numbers, Spans(rows[:, 2], rows[:, 3]), data[:at].view("<u4"))
    folder.check_objects("masks_rles_idx", shapes, objects)
    return shapes, rows[:, :2]
