import numpy as np
import pytest

from feedline import Pipeline, fn
from tests.support.pipelines import build, pull


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("10/a.jpg", "9/b.jpg"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(name)
    (tmp_path / "list.csv").write_text(
        'file,age,kind,caption\n10/a.jpg,1.5,dog,"Été, 2 dogs"\n9/b.jpg,7,cat,\n'
    )


def reading(**options):
    return build(lambda: fn.readers.file(**options)[1], 2)


LIST, FILES = {"file_list": "list.csv"}, {"files": ["10/a.jpg", "9/b.jpg"]}


@pytest.mark.parametrize(
    "options, want",
    [
        ({**LIST, "label_columns": "age"}, np.float32([[1.5], [7]])),
        ({**LIST, "label_columns": [2]}, np.int32([[1], [0]])),
        ({**LIST, "label_columns": ["kind"], "classes": ["ant", "dog", "cat"]}, np.int32([[1], [2]])),
        ({**FILES, "labels": np.float64([[1, 2], [3, 4]])}, np.float32([[1, 2], [3, 4]])),
        ({**FILES, "labels": [3.0, 4.0], "label_type": "int"}, np.int32([[3], [4]])),
        ({**FILES, "labels": (5, 6)}, np.int32([[5], [6]])),
        ({**FILES, "labels": [np.int64(5), np.int64(6)]}, np.int32([[5], [6]])),
        ({"file_root": ".", "label_type": "int"}, np.int32([[10], [9]])),
        ({"file_root": ".", "classes": ["8", "9", "10"]}, np.int32([[2], [1]])),
    ],
)
def test_labels_arrive_and_survive_serialising(options, want):
    pipe = reading(**options)
    for each in (pipe, Pipeline.deserialize(pipe.serialize())):
        np.testing.assert_array_equal(each.run()[0].as_array(), want, strict=True)


@pytest.mark.parametrize(
    "options, want",
    [({**LIST, "label_columns": "caption"}, ["Été, 2 dogs", ""]), ({"file_root": "."}, ["10", "9"])],
)
def test_text_labels_are_utf8(options, want):
    assert [text.tobytes().decode() for text in pull(reading(label_type="text", **options))[0]] == want


@pytest.mark.parametrize(
    "options, message",
    [
        (LIST, r"list\.csv: line 2: .*\['age', 'kind', 'caption'\]"),
        ({**LIST, "label_columns": "weight"}, "names 'weight'"),
        ({**LIST, "label_columns": 1.5}, "must be a count"),
        ({**LIST, "label_columns": 2, "label_type": "text"}, "exactly one label"),
        ({**LIST, "label_columns": "kind", "classes": ["dog"]}, "line 3: .*'cat' is not among"),
        ({**FILES, "label_columns": 1}, "goes with file_list"),
        ({**FILES, "labels": [0.5, 1], "label_type": "int"}, r"labels\[0\] is not an integer"),
        ({"file_root": ".", "classes": ["9"]}, "'10' is not among"),
        ({"file_root": ".", "classes": ["9", "9"]}, "twice"),
        ({"file_root": ".", "classes": ["9"], "label_type": "float"}, "cannot be 'float'"),
    ],
)
def test_unclear_labels_are_refused(options, message):
    with pytest.raises((RuntimeError, ValueError), match=message):
        reading(**options)
