"""A Loader over record files that are shuffled in blocks."""

import json
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feedline import Loader
from tests.support import records
from tests.support.epochs import flat, ids, joined
from tests.support.pipelines import build


def loader(path, batch_size, rank=0, world_size=1, **reader):
    def graph():
        return records.read("tfrecord", path, random_shuffle=True, **reader)[1]

    return Loader(build(graph, batch_size, num_threads=1), rank=rank, world_size=world_size, mask=True)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return records.write("tfrecord", tmp_path_factory.mktemp("blocks") / "a", [b"x"] * 403)


def test_a_block_goes_to_one_rank(path):
    seen = [joined(ids(loader(path, 4, rank, 3, shuffle_block=8, shuffle_window=2))) for rank in range(3)]
    assert sorted(joined(seen)) == list(range(403)) and seen[0] != sorted(seen[0])
    assert all(len({number // 8 for number in each}) < 28 for each in seen)  # of 51


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(1, 3), st.integers(9, 30)), min_size=3, max_size=3), st.integers(0, 2))
def test_an_epoch_keeps_its_order_when_the_ranks_change(path, stints, steps):
    state, seen = None, []
    for (world_size, batch_size), count in zip(stints, (steps, 2, None), strict=True):
        for rank in range(world_size):
            each = loader(path, batch_size, rank, world_size, shuffle_block=8)
            if state:
                each.load_state_dict(state)
            seen += joined(flat(numbers[mask]) for numbers, mask in islice(each, count))
        state = json.loads(json.dumps(each.state_dict()))
    assert sorted(seen) == list(range(403))


def test_the_blocks_cannot_change_within_an_epoch(path):
    for saved, resumed in ((8, None), (None, 8), (8, 4)):
        next(iter(first := loader(path, 4, shuffle_block=saved)))
        with pytest.raises(ValueError, match="blocks="):
            loader(path, 4, shuffle_block=resumed).load_state_dict(first.state_dict())


def test_remote_records_are_requested_by_the_run(web):
    records.write("tfrecord", web.folder / "a", [b"x"] * 2000)
    remote = loader(f"{web.publish()}/a", 50)
    assert sorted(joined(ids(remote))) == list(range(2000))
    assert len(web.traffic.requests) < 50
