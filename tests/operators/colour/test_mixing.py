import numpy as np
import pytest
from scipy import stats

from feedline import fn
from tests.support.batches import noise
from tests.support.pipelines import apply, feed

COUNT = 500
LABELS = np.arange(COUNT, dtype=np.int32)[:, None] % 5


def mixed(function, images, layout, labels=LABELS, **options):
    results, labels = apply(lambda _, x: tuple(function(x, feed(labels), **options)), images, layout)
    assert results.layout() == layout and results.as_array().dtype == images.dtype
    return results.as_array(), labels.as_array()


def own_shares(labels):
    np.testing.assert_allclose(labels.sum(axis=1), 1, atol=1e-6)
    own, other = (np.take_along_axis(labels, each, 1)[:, 0] for each in (LABELS, np.roll(LABELS, 1)))
    np.testing.assert_allclose(own + other, 1, atol=1e-6)
    return own


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_mix_up_blends_images_and_labels_alike(dtype):
    images = noise((COUNT, 10, 12, 3), dtype)
    results, labels = mixed(fn.mix_up, images, "HWC", alpha=0.7, num_classes=5)
    shares = own_shares(labels)
    assert stats.kstest(shares, stats.beta(0.7, 0.7).cdf).pvalue > 1e-4
    shares = shares[:, None, None, None]
    want = images * shares + np.roll(images, 1, axis=0) * (1 - shares)
    np.testing.assert_allclose(results, want, atol=0.501 if dtype == np.uint8 else 1e-3)


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
def test_cut_mix_weighs_labels_by_the_box(layout):
    images = np.broadcast_to(LABELS[..., None, None], (COUNT, 20, 24, 30)).astype(np.uint8)
    results, labels = mixed(fn.cut_mix, images, layout, alpha=2.0, num_classes=5, probability=0.9)
    foreign = results != images
    assert (results == np.roll(images, 1, axis=0))[foreign].all()
    np.testing.assert_allclose(1 - own_shares(labels), foreign.mean(axis=(1, 2, 3)), atol=1e-6)
    planes = foreign.all(axis=1 + layout.index("C"))
    assert (planes == planes.any(axis=2)[:, :, None] & planes.any(axis=1)[:, None]).all()
    assert 0.05 < 1 - planes.any(axis=(1, 2)).mean() < 0.17 and 0.24 < foreign.mean() < 0.33


def test_soft_labels_and_a_chance_of_no_mixing():
    images = noise((COUNT, 2, 2))
    results, labels = mixed(fn.mix_up, images, "HW", np.eye(5)[LABELS[:, 0]], probability=0.25)
    untouched = own_shares(labels) == 1
    assert 0.68 < untouched.mean() < 0.82 and (results == images)[untouched].all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give num_classes"),
        ({"num_classes": 3}, "label 3 is out of range"),
        ({"alpha": 0}, "alpha must be"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=f"mix_up.*{message}"):
        mixed(fn.mix_up, noise((COUNT, 2, 2)), "HW", **options)
