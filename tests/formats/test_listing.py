import os

import numpy as np
import pytest

from feedline._core.errors import DataError
from feedline._formats import listing
from feedline._formats.listing import from_paths, list_folder
from tests.support.pipelines import build, dali


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)


def rows(table, root):
    return [(os.path.relpath(table.path(i), root), *table.labels[i].tolist()) for i in range(len(table))]


@pytest.mark.dali
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"case_sensitive_filter": True},
        {"file_filters": ["*.txt", "?.j*"]},
        {"file_filters": "[^a-p]*", "case_sensitive_filter": True},
        {"dir_filters": ["b*", "[d-z]*"]},
    ],
)
def test_order_and_labels_are_dalis(tmp_path, options):
    make(
        tmp_path,
        "dog/q.JPEG",
        "dog/é.png",
        "dog/z.wav",
        "bee/2.jpg",
        "bee/10.PNG",
        "Bat/x.webp",
        "cat/notes.txt",
    )
    make(tmp_path, "ant/z.png", "ant/sub/x.png", "ant-eater/a.bmp", "top.png", "犬/a.jpg")
    pipe = build(
        lambda: tuple(dali().fn.readers.file(file_root=str(tmp_path), name="r", **options)), 1, dali()
    )
    steps = [pipe.run() for _ in range(pipe.epoch_size("r"))]
    table = list_folder(tmp_path, *map(options.get, ["file_filters", "dir_filters", "case_sensitive_filter"]))
    assert rows(table, tmp_path) == [(data.at(0).tobytes().decode(), label.at(0)[0]) for data, label in steps]


def test_clutter_is_neither_a_sample_nor_a_class(tmp_path):
    make(
        tmp_path,
        "cat/a.jpg",
        "cat/._a.jpg",
        ".git/x.jpg",
        "__MACOSX/cat/._a.jpg",
        "@eaDir/t.jpg",
        "dog/b.gif",
    )
    make(tmp_path, "dog/folder.jpg/c.jpg")
    assert rows(list_folder(tmp_path), tmp_path) == [("cat/a.jpg", 0), ("dog/b.gif", 1)]
    assert rows(list_folder(tmp_path, None, [".g*", "c*"]), tmp_path) == [(".git/x.jpg", 0), ("cat/a.jpg", 1)]


def test_links_are_followed_and_broken_ones_are_not_lost(tmp_path):
    make(tmp_path, "store/dog/b.jpg", "set/cat/a.jpg")
    (tmp_path / "set/dog").symlink_to("../store/dog")
    (tmp_path / "set/cat/gone.jpg").symlink_to("nowhere")
    (tmp_path / "set/cow").symlink_to("nowhere")
    with pytest.warns(UserWarning, match="cow is a broken link"):
        table = list_folder(tmp_path / "set")
    assert rows(table, tmp_path / "set") == [("cat/a.jpg", 0), ("cat/gone.jpg", 0), ("dog/b.jpg", 1)]


def test_a_folder_of_several_sorting_runs_comes_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "_RUN", 7)
    names = [f"c/{n}.jpg" for n in range(50)]
    make(tmp_path, *names)
    assert rows(list_folder(tmp_path), tmp_path) == [(name, 0) for name in sorted(names)]


@pytest.mark.parametrize(
    "names, hint",
    [
        (["README"], "no class folders"),
        (["a.jpg"], "lie in this folder itself"),
        (["train/cat/a.jpg"], "too high"),
        (["cat/a.npy"], "file_filters"),
        ([], "cannot list"),
    ],
)
def test_finding_nothing_is_explained(tmp_path, names, hint):
    make(tmp_path / "photos", *names)
    with pytest.raises(DataError, match=f"photos: .*{hint}"):
        list_folder(tmp_path / "photos")


def test_paths_are_kept_as_they_are(tmp_path):
    table = from_paths(["a b.jpg", tmp_path / "é", b"\xff.jpg"], None, "root")
    assert list(map(table.path, range(3))) == ["root/a b.jpg", f"{tmp_path}/é", os.fsdecode(b"root/\xff.jpg")]
    assert table.names[: table.offsets[1]].tobytes() == b"root/a b.jpg\0"
    with pytest.raises(ValueError, match="NUL"):
        from_paths(["a\0b"])


@pytest.mark.parametrize(
    "labels, want",
    [
        (None, np.int32([[0], [1]])),
        ((-1, 9), np.int32([[-1], [9]])),
        ([True, False], np.int32([[1], [0]])),
        ([1, 2**40], np.int64([[1], [2**40]])),
        ([1, 0.5], np.float32([[1], [0.5]])),
        (np.eye(2), np.eye(2, dtype=np.float32)),
        (["dog", "cat"], np.int32([[1], [0]])),
        (["10", "9"], np.int32([[10], [9]])),
    ],
)
def test_labels_given_as_values(labels, want):
    np.testing.assert_array_equal(from_paths(["a", "b"], labels).labels, want, strict=True)


@pytest.mark.parametrize(
    "labels, message",
    [
        ([1], "1 labels for 2"),
        ([[1], [1, 2]], "differ in length"),
        ([1, "a"], "one kind"),
        (["1", "a"], "mixture"),
    ],
)
def test_unusable_labels_are_refused(labels, message):
    with pytest.raises((TypeError, ValueError), match=message):
        from_paths(["a", "b"], labels)


def test_files_at_any_depth_are_found_behind_links_and_without_clutter(tmp_path):
    make(
        tmp_path, "all/cat/a.JPG", "all/cat/._a.jpg", "all/cat/a.txt", "subset/__MACOSX/b.jpg", "subset/c.jpg"
    )
    (tmp_path / "subset/cat").symlink_to(tmp_path / "all/cat")
    (tmp_path / "all/cat/loop").symlink_to(tmp_path / "subset")
    found = list(listing.files_below(str(tmp_path / "subset"), ["*.jpg"]))
    assert found == [str(tmp_path / "subset/c.jpg"), str(tmp_path / "subset/cat/a.JPG")]
