import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline
from feedline import DataError, fn
from feedline._kernels import files
from tests.support.pipelines import build, dali, feed, ints, pull
from tests.support.reading import assert_equal, epoch


def save(folder, arrays):
    for number, array in enumerate(arrays):
        np.save(folder / f"{number}.npy", array)
    return [str(folder / f"{number}.npy") for number in range(len(arrays))]


def volumes(dtype="i2"):
    rng = np.random.default_rng(0)
    return [(rng.random((5 + i, 7, 9)) * 99).astype(dtype, order="CF"[i % 2]) for i in range(3)]


def read(library=feedline, **arguments):
    return epoch("readers.numpy", library, **arguments)


@pytest.mark.parametrize("has_kernels", [True, False])
@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "<f2", ">f4", "u8"])
def test_types_orders_and_ranks(tmp_path, monkeypatch, dtype, has_kernels):
    monkeypatch.setattr(files, "IS_AVAILABLE", has_kernels)
    for arrays in (
        volumes(dtype),
        [np.ones((), dtype)] * 2,
        [np.ones((0, 3), dtype), np.ones((2, 3), dtype)],
    ):
        native = [array.astype(array.dtype.name) for array in arrays]
        assert_equal(read(files=save(tmp_path, arrays), cache_header_information=True), [native])


@pytest.mark.dali
@pytest.mark.parametrize(
    "options",
    [
        {"roi_start": [1, 2, 3], "roi_end": [4, 7, 4]},
        {"rel_roi_start": [0.25, 0.5], "rel_roi_shape": [0.3, 0.5], "roi_axes": [2, 0]},
        {"roi_start": [1], "rel_roi_end": [0.55], "roi_axes": [-1]},
        {
            "roi_start": [-2, 3],
            "roi_shape": [9, 9],
            "roi_axes": [0, 1],
            "out_of_bounds_policy": "trim_to_shape",
        },
        {"roi_start": [-2, 3, 20], "roi_shape": [9, 9, 2], "out_of_bounds_policy": "pad", "fill_value": 2.7},
        {"roi_start": [-2, 3, 1], "roi_shape": [9, 9, 2], "out_of_bounds_policy": "pad"},
    ],
)
def test_regions_are_dalis(tmp_path, options):
    paths = save(tmp_path, volumes())
    assert_equal(read(files=paths, **options), read(dali(), files=paths, **options))


@pytest.mark.dali
def test_folders_and_lists_are_read_in_dalis_order(tmp_path):
    for number, name in enumerate(["z.npy", "b.NPY", "s/a b.npy", "s/t/a.npy", "a/q.npy", "B/x.npy"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        with open(tmp_path / name, "wb") as file:
            np.save(file, [number])
    (tmp_path / "list.txt").write_text("s/t/a.npy\nz.npy\n")
    for options in ({"file_root": str(tmp_path)}, {"file_list": str(tmp_path / "list.txt")}):
        assert_equal(read(**options), read(dali(), **options))
    (tmp_path / "list.txt").write_bytes(b"\xef\xbb\xbfs\\a b.npy\r\n\r\nz.npy")
    assert ints(read(file_list=tmp_path / "list.txt")[0]) == [2, 0]


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Rows lie pages apart, so that a window is many reads."""
    array = np.arange(6 * 40 * 700, dtype=np.float64).reshape(6, 40, 700)
    return array, save(
        tmp_path_factory.mktemp("wide"), [array, np.asfortranarray(array), array.astype(">f8")]
    )


@given(st.data())
def test_a_region_of_a_region_is_numpys(wide, data):
    array, paths = wide
    ends = np.array([sorted(data.draw(st.integers(0, size)) for _ in range(4)) for size in array.shape]).T

    def graph():
        outer = fn.readers.numpy(files=paths, roi_start=feed([ends[0]] * 3), roi_end=ends[3])
        return fn.slice(outer, start=ends[1] - ends[0], shape=ends[2] - ends[1], axes=[0, 1, 2])

    assert_equal(pull(build(graph, 3)), [[array[tuple(map(slice, ends[1], ends[2]))]] * 3])


def test_a_later_crop_reads_only_its_part_of_a_file_that_is_over_the_limit(wide):
    array, paths = wide

    def graph():
        volume = fn.reshape(fn.readers.numpy(files=paths[:1]), layout="DHW")
        return fn.flip(fn.crop(volume, crop=(2, 4, 10)))

    assert_equal(pull(build(graph, 1, max_record_bytes=2 * 4 * 10 * 8)), [[array[2:4, 18:22, 354:344:-1]]])
    with pytest.raises(DataError, match=r"0\.npy.*1,344,000 bytes would be read.*max_record_bytes"):
        read(files=paths, settings={"max_record_bytes": 1000})


def test_bad_files_can_be_dropped(tmp_path):
    paths = save(tmp_path, [np.full(400, number) for number in range(5)])
    os.truncate(paths[1], 1000)
    os.remove(paths[2])
    Path(paths[3]).write_bytes(b"")
    pipe = build(lambda: fn.readers.numpy(files=paths), 5, on_error="drop", max_errors=1000)
    assert [sample[0] for sample in pull(pipe)[0]] == [0, 4]
    causes = {error.source: error.cause for error in pipe.bad_samples()}
    assert (
        "cut short" in causes[paths[1]] and "No such file" in causes[paths[2]] and "empty" in causes[paths[3]]
    )


def test_a_file_that_changes_under_a_cached_header_is_reported(tmp_path):
    paths = save(tmp_path, [np.zeros(5)])
    pipe = build(lambda: fn.readers.numpy(files=paths, cache_header_information=True), 1)
    pipe.run()
    save(tmp_path, [np.zeros(9)])
    with pytest.raises(DataError, match="changed"):
        pull(pipe, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"roi_start": [0], "rel_roi_start": [0]}, "only one of"),
        ({"roi_end": [6, 1, 1]}, r"0\.npy.*out of bounds"),
        ({"file_list": "a"}, "not both"),
    ],
)
def test_bad_arguments(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        read(files=save(tmp_path, volumes()), **options)


def test_a_mixed_batch_names_both_files(tmp_path):
    with pytest.raises(ValueError, match=r"1\.npy.*int64.*0\.npy is float64"):
        read(files=save(tmp_path, [np.zeros(2), np.arange(2)]))
