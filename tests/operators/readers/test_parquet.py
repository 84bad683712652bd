import datetime
import decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from feedline import DataError, fn
from tests.support.pipelines import build, ints, pull
from tests.support.reading import assert_equal, epoch, mutants

MEDIA = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
TENSORS = np.arange(72).reshape(3, 2, 3, 4)


def write(path, rows=2, options=None, **columns):
    pq.write_table(pa.table(columns), path, row_group_size=rows, **options or {})
    return path


def read(**arguments):
    return epoch("readers.parquet", **arguments)


def text(*strings):
    return [np.frombuffer(string.encode(), np.uint8) for string in strings]


@pytest.mark.parametrize(
    ("values", "name", "want"),
    [
        (pa.array([1, -2, 3], pa.int16()), "x", list(np.int16([1, -2, 3]))),
        ([True, False, True], "x", list(np.array([True, False, True]))),
        (["é", "", "abc"], "x", text("é", "", "abc")),
        (pa.array(["a", "bb", "a"]).dictionary_encode(), "x", text("a", "bb", "a")),
        ([datetime.date(1970, 1, 3)], "x", [np.int32(2)]),
        ([[1.5], [], [2.0, 3.0]], "x", [np.array([1.5]), np.empty(0), np.array([2.0, 3.0])]),
        (
            pa.array([[], [[1, 2]]], pa.list_(pa.list_(pa.int8(), 2))),
            "x",
            [np.empty((0, 2), "i1"), np.int8([[1, 2]])],
        ),
        (
            [{"box": [[1, 2], [3, 4]]}, {"box": []}],
            "x.box",
            [np.array([[1, 2], [3, 4]]), np.empty((0, 2), int)],
        ),
        ([[{"id": 4}, {"id": 5}], [{"id": 6}]], "x.id", [np.array([4, 5]), np.array([6])]),
        (pa.array([{"bytes": b"RIFF", "path": "a.wav"}], MEDIA), "x", text("RIFF")),
        (pa.array([{"bytes": b"RIFF", "path": "a.wav"}], MEDIA), "x.path", text("a.wav")),
        ([decimal.Decimal("1.25")], "x", [np.float64(1.25)]),
        (pa.array(["a", "bc"], pa.large_string()), "x", text("a", "bc")),
        (pa.array([[1], [2, 3]], pa.large_list(pa.int8())), "x", [np.int8([1]), np.int8([2, 3])]),
        *[
            (pa.FixedShapeTensorArray.from_numpy_ndarray(tensors), "x", list(tensors))
            for tensors in (TENSORS, TENSORS.transpose(0, 2, 1, 3))
        ],
        (
            pa.ExtensionArray.from_storage(
                pa.fixed_shape_tensor(pa.int64(), [2, 3, 4], permutation=[2, 0, 1]),
                pa.array(TENSORS.reshape(3, -1).tolist(), pa.list_(pa.int64(), 24)),
            ),
            "x",
            list(TENSORS.transpose(0, 3, 1, 2)),
        ),
    ],
    ids=range(17),
)
def test_kinds_of_column(tmp_path, values, name, want):
    assert_equal(read(path=write(tmp_path / "a.parquet", x=values), columns=name), [want])


def test_hugging_face_images_are_decoded(tmp_path, numbered_files):
    images = [{"bytes": Path(path).read_bytes(), "path": None} for path in numbered_files[:5]]
    images[3] = {"bytes": None, "path": Path(numbered_files[3]).name}
    for shard, rows in enumerate((slice(0, 2), slice(2, 5))):
        write(
            tmp_path / f"train-{shard}.parquet",
            image=pa.array(images[rows], MEDIA),
            label=list(range(5))[rows],
        )
    write(tmp_path / "test-0.parquet", other=[1])

    def graph(**options):
        data, label = fn.readers.parquet(path=tmp_path / "train-*", columns=["image", "label"], **options)
        return fn.decoders.image(data), label

    pixels, labels = pull(build(lambda: graph(file_root=Path(numbered_files[0]).parent), 5))
    assert [image[0, 0, 0] for image in pixels] == ints(labels) == [0, 1, 2, 3, 4]
    with pytest.raises(DataError, match=r"train-1.parquet at row 1: .*'03.png'; pass file_root"):
        build(graph, 5).run()


