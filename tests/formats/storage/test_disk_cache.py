import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from feedline._formats import storage
from feedline._formats.storage import Request
from feedline._formats.storage.disk_cache import DiskCache

DATA = np.random.default_rng(0).bytes(2_500_000)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_each_block_is_downloaded_once_until_the_file_changes(site, cache):
    (site.folder / "a").write_bytes(DATA)
    url, starts = f"{site.publish()}/a", range(0, len(DATA), 50_000)
    storage.stat(url)
    site.traffic.reset()
    for _ in range(2):
        assert b"".join(storage.read_many(Request(url, start, 50_000) for start in starts)) == DATA
    assert len(site.traffic.requests) == 3
    (site.folder / "a").write_bytes(DATA[::-1])
    site.publish()
    assert storage.read(url).tobytes() == DATA[::-1]


def test_a_damaged_block_is_downloaded_again(web, cache):
    (web.folder / "a").write_bytes(DATA)
    storage.read(url := f"{web.publish()}/a")
    first, second, _ = cache.iterdir()
    first.write_bytes(first.read_bytes()[:-1])
    second.write_bytes(second.read_bytes()[:100].ljust(second.stat().st_size, b"\0"))
    assert storage.read(url).tobytes() == DATA


def test_a_cache_that_cannot_be_written_costs_one_warning(web, cache, caplog):
    cache.write_text("in the way")
    (web.folder / "a").write_bytes(DATA)
    assert storage.read(f"{web.publish()}/a").tobytes() == DATA and caplog.text.count("cannot write") == 1


def test_the_budget_holds_and_spares_what_is_used_or_is_not_ours(tmp_path):
    (tmp_path / "notes.block").write_text("mine")
    cache = DiskCache(str(tmp_path), 100_000)
    cache.put("used", b"x")
    for number in range(40):
        cache.put(str(number), bytes(8000))
        os.utime(cache._path(str(number)), (number, number))
        assert (
            cache.get("used") == b"x" and sum(each.stat().st_size for each in tmp_path.iterdir()) <= 100_000
        )
    assert cache.get("39") == bytes(8000) and cache.get("0") is None and (tmp_path / "notes.block").exists()


def test_a_block_of_version_1_is_read(tmp_path):
    shutil.copytree(Path(__file__).parent / "cache-1", tmp_path, dirs_exist_ok=True)
    assert DiskCache(str(tmp_path), 1 << 20).get("key") == b"data"
