"""Every sample once, in step on all ranks."""

import warnings
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedline import DataError, Loader, fn
from feedline._pipeline.pipeline import internals
from tests.support.epochs import flat, ids, joined, numbered, numbers, plain
from tests.support.pipelines import build


def team(count, batch_size, ranks, **options):
    """A Loader per rank, with a pipeline seed of its own as programs commonly give."""
    pipes = [numbered(count, batch_size, seed=rank, num_threads=1) for rank in range(ranks)]
    return [Loader(pipe, rank=rank, world_size=ranks, **options) for rank, pipe in enumerate(pipes)]


@given(
    st.integers(1, 40),
    st.integers(1, 6),
    st.integers(1, 5),
    st.sampled_from(["partial", "pad"]),
    st.booleans(),
)
def test_every_sample_comes_once_in_equally_many_steps(count, batch_size, ranks, last_batch, shuffle):
    loaders = team(count, batch_size, ranks, last_batch=last_batch, shuffle=shuffle, mask=True)
    for _ in range(2):
        epochs = [list(loader) for loader in loaders]
        assert {*map(len, epochs), *map(len, loaders)} == {-(-count // (batch_size * ranks))}
        assert sorted(joined(flat(number[mask]) for number, _, mask in joined(epochs))) == list(range(count))
        sizes = {len(mask) for *_, mask in joined(epochs)}
        if last_batch == "pad":
            assert sizes == {batch_size}
        else:
            assert 1 <= min(sizes) <= max(sizes) <= batch_size
            is_avoidable = count >= ranks * len(epochs[0])
            assert all(mask.all() for *_, mask in joined(epochs)) == is_avoidable


def test_dropping_leaves_full_batches_and_other_samples_out_each_epoch():
    loaders = team(23, 3, 2, last_batch="drop", shuffle=True)
    seen = []
    for _ in range(2):
        batches = joined(ids(loader) for loader in loaders)
        assert list(map(len, batches)) == [3] * 6 and len(loaders[0]) == 3
        seen.append(set(joined(batches)))
    assert list(map(len, seen)) == [18, 18] and seen[0] != seen[1]
    with pytest.raises(ValueError, match="leaves nothing of 5 samples"):
        list(Loader(numbered(5, 8), last_batch="drop"))


def test_the_tail_is_spread_so_that_no_rank_pads():
    assert [ids(loader) for loader in team(7, 3, 2)] == [[[0, 1, 2], [5]], [[3, 4], [6]]]


def test_padding_that_no_mask_shows_is_warned_of_once():
    _, last = team(3, 1, 2)
    with pytest.warns(UserWarning, match="rank 1.*mask=True"):
        assert ids(last) == [[1], [2]]
    with warnings.catch_warnings(action="error"):
        list(last)


def test_the_shuffle_is_global_and_the_same_for_any_number_of_ranks():
    (alone,), pair = team(400, 20, 1, shuffle=True, seed=3), team(400, 10, 2, shuffle=True, seed=3)
    first, second = ids(alone), ids(alone)
    assert first == [a + b for a, b in zip(*map(ids, pair), strict=True)]
    assert abs(np.corrcoef([range(400), joined(first), joined(second)]) - np.eye(3)).max() < 0.2


def test_one_rank_shuffles_as_its_reader_asks_by_the_seed_of_its_pipeline():
    def order(reader, **options):
        return joined(ids(Loader(numbered(20, 4, reader, **options))))

    assert order({}) == order({"pad_last_batch": True}) == list(range(20))
    assert order({"shuffle_after_epoch": True}) != list(range(20))
    shuffled = {"random_shuffle": True}
    assert order(shuffled, seed=1) == order(shuffled, seed=1) != order(shuffled, seed=2)
    assert order(shuffled | {"seed": 5}, seed=1) == order(shuffled | {"seed": 5}, seed=2)


def test_random_numbers_differ_between_ranks_and_epochs_under_one_seed():
    loaders = [Loader(numbered(8, 2), rank=rank, world_size=2) for rank in (0, 1)]
    draws = [flat(noise) for loader in loaders * 2 for _, noise in loader]
    assert len(set(joined(draws))) == 16


@pytest.mark.parametrize("depth", [1, 2, 5])
def test_an_epoch_depends_on_its_number_alone(depth):
    reference = Loader(numbered(10, 3), shuffle=True)
    epochs = [plain(reference) for _ in range(4)]
    loader = Loader(numbered(10, 3, prefetch_queue_depth=depth), shuffle=True)
    iter(loader)  # takes no batch, and so no epoch
    assert plain(islice(loader, 2)) == epochs[0][:2] and loader.epoch == 0
    assert plain(islice(loader, 4)) == epochs[1]
    assert plain(loader) == epochs[2] and loader.epoch == 3
    for epoch in (1, 1, 3, 0):
        loader.set_epoch(epoch)
        assert plain(loader) == epochs[epoch]
    loop = iter(loader)
    loader.sampler.set_epoch(2)
    first = next(loop)
    loader.set_epoch(0)  # for the loop after this one
    assert plain([first, *loop]) == epochs[2] and plain(loader) == epochs[0]


def test_a_look_at_a_batch_disturbs_no_running_loop():
    loader, seen = Loader(numbered(6, 2)), []
    for batch in loader:
        seen += ids([batch, next(iter(loader))])
    assert seen == [[0, 1], [0, 1], [2, 3], [0, 1], [4, 5], [0, 1]] and loader.epoch == 1


def test_batches_prefetched_across_the_end_of_an_epoch_are_used():
    loader = Loader(numbered(6, 2))
    list(loader)
    scheduler = internals(loader.pipeline).scheduler()
    prefetched = list(scheduler._jobs)
    loader.set_epoch(1)
    next(iter(loader))
    assert len(prefetched) == 2 and scheduler._jobs[0] is prefetched[1]


def test_readers_stay_in_step():
    pipe = build(lambda: (numbers(9, random_shuffle=True, seed=1), numbers(9, name="Other", seed=2)))
    for first, second in plain(Loader(pipe)):
        assert first == second


def with_missing_files(missing, batch_size=3, **options):
    files = [f"{__file__}.gone" if number in missing else __file__ for number in range(10)]
    return build(lambda: fn.readers.file(files=files)[::-1], batch_size, max_errors=1.0, **options)


def test_stand_ins_are_masked_and_keep_the_ranks_in_step():
    pipes = [with_missing_files({1, 9}, on_error="skip") for _ in range(2)]
    epochs = [
        list(Loader(pipe, rank=rank, world_size=2, last_batch="pad")) for rank, pipe in enumerate(pipes)
    ]
    assert [[len(number) for number, *_ in epoch] for epoch in epochs] == [[3, 3], [3, 3]]
    assert sorted(joined(flat(number[mask]) for number, _, mask in joined(epochs))) == [
        0,
        2,
        3,
        4,
        5,
        6,
        7,
        8,
    ]


def test_a_batch_without_samples_is_delivered_only_to_keep_step():
    assert ids(Loader(with_missing_files({1, 3, 4, 5}, on_error="drop"))) == [[0, 2], [6, 7, 8], [9]]
    loader = Loader(with_missing_files({8, 9}, on_error="drop"), rank=1, world_size=2)
    assert ids(loader) == [[3, 4, 5], []]


def test_an_error_costs_one_step():
    loop = iter(Loader(with_missing_files({4})))
    assert ids([next(loop)]) == [[0, 1, 2]]
    with pytest.raises(DataError, match="gone"):
        next(loop)
    assert ids(loop) == [[6, 7, 8], [9]]


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (lambda: numbers(8, num_shards=2), {}, "num_shards=2.*leave out"),
        (lambda: (numbers(8), numbers(9, name="Other")), {}, "8 in fn.readers.file.* and 9 in"),
        (lambda: numbers(8), {"framework": "pytorch"}, "framework must be one of"),
        (lambda: numbers(8), {"last_batch": "fill"}, "last_batch must be"),
        (lambda: numbers(8), {"rank": 1}, "both rank and world_size"),
        (lambda: numbers(8), {"rank": 2, "world_size": 2}, "rank must be.*less than 2"),
        (lambda: numbers(8), {"seed": 1.5}, "seed must be"),
        (lambda: numbers(8), {"ragged": ["boxes"]}, r"'boxes', but the outputs are \[0\]"),
        (lambda: {"mask": numbers(8)}, {"last_batch": "pad"}, "mask='valid'"),
    ],
)
def test_what_cannot_work_is_refused_at_once(graph, options, message):
    with pytest.raises(ValueError, match=message):
        Loader(build(graph), **options)


def test_the_pipeline_is_the_loaders_alone():
    pipe = numbered(6, 2, enable_checkpointing=True)
    pipe.run()
    assert ids(Loader(pipe)) == [[0, 1], [2, 3], [4, 5]]
    with pytest.raises(RuntimeError, match="already driven"):
        pipe.run()
    with pytest.raises(RuntimeError, match="state_dict"):
        pipe.checkpoint()
