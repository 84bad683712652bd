"""The arguments that choose a reader's files, and their order."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from feedline import fn, types
from tests.support.pipelines import build, ints, numbered, pull
from tests.support.reading import epoch
from tests.support.records import field, varint, write_lmdb


def test_filters_of_files_and_folders(tmp_path):
    for number, name in enumerate(["cat/a.bin", "cat/b.BIN", "cat/c.txt", "cow/d.bin", "dog/e.bin"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(bytes([number]))
    options = {"file_root": tmp_path, "file_filters": ["*.bin"], "dir_filters": ["c*"]}
    assert ints(epoch("readers.file", **options)[0]) == [0, 1, 3]
    assert ints(epoch("readers.file", case_sensitive_filter=True, **options)[0]) == [0, 3]


def test_a_filter_of_arrays(tmp_path):
    for number, name in enumerate(["a_x", "a_y", "b_x"]):
        np.save(tmp_path / name, np.int32(number))
    assert ints(epoch("readers.numpy", file_root=tmp_path, file_filter="*_x.npy")[0]) == [0, 2]


def test_a_list_of_fits_files(tmp_path):
    from astropy.io import fits

    for number in range(3):
        fits.PrimaryHDU(np.int32([number])).writeto(tmp_path / f"{number}.fits")
    (tmp_path / "list.txt").write_text("2.fits\n0.fits\n")
    (images,) = epoch("experimental.readers.fits", file_list=tmp_path / "list.txt", hdu_indices=[1])
    assert ints(images) == [2, 0]


def test_sequences_in_another_colour_space(tmp_path):
    (tmp_path / "a").mkdir()
    Image.new("RGB", (1, 1), (1, 2, 3)).save(tmp_path / "a/0.png")
    (clips,) = epoch("readers.sequence", file_root=tmp_path, sequence_length=1, image_type=types.BGR)
    assert np.ravel(clips).tolist() == [3, 2, 1]


def test_the_seed_of_shuffles_between_epochs(numbered_files):
    def order(seed, shuffle_seed):
        options = {"shuffle_after_epoch": True, "shuffle_after_epoch_seed": shuffle_seed}
        return ints(pull(build(lambda: numbered(numbered_files, 20, **options)[1], 20, seed=seed), 2)[0])

    assert order(1, 5) == order(2, 5) != order(1, 6)


@pytest.mark.parametrize("name", ["caffe2", "parquet"])
def test_a_shuffle_in_blocks(tmp_path, name):
    if name == "caffe2":
        write_lmdb(tmp_path, [field(1, field(2, 2) + field(4, varint(number))) for number in range(64)])
        options = {"path": tmp_path, "image_available": False}
    else:
        pq.write_table(pa.table({"x": range(64)}), tmp_path / "a.parquet", row_group_size=8)
        options = {"path": tmp_path / "a.parquet", "columns": ["x"]}
    options |= {"random_shuffle": True, "shuffle_block": 8, "shuffle_window": 1}

    def graph():
        outputs = getattr(fn.readers, name)(**options)
        return outputs["x"] if isinstance(outputs, dict) else outputs

    order = ints(pull(build(graph, 64))[0])
    assert sorted(order) == list(range(64)) != order
    assert np.abs(np.diff(order)).mean() < 10  # 21 for a shuffle of single samples
