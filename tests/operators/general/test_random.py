import numpy as np
import pytest
from scipy import stats

from feedline import fn, types
from tests.support.expressions import counting, results
from tests.support.pipelines import apply, arrays, build, pull

# Scalars, small samples and large ones are each drawn in their own way.
SIZES = [(None, 20000), ([5, 7], 600), ([200, 250], 2)]
in_all_sizes = pytest.mark.parametrize(("shape", "count"), SIZES)


def draw(operator, shape, count, **arguments):
    return build(lambda: operator(shape=shape, **arguments), count).run()[0].as_array()


@in_all_sizes
def test_uniform_is_uniform(shape, count):
    values = draw(fn.random.uniform, shape, count, range=[2, 5])
    assert values.dtype == np.float32 and values.shape == (count, *(shape or ()))
    assert values.min() >= 2 and values.max() < 5
    assert stats.kstest(values.ravel(), stats.uniform(2, 3).cdf).pvalue > 1e-3


@in_all_sizes
def test_normal_is_normal_and_neighbours_are_unrelated(shape, count):
    values = draw(fn.random.normal, shape, count, mean=3, stddev=2).ravel()
    assert values.dtype == np.float32 and stats.kstest(values, stats.norm(3, 2).cdf).pvalue > 1e-3
    for series in (values, (values - 3) ** 2):
        assert abs(np.corrcoef(series[1:], series[:-1])[0, 1]) < 0.03


@in_all_sizes
def test_coins_and_values_come_as_often_as_they_should(shape, count):
    coins = draw(fn.random.coin_flip, shape, count, probability=0.2)
    assert coins.dtype == np.int32 and stats.binomtest(int(coins.sum()), coins.size, 0.2).pvalue > 1e-3
    picks = draw(fn.random.uniform, shape, count, values=[1, 4, 9], dtype=types.INT8)
    kinds, counts = np.unique(picks, return_counts=True)
    assert picks.dtype == np.int8 and kinds.tolist() == [1, 4, 9] and stats.chisquare(counts).pvalue > 1e-3


def test_types_round_and_saturate():
    rounded = draw(fn.random.uniform, None, 8000, range=[0, 2], dtype=types.INT32)
    assert stats.chisquare(np.bincount(rounded), [2000, 4000, 2000]).pvalue > 1e-3
    assert set(draw(fn.random.normal, [50], 2, stddev=1e9, dtype=types.UINT8).ravel()) == {0, 255}
    assert draw(fn.random.coin_flip, [50], 2, probability=1, dtype=types.BOOL).all()
    assert not draw(fn.random.coin_flip, [50], 2, probability=0).any()


@pytest.mark.parametrize("dtype", [types.FLOAT16, types.FLOAT])
def test_rounding_never_reaches_the_end_of_the_range(dtype):
    step = float(np.finfo(types.to_numpy_type(dtype)).eps)
    assert set(draw(fn.random.uniform, [99], 2, range=[1, 1 + 2 * step], dtype=dtype).ravel()) == {
        1,
        1 + step,
    }


@pytest.mark.parametrize("shapes", [[(), ()], [(3, 2), (0, 1)], [(40, 50), (2, 2)]])
def test_arguments_per_sample(shapes):
    inputs = counting(*shapes), [np.float32([0, 1]), np.float32([10, 11])]
    for graph in [
        lambda like, ends: fn.random.uniform(like, range=ends),
        lambda like, ends: fn.random.uniform(shape=like.shape(), values=ends),
        lambda like, ends: fn.random.normal(like, mean=ends[0] + 0.5, stddev=ends[1] / 1000),
        lambda like, ends: fn.random.coin_flip(like, probability=ends[0] / 10) * 10,
    ]:
        for got, like, (low, high) in zip(results(graph, *inputs), *inputs, strict=True):
            assert got.shape == like.shape and ((low <= got) & (got <= high)).all()


@pytest.mark.parametrize("name", ["uniform", "normal", "coin_flip"])
def test_a_sample_does_not_depend_on_its_batch(name):
    def graph():
        size = fn.random.uniform(values=[1, 7, 1024, 1025, 3000], dtype=types.INT32)
        return getattr(fn.random, name)(shape=size)

    (alone,), (together,) = pull(build(graph, 1, num_threads=1), 12), pull(build(graph, 12, num_threads=3))
    assert len({each.size for each in alone}) > 3
    for a, b in zip(alone, together, strict=True):
        np.testing.assert_array_equal(a, b)


def test_only_equal_seeds_draw_alike():
    uniform = fn.random.uniform
    a, b, c, d = pull(build(lambda: (uniform(seed=3), uniform(seed=3), uniform(), uniform())))
    assert a == b and len({*map(float, a + c + d)}) == 12


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (lambda x: fn.random.uniform(range=[1, 1]), "smaller one first"),
        (lambda x: fn.random.uniform(range=x[::-1]), r"sample 0.*\[1.0, 0.0\]"),
        (lambda x: fn.random.uniform(range=[1, 2, 3]), "two numbers"),
        (lambda x: fn.random.uniform(range=[0, 1], values=[1]), "not both"),
        (lambda x: fn.random.uniform(values=[]), "values is empty"),
        (lambda x: fn.random.normal(x, shape=[2]), "not both"),
        (lambda x: fn.random.coin_flip(shape=[-1]), "negative"),
        (lambda x: fn.random.normal(shape=[2**40, 2**40]), "more than"),
    ],
)
def test_bad_arguments_are_explained(graph, message):
    with pytest.raises(RuntimeError, match=f"fn.random.*{message}"):
        results(graph, counting((2,)))


def test_each_sample_may_have_a_list_of_values_of_its_own_length():
    lists = [np.float32(each) for each in ([1], [2, 3, 4], [5, 6])]
    for size in (100, 2000):
        drawn = arrays(apply(lambda _, x, size=size: fn.random.uniform(values=x, shape=[size]), lists))
        assert [np.unique(each).tolist() for each in drawn] == [each.tolist() for each in lists]
