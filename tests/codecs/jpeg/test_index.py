import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

from feedline._codecs.jpeg.store import IndexStore
from tests.support.jpegs import by_fast_path, by_pillow, encode, new_store, picture

pytestmark = pytest.mark.skipif(not hasattr(os, "pwrite"), reason="there is no index on this system")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shares an index")
FILES = [encode(picture(100, 130, seed), "444") for seed in range(12)]
SAMPLE = Path(__file__).parent / "sample"

# Takes an index file, or else a name to share under; indexes some files; says so; and waits.
CHILD = """
import sys
from feedline._codecs.jpeg.store import IndexStore
from tests.support.jpegs import by_fast_path, encode, picture
store = IndexStore.for_pipeline(None, sys.argv[1] or None, sys.argv[2])
for seed in range(*map(int, sys.argv[3:])):
    by_fast_path(encode(picture(100, 130, seed), "444"), store=store)
print(flush=True)
sys.stdin.read()
"""


def child(*arguments):
    command, root = [sys.executable, "-c", CHILD, *map(str, arguments)], Path(__file__).parents[3]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=root)


def hits(store, files=FILES):
    before = store.counts()["jpeg_indexed"]
    for data in files:
        assert_array_equal(by_fast_path(data, (30, 50, 60, 70), store), by_pillow(data)[30:90, 50:120])
    return store.counts()["jpeg_indexed"] - before


def in_file(path, budget=None):
    return IndexStore.for_pipeline(budget, str(path), "")


def test_an_entry_takes_at_most_three_percent_of_its_file():
    store = new_store()
    for data in FILES:
        before = store.counts()["jpeg_index_bytes"]
        hits(store, [data])
        assert 0 < store.counts()["jpeg_index_bytes"] - before <= 0.03 * len(data)
    assert hits(store) == len(FILES)


def test_a_full_index_keeps_what_it_has():
    store = new_store(budget=1500)
    assert hits(store) == 0
    kept = hits(store)
    assert 0 < kept < len(FILES) and hits(store) == kept
    assert store.counts()["jpeg_index_bytes"] <= 1500


def test_a_change_to_any_byte_makes_another_file():
    store, data = new_store(), FILES[0]
    hits(store, [data])
    for at in range(0, len(data), 7):
        by_fast_path(data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :], (0, 0, 1, 1), store)
    assert store.counts()["jpeg_indexed"] == 0


def test_a_damaged_or_cut_index_file_costs_only_time(tmp_path):
    path, rng = tmp_path / "index", random.Random(0)
    hits(in_file(path))
    clean = path.read_bytes()
    for _ in range(15):
        damaged = bytearray(clean[: rng.choice([len(clean), rng.randrange(64, len(clean))])])
        for _ in range(8):
            damaged[rng.randrange(24, len(damaged))] = rng.randrange(256)
        path.write_bytes(damaged)
        assert hits(in_file(path)) < len(FILES)


@pytest.mark.parametrize("remove", [os.unlink, lambda path: os.truncate(path, 0)])
def test_an_index_file_may_vanish_while_it_is_used(tmp_path, remove):
    store = in_file(tmp_path / "index")
    hits(store)
    remove(tmp_path / "index")
    hits(store, [*FILES, encode(picture(100, 130, 99))])


def test_a_write_that_fails_ends_the_growth(tmp_path):
    import resource

    store, limits = in_file(tmp_path / "index"), resource.getrlimit(resource.RLIMIT_FSIZE)
    hits(store, FILES[:1])
    resource.setrlimit(resource.RLIMIT_FSIZE, (1200, limits[1]))
    try:
        hits(store)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not store.is_growing and 0 < hits(store) < len(FILES)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [(b"my notes\n" * 20, "not a seek index"), (b"feedline seekidx\2".ljust(64, b"\0"), "has format 2")],
)
def test_another_kind_of_file_is_left_alone(tmp_path, content, complaint):
    (path := tmp_path / "index").write_bytes(content)
    with pytest.warns(UserWarning, match=complaint):
        store = in_file(path)
    assert (hits(store), hits(store), path.read_bytes()) == (0, len(FILES), content)


def test_the_first_format_is_still_read(tmp_path):
    store = in_file(shutil.copy(SAMPLE / "version1.index", tmp_path))
    assert hits(store, [(SAMPLE / "waves.jpg").read_bytes()]) == 1
    data = (SAMPLE / "progressive.jpg").read_bytes()
    for top in (50, 70, 98):
        assert_array_equal(by_fast_path(data, (top, 0, 2, 130), store), by_pillow(data)[top : top + 2])
    assert store.counts()["jpeg_indexed"] == 4


@pytest.mark.slow
def test_processes_may_write_one_file_at_once_and_be_killed(tmp_path):
    path = tmp_path / "index"
    with child(path, "", 0, 10**6) as endless, child(path, "", 11, -1, -1) as finite:
        finite.stdout.readline()
        endless.kill()
    assert hits(in_file(path)) == len(FILES)


@on_linux
def test_a_name_is_shared_for_as_long_as_anyone_holds_it(tmp_path):
    descriptors = len(os.listdir("/proc/self/fd"))
    first, second, other = (IndexStore.for_pipeline(None, None, str(tmp_path / name)) for name in "aab")
    assert (hits(first), hits(second), hits(other)) == (0, len(FILES), 0)
    del first
    assert hits(IndexStore.for_pipeline(None, None, str(tmp_path / "a"))) == len(FILES)
    del second, other
    assert hits(IndexStore.for_pipeline(None, None, str(tmp_path / "a"))) == 0
    assert len(os.listdir("/proc/self/fd")) <= descriptors


@on_linux
@pytest.mark.slow
def test_ranks_share_an_index_that_does_not_outlive_them(tmp_path):
    with child("", tmp_path, 0, 6) as first, child("", tmp_path, 6, 12) as second:
        first.stdout.readline(), second.stdout.readline()
        assert hits(IndexStore.for_pipeline(None, None, str(tmp_path))) == len(FILES)
        first.kill(), second.kill()
    assert hits(IndexStore.for_pipeline(None, None, str(tmp_path))) == 0
