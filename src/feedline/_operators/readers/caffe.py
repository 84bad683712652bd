"""The LMDB databases of Caffe and Caffe2."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from feedline._core.batch import Dense, Ragged, Stored
from feedline._core.errors import DataError, refuse
from feedline._formats.records import lmdb
from feedline._formats.records.opening import Opener
from feedline._formats.records.protobuf import Messages, split_up
from feedline._formats.storage import for_each
from feedline._operators.readers.record_table import RecordTable, Shuffle
from feedline._schema.context import Context
from feedline._schema.operator import reader

# Of Caffe2's TensorProto: the numbers of the types, and for those of numbers the field and type of the values.
_FLOAT, _INT32, _BYTE, _STRING, _INT64 = 1, 2, 3, 4, 10
_NUMBERS: dict[int, tuple[int, type[np.number]]] = {
    _FLOAT: (3, np.float32),
    _INT32: (4, np.int32),
    _INT64: (10, np.int64),
}


class _Label(IntEnum):
    SINGLE, SPARSE, DENSE, WEIGHTED_SPARSE, NONE = range(5)


class Databases(RecordTable):
    def __init__(self, paths: Sequence[str], shuffle: Shuffle) -> None:
        opener = Opener()
        files = opener.open(for_each(lambda number: lmdb.data_file(paths[number]), paths), lmdb.starts_here)
        super().__init__(for_each(lambda number: lmdb.scan(files[number]), paths), opener, shuffle)
        self._given = {file.name: path for file, path in zip(files, paths, strict=True)}
        self.file_bounds = None

    def source(self, position: int) -> str:
        shard, row = self.locate(position)
        return f"{self._given[shard.file.name]} at key {shard.names[row]}"

    def messages(self, context: Context, positions: np.ndarray, title: str) -> Messages:
        records = self.load(context, positions)
        context.run(records.tape)
        return Messages.at(records.addresses[:, 0], records.sizes[:, 0], records.owner, title)


class Datums(Databases):
    def __init__(self, paths: Sequence[str], shuffle: Shuffle, has_image: bool, has_label: bool) -> None:
        super().__init__(paths, shuffle)
        self.has_image, self.has_label = has_image, has_label

    def read(self, context: Context, positions: np.ndarray) -> list[Stored]:
        datums, outputs = self.messages(context, positions, "Caffe Datum"), list[Stored]()
        if self.has_image:
            data = datums.field(4)
            if np.count_nonzero(is_absent := data.sizes < 0):
                has_floats = is_absent & (datums.numbers(6, np.float32)[1] > 0)
                refuse(
                    has_floats,
                    lambda _: "the Datum holds float_data, and only its bytes can be read",
                    DataError,
                )
            outputs.append(data.as_bytes())
        if self.has_label:
            labels, is_present = datums.integer(5)
            outputs.append(split_up(labels[is_present].astype(np.int32), is_present.astype(np.int64)))
        return outputs


def _at_least_one(count: int) -> int:
    if count < 1:
        raise ValueError("with neither an image nor a label there is nothing to read")
    return count


@reader(
    "readers.caffe", outputs=lambda given: _at_least_one(given["image_available"] + given["label_available"])
)
def caffe(
    *,
    path: tuple[str, ...],
    image_available: bool = True,
    label_available: bool = True,
    shuffle_block: int | None = None,
    shuffle_window: int = 64,
) -> Datums:
    """Reads Caffe's LMDB databases, and gives the bytes and the int32 label of each `Datum`.

    Each path is a database's folder, or the file in it. `image_available` and `label_available` choose the
    outputs. Shuffling moves runs of `shuffle_block` records, and mixes `shuffle_window` runs at a time.
    """
    return Datums(path, Shuffle(shuffle_block, shuffle_window), image_available, label_available)


class TensorLists(Databases):
    def __init__(
        self,
        paths: Sequence[str],
        shuffle: Shuffle,
        has_image: bool,
        label: _Label,
        label_count: int,
        extras: int,
    ) -> None:
        super().__init__(paths, shuffle)
        self.has_image, self.label, self.label_count, self.extras = has_image, label, label_count, extras

    def read(self, context: Context, positions: np.ndarray) -> list[Stored]:
        lists, outputs = self.messages(context, positions, "Caffe2 TensorProtos"), list[Stored]()
        needed = (
            self.has_image
            + (self.label != _Label.NONE)
            + (self.label == _Label.WEIGHTED_SPARSE)
            + self.extras
        )
        counts = lists.field(1).occurrences
        refuse(
            counts < needed,
            lambda at: f"the record holds {counts[at]} tensors, but {needed} are needed",
            DataError,
        )
        tensors = (lists.field(1, nth) for nth in range(needed))
        if self.has_image:
            outputs.append(_image(next(tensors)))
        if self.label != _Label.NONE:
            values, counts = _numbers(next(tensors))
            weights = _numbers(next(tensors)) if self.label == _Label.WEIGHTED_SPARSE else None
            outputs.append(self._labels(values, counts, weights))
        return outputs + [split_up(*_numbers(tensor)) for tensor in tensors]

    def _labels(
        self, values: np.ndarray, counts: np.ndarray, weights: tuple[np.ndarray, np.ndarray] | None
    ) -> Stored:
        if self.label == _Label.SINGLE:
            refuse(
                counts != 1,
                lambda at: f"the record has {counts[at]} labels, but label_type=0 means one",
                DataError,
            )
        if self.label in (_Label.SINGLE, _Label.DENSE):
            return split_up(values, counts)
        rows = np.arange(len(counts)).repeat(counts)
        is_outside = np.bincount(rows, ~((values >= 0) & (values < self.label_count)), len(counts)) > 0
        refuse(is_outside, lambda _: f"a label lies outside of num_labels={self.label_count}", DataError)
        if weights is not None:
            refuse(weights[1] != counts, lambda _: "there are not as many weights as labels", DataError)
        dense = np.zeros((len(counts), self.label_count), values.dtype if weights is None else np.float32)
        dense[rows, values.astype(np.int64)] = 1 if weights is None else weights[0]
        return Dense(dense)


def _type_of(tensors: Messages, allowed: Sequence[int], role: str) -> int:
    """A batch has one type, so the few that differ are the bad ones."""
    types = tensors.integer(2, default=_FLOAT)[0]
    common = max(allowed, key=lambda each: np.count_nonzero(types == each))
    refuse(
        types != common,
        lambda at: f"a tensor of Caffe2's type {types[at]} stands where {role} should",
        DataError,
    )
    return common


def _numbers(tensors: Messages) -> tuple[np.ndarray, np.ndarray]:
    return tensors.numbers(*_NUMBERS[_type_of(tensors, list(_NUMBERS), "numbers like the other records'")])


def _image(tensors: Messages) -> Stored:
    if _type_of(tensors, (_STRING, _BYTE), "an image") == _STRING:
        return tensors.field(6, 0).as_bytes()
    pixels, (extents, ranks) = tensors.field(5).as_bytes(), tensors.numbers(1, np.int64)
    refuse((ranks != 2) & (ranks != 3), lambda at: f"the raw image has {ranks[at]} dimensions", DataError)
    shapes = [(*each.tolist(), 1)[:3] for each in np.split(extents, ranks.cumsum()[:-1])]
    sizes = pixels.shapes[:, 0].tolist()
    misfits = [
        min(shape) < 1 or shape[0] * shape[1] * shape[2] != size
        for shape, size in zip(shapes, sizes, strict=True)
    ]
    refuse(
        np.array(misfits), lambda at: f"the raw image has {sizes[at]} bytes for shape {shapes[at]}", DataError
    )
    return Ragged([pixels.sample(at).reshape(shape) for at, shape in enumerate(shapes)])


def _count_outputs(given: Mapping[str, Any]) -> int:
    if given["label_type"] not in range(len(_Label)):
        raise ValueError(f"label_type must be from 0 to 4, not {given['label_type']}")
    if given["additional_inputs"] < 0 or given["num_labels"] < 1:
        raise ValueError("additional_inputs must be at least 0, and num_labels at least 1")
    has_label = given["label_type"] != _Label.NONE
    return _at_least_one(given["image_available"] + has_label + given["additional_inputs"] + given["bbox"])


@reader("readers.caffe2", outputs=_count_outputs)
def caffe2(
    *,
    path: tuple[str, ...],
    image_available: bool = True,
    label_type: int = 0,
    num_labels: int = 1,
    additional_inputs: int = 0,
    bbox: bool = False,
    shuffle_block: int | None = None,
    shuffle_window: int = 64,
) -> TensorLists:
    """Reads Caffe2's LMDB databases, and gives the image, the labels, `additional_inputs` tensors and the box.

    `label_type` is 0 for one label, 1 for a list of classes, 2 for a vector, 3 for a list of classes followed
    by their weights, and 4 for none. Lists of classes come as vectors of `num_labels` values.
    `image_available` and `bbox` say whether the records have those. Shuffling moves runs of `shuffle_block`
    records, and mixes `shuffle_window` runs at a time.
    """
    shuffle, extras = Shuffle(shuffle_block, shuffle_window), additional_inputs + bbox
    return TensorLists(path, shuffle, image_available, _Label(label_type), num_labels, extras)
