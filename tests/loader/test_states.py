import json
from itertools import islice
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feedline import Loader
from feedline._pipeline.pipeline import internals
from tests.support.epochs import flat, ids, joined, numbered, plain

counts, sizes, ranks = st.integers(1, 40), st.integers(1, 5), st.integers(1, 4)


def stored(loader):
    return json.loads(json.dumps(loader.state_dict()))


@pytest.mark.slow
@settings(max_examples=60)
@given(counts, sizes, ranks, st.sampled_from(["partial", "pad"]), st.sampled_from([None, 3]), st.data())
def test_resuming_is_bit_identical(count, batch_size, world_size, last_batch, seed, data):
    options = {"rank": data.draw(st.integers(0, world_size - 1)), "world_size": world_size, "mask": True}
    options["weights"] = data.draw(st.sampled_from([None, range(1, count + 1)]))

    def make():
        return Loader(numbered(count, batch_size, seed=seed), shuffle=True, last_batch=last_batch, **options)

    loader, resumed = make(), make()
    for _ in range(data.draw(st.integers(0, 2))):
        list(loader)
    loop = iter(loader)
    list(islice(loop, data.draw(st.integers(0, len(loader)))))
    list(islice(resumed, data.draw(st.integers(0, 1))))  # what it did before does not matter
    resumed.load_state_dict(stored(loader))
    assert stored(resumed) == stored(loader)
    assert [plain(resumed), plain(resumed)] == [plain(loop), plain(loader)]


@pytest.mark.slow
@settings(max_examples=40)
@given(counts, st.lists(st.tuples(ranks, sizes, st.integers(0, 4)), min_size=1, max_size=3), ranks, sizes)
def test_no_sample_is_lost_or_repeated_when_ranks_and_batch_size_change(
    count, stints, world_size, batch_size
):
    state, seen = None, []
    for world, size, steps in [*stints, (world_size, batch_size, None)]:
        states = []
        for rank in range(world):
            pipe = numbered(count, size, seed=rank, num_threads=1)
            loader = Loader(pipe, shuffle=True, mask=True, rank=rank, world_size=world)
            if state:
                loader.load_state_dict(state)
            seen += joined(flat(number[mask]) for number, _, mask in islice(loader, steps))
            states.append(stored(loader))
        state = states[0]
        assert states == [state] * world
        if state["epoch"]:
            break
    assert sorted(seen) == list(range(count))


def test_resuming_far_on_reads_nothing_before_it():
    loader = Loader(numbered(10, 4), weights=[1] * 10, samples_per_epoch=10**13)
    loader.load_state_dict(loader.state_dict() | {"epoch": 10**6, "position": 10**13 - 6})
    assert list(map(len, ids(loader))) == [4, 2] and internals(loader.pipeline).build().taken == 2


def test_set_epoch_keeps_the_place_of_a_loaded_state_only_in_its_epoch():
    first, loader = Loader(numbered(6, 2)), Loader(numbered(6, 2))
    first.set_epoch(4)
    next(iter(first))
    for epoch, steps in [(4, 2), (5, 3)]:
        loader.load_state_dict(first.state_dict())
        assert loader.epoch == 4
        loader.set_epoch(epoch)
        assert len(list(loader)) == steps


def test_the_data_may_change_between_epochs_but_not_within_one():
    old, grown = Loader(numbered(4, 2)), Loader(numbered(6, 2))
    loop = iter(old)
    next(loop)
    with pytest.raises(ValueError, match=r"samples=4.*samples=6.*set_epoch\(1\)"):
        grown.load_state_dict(old.state_dict())
    for other in (Loader(numbered(4, 2), shuffle=True), Loader(numbered(4, 2), weights=[1, 2, 3, 4])):
        with pytest.raises(ValueError, match="middle of an epoch"):
            other.load_state_dict(old.state_dict())
    next(loop)
    grown.load_state_dict(old.state_dict())
    assert [len(list(grown)), len(list(grown))] == [0, 3]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"format": "other"}, "not what Loader.state_dict"),
        ({"version": 2}, "version 2; upgrade"),
        ({"epoch": -1}, "its epoch is -1"),
        ({"order": None}, "its order is None"),
        ({"position": 5}, "past the end"),
        ({"sources": {}}, "damaged"),
    ],
)
def test_a_damaged_state_is_refused(damage, message):
    loader = Loader(numbered(4, 2))
    with pytest.raises(ValueError, match=message):
        loader.load_state_dict(loader.state_dict() | damage)


def test_a_state_of_version_1_goes_on_with_the_same_samples():
    sample = json.loads(Path(__file__).with_name("state_v1.json").read_text())
    loader = Loader(numbered(11, 3), shuffle=True)
    loader.load_state_dict(sample["state"])
    assert ids(loader) == sample["rest"]
