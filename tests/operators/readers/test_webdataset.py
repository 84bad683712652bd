import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest

import feedline
from feedline import DataError, types
from feedline._formats.records.kinds import write_index
from tests.support.pipelines import build, dali, pull
from tests.support.records import write_tar

MEMBERS = [
    ("d/a.JPG", b"A"),
    ("d/a.seg.cls", b"1111"),
    ("d.e/b.jpg", b"B"),
    ("c.seg.cls", b"3333"),
    ("c.png", b"C"),
]


def read(paths, ext, library=feedline, **options):
    pipe = build(
        lambda: tuple(library.fn.readers.webdataset(paths=paths, ext=ext, name="R", **options)), 1, library
    )
    return [tuple(map(bytes, parts)) for parts in zip(*pull(pipe, pipe.epoch_size("R")), strict=True)]


@pytest.mark.dali
@pytest.mark.parametrize("missing", ["", "SKIP"])
@pytest.mark.parametrize("is_sensitive", [True, False])
def test_components_are_chosen_as_dali_chooses(tmp_path, missing, is_sensitive):
    path, ext = write_tar(tmp_path / "a.tar", MEMBERS), ["png;jpg", "seg.cls"]
    options = {"missing_component_behavior": missing, "case_sensitive_extensions": is_sensitive}
    want = read(path, ext, dali(), **options)
    assert read(path, ext, **options) == read(path, ext, index_paths=write_index(path)[0], **options) == want


@pytest.mark.dali
@pytest.mark.slow
def test_dalis_own_index(tmp_path):
    from wds2idx import IndexCreator

    path = write_tar(tmp_path / "a.tar", [*MEMBERS, ("d/._e.jpg", b"?"), ("with 1 2 spaces.jpg", b"S")])
    with IndexCreator(path, str(tmp_path / "theirs"), verbose=False) as creator:
        creator.create_index()
    assert Path(write_index(path)[0]).read_text() == (tmp_path / "theirs").read_text()
    assert read(path, ["jpg", "png"], index_paths=tmp_path / "theirs") == read(path, ["jpg", "png"])


@pytest.mark.torch
@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
def test_what_webdataset_writes(tmp_path, name):
    import webdataset

    keys = ["plain", "données/" * 20 + "x", "k" * 120, "with space"]
    with webdataset.TarWriter(path := str(tmp_path / name)) as writer:
        for number, key in enumerate(keys):
            writer.write({"__key__": key, "cls": number, "left.txt": key})
    want = [(str(number).encode(), key.encode()) for number, key in enumerate(keys)]
    assert (
        read(path, ["cls", "left.txt"])
        == read(path, ["cls", "left.txt"], index_paths=write_index(path)[0])
        == want
    )


@pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_names_that_differ_only_at_their_end(tmp_path, form):
    members = [(f"{'d' * 90}/{'é' * 30}{n}.{ext}", b"%d" % n) for n in range(3) for ext in "ab"]
    path, want = write_tar(tmp_path / "a.tar", members, format=form), [(b"%d" % n,) * 2 for n in range(3)]
    assert read(path, ["a", "b"]) == read(path, ["a", "b"], index_paths=write_index(path)[0]) == want


@pytest.mark.skipif(not shutil.which("tar"), reason="needs tar")
def test_what_tar_writes_of_a_folder_with_clutter(tmp_path, caplog):
    (tmp_path / "d").mkdir()
    for name in ("0.a", "0.b", "._0.a", "README", "1.a", "1.b"):
        (tmp_path / "d" / name).write_text(name)
    os.symlink("0.a", tmp_path / "d/2.a")
    names = ["./d", *(f"./d/{name}" for name in ("0.a", "._0.a", "0.b", "README", "1.a", "1.b", "2.a"))]
    subprocess.run(["tar", "cf", "a.tar", "--no-recursion", *names], cwd=tmp_path, check=True)
    (tmp_path / "twice.tar").write_bytes((tmp_path / "a.tar").read_bytes() * 2)
    assert read(tmp_path / "twice.tar", ["a", "b"]) == [(b"0.a", b"0.b"), (b"1.a", b"1.b")] * 2
    assert "2 links are left out" in caplog.text


def test_an_archive_that_is_cut_between_two_files(tmp_path):
    os.truncate(
        path := write_tar(tmp_path / "a.tar", [(f"{n}.{e}", b"x") for n in range(3) for e in "ab"]), 3072
    )
    with pytest.raises(DataError, match="ends at offset 3072 without an end mark"):
        read(path, ["a", "b"])


def test_an_index_of_version_1_1_and_components_that_have_changed_places(tmp_path):
    path = write_tar(tmp_path / "a.tar", [("0.jpg", b"J"), ("0.cls", b"C")])
    (index := tmp_path / "a.idx").write_text("v1.1 1\njpg 512 1 cls 1536 1\n")
    assert read(path, ["cls", "jpg"], index_paths=index) == [(b"C", b"J")]
    with pytest.raises(DataError, match=r"another name.*a\.idx is stale"):
        read(write_tar(path, [("0.cls", b"C"), ("0.jpg", b"J")]), ["cls", "jpg"], index_paths=index)


def test_types(tmp_path):
    path = write_tar(
        tmp_path / "a.tar", [("0.a", b"x"), ("0.f", np.float64([1, 2]).tobytes()), ("1.a", b"y")]
    )
    pipe = build(lambda: feedline.fn.readers.webdataset(paths=path, ext="f", dtypes=types.FLOAT64), 2)
    assert [each.tolist() for each in pull(pipe)[0]] == [[1, 2], []]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"missing_component_behavior": "error"}, "'d/a.JPG' at offset 512 has no component 'jpg'"),
        ({"missing_component_behavior": "guess"}, "must be one of"),
        ({"dtypes": [types.INT16] * 2}, "has 1 bytes"),
        ({"dtypes": [types.INT16]}, "dtypes has 1 entries"),
        ({"shuffle_block": 0}, "shuffle_block must be"),
    ],
)
def test_refusals(tmp_path, options, message):
    with pytest.raises(RuntimeError, match=message):
        read(write_tar(tmp_path / "a.tar", MEMBERS), ["jpg", "png"], **options)


@pytest.mark.parametrize(
    "names, warning",
    [
        ("0.a 1.a 0.b 1.b", "'0.a' at offset 512 and '0.b' at offset 2560 are not neighbours"),
        ("0.a 0.B", "has a component 'b'"),
        ("0.a 1.a 1.b 0.a", ""),
    ],
)
def test_empty_components_that_look_like_a_mistake_get_a_warning(tmp_path, caplog, names, warning):
    read(write_tar(tmp_path / "a.tar", [(name, b"x") for name in names.split()]), ["a", "b"])
    assert warning in caplog.text and bool(warning) == bool(caplog.text)
