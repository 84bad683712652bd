import numpy as np
import pytest
from scipy import stats

from feedline import fn, types
from tests.support.pipelines import apply, build, feed, pull


def drawn(graph, batch_size=2000):
    return np.concatenate([each.ravel() for each in pull(build(graph, batch_size))[0]])


@pytest.mark.parametrize(("shape", "batch_size"), [(None, 4000), ([10, 4], 100), ([2000], 2)])
@pytest.mark.parametrize("p", [None, [0.5, 0, 0.125, 0.375]])
@pytest.mark.parametrize("a", [4, [0.0, 1.0, 2.0, 3.0]])
def test_choices_follow_their_probabilities(a, p, shape, batch_size):
    picks = drawn(lambda: fn.random.choice(a, p=p, shape=shape), batch_size)
    np.testing.assert_allclose(np.bincount(picks.astype(int)) / 4000, p or [0.25] * 4, atol=0.03)
    assert picks.dtype == (np.int32 if a == 4 else np.float32) and (p is None or 1 not in picks)


def test_each_sample_may_have_its_own_choices():
    lists = [np.array([[1, 2], [3, 4]], np.uint8), np.array([[5], [6], [7]], np.uint8)]
    chances = [np.array([0, 1], np.float32), np.array([0, 0, 1], np.float32)]
    one = apply(lambda _, x: fn.random.choice(x, p=feed(chances)), lists, "AB")
    many = apply(lambda _, x: fn.random.choice(x, x, p=feed(chances)), lists)
    assert one.layout() == "B" and [one.at(0).tolist(), one.at(1).tolist()] == [[3, 4], [7]]
    assert many.shape() == [(2, 2, 2), (3, 1, 1)]


@pytest.mark.parametrize(("alpha", "beta"), [(1, 1), (0.2, 0.3), (2, 5), (300, 0.8)])
@pytest.mark.parametrize(("shape", "batch_size"), [(None, 4000), ([1000], 4)])
def test_beta_follows_its_distribution(alpha, beta, shape, batch_size):
    values = drawn(
        lambda: fn.random.beta(alpha=alpha, beta=beta, shape=shape, dtype=types.FLOAT64), batch_size
    )
    assert stats.kstest(values, "beta", (alpha, beta)).pvalue > 0.001


def test_tiny_parameters_give_zeros_and_ones():
    values = drawn(lambda: fn.random.beta(alpha=1e-30, beta=3e-30))
    assert set(values) == {0, 1} and abs(values.mean() - 0.25) < 0.04


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (lambda: fn.random.choice(0), "something to pick"),
        (lambda: fn.random.choice(2.5), "must be an integer"),
        (lambda: fn.random.choice(2, p=[0.1, 0.1]), "add up to 1"),
        (lambda: fn.random.choice(2, p=[1.5, -0.5]), "from 0 to 1"),
        (lambda: fn.random.choice(3, p=[0.5, 0.5]), "each of 3 choices"),
        (lambda: fn.random.beta(alpha=0), "must be positive"),
        (lambda: fn.random.beta(dtype=types.UINT8), "floating-point"),
    ],
)
def test_bad_arguments_are_named(graph, message):
    with pytest.raises(RuntimeError, match=rf"fn\.random\..*{message}"):
        build(graph).run()


@pytest.mark.parametrize(("shape", "layout"), [(None, "S"), (5, "NS"), ((1, 2), "")])
def test_picks_keep_the_names_of_the_axes_that_remain(shape, layout):
    picks = apply(lambda library, a: library.fn.random.choice(a, shape=shape), [np.ones((2, 3))], "NS")
    assert picks.layout() == layout
