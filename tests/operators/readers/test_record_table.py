"""What all readers of record files have in common."""

import bz2
import gc
import gzip
import lzma
import os
import zlib
from pathlib import Path

import numpy as np
import pytest

import feedline
from feedline import DataError, fn
from feedline._formats.records import opening
from feedline._formats.records.kinds import write_index
from tests.support import records
from tests.support.pipelines import build, dali, ints, pull
from tests.support.records import INDEXED_KINDS, KINDS, items

ITEMS = items()
every_kind, indexed_kinds = (pytest.mark.parametrize("kind", kinds) for kinds in (KINDS, INDEXED_KINDS))


def two_files(kind, folder):
    return [records.write(kind, folder / "a", ITEMS[:5]), records.write(kind, folder / "b", ITEMS[5:], 5)]


def epoch(kind, paths, indexes=None, settings=None, **options):
    pipe = build(lambda: records.read(kind, paths, indexes, **options), 1, **(settings or {}))
    data, labels = pull(pipe, pipe.epoch_size("Reader"))
    return [(label, item.tobytes()) for label, item in zip(ints(labels), data, strict=True)]


def survivors(kind, paths, indexes=None, **settings):
    """The labels of one batch of everything, and the errors."""
    count = build(lambda: records.read(kind, paths, indexes)).epoch_size("Reader")
    pipe = build(
        lambda: records.read(kind, paths, indexes), count, on_error="drop", max_errors=99, **settings
    )
    return ints(pull(pipe)[1]), [str(error) for error in pipe.bad_samples()]


@every_kind
def test_records_come_in_order(tmp_path, kind):
    assert epoch(kind, two_files(kind, tmp_path)) == list(enumerate(ITEMS))


@every_kind
def test_without_posix_calls(tmp_path, kind, monkeypatch):
    monkeypatch.setattr("feedline._kernels.files.IS_AVAILABLE", False)
    assert epoch(kind, two_files(kind, tmp_path)) == list(enumerate(ITEMS))


@pytest.mark.dali
@every_kind
@pytest.mark.parametrize("options", [{}, {"num_shards": 5, "shard_id": 3, "pad_last_batch": True}])
def test_dali_reads_the_same_with_our_index(tmp_path, kind, options):
    path = records.write(kind, tmp_path / "data.mdb", ITEMS)
    paths, indexes = ([str(tmp_path)], None) if kind == "caffe" else ([path], [write_index(path)[0]])

    def observe(library):
        pipe = build(lambda: records.read(kind, paths, indexes, library, **options), 2, library)
        names = [sample.source_info() for sample in pipe.run()[0]]
        return names, [[(each.dtype, each.tolist()) for each in output] for output in pull(pipe, 9)]

    assert observe(feedline) == observe(dali())


@every_kind
def test_a_cut_file_loses_only_what_is_cut(tmp_path, kind):
    big = items(size=5000)
    paths = [records.write(kind, tmp_path / "cut", big), records.write(kind, tmp_path / "whole", big[:2], 12)]
    indexes = [write_index(path)[0] for path in paths] if kind != "caffe" else None
    os.truncate(paths[0], Path(paths[0]).read_bytes().index(big[10]) + 100)
    for given in [None, indexes] if indexes else [None]:
        labels, errors = survivors(kind, paths, given)
        assert labels == [*range(10), 12, 13] and errors
        assert all(paths[0] in error and "offset" in error and "cut short" in error for error in errors)


@indexed_kinds
def test_a_file_that_was_zeroed_in_part_is_reported(tmp_path, kind):
    path = Path(records.write(kind, tmp_path / "a", ITEMS))
    index, data = write_index(str(path))[0], path.read_bytes()
    path.write_bytes(data[: data.index(ITEMS[8]) + len(ITEMS[8])].ljust(len(data) - 1, b"\0") + b"!")
    for given in (None, index):
        labels, errors = survivors(kind, str(path), given)
        assert (
            labels[:8] == list(range(8)) and len(labels) <= 9 and "no record starts at offset" in errors[-1]
        )


@indexed_kinds
@pytest.mark.parametrize("size", [100, 2000])
def test_a_stale_index_never_gives_a_wrong_sample(tmp_path, kind, size):
    index = write_index(records.write(kind, tmp_path / "a", items(size=size)))[0]
    with pytest.raises(DataError, match=r"/a\b.*(offset.*a\.idx|a\.idx.*offset)"):
        epoch(kind, records.write(kind, tmp_path / "a", ITEMS), index)


@indexed_kinds
def test_an_index_of_a_file_that_has_grown(tmp_path, kind):
    index = write_index(records.write(kind, tmp_path / "a", ITEMS[:7]))[0]
    path = records.write(kind, tmp_path / "a", ITEMS)
    with pytest.raises(DataError, match=r"stale or cut short.*partial_index"):
        epoch(kind, path, index)
    assert epoch(kind, path, index, partial_index=True) == list(enumerate(ITEMS[:7]))


