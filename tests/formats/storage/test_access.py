import os
import sys

import numpy as np
import pytest

from feedline import DataError
from feedline._formats import storage
from feedline._formats.storage import Entry, RemoteError, Request, remote

DATA = np.random.default_rng(0).bytes(5000)
ODD_NAME = "é 100% #1+.bin"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(remote, "_FIRST_PAUSE", 0.001)


def fill(folder):
    for name, data in {
        "a": DATA,
        "empty": b"",
        f"x/{ODD_NAME}": b"odd",
        **{f"x/y/{n}": b"." for n in range(8)},
    }.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)


def check_everything(root):
    def read(name, *where):
        return storage.read(storage.join(root, name), *where).tobytes()

    assert (read("a"), read("empty"), read(f"./x/{ODD_NAME}")) == (DATA, b"", b"odd")
    for start, size in [(0, 1), (17, 3000), (4990, 100), (5000, 4), (6000, 4), (3, 0)]:
        assert read("a", start, size) == DATA[start : start + size]
    assert [each.size for each in storage.stat_many([f"{root}/a", f"{root}/empty"])] == [5000, 0]
    assert storage.exists(f"{root}/a") and not storage.exists(f"{root}/b")
    assert storage.entries(root) == [Entry("a", False), Entry("empty", False), Entry("x", True)]
    assert storage.walk(f"{root}/x/") == [*(f"y/{n}" for n in range(8)), ODD_NAME]
    assert storage.walk(root, depth=1) == ["a", "empty", f"x/{ODD_NAME}"]
    with storage.open_stream(f"{root}/a", 64) as stream:
        assert (stream.read(3), stream.seek(-100, os.SEEK_END), stream.read()) == (
            DATA[:3],
            4900,
            DATA[4900:],
        )
    with storage.local_copy(f"{root}/a") as path, open(path, "rb") as file:
        assert file.read() == DATA
    good, bad = storage.read_many([Request(f"{root}/a", 1, 2), Request(f"{root}/b")])
    assert good.tobytes() == DATA[1:3] and isinstance(bad, DataError)
    with pytest.raises(DataError, match=r"/a: has 5,000 bytes, over the limit of 4,999"):
        storage.read(f"{root}/a", limit=4999)
    with pytest.raises(DataError, match="/nowhere"):
        storage.entries(f"{root}/nowhere")


@pytest.mark.parametrize("prefix", ["", "file://"])
def test_a_folder(tmp_path, prefix):
    fill(tmp_path)
    check_everything(f"{prefix}{tmp_path}")


def test_a_server_is_like_a_folder(site):
    fill(site.folder)
    check_everything(site.publish())


def test_a_server_that_ignores_ranges_still_gives_the_right_bytes(web, caplog):
    fill(web.folder)
    web.server.has_ranges = False
    check_everything(web.publish())
    assert caplog.text.count("ignores Range") == 1


def test_an_answer_shorter_than_the_range_is_not_the_end_of_the_file(web):
    fill(web.folder)
    web.server.longest_range = len(DATA) // 3
    check_everything(web.publish())


def test_a_large_file_comes_in_pieces(site, monkeypatch):
    monkeypatch.setattr(remote, "_PIECE", 1000)
    fill(site.folder)
    url = f"{site.publish()}/a"
    assert storage.read(url).tobytes() == DATA and storage.read(url, 1, 10**12).tobytes() == DATA[1:]


@pytest.mark.slow
@pytest.mark.parametrize("site", ["s3"], indirect=True)
def test_a_listing_of_several_pages(site, monkeypatch):
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "3")
    fill(site.folder)
    assert storage.walk(f"{site.publish()}/x/y") == list("01234567") and len(site.traffic.requests) == 3


@pytest.mark.parametrize("site", ["http", pytest.param("s3", marks=pytest.mark.slow)], indirect=True)
def test_failures_are_retried_and_never_pass_for_bad_data(site, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_RETRIES", "3")
    fill(site.folder)
    root = site.publish()
    for work, path in [(storage.read, "a"), (storage.exists, "a"), (storage.entries, "x")]:
        site.traffic.faults = [503, 500, 429]
        assert work(f"{root}/{path}") is not False and not site.traffic.faults
        site.traffic.faults = [503] * 99
        with pytest.raises(RemoteError, match=f"{root}/{path}: 4 attempts failed"):
            work(f"{root}/{path}")
    site.traffic.faults = [403] * 2
    with pytest.raises(RemoteError, match="refused"):
        storage.read(f"{root}/a")
    assert site.traffic.faults == [403]


def test_a_cut_or_stalled_answer_is_asked_for_again(web, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_TIMEOUT", "0.3")
    fill(web.folder)
    url = f"{web.publish()}/a"
    web.traffic.faults = ["cut", "stall"]
    assert storage.read(url).tobytes() == DATA and len(web.traffic.requests) >= 3


def test_a_server_that_is_gone_is_no_data_error(web):
    url = f"{web.publish()}/a"
    web.server.shutdown()
    web.server.server_close()
    with pytest.raises(RemoteError, match="9 attempts failed"):
        storage.exists(url)


def test_requests_overlap_up_to_the_limit(site, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_REQUESTS", "20")
    fill(site.folder)
    url = f"{site.publish()}/a"
    site.traffic.latency = 0.5
    storage.read_many(Request(url, start, 1) for start in range(30))
    assert 12 <= site.traffic.busiest <= 20


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_and_its_parent_both_go_on(site):
    fill(site.folder)
    url = f"{site.publish()}/a"
    storage.read(url)
    if not (child := os.fork()):
        try:
            os._exit(storage.read(url).tobytes() != DATA)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0 and storage.read(url).tobytes() == DATA


@pytest.mark.parametrize("protocol, extra", [("s3", "s3"), ("gs", "gcs"), ("https", "http")])
def test_a_missing_extra_is_named(monkeypatch, protocol, extra):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(ImportError, match=rf"feedline\[{extra}\]"):
        storage.read(f"{protocol}://127.0.0.1/a")


def test_a_bad_setting_is_named(web, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_CACHE_BYTES", "lots")
    with pytest.raises(ValueError, match="FEEDLINE_REMOTE_CACHE_BYTES must be a number"):
        storage.read(f"{web.publish()}/a")
