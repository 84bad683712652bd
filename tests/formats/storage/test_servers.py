"""File systems of fsspec other than the web."""

import zipfile

import pytest

from feedline import DataError, fn
from feedline._formats import storage
from feedline._formats.storage import Entry, Request
from tests.support import records
from tests.support.pipelines import build, ints, pull

FILES = {f"train/{number % 2}/{number:03}.jpg": data for number, data in enumerate(records.items(200, 9000))}


def archive(kind, path):
    if kind == "tar":
        return records.write_tar(path, FILES.items())
    with zipfile.ZipFile(path, "w") as file:
        for name, data in FILES.items():
            file.writestr(name, data)
    return str(path)


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_files_in_an_archive(tmp_path, kind):
    root = f"{kind}://train::file://{archive(kind, tmp_path / 'a')}"
    assert storage.entries(root) == [Entry("0", True), Entry("1", True)]
    requests = [Request(storage.join(root, name.removeprefix("train/"))) for name in FILES]
    assert list(map(bytes, storage.read_many(requests))) == list(FILES.values())
    for url in (storage.join(root, "none.jpg"), f"{kind}://a.jpg::file://{tmp_path}/none"):
        with pytest.raises(DataError, match="is not on the server"):
            storage.read(url)


def test_a_reader_on_a_folder_in_an_archive(tmp_path):
    root = f"zip://train::file://{archive('zip', tmp_path / 'a')}"
    data, labels = pull(build(lambda: tuple(fn.readers.file(file_root=root)), 200))
    want = [(int(name[6]), content) for name, content in sorted(FILES.items())]
    assert list(zip(ints(labels), map(bytes, data), strict=True)) == want


def test_a_cache_of_fsspec_is_refused_with_the_way_out(tmp_path):
    with pytest.raises(ValueError, match="FEEDLINE_REMOTE_CACHE"):
        storage.read(f"simplecache::file://{tmp_path}/a")


def test_names_that_mean_something_to_fsspec(site):
    names = sorted(["a::b.jpg", "[1]*.jpg", "what?.jpg", "x#y", "%41", "it's"])
    for name in names:
        (site.folder / name).write_text(name)
    root = site.publish()
    assert [bytes(storage.read(storage.join(root, name))).decode() for name in names[::-1]] == names[::-1]
    assert storage.walk(root) == names


@pytest.mark.slow
@pytest.mark.parametrize("site", ["gs"], indirect=True)
def test_a_store_that_ignores_ranges(site, caplog):
    (site.folder / "a").write_bytes(b"0123456789")
    site.server.has_ranges = False
    assert storage.read(f"{site.publish()}/a", 4, 2).tobytes() == b"45" and "ignores Range" in caplog.text
