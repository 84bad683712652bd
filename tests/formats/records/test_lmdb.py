from pathlib import Path

import lmdb
import numpy as np
import pytest

from feedline import DataError
from feedline._formats.records.lmdb import scan
from feedline._formats.records.shards import File


def contents(folder):
    data = (path := Path(folder, "data.mdb")).read_bytes()
    shard = scan(File(str(path), str(path), len(data)))
    extents = zip(shard.starts[:, 0].tolist(), shard.sizes[:, 0].tolist(), strict=True)
    return [
        (shard.names[row].encode(), data[start : start + size]) for row, (start, size) in enumerate(extents)
    ]


@pytest.mark.parametrize("version", [0, 1])
@pytest.mark.parametrize("count", [0, 1, 3000])
def test_a_database_that_has_been_written_over_is_read_as_the_library_reads_it(tmp_path, version, count):
    rng = np.random.default_rng(count)
    with lmdb.open(str(tmp_path), map_size=1 << 28, sync=False, lib_version=version) as database:
        for _ in range(3):
            with database.begin(write=True) as change:
                for number in rng.integers(0, 5000, count).tolist():
                    key = b"%d" % number * (1 + number % 40)
                    change.put(key, rng.bytes(rng.choice([0, 7, 1900, 9000], p=[0.1, 0.7, 0.1, 0.1])))
                    if number % 5 == 0 and count > 1:
                        change.delete(key)
            with database.begin() as view:
                assert contents(tmp_path) == list(view.cursor())
        assert database.stat()["depth"] >= (3 if count > 1 else count)


def test_named_databases_are_refused(tmp_path):
    with lmdb.open(str(tmp_path), max_dbs=2) as database:
        database.open_db(b"images")
    with pytest.raises(DataError, match="named databases"):
        contents(tmp_path)


@pytest.mark.parametrize("version", [0, 1])
def test_a_mapped_database_and_its_compacted_copy(tmp_path, version):
    want = [(b"%05d" % number, b"%d" % number * (number % 700)) for number in range(2000)]
    (tmp_path / "copy").mkdir()
    with lmdb.open(
        str(tmp_path), map_size=1 << 24, writemap=True, sync=False, lib_version=version
    ) as database:
        with database.begin(write=True) as change:
            change.cursor().putmulti(want, append=True)
        database.copy(str(tmp_path / "copy"), compact=True)
    assert contents(tmp_path) == contents(tmp_path / "copy") == want