def test_nulls_are_bad_samples_unless_filled(tmp_path):
    path = write(
        tmp_path / "a.parquet", x=[1, None, 3], y=[[1.0, None], [2.0], None], z=[[[1], [2, 3]], [], []]
    )
    assert_equal(
        read(path=path, columns=["x", "y"], fill_value=-1),
        [list(np.array([1, -1, 3])), [np.array([1.0, -1]), np.array([2.0]), np.empty(0)]],
    )
    for name, message in (("x", "row 1: .*null"), ("y", "row 0: .*null"), ("z", "row 0: .*unequal")):
        with pytest.raises(DataError, match=message):
            read(path=path, columns=name)
    with pytest.raises(DataError, match=r"row 1: .*fits int64"):
        read(path=path, columns="x", fill_value=np.nan)


def test_images_that_are_all_paths(tmp_path):
    (tmp_path / "a.jpg").write_text("a")
    path = write(tmp_path / "a.parquet", x=[{"bytes": None, "path": "a.jpg"}])
    assert_equal(read(path=path, columns="x", file_root=tmp_path), [text("a")])


def test_times_in_different_units_are_refused(tmp_path):
    for unit in ("ms", "ns"):
        write(tmp_path / f"{unit}.parquet", x=pa.array([1], pa.timestamp(unit)))
    with pytest.raises(DataError, match=r"in ns here, but .* in ms"):
        read(path=tmp_path, columns="x")


@pytest.mark.parametrize("pattern", ["", "*/label=*/*", "**/*.parquet"])
def test_hive_partitions_are_columns_as_pyarrow_reads_them(tmp_path, pattern):
    rows = {"x": [0, 1, 2, 3], "label": [7, 10, 7, 7], "site": ["a b", "c/é=", "a b", "d"]}
    pq.write_to_dataset(pa.table(rows), tmp_path, partition_cols=["site", "label"])
    want = pq.read_table(tmp_path)
    (tmp_path / "site=d/label=7/_SUCCESS").touch()
    labels, sites = list(np.int32(want["label"].to_pylist())), text(*want["site"].to_pylist())
    assert_equal(read(path=tmp_path / pattern, columns=["label", "site"]), [labels, sites])
    assert ints(read(path=tmp_path / pattern, columns=["x", "label"])[0]) == want["x"].to_pylist()


def test_links_that_lead_in_a_circle_are_passed_over(tmp_path):
    write(tmp_path / "a.parquet", x=[1, 2])
    (tmp_path / "latest").symlink_to(".")
    (tmp_path / "knot").symlink_to("knot")
    assert ints(read(path=tmp_path, columns="x")[0]) == [1, 2]


def test_a_null_partition_is_a_null(tmp_path):
    pq.write_to_dataset(pa.table({"x": [0, 1], "label": [4, None]}), tmp_path, partition_cols=["label"])
    assert ints(read(path=tmp_path, columns="label", fill_value=-1)[0]) == [4, -1]


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """2,000 rows in 100 groups of about 20 kB, in a folder."""
    folder, rng = tmp_path_factory.mktemp("many"), np.random.default_rng(0)
    data = [rng.bytes(900 + row % 200) for row in range(2000)]
    for start in (0, 1000):
        write(
            folder / f"{start:04}.parquet", 20, n=range(start, start + 1000), data=data[start : start + 1000]
        )
    (folder / "_SUCCESS").touch()
    return folder, data


def shuffled(many, epochs=1, **options):
    folder, data = many
    pipe = build(
        lambda: fn.readers.parquet(path=folder, columns=["n", "data"], random_shuffle=True, **options), 50
    )
    numbers, contents = pull(pipe, 40 * epochs)
    assert [each.tobytes() for each in contents] == [data[number] for number in ints(numbers)]
    assert sorted(ints(numbers)) == sorted([*range(2000)] * epochs)
    return np.array(ints(numbers)), pipe.stats()["parquet_groups_unpacked"]


