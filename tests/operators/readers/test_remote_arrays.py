"""The readers of arrays and annotations give the same from a URL as from a path."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from feedline import DataError, fn
from tests.support import coco
from tests.support.pipelines import apply, arrays, build
from tests.support.reading import assert_equal, epoch


def test_urls_give_what_paths_give(site):
    folder = site.folder
    coco.write(folder, coco.document(3))
    (folder / "clip").mkdir()
    for number in range(3):
        np.save(folder / f"{number}.npy", np.arange(300_000, dtype=">i4").reshape(3, -1) + number)
        Image.new("RGB", (2, 2), (number, 0, 0)).save(folder / "clip" / f"{number}.png")
    pq.write_table(pa.table({"x": ["a", "bb", "ccc"]}), folder / "a.parquet", row_group_size=2)
    url = site.publish()

    def read_all(root):
        return [
            *epoch("readers.coco", annotations_file=f"{root}/all.json", polygon_masks=True),
            *epoch("readers.numpy", file_root=root, roi_start=[1, 5], roi_shape=[2, 9]),
            *epoch("readers.sequence", file_root=root, sequence_length=2),
            *epoch("readers.parquet", path=f"{root}/*.parquet", columns="x"),
            *epoch("readers.parquet", path=root + "/" * (site.protocol == "http"), columns="x"),
            arrays(
                apply(
                    lambda lib, path: lib.fn.io.file.read(path),
                    [np.frombuffer(f"{root}/2.jpg".encode(), "u1")],
                )
            ),
        ]

    assert_equal(read_all(url), read_all(str(folder)))


@pytest.mark.parametrize("cache_bytes", [1 << 30, 300_000])
@pytest.mark.parametrize("random_shuffle", [False, True])
def test_row_groups_are_requested_side_by_side_and_not_over_and_over(web, random_shuffle, cache_bytes):
    rows = [np.random.default_rng(number).bytes(1000) for number in range(600)]
    pq.write_table(pa.table({"x": rows}), web.folder / "a.parquet", row_group_size=10)
    options = {"columns": "x", "random_shuffle": random_shuffle, "cache_bytes": cache_bytes}
    pipe = build(lambda: fn.readers.parquet(path=f"{web.publish()}/a.parquet", **options), 10, num_threads=1)
    web.traffic.latency = 0.02
    got = [sample.tobytes() for _ in range(60) for sample in arrays(pipe.run()[0])]
    assert sorted(got) == sorted(rows)
    assert web.traffic.busiest > 3 and pipe.stats()["parquet_groups_unpacked"] <= 3 * 60
    pipe.close()


def test_headers_are_requested_ahead_and_once_and_a_cut_array_is_a_bad_sample(web):
    for number in range(20):
        np.save(web.folder / f"{number:02}.npy", np.full(100, number))
    (web.folder / "19.npy").write_bytes((web.folder / "19.npy").read_bytes()[:-1])
    urls = [f"{web.publish()}/{number:02}.npy" for number in range(20)]
    web.traffic.latency = 0.02
    pipe = build(lambda: fn.readers.numpy(files=urls), 1, num_threads=1, prefetch_queue_depth=1)
    assert [pipe.run()[0].at(0)[-1] for _ in range(19)] == list(range(19))
    with pytest.raises(DataError, match=r"19\.npy.*cut short"):
        pipe.run()
    assert web.traffic.busiest > 3 and pipe.stats()["remote_reads"] <= 21
    pipe.close()
