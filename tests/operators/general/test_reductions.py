import numpy as np
import pytest

from feedline import types
from tests.support.batches import noise
from tests.support.pipelines import apply, arrays, assert_same_as_dali

CHOICES = [
    {},
    {"axes": []},
    {"axes": [0]},
    {"axes": [-1, 0], "keep_dims": True},
    {"axis_names": "HW"},
    {"axis_names": "C", "keep_dims": True},
]
SHAPES = [[(3, 4, 2)] * 3, [(1, 1, 1), (5, 2, 3), (70, 90, 3)]]


def each(library, names, *inputs, **options):
    reductions = library.fn.reductions
    return tuple(
        getattr(reductions, name)(*inputs, **choice, **options) for name in names for choice in CHOICES
    )


@pytest.mark.dali
@pytest.mark.parametrize("shapes", SHAPES)
@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"])
def test_integer_results_equal_dalis(dtype, shapes):
    samples = [noise(shape, dtype, seed) for seed, shape in enumerate(shapes)]

    def graph(library, x):
        same_type = getattr(library.types, dtype.upper())
        return each(library, ["min", "max", "sum"], x) + each(library, ["sum"], x, dtype=same_type)

    assert_same_as_dali(graph, samples, "HWC")


@pytest.mark.dali
@pytest.mark.parametrize("shapes", SHAPES)
@pytest.mark.parametrize("dtype", ["uint8", "int32", "float32"])
def test_moments_are_dalis_within_rounding(dtype, shapes):
    samples = [(noise(shape, np.float32, seed) / 64).astype(dtype) for seed, shape in enumerate(shapes)]

    def graph(library, x):
        reductions, names = library.fn.reductions, ["mean", "mean_square", "rms"]
        means = each(library, ["mean"], x)
        spreads = [
            function(x, mean, **choice)
            for function in (reductions.variance, reductions.std_dev)
            for mean, choice in zip(means, CHOICES, strict=True)
        ]
        unbiased = [function(x, 2.0, ddof=-1) for function in (reductions.variance, reductions.std_dev)]
        return (
            *each(library, names, x),
            *each(library, names, x, dtype=library.types.FLOAT),
            *spreads,
            *unbiased,
        )

    assert_same_as_dali(graph, samples, "HWC", atol=1e-4)


@pytest.mark.dali
@pytest.mark.parametrize("sample", [np.zeros((0, 2), "f4"), np.array([[1], [np.nan], [2]], "f4")])
def test_nothing_and_nan_give_what_they_do_in_dali(sample):
    def graph(library, x):
        return tuple(
            getattr(library.fn.reductions, name)(x, axes=0) for name in ("min", "max", "sum", "mean")
        )

    assert_same_as_dali(graph, [sample])


def test_means_of_small_integers_do_not_wrap():
    def graph(library, x):
        return tuple(getattr(library.fn.reductions, name)(x, dtype=types.UINT8) for name in ("mean", "rms"))

    assert [arrays(batch)[0] for batch in apply(graph, [np.array([100, 101, 120, 127], "u1")])] == [112, 113]


def test_long_sums_stay_accurate():
    (total,) = arrays(
        apply(lambda lib, x: lib.fn.reductions.sum(x, axes=0), [np.full((10**6, 2), 0.1, "f4")])
    )
    np.testing.assert_allclose(total, 1e5, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float16", "float64", "int8", "bool"])
@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 1), (0, 2), (0, 1, 2)])
def test_short_and_long_runs_are_numpys(dtype, axes):
    shapes = [(2, 3, 4), (33, 31, 3), (70, 2, 32), (40, 1, 257), (1, 100, 65)]
    samples = [(noise(shape, np.int8, seed) // 32).astype(dtype) for seed, shape in enumerate(shapes)]

    def graph(library, x):
        reductions = library.fn.reductions
        low, high, mean = (getattr(reductions, name)(x, axes=axes) for name in ("min", "max", "mean"))
        return low, high, mean, reductions.variance(x, mean, axes=axes)

    for batch, function in zip(apply(graph, samples), (np.min, np.max, np.mean, np.var), strict=True):
        for got, sample in zip(arrays(batch), samples, strict=True):
            np.testing.assert_allclose(got, function(sample.astype(float), axes), atol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("axes", [[0], [1]])
def test_a_sum_has_the_same_bits_in_any_batch(dtype, axes):
    sample = np.random.default_rng(0).random((16, 16)).astype(dtype)
    others = [[], [sample] * 7, [noise((50, 9), dtype)], [noise((50, 300), dtype)]]
    sums = [apply(lambda lib, x: lib.fn.reductions.sum(x, axes=axes), [sample, *each]) for each in others]
    assert len({arrays(batch)[0].tobytes() for batch in sums}) == 1


def test_a_mean_of_the_wrong_size_is_refused():
    with pytest.raises(ValueError, match=r"reductions\.variance.*each of the 4 results, not 2"):
        apply(lambda lib, x: lib.fn.reductions.variance(x, [1.0, 2.0], axes=0), [noise((3, 4))])
