import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline
from feedline import DataError, fn, ops
from feedline.tfrecord import FixedLenFeature, VarLenFeature, float32, int64, string
from tests.support.pipelines import build, pull
from tests.support.programs import run_code
from tests.support.records import example, feature, field, varint, write_tfrecord


def read(path, count, features, **options):
    pipe = build(lambda: tuple(fn.readers.tfrecord(path=path, features=features, **options).values()), count)
    copy = feedline.Pipeline.deserialize(pipe.serialize())
    return {
        name: [each.tolist() for each in output] for name, output in zip(features, pull(copy), strict=True)
    }


@pytest.mark.tf
@pytest.mark.slow
@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB", "ZLIB with a small window"])
def test_what_tensorflow_writes_is_parsed_as_it_parses_it(tmp_path, compression):
    import tensorflow as tf

    rng, messages = np.random.default_rng(0), []
    for number in range(30):
        message = tf.train.Example()
        values = message.features.feature
        values["größe"].int64_list.value.extend(rng.integers(-(2**63), 2**63, 6) >> number * 2)
        values["some"].float_list.value.extend(rng.normal(size=number % 5))
        if number % 3:
            values["text"].bytes_list.value.append(rng.bytes(number // 4 * 300))
            values["pair"].float_list.value.extend([number, 0.5])
        messages.append(message.SerializeToString())
    options = tf.io.TFRecordOptions(compression[:4], window_bits=10 if "window" in compression else None)
    tf.io.TFRecordWriter(empty := str(tmp_path / "empty"), options).close()
    with tf.io.TFRecordWriter(path := str(tmp_path / "a"), options) as writer:
        for message in messages:
            writer.write(message)

    def features(module, types):
        return {
            "größe": module.FixedLenFeature([2, 3], types.int64),
            "text": module.FixedLenFeature([], types.string, "none"),
            "pair": module.FixedLenFeature([2], types.float32, [1.5, -1]),
            "some": module.VarLenFeature(types.float32),
        }

    got, want = (
        read([empty, path], 30, features(feedline.tfrecord, feedline.tfrecord)),
        tf.io.parse_example(messages, features(tf.io, tf)),
    )
    assert got["größe"] == want["größe"].numpy().tolist() and got["pair"] == want["pair"].numpy().tolist()
    assert list(map(bytes, got["text"])) == want["text"].numpy().tolist()
    assert got["some"] == tf.RaggedTensor.from_sparse(want["some"]).to_list()


@given(
    st.lists(st.lists(st.integers(-(2**63), 2**63 - 1), max_size=9), min_size=1, max_size=5), st.booleans()
)
def test_integers_packed_or_not(tmp_path_factory, rows, is_packed):
    def unpacked(row):
        return field(
            1, field(1, field(2, field(3, b"".join(field(1, each) for each in row))) + field(1, b"x"))
        )

    path = write_tfrecord(
        tmp_path_factory.mktemp("a") / "a", [example(x=row) if is_packed else unpacked(row) for row in rows]
    )
    assert read(path, len(rows), {"x": VarLenFeature(int64, 0)}) == {"x": rows}


def test_shapes_and_defaults(tmp_path):
    path = write_tfrecord(tmp_path / "a", [example(a=[1], b=[0.5] * 4, c=b"xy", d=b"z"), b""])
    features = {
        "a": FixedLenFeature([], int64, -1),
        "b": VarLenFeature([2], float32, 0.0),
        "c": FixedLenFeature([1], string, b"\xff"),
        "d": VarLenFeature(string, ""),
        "nowhere": FixedLenFeature([2], float32, 3),
    }
    assert read(path, 2, pickle.loads(pickle.dumps(features))) == {
        "a": [1, -1],
        "b": [[[0.5, 0.5]] * 2, []],
        "c": [list(b"xy"), [255]],
        "d": [list(b"z"), []],
        "nowhere": [[3, 3]] * 2,
    }


def test_joined_messages_are_merged_and_unknown_fields_passed_over(tmp_path):
    single_floats = field(
        1, field(1, field(1, b"f") + field(2, field(2, (varint(13) + struct.pack("<f", 2)) * 2)))
    )
    path = write_tfrecord(
        tmp_path / "a", [example(a=[1], b=[2]) + field(9, 5) + example(a=[3]) + single_floats]
    )
    features = {"a": VarLenFeature(int64, 0), "b": VarLenFeature(int64, 0), "f": VarLenFeature(float32, 0.0)}
    assert read(path, 1, features) == {"a": [[3]], "b": [[2]], "f": [[2, 2]]}


def with_feature(*values):
    return field(1, field(1, field(1, b"x") + b"".join(field(2, value) for value in values)))


@pytest.mark.parametrize(
    "message, wanted, cause",
    [
        (example(x=[1, 2, 3]), FixedLenFeature([2], int64, 0), r"3 values, which do not make shape \[2\]"),
        (example(x=[1]), FixedLenFeature([2], int64, 0), "1 values"),
        (example(x=[1, 2, 3]), VarLenFeature([2], int64, 0), "rows of shape"),
        (example(x=[1]), FixedLenFeature([], float32, 0.0), "holds int64 values, but float32"),
        (example(y=[1]), FixedLenFeature([], int64), "no default"),
        (with_feature(field(1, field(1, b"a") * 2)), VarLenFeature(string, ""), "2 strings"),
        (with_feature(field(1, b"")), FixedLenFeature([], string), "no default"),
        (with_feature(feature([1]) + feature([2])), VarLenFeature(int64, 0), "not a tf.train.Example"),
        (with_feature(feature([1]) + feature([0.5])), VarLenFeature(int64, 0), "not a tf.train.Example"),
        (with_feature(feature([1]), feature([2])), VarLenFeature(int64, 0), "not a tf.train.Example"),
        (feature(b"abc")[:-1], VarLenFeature(int64, 0), "not a tf.train.Example"),
    ],
)
def test_a_record_that_does_not_fit_is_named(tmp_path, message, wanted, cause):
    with pytest.raises(DataError, match=f"/a at index 0: .*{cause}"):
        read(write_tfrecord(tmp_path / "a", [message]), 1, {"x": wanted})


def test_checksums(tmp_path):
    path = Path(write_tfrecord(tmp_path / "a", [example(x=b"first"), example(x=b"second")]))
    whole, features = path.read_bytes(), {"x": FixedLenFeature([], string, "")}
    path.write_bytes(whole.replace(b"second", b"sec0nd"))
    with pytest.raises(DataError, match="record at offset 34 has a wrong checksum"):
        read(path, 2, features)
    path.write_bytes(whole[:8] + bytes(4) + whole[12:-4] + bytes(4))
    assert list(map(bytes, read(path, 2, features, verify_checksums=False)["x"])) == [b"first", b"second"]


@pytest.mark.slow
def test_checksums_on_a_cpu_without_the_instruction(tmp_path):
    path = write_tfrecord(tmp_path / "a", [example(x=bytes(range(size)) * 30) for size in range(100, 120)])
    run_code(
        f"""
        import os
        os.environ["NUMBA_CPU_NAME"] = "generic"
        import numpy as np
        from feedline._kernels import checksums, framing
        data, at = np.fromfile({path!r}, np.uint8), 0
        assert checksums._INSTRUCTION is None
        while at < len(data):
            size = int.from_bytes(data[at : at + 8], "little") + 16
            assert framing.check_tfrecord(data.ctypes.data + at, size, 1) == 0
            data[at + 30] ^= 1
            assert framing.check_tfrecord(data.ctypes.data + at, size, 1) == framing.BAD_CHECKSUM
            at += size
        """
    )


def test_a_length_that_looks_like_gzip(tmp_path):
    data = bytes(0x088B1F - 23)
    path = write_tfrecord(tmp_path / "a", [example(x=data)])
    assert Path(path).read_bytes().startswith(b"\x1f\x8b\x08")
    assert read(path, 1, {"x": FixedLenFeature([], string, "")}) == {"x": [list(data)]}


def test_one_feature_is_still_a_dict_under_every_name():
    arguments = {"path": "a", "features": {"x": VarLenFeature(int64, 0)}}
    with pytest.warns(DeprecationWarning):
        results = (
            ops.readers.TFRecord(**arguments)(),
            ops.TFRecordReader(**arguments)(),
            fn.tfrecord_reader(**arguments),
        )
    assert [list(result) for result in results] == [["x"]] * 3


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: FixedLenFeature([], feedline.types.INT64, 0), "tfrecord.int64"),
        (lambda: FixedLenFeature(1, int64, 0), "list of integers"),
        (lambda: FixedLenFeature([-1], int64, 0), "VarLenFeature"),
        (lambda: FixedLenFeature([], int64, ""), "not of the feature's type"),
        (lambda: FixedLenFeature([3], int64, [1, 2]), "2 values"),
        (lambda: FixedLenFeature([2], string, ""), "one string"),
        (lambda: fn.readers.tfrecord(path="a", features={"x": 1}), "features must be a dict"),
        (
            lambda: read(["a", "b"], 1, {"x": VarLenFeature(int64, 0)}, index_path="i"),
            "1 entries for 2 files",
        ),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
