import numpy as np
import pytest

import feedline
from feedline import DataError
from tests.support.pipelines import build, dali, pull
from tests.support.records import field, varint, write_lmdb


def read(name, path, library=feedline, **options):
    def graph():
        outputs = getattr(library.fn.readers, name)(path=path, **options)
        return tuple(outputs) if isinstance(outputs, list) else outputs

    return [
        [(each.dtype.name, each.tolist()) for each in output] for output in pull(build(graph, 2, library))
    ]


def integers(*values, wide=False):
    return field(1, field(2, 10 if wide else 2) + field(10 if wide else 4, b"".join(map(varint, values))))


def floats(*values):
    return field(1, field(3, np.float32(values).tobytes()))


ENCODED = field(1, field(2, 4) + field(6, b"image"))
RAW = field(1, field(1, 2) + field(1, 1) + field(1, 3) + field(2, 3) + field(5, b"pixels"))


@pytest.mark.dali
@pytest.mark.parametrize(
    "name, values, options",
    [
        ("caffe", [field(1, 3) + field(4, b"raw") + field(5, -7), field(4, b"no label")], {}),
        ("caffe", [field(5, 1), field(5, 2)], {"image_available": False}),
        ("caffe", [field(4, b"x"), field(5, 2)], {"label_available": False}),
        ("caffe2", [RAW + integers(3), RAW + integers(-4)], {}),
        ("caffe2", [ENCODED + floats(0.5)] * 2, {}),
        ("caffe2", [ENCODED + floats(1, 2), ENCODED + floats(3)], {"label_type": 2}),
        ("caffe2", [ENCODED] * 2, {"label_type": 4}),
        ("caffe2", [integers(2)] * 2, {"image_available": False}),
        (
            "caffe2",
            [ENCODED + integers(1) + floats(9) + integers(2**40, 6, wide=True) + integers(1, 2, 3, 4)] * 2,
            {"bbox": True, "additional_inputs": 2},
        ),
    ],
)
def test_as_dali(tmp_path, name, values, options):
    path = write_lmdb(tmp_path, values)
    assert read(name, path, **options) == read(name, path, dali(), **options)


def test_lists_of_classes_become_vectors(tmp_path):
    path = write_lmdb(tmp_path, [ENCODED + integers(1, 3) + floats(0.5, 2), ENCODED + integers() + floats()])
    assert read("caffe2", path, label_type=1, num_labels=4)[1] == [
        ("int32", [0, 1, 0, 1]),
        ("int32", [0] * 4),
    ]
    assert read("caffe2", path, label_type=3, num_labels=4)[1] == [
        ("float32", [0, 0.5, 0, 2]),
        ("float32", [0] * 4),
    ]


@pytest.mark.parametrize(
    "name, value, options, cause",
    [
        ("caffe", b"\xff\xd8\xff\xe0", {}, "not a Caffe Datum"),
        ("caffe", field(6, bytes(8)), {}, "float_data"),
        ("caffe2", ENCODED, {}, "holds 1 tensors, but 2"),
        ("caffe2", ENCODED + integers(1, 2), {}, "2 labels"),
        ("caffe2", ENCODED + integers(4), {"label_type": 1, "num_labels": 4}, "outside of num_labels=4"),
        ("caffe2", ENCODED + integers(0) + floats(), {"label_type": 3}, "as many weights"),
        ("caffe2", RAW.replace(field(1, 3), field(1, 4)) + integers(0), {}, "6 bytes for shape"),
        ("caffe2", integers(0) + ENCODED, {}, "where an image should"),
    ],
)
def test_a_record_that_does_not_fit_is_named(tmp_path, name, value, options, cause):
    with pytest.raises(DataError, match=f"at key 00000000: .*{cause}"):
        read(name, write_lmdb(tmp_path, [value]), **options)


def test_a_folder_that_is_named_like_a_database_file(tmp_path):
    path = write_lmdb(tmp_path / "train.mdb", [field(5, 1), field(5, 2)])
    assert read("caffe", path, image_available=False) == [[("int32", [1]), ("int32", [2])]]
