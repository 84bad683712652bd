"""The rows of a COCO JSON file, gathered into columns in the file's order."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import Any, BinaryIO

import msgspec
import numpy as np
from msgspec import Raw, Struct

from feedline._core.errors import DataError
from feedline._core.memory import address_of
from feedline._formats.json_tables import read_tables
from feedline._kernels.json_text import read_polygons
from feedline._kernels.masks import expand_runs

Id = int | str
FIRST_NAMED_ID = 1 << 62  # ids that are not numbers get codes from here on
_INTEGER = re.compile(r"\s*-?[0-9]{1,18}\s*")
_NO_BOX = (0.0, 0.0, -np.inf, -np.inf)
_TYPES: dict[str, Any] = {
    "size": (np.float64, 2),
    "box": (np.float32, 4),
    "is_crowd": np.bool_,
    "vertices": (np.float32, 2),
    "runs": np.uint32,
    "run_mask_size": (np.int64, 2),
}


class _Image(Struct, gc=False):
    id: Id
    file_name: str | None = None
    coco_url: Any = None
    height: float | None = None
    width: float | None = None

    def __post_init__(self) -> None:
        if self.file_name is None:  # as in LVIS, whose images lie in COCO's folders
            if not isinstance(self.coco_url, str):
                raise ValueError("it has no file_name")
            self.file_name = "/".join(self.coco_url.split("/")[-2:])


class _Category(Struct, gc=False):
    id: Id


class _Object(Struct, gc=False):
    image_id: Id
    category_id: Id | None = None
    bbox: tuple[float, ...] | None = None
    iscrowd: bool | float | None = None  # data frames write 0.0 and 1.0


class _Runs(Struct, gc=False):
    size: tuple[int, int]
    counts: tuple[int, ...] | str


class _OutlinedObject(_Object, gc=False):
    segmentation: Raw = Raw()


_SEGMENTATION = msgspec.json.Decoder(tuple[tuple[float, ...] | float, ...] | _Runs | None, strict=False)


class Columns:
    """`columns[name]` is an array: int64, unless `_TYPES` says otherwise."""

    def __init__(self, stream: BinaryIO, polygons: bool, run_masks: bool) -> None:
        self.names: list[str] = []
        self.named_ids: dict[str, int] = {}
        self._cells: defaultdict[str, bytearray] = defaultdict(bytearray)
        tables = {
            "images": _Image,
            "categories": _Category,
            "annotations": _OutlinedObject if polygons else _Object,
        }
        with np.errstate(over="ignore"):
            for table, first, rows in read_tables(stream, tables):
                if table == "images":
                    self._add_images(rows)
                elif table == "categories":
                    self._add("category", self._codes([row.id for row in rows]))
                else:
                    self._add_objects(rows, first)
                    if polygons:
                        self._add_segmentations([row.segmentation for row in rows], first, run_masks)

    def __getitem__(self, name: str) -> np.ndarray:
        return np.frombuffer(self._cells[name], _TYPES.get(name, np.int64))

    def id_text(self, code: int) -> str:
        return repr(list(self.named_ids)[code - FIRST_NAMED_ID]) if code >= FIRST_NAMED_ID else str(code)

    def _add(self, name: str, values: Any) -> None:
        self._cells[name] += np.asarray(values, np.dtype(_TYPES.get(name, np.int64)).base).tobytes()

    def _codes(self, ids: Sequence[Id | None]) -> np.ndarray:
        if set(map(type, ids)) == {int} and min(ids) > -FIRST_NAMED_ID and max(ids) < FIRST_NAMED_ID:  # type: ignore[type-var,operator]
            return np.fromiter(ids, np.int64, len(ids))
        return np.array([self._code(str(each)) for each in ids], np.int64)

    def _code(self, text: str) -> int:
        if _INTEGER.fullmatch(text) or (
            text.isascii() and text.isdigit() and len(text) == 19 and int(text) < FIRST_NAMED_ID
        ):
            return int(text)
        return self.named_ids.setdefault(text, FIRST_NAMED_ID + len(self.named_ids))

    def _add_images(self, rows: list[_Image]) -> None:
        self.names += [row.file_name or "" for row in rows]
        self._add("image", self._codes([row.id for row in rows]))
        self._add("size", [(row.height or 0, row.width or 0) for row in rows])

    def _add_objects(self, rows: list[_Object], first: int) -> None:
        boxes = [row.bbox or _NO_BOX for row in rows]
        if set(map(len, boxes)) - {4}:
            _refuse(np.array([len(box) != 4 for box in boxes]), first, "bbox must be [x, y, width, height]")
        values = np.fromiter(chain.from_iterable(boxes), np.float32, 4 * len(rows)).reshape(-1, 4)
        if not (is_finite := np.isfinite(values)).all():
            has_box = np.array([box is not _NO_BOX for box in boxes])
            _refuse(has_box & ~is_finite.all(axis=1), first, "bbox must hold finite numbers")
        self._add("box", values)
        self._add("image_of", self._codes([row.image_id for row in rows]))
        self._add("category_of", self._codes([row.category_id for row in rows]))
        self._add("is_crowd", [bool(row.iscrowd) for row in rows])

    def _add_segmentations(self, texts: list[Raw], first: int, run_masks: bool) -> None:
        """A Python object for each number would take most of the time, so a kernel reads the usual form."""
        text = np.frombuffer(b"".join(texts), np.uint8)
        ends, counts = (
            np.fromiter(map(len, texts), np.int64, len(texts)).cumsum(),
            np.empty(len(texts), np.int64),
        )
        lengths, values = np.empty(len(text) // 2, np.int64), np.empty(len(text) // 2, np.float32)
        results = address_of(counts), address_of(lengths), address_of(values)
        size = read_polygons(address_of(text), address_of(ends), len(texts), *results)
        owners = np.arange(first, first + len(texts)).repeat(counts.clip(0))
        self._add_polygons(owners, lengths[: len(owners)], values[:size])
        for row in np.flatnonzero(counts < 0).tolist():
            try:
                if not isinstance(found := _SEGMENTATION.decode(texts[row]), _Runs):
                    self._add_unusual_polygons(found or (), first + row)
                elif run_masks:
                    self._add_run_mask(found, first + row)
            except (msgspec.DecodeError, ValueError) as error:
                raise DataError(f"annotations[{first + row}].segmentation: {error}") from None

    def _add_polygons(self, owners: Any, lengths: Any, values: Any) -> None:
        self._add("polygon_of", owners)
        self._add("vertex_count", np.floor_divide(lengths, 2))
        self._add("vertices", values)

    def _add_unusual_polygons(self, polygons: tuple[Any, ...], owner: int) -> None:
        is_bare = polygons and tuple not in map(type, polygons)  # as some tools write a lone polygon
        for polygon in (polygons,) if is_bare else polygons:
            is_paired = type(polygon) is tuple and len(polygon) % 2 == 0
            if not is_paired or not np.isfinite(np.array(polygon, np.float32)).all():
                raise ValueError("it must hold lists of finite numbers: x, y, x, y, ...")
            self._add_polygons(owner, len(polygon), polygon)

    def _add_run_mask(self, mask: _Runs, owner: int) -> None:
        runs, (height, width) = _runs(mask.counts), mask.size
        if (
            runs is None
            or not 0 < min(mask.size) <= max(mask.size) < 1 << 31
            or int(runs.sum()) != height * width
        ):
            raise ValueError(f"its counts do not add up to {height} x {width}")
        self._add("run_mask_of", owner)
        self._add("run_count", len(runs))
        self._add("run_mask_size", mask.size)
        self._add("runs", runs)


def _runs(counts: tuple[int, ...] | str) -> np.ndarray | None:
    if isinstance(counts, tuple):
        return np.array(counts, np.uint32) if counts and 0 <= min(counts) <= max(counts) < 1 << 32 else None
    text = np.frombuffer(counts.encode("ascii", "backslashreplace"), np.uint8)
    runs = np.empty(len(text), np.uint32)
    count = expand_runs(address_of(text), len(text), address_of(runs))
    return runs[:count] if count >= 0 and counts.isascii() else None


def _refuse(wrong: np.ndarray, first: int, reason: str) -> None:
    if wrong.any():
        raise DataError(f"annotations[{first + wrong.argmax()}]: {reason}")
