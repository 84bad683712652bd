"""Loaders over external sources, alone and beside readers."""

import itertools
import json
from itertools import islice

import numpy as np
import pytest

from feedline import Loader, Pipeline, fn
from tests.support.epochs import counting_source, ids, numbers, plain
from tests.support.pipelines import build

BATCHES = [np.int32([0, 1]), np.int32([2]), np.int32([3, 4])]


def noisy(count=6, **options):
    return build(
        lambda: (counting_source(count), fn.random.uniform()), 2, enable_checkpointing=True, **options
    )


def test_an_epoch_ends_with_the_source_and_has_no_length():
    loader = Loader(build(lambda: fn.external_source(BATCHES, cycle="raise")))
    assert ids(loader) == ids(list(loader)) == [[0, 1], [2], [3, 4]] and loader.epoch == 2
    assert loader
    with pytest.raises(TypeError, match="no length"):
        len(loader)


def test_a_source_starts_afresh_after_a_break_and_learns_the_epoch():
    loader = Loader(noisy(4))
    assert ids(islice(loader, 1)) == [[0, 0, 0, 1]]
    assert ids(loader) == [[1, 0, 1, 1], [1, 2, 1, 3]]
    loader.set_epoch(7)
    seventh = plain(loader)
    loader.set_epoch(7)
    assert plain(loader) == seventh and ids(seventh)[0] == [7, 0, 7, 1]


def test_an_iterable_is_started_once_per_epoch():
    class Source:
        starts = 0

        def __iter__(self):
            self.starts += 1
            return iter([np.int32([self.starts])])

    loader = Loader(build(lambda: fn.external_source(Source(), cycle="raise")))
    assert [ids(loader) for _ in range(3)] == [[[1]], [[2]], [[3]]]


def test_a_source_that_cannot_start_again_loses_nothing_to_a_break():
    loader = Loader(build(lambda: fn.external_source(np.int32([n]) for n in itertools.count())))
    old = iter(loader)
    assert [ids(islice(old, 2)), ids(islice(loader, 2))] == [[[0], [1]], [[2], [3]]]
    with pytest.raises(RuntimeError, match="this loop is over"):
        next(old)


def test_iter_setup_feeds_epoch_after_epoch():
    class Fed(Pipeline):
        batches = iter(BATCHES)

        def define_graph(self):
            return fn.external_source(name="x")

        def iter_setup(self):
            try:
                self.feed_input("x", next(self.batches))
            except StopIteration:
                self.batches = iter(BATCHES)
                raise

    loader = Loader(Fed(batch_size=2, num_threads=1))
    assert ids(loader) == ids(loader) == [[0, 1], [2], [3, 4]]


def test_ranks_draw_different_random_numbers():
    first, second = (plain(Loader(noisy(), rank=rank, world_size=2)) for rank in (0, 1))
    assert ids(first) == ids(second) and first != second


@pytest.mark.parametrize("steps", range(5))
@pytest.mark.parametrize("with_reader", [False, True])
def test_resuming_is_bit_identical(with_reader, steps):
    def graph():
        return counting_source(6), fn.random.uniform(), *([numbers(5, random_shuffle=True)] * with_reader)

    loader, resumed = (Loader(build(graph, 2, seed=None, enable_checkpointing=True)) for _ in range(2))
    list(loader)
    loop = iter(loader)
    list(islice(loop, steps))
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    rest = plain(loop) or (plain(loader) if steps > 3 else [])
    assert [plain(resumed), plain(resumed)] == [rest, plain(loader)]


def test_sources_do_not_resume_on_other_ranks_in_mid_epoch():
    loader, resumed = Loader(noisy()), Loader(noisy(), rank=0, world_size=2)
    next(iter(loader))
    resumed.load_state_dict(loader.state_dict())
    with pytest.raises(ValueError, match="world size"):
        list(resumed)
    resumed.set_epoch(1)
    assert len(list(resumed)) == 3


def test_a_state_without_the_sources_is_warned_of_and_refused():
    loader = Loader(build(lambda: counting_source(4)))
    with pytest.warns(UserWarning, match="enable_checkpointing=True"):
        state = loader.state_dict()
    with pytest.raises(ValueError, match="enable_checkpointing=True"):
        loader.load_state_dict(state)


def test_a_source_with_no_state_is_refused():
    loader = Loader(build(lambda: fn.external_source(BATCHES), enable_checkpointing=True))
    with pytest.raises((RuntimeError, TypeError), match="state_dict"):
        loader.state_dict()


def test_beside_a_reader_a_source_is_cut_to_its_batches():
    loader = Loader(build(lambda: (numbers(3), counting_source(99)), 2))
    assert plain(loader) == [[[0, 1], [0, 0, 0, 1]], [[2], [0, 2]]]
    assert plain(loader) == [[[0, 1], [1, 0, 1, 1]], [[2], [1, 2]]]


def test_a_source_that_tells_its_end_late_goes_on_beside_a_reader():
    batches = itertools.cycle([np.int32([7, 8]), np.int32([9]), None])

    def source():
        if (batch := next(batches)) is None:
            raise StopIteration
        return batch

    loader = Loader(build(lambda: (numbers(3), fn.external_source(source)), 2))
    assert plain(loader) == plain(loader) == [[[0, 1], [7, 8]], [[2], [9]]]


@pytest.mark.parametrize(
    ("source", "message"),
    [(lambda: counting_source(2), "ended before"), (lambda: fn.external_source(BATCHES), "gave 1 samples")],
)
def test_a_source_that_gives_too_little_for_the_readers_is_an_error(source, message):
    with pytest.raises(RuntimeError, match=message):
        list(Loader(build(lambda: (numbers(6), source()), 2)))


@pytest.mark.parametrize("options", [{"shuffle": True}, {"weights": [1]}, {"last_batch": "drop"}])
def test_choosing_samples_needs_a_reader(options):
    with pytest.raises(ValueError, match="need a reader"):
        Loader(noisy(), **options)


def test_a_new_loader_for_each_epoch_goes_on_after_the_epochs_that_were_finished():
    def shuffled():
        return build(lambda: (numbers(12, random_shuffle=True), fn.random.uniform()))

    pipe, kept = shuffled(), Loader(shuffled())
    next(iter(Loader(pipe)))  # one rank may do this alone
    assert [plain(Loader(pipe)) for _ in range(3)] == [plain(kept) for _ in range(3)]


def test_a_loader_starts_a_source_again_that_another_loader_has_moved():
    pipe = build(lambda: fn.external_source(BATCHES, cycle="raise"))
    first, second = Loader(pipe), Loader(pipe)
    next(iter(first))
    assert ids(second) == [[0, 1], [2], [3, 4]]


def test_a_source_that_is_used_up_does_not_give_empty_epochs_silently():
    loader = Loader(build(lambda: fn.external_source(BATCHES)))
    assert len(ids(loader)) == 3
    with pytest.warns(UserWarning, match="cycle='raise'"):
        assert ids(loader) == []


@pytest.mark.parametrize("part", ["iteration", "feeds", "bad_samples"])
def test_a_state_with_damaged_sources_is_refused(part):
    state = Loader(noisy()).state_dict()
    state["sources"]["pipeline"][part] = "?"
    with pytest.raises(ValueError, match="damaged"):
        Loader(noisy()).load_state_dict(state)
