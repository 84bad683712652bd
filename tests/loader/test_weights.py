import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedline import Loader, fn
from tests.support.epochs import ids, joined, numbered
from tests.support.pipelines import build


@given(
    st.lists(st.integers(0, 9), min_size=1, max_size=20).filter(any), st.integers(8, 60), st.integers(1, 3)
)
def test_each_sample_comes_as_often_as_its_weight_says(weights, length, ranks):
    options = {"weights": weights, "samples_per_epoch": length, "world_size": ranks}
    loaders = [Loader(numbered(len(weights), 4, seed=rank), rank=rank, **options) for rank in range(ranks)]
    counts = np.bincount(joined(joined(map(ids, loaders))), minlength=len(weights))
    assert counts.sum() == length
    assert (abs(counts - np.array(weights) * length / sum(weights)) < 1).all()


def test_fractions_add_up_over_the_epochs():
    weights = np.array([0.1, 0.7, 1.5, 0.0, 2.7])
    loader = Loader(numbered(5, 5), weights=weights)
    counts = np.bincount(joined(joined(ids(loader) for _ in range(300))))
    np.testing.assert_allclose(counts / 300, weights, atol=0.08)


def test_balanced_classes_come_equally_often():
    labels = np.random.default_rng(0).permutation([-1] * 50 + [4] * 8 + [900] * 2).tolist()
    loader = Loader(numbered(60, 7, {"labels": labels}), weights="balanced")
    first, second = (joined(ids(loader)) for _ in range(2))
    assert sorted(first) == sorted(second) == [-1] * 20 + [4] * 20 + [900] * 20
    assert sorted(first) != first != second


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, 2]}, "each of 3 samples"),
        ({"weights": [1, -2, 1]}, r"weights\[1\] is -2"),
        ({"weights": [1, 1, np.nan]}, r"weights\[2\] is nan"),
        ({"weights": [0, 0, 0]}, "all weights are 0"),
        ({"weights": "equal"}, "'balanced' or a number"),
        ({"weights": [1, 1, 1], "shuffle": False}, "always shuffled"),
        ({"samples_per_epoch": 2}, "goes with weights"),
    ],
)
def test_bad_weights_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Loader(numbered(3, 2), **options)


def test_stand_ins_obey_the_weights():
    def graph():
        return fn.readers.file(files=["missing"] + [__file__] * 29)[1]

    pipe = build(graph, 8, on_error="skip", max_errors=1)
    loader = Loader(pipe, weights=[4, 3, 1] + [0] * 27, samples_per_epoch=800)
    counts = np.bincount(joined(ids(loader)))
    assert len(counts) == 3 and counts[0] == 0 and abs(counts[1] - 600) < 40
