import numpy as np
import pytest
from scipy import stats

import feedline
from tests.support.geometry import call
from tests.support.pipelines import apply, arrays, assert_same_as_dali, build, feed, pull
from tests.support.pixels import assert_all_equal, empty_images, images, run

KINDS = ["noise.gaussian", "noise.shot", "noise.salt_and_pepper"]


def flat(level, dtype, count=1):
    return [np.full((100, 100, 3), level, dtype)] * count


def test_gaussian_noise_is_normal():
    means, spreads = np.float32([0, -3]), np.float32([1, 20])
    got = run(call("noise.gaussian", mean=means, stddev=spreads), flat(5, np.float32, 2))
    for sample, mean, spread in zip(got, means, spreads, strict=True):
        assert stats.kstest(sample.ravel(), stats.norm(5 + mean, spread).cdf).pvalue > 1e-3


def test_gaussian_noise_rounds_and_saturates():
    (got,) = run(call("noise.gaussian", stddev=4), flat(253, np.uint8))
    assert got.dtype == np.uint8 and got.min() > 200
    assert stats.binomtest(int((got == 255).sum()), got.size, stats.norm.sf(1.5 / 4)).pvalue > 1e-3


@pytest.mark.parametrize(("factor", "dtype"), [(20, np.int16), (0.25, np.float32)])
def test_shot_noise_counts_events(factor, dtype):
    (got,) = run(call("noise.shot", factor=factor), flat(60, dtype))
    counts, law = got.ravel() / factor, stats.poisson(60 / factor)
    assert got.dtype == dtype and (counts == counts.round()).all()
    levels = np.unique(counts)
    assert np.abs((counts[:, None] <= levels).mean(axis=0) - law.cdf(levels)).max() < 0.012


def test_shot_noise_without_events():
    assert_all_equal(run(call("noise.shot", factor=0), images()), images())
    assert_all_equal(run(call("noise.shot"), flat(-5, np.float32)), flat(0, np.float32))


@pytest.mark.parametrize("layout", ["HWC", "CHW", None])
@pytest.mark.parametrize("per_channel", [False, True])
def test_salt_and_pepper_have_their_shares(layout, per_channel):
    arguments = {"prob": np.float32([0.3]), "salt_vs_pepper": 0.2, "salt_val": 300, "pepper_val": 2.6}
    operation = call("noise.salt_and_pepper", **arguments, per_channel=per_channel)
    (got,) = run(operation, [np.full((3, 99, 99) if layout == "CHW" else (99, 99, 3), 9, np.uint8)], layout)
    planes = got if layout == "CHW" else got.transpose(2, 0, 1)
    assert (planes == planes[0]).all() != per_channel
    counts = [np.count_nonzero(planes[1] == level) for level in (9, 255, 3)]
    assert stats.chisquare(counts, np.array([0.7, 0.06, 0.24]) * 99**2).pvalue > 1e-3


@pytest.mark.dali
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int64, np.float32])
def test_salt_and_pepper_are_dalis_by_default(dtype):
    operation = call("noise.salt_and_pepper", prob=1, salt_vs_pepper=np.float32([0, 1, 1, 0]))
    assert_same_as_dali(operation, images(dtype=dtype), "HWC")


@pytest.mark.parametrize("name", KINDS)
def test_noise_depends_on_the_seed_and_the_sample_alone(name):
    def draw(**options):
        return np.array(
            pull(build(lambda: call(name)(feedline, feed(flat(99, np.uint8, 2))), 2, **options), 2)[0]
        )

    first = draw(num_threads=1)
    assert (first == draw(num_threads=3)).all() and (first != draw(seed=8)).any()
    assert len({sample.tobytes() for sample in first}) == 4


@pytest.mark.parametrize("name", KINDS)
def test_noise_takes_scalars(name):
    (got,) = arrays(apply(call(name), [np.array(5, np.float32)]))
    assert (got.shape, got.dtype) == ((), np.float32)


@pytest.mark.dali
@pytest.mark.parametrize("layout", ["HWC", "FHWC"])
def test_jpeg_distortion_is_dalis(layout):
    for arguments in ({}, {"quality": np.int32([-3, 20, 91, 300])}):
        assert_same_as_dali(call("jpeg_compression_distortion", **arguments), images(layout), layout)


@pytest.mark.parametrize("name", [*KINDS, "jpeg_compression_distortion"])
def test_empty_images_pass(name):
    assert_all_equal(run(call(name), empty_images()), empty_images())


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="salt_vs_pepper must be from 0 to 1, not 2"):
        run(call("noise.salt_and_pepper", salt_vs_pepper=2), images())
    with pytest.raises(ValueError, match="the number of channels must be 3, but is 1"):
        run(call("jpeg_compression_distortion"), images(channels=1))


def test_a_mirrored_column_is_compressed_as_a_plain_one():
    columns, distort = [images()[0][:, :1].copy()], call("jpeg_compression_distortion")
    got = run(lambda library, node: distort(library, node[:, ::-1]), columns)
    assert_all_equal(got, run(distort, columns))