def test_a_global_shuffle_unpacks_each_group_once_however_small_the_memory(many):
    order, unpacked = shuffled(many, 2, cache_bytes=100_000)
    assert unpacked == 100 and len(set(order[:200] // 20)) > 70
    assert order.tolist() == shuffled(many, 2)[0].tolist()


def test_data_that_is_too_large_to_keep_is_shuffled_in_runs(many):
    order, unpacked = shuffled(many, cache_bytes=700_000, spill_bytes=0)
    assert unpacked < 230 and 4 < len(set(order[:100] // 20)) < 30


def test_a_full_spill_is_slow_but_right(many):
    with pytest.warns(UserWarning, match="no more room"):
        assert shuffled(many, cache_bytes=1_000_000, spill_bytes=800_000, shuffle_block=1)[1] > 100


@pytest.mark.parametrize(
    ("columns", "message"),
    [("z", r"the columns are \['x', 'y'\]"), ("y", r"choose among \['y.a'\]"), ("x", "0-D float64 here")],
)
def test_wrong_columns(tmp_path, columns, message):
    write(tmp_path / "a.parquet", x=[1], y=[{"a": 1}])
    write(tmp_path / "b.parquet", x=[1.5], y=[{"a": 1}])
    with pytest.raises(DataError, match=f"parquet: .*{message}"):
        read(path=tmp_path, columns=columns)


def test_a_group_over_the_limit_is_refused(many):
    with pytest.raises(DataError, match="max_record_bytes"):
        read(path=many[0], columns="data", settings={"max_record_bytes": 1000})


def test_the_limit_counts_categories_once(tmp_path):
    words = [f"{number:040}" for number in range(20_000)]
    path = write(tmp_path / "a.parquet", 20_000, x=pa.array(words).dictionary_encode())
    (got,) = pull(
        build(lambda: fn.readers.parquet(path=path, columns="x"), 20_000, max_record_bytes=2_000_000)
    )
    assert [row.tobytes().decode() for row in got] == words


@pytest.mark.parametrize("kind", [pa.binary(), pa.dictionary(pa.int32(), pa.binary())], ids=str)
def test_the_limit_counts_each_repetition_of_a_value(tmp_path, kind):
    path = write(tmp_path / "a.parquet", 20_000, x=pa.array([bytes(1000)] * 20_000, kind))
    assert pq.read_metadata(path).row_group(0).total_byte_size < 10_000
    with pytest.raises(DataError, match=r"unpacks to \d,\d{3},\d{3} bytes or more.*max_record_bytes"):
        read(path=path, columns="x", settings={"max_record_bytes": 1_000_000})


@pytest.mark.parametrize(
    "values",
    [
        pa.array(list(map(str, range(2500)))).dictionary_encode(),
        pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(5000).reshape(-1, 2)),
        pa.array([[n] * (n % 3) for n in range(2500)]),
    ],
    ids=range(3),
)
def test_a_group_that_is_unpacked_in_parts(tmp_path, values):
    path = write(tmp_path / "a.parquet", 2500, x=values)
    (got,) = pull(build(lambda: fn.readers.parquet(path=path, columns="x"), 2500))
    want = [list(row.encode()) if isinstance(row, str) else row for row in values.to_pylist()]
    assert [row.tolist() for row in got] == want


@pytest.mark.slow
def test_damaged_files_give_a_result_or_a_data_error(tmp_path):
    path = write(
        tmp_path / "a.parquet", options={"write_page_checksum": True}, x=[[1, 2], [3], []], y=["a", "b", "c"]
    )
    want, outcomes = read(path=path, columns=["x", "y"]), []
    for data in mutants(path.read_bytes(), 150):
        path.write_bytes(data)
        try:
            outcomes.append(str(read(path=path, columns=["x", "y"])))
        except DataError as error:
            assert "a.parquet" in str(error)
    assert str(want) in outcomes and len(outcomes) < 140
