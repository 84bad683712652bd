"""Random windows, seen through a decoder, since that returns them unscaled."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy import stats

import feedline
from tests.support.geometry import call, describe
from tests.support.pipelines import apply, arrays, dali


def windows(height, width, count=1000, library=feedline, **arguments):
    """Rows of top, left, height and width, read off a picture whose colours are its coordinates."""
    file, (y, x) = io.BytesIO(), np.indices((height, width), np.uint8)
    Image.fromarray(np.stack([y, x, x], axis=-1)).save(file, "BMP")
    files = [np.frombuffer(file.getvalue(), np.uint8)] * count
    crops = arrays(apply(call("decoders.image_random_crop", **arguments), files, library=library))
    return np.array([[*crop[0, 0, :2].tolist(), *crop.shape[:2]] for crop in crops])


@pytest.mark.dali
@pytest.mark.slow
@pytest.mark.parametrize(
    "size, arguments",
    [
        ((60, 80), {}),
        ((30, 120), {"num_attempts": 2}),
        ((90, 50), {"random_area": [0.5, 0.9], "random_aspect_ratio": [0.9, 3], "num_attempts": 100}),
        ((4, 5), {}),
    ],
    ids=describe,
)
def test_windows_are_distributed_as_dalis(size, arguments):
    ours, theirs = (windows(*size, library=library, **arguments) for library in (feedline, dali()))
    for a, b in zip(
        [*ours.T, ours[:, 3] / ours[:, 2]], [*theirs.T, theirs[:, 3] / theirs[:, 2]], strict=True
    ):
        assert stats.ks_2samp(a, b, method="asymp").pvalue > 0.001


@pytest.mark.dali
@pytest.mark.parametrize("size", [(3, 200), (200, 3), (1, 1), (40, 60)])
def test_the_fallback_is_dalis(size):
    arguments = {"count": 2, "random_area": [0.3, 0.5], "num_attempts": 0}
    ours, theirs = (windows(*size, library=library, **arguments) for library in (feedline, dali()))
    assert ours[:, 2:].tolist() == theirs[:, 2:].tolist()


def test_windows_keep_to_their_ranges_and_reach_every_edge():
    top, left, height, width = windows(50, 60, 400, random_area=[0.2, 0.4], random_aspect_ratio=[0.5, 2]).T
    area, ratio = height * width / 3000, width / height
    assert 0.19 < area.min() < 0.21 and 0.39 < area.max() < 0.42
    assert 0.5 <= ratio.min() < 0.55 and 1.9 < ratio.max() <= 2 and abs(np.log(ratio).mean()) < 0.07
    assert (top.min(), left.min(), (top + height).max(), (left + width).max()) == (0, 0, 50, 60)


def test_a_window_does_not_depend_on_the_rest_of_its_batch():
    arguments = {"random_area": [0.3, 1.0], "num_attempts": 100}
    assert windows(20, 70, 2, **arguments).tolist() == windows(20, 70, 60, **arguments)[:2].tolist()


def test_attempts_past_the_limit_are_refused_before_their_numbers_are_drawn():
    with pytest.raises(ValueError, match="num_attempts must be at most 10000, not 2000000000"):
        windows(20, 70, 2, random_area=[1, 1], num_attempts=2_000_000_000)