@pytest.mark.parametrize("kind", ["tfrecord", "mxnet"])
def test_an_index_may_choose_records(tmp_path, kind):
    index = Path(write_index(path := records.write(kind, tmp_path / "a", ITEMS))[0])
    index.write_text("".join(index.read_text().splitlines(True)[::2]))
    assert epoch(kind, path, str(index)) == list(enumerate(ITEMS))[::2]


@every_kind
def test_a_file_that_shrinks_or_goes_during_the_run(tmp_path, kind):
    paths = two_files(kind, tmp_path)
    pipe = build(lambda: records.read(kind, paths), 12, on_error="drop", max_errors=99)
    os.truncate(paths[1], 10)
    assert ints(pull(pipe)[1]) == list(range(5)) and "shrunk" in str(pipe.bad_samples()[0])
    pipe = build(lambda: records.read(kind, paths[0]))
    os.unlink(paths[0])
    with pytest.raises(DataError, match="No such file"):
        pipe.run()


@every_kind
def test_the_limit_on_a_record(tmp_path, kind):
    path = records.write(kind, tmp_path / "a", [b"small", bytes(50_000), b"small"])
    labels, (error,) = survivors(kind, path, max_record_bytes=40_000)
    assert labels == [0, 2] and "max_record_bytes" in error


@every_kind
@pytest.mark.parametrize(
    "contents", [None, b"", b"<html>" + b"not found " * 99, b"\x28\xb5\x2f\xfd" + bytes(99)]
)
def test_what_is_no_such_file_is_refused_when_the_pipeline_is_built(tmp_path, kind, contents):
    if contents is not None:
        (tmp_path / "other").write_bytes(contents)
    with pytest.raises(RuntimeError, match=r"other|no samples"):
        build(lambda: records.read(kind, tmp_path / "other"))


@indexed_kinds
@pytest.mark.parametrize("packer", [gzip, zlib, bz2, lzma])
def test_compressed_files_are_unpacked_for_the_while(tmp_path, kind, packer, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    path = Path(records.write(kind, tmp_path / "a", ITEMS))
    path.write_bytes(packer.compress(path.read_bytes()))
    assert epoch(kind, path) == epoch(kind, path, write_index(str(path))[0]) == list(enumerate(ITEMS))
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(DataError, match="damaged or cut short"):
        epoch(kind, path)
    gc.collect()
    assert not list(scratch.iterdir())


def test_too_much_to_unpack_is_refused_with_the_way_out(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "MOST_UNPACKED", 1000)
    path = Path(records.write("tfrecord", tmp_path / "a", ITEMS))
    path.write_bytes(gzip.compress(path.read_bytes()))
    with pytest.raises(DataError, match="gunzip"):
        epoch("tfrecord", path)


def test_many_files_are_not_kept_open(tmp_path):
    import psutil

    paths = [records.write("mxnet", tmp_path / str(number), [b"x"], number) for number in range(300)]
    pipe = build(lambda: records.read("mxnet", paths), 300, prefetch_queue_depth=1)
    assert ints(pull(pipe)[1]) == list(range(300))
    assert not [each for each in psutil.Process().open_files() if each.path in paths]


@every_kind
@pytest.mark.parametrize(
    "options", [{}, {"shuffle_block": 3, "shuffle_window": 2}, {"shuffle_after_epoch": True}]
)
def test_shuffling_gives_every_record_once_and_survives_serialising(tmp_path, kind, options):
    paths, is_random = two_files(kind, tmp_path), kind != "caffe" or "shuffle_after_epoch" not in options
    pipe = build(lambda: records.read(kind, paths, random_shuffle=is_random, **options), 12)
    copy = feedline.Pipeline.deserialize(pipe.serialize())
    epochs = [ints(pull(pipe)[1]) for _ in range(3)]
    assert all(sorted(each) == list(range(12)) for each in epochs) and len(set(map(tuple, epochs))) == 3
    assert ints(pull(copy, 3)[1]) == np.ravel(epochs).tolist()


@every_kind
def test_jpeg_files_in_records_get_a_seek_index(tmp_path, kind):
    import simplejpeg

    pixels = [np.random.default_rng(n).integers(0, 255, (96, 128, 3), np.uint8) for n in range(4)]
    path = records.write(kind, tmp_path / "a", list(map(simplejpeg.encode_jpeg, pixels)))
    pipe = build(
        lambda: fn.decoders.image_crop(records.read(kind, path)[0], crop=(32, 32)), prefetch_queue_depth=1
    )
    first, again = pull(pipe), pull(pipe)
    assert np.array_equal(first, again) and pipe.stats()["jpeg_indexed"] >= 4
