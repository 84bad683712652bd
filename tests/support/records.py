"""Small record files. The tests of each format also read what the format's own tools write."""

import io
import struct
import tarfile

import numpy as np

import feedline
from feedline import tfrecord

MAGIC = struct.pack("<I", 0xCED7230A)
FEATURES = {
    "data": tfrecord.FixedLenFeature((), tfrecord.string, ""),
    "label": tfrecord.FixedLenFeature([1], tfrecord.int64, -1),
}


def varint(number):
    number &= (1 << 64) - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def feature(value):
    if isinstance(value, bytes):
        return field(1, field(1, value))
    if value and isinstance(value[0], float):
        return field(2, field(1, np.float32(value).tobytes()))
    return field(3, field(1, b"".join(map(varint, value))))


def example(**features):
    entries = (
        field(1, field(1, name.encode()) + field(2, feature(value))) for name, value in features.items()
    )
    return field(1, b"".join(entries))


def masked_crc(data):
    import google_crc32c

    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def write_tfrecord(path, messages):
    with open(path, "wb") as file:
        for message in messages:
            length = struct.pack("<Q", len(message))
            file.write(length + masked_crc(length) + message + masked_crc(message))
    return str(path)


def write_recordio(path, records):
    """Of (label or list of labels, bytes). A record is cut wherever an aligned word is the magic number."""
    with open(path, "wb") as file:
        for key, (label, data) in enumerate(records):
            more = np.float32(label if isinstance(label, list) else [])
            body = struct.pack("<IfQQ", len(more), 0 if len(more) else label, key, 0) + more.tobytes() + data
            cuts = (
                [at for at in range(0, len(body), 4) if body.startswith(MAGIC, at)] if MAGIC in body else []
            )
            parts = [body[start + 4 : stop] for start, stop in zip([-4, *cuts], [*cuts, None], strict=True)]
            for kind, part in zip([1, *[2] * (len(cuts) - 1), 3] if cuts else [0], parts, strict=True):
                file.write(MAGIC + struct.pack("<I", kind << 29 | len(part)) + part + bytes(-len(part) % 4))
    return str(path)


def write_tar(path, members, **options):
    with tarfile.open(path, "w", **options) as archive:
        for name, data in members:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return str(path)


def write_lmdb(path, values, **options):
    import lmdb

    with (
        lmdb.open(str(path), map_size=1 << 32, sync=False, **options) as database,
        database.begin(write=True) as change,
    ):
        for key, value in enumerate(values):
            change.put(b"%08d" % key, value)
    return str(path)


KINDS = ("tfrecord", "mxnet", "webdataset", "caffe")
INDEXED_KINDS = KINDS[:3]


def write(kind, path, items, first=0):
    """Each item is labelled with its position, counted from `first`."""
    labelled = list(enumerate(items, first))
    if kind == "tfrecord":
        return write_tfrecord(path, (example(data=item, label=[label]) for label, item in labelled))
    if kind == "mxnet":
        return write_recordio(path, labelled)
    if kind == "caffe":
        return write_lmdb(
            path, (field(4, item) + field(5, label) for label, item in labelled), subdir=False, lock=False
        )
    members = ([(f"{n:06}.bin", item), (f"{n:06}.cls", struct.pack("<i", n))] for n, item in labelled)
    return write_tar(path, (member for pair in members for member in pair))


def read(kind, paths, indexes=None, library=feedline, **options):
    """The items and labels of what `write` wrote."""
    readers = library.fn.readers
    options = {"name": "Reader", **options}
    if indexes:
        options["index_paths" if kind == "webdataset" else "index_path"] = indexes
    if kind == "webdataset":
        types = library.types
        return tuple(
            readers.webdataset(paths=paths, ext=["bin", "cls"], dtypes=[types.UINT8, types.INT32], **options)
        )
    if kind == "tfrecord":
        features = FEATURES if library is feedline else _dali_features()
        return tuple(readers.tfrecord(path=paths, features=features, **options).values())
    return tuple(getattr(readers, kind)(path=paths, **options))


def _dali_features():
    from nvidia.dali import tfrecord as theirs

    return {
        "data": theirs.FixedLenFeature((), theirs.string, ""),
        "label": theirs.FixedLenFeature([1], theirs.int64, -1),
    }


def items(count=12, size=700):
    return [np.random.default_rng(number).bytes(size + 37 * (number % 29)) for number in range(count)]
