import numpy as np
import pytest

from feedline import fn
from tests.support.pipelines import apply, arrays, assert_same_as_dali, feed

RNG = np.random.default_rng(0)
IMAGES = [RNG.integers(0, 256, (height, width, 3), np.uint8) for height, width in ((5, 11), (9, 4), (20, 33))]


@pytest.mark.dali
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"axes": [0], "ddof": 1},
        {"axis_names": "WC", "epsilon": 50, "scale": 3, "shift": -1},
        {"axis_names": "HW"},
        {"axes": [0, 2], "ddof": 2},
        {"batch": True},
        {"batch": True, "axes": [0, 1], "ddof": 1, "mean": 100},
        {"mean": 100},
        {"stddev": 50, "axes": [1], "epsilon": 9},
        {"mean": 100, "stddev": 50, "epsilon": 9, "scale": 2, "shift": 1},
        {"mean": np.float32([[[90, 100, 110]]])},
        {"mean": np.float32([[[90, 100, 110]]]), "stddev": np.float32([[[9, 10, 11]]])},
    ],
)
def test_same_as_dali(options):
    assert_same_as_dali(lambda lib, x: lib.fn.normalize(x, **options), IMAGES, "HWC", 2e-5)


@pytest.mark.dali
@pytest.mark.parametrize("axes", [[0, 1], [0, 2]])
def test_integer_results_are_as_in_dali(axes):
    def normalize(lib, image):
        return lib.fn.normalize(image, axes=axes, scale=99, shift=128, dtype=lib.types.UINT8)

    assert_same_as_dali(normalize, IMAGES, atol=1)


@pytest.mark.parametrize("axes", [(0, 1), (1,), (2,), (0, 2)])
def test_a_sample_has_numpys_result_and_the_same_bits_in_any_batch(axes):
    image = RNG.normal(1000, 9, (40, 35, 3)).astype(np.float32)
    alone, beside = (
        arrays(apply(lambda _, x: fn.normalize(x, axes=axes), [image, *others]))[0]
        for others in ([], [np.ones((3, 50, 40), np.float32)])
    )
    wide = image.astype(float)
    centred = wide - wide.mean(axes, keepdims=True)
    np.testing.assert_allclose(alone, centred / wide.std(axes, keepdims=True), atol=1e-3)
    assert alone.tobytes() == beside.tobytes()


def test_statistics_may_differ_from_sample_to_sample():
    means = [image.mean(axis=(0, 2), keepdims=True, dtype=np.float32) for image in IMAGES]
    got = apply(
        lambda _, x: fn.normalize(x * 1, mean=feed(means), stddev=feed(np.float32([1, 2, 4]))), IMAGES
    )
    for result, image, mean, deviation in zip(arrays(got), IMAGES, means, (1, 2, 4), strict=True):
        np.testing.assert_allclose(result, (image - mean) / deviation, atol=1e-5)


@pytest.mark.parametrize("options", [{}, {"axes": [0]}, {"axes": [0, 2]}, {"batch": True}])
def test_constant_and_empty_samples_give_the_shift(options):
    samples = [np.full((length, 9, 3), 0.1, np.float32) for length in (37, 0)]
    got = arrays(apply(lambda _, x: fn.normalize(x, shift=2, **options), samples))
    assert (got[0] == 2).all() and got[1].shape == (0, 9, 3)


def test_only_batch_statistics_mix_samples():
    assert [fn.normalize(feed(IMAGES), batch=on)._edge.node.mixes_samples for on in (False, True)] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    "options, words",
    [
        ({"batch": True, "axes": [0]}, "differ in length only"),
        ({"mean": [1, 2, 3]}, "does not fit"),
        ({"mean": [[[1, 2, 3]]], "axes": [2]}, "does not fit"),
        ({"axes": []}, "empty"),
        ({"epsilon": -1}, "negative"),
    ],
)
def test_errors(options, words):
    with pytest.raises(ValueError, match=words):
        apply(lambda _, x: fn.normalize(x, **options), IMAGES)


@pytest.mark.parametrize("scale", [1.0, -100.0])
def test_the_far_tail_of_a_heat_map_stays_finite(scale):
    tails = [np.float32([[1e-42], [2e-42], [3e-42]]).repeat(width, axis=1) for width in (1, 40)]
    for got in arrays(apply(lambda _, x: fn.normalize(x, axes=[0], scale=scale, shift=5), tails)):
        assert (got == 5).all()
