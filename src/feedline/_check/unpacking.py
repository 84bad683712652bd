"""Takes records apart. It is imported only when there are some, since its kernels need Numba."""

import os
from collections.abc import Iterator

import numpy as np

from feedline._core.errors import DataError
from feedline._core.memory import address_of
from feedline._formats.records.protobuf import Messages
from feedline._kernels import framing

_MOST_FEATURES = 256  # that are looked at


def unpack(kind: str, data: np.ndarray, slot: str | None) -> np.ndarray:
    """Checks a record's frame, and gives the bytes in that slot."""
    if kind == "TFRecord":
        if framing.check_tfrecord(address_of(data), len(data), True):
            raise DataError("the record has a wrong checksum")
        if slot is None:  # it need not be an Example
            return data
        feature = Messages.single(data[12:-4], "tf.train.Example").entry(os.fsencode(slot))
        return feature.field(1).field(1, 0).as_bytes().sample(0)
    if kind == "RecordIO":
        found = np.zeros(4, np.int64)
        if framing.unpack_recordio(address_of(data), len(data), address_of(found)):
            raise DataError("the record has a damaged header")
        return data[found[2] - address_of(data) :][: found[3]]
    if kind == "LMDB" and slot:
        value = Messages.single(data, slot)
        return (
            (value.field(4) if slot == "Caffe Datum" else value.field(1, 0).field(6, 0)).as_bytes().sample(0)
        )
    return data


def slots(kind: str, data: np.ndarray) -> Iterator[str]:
    """The places in a record that might hold an image."""
    if kind != "TFRecord":
        yield from ("Caffe Datum", "Caffe2 TensorProtos") if kind == "LMDB" else ("",)
        return
    features = Messages.single(data[12:-4], "").field(1)
    for nth in range(_MOST_FEATURES):
        if (entry := features.field(1, nth)).sizes[0] < 0:
            return
        yield os.fsdecode(entry.field(1).as_bytes().sample(0).tobytes())
