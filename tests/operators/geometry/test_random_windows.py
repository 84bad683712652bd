import numpy as np
import pytest
from scipy import stats

import feedline
from feedline import fn
from tests.support.pipelines import apply, dali

REGION = {"roi_start": [2, 1, 6], "crop_shape": [5, 3, 4]}


@pytest.mark.dali
def test_crop_windows_are_distributed_as_dalis():
    def windows(library):
        options = {"random_area": [0.3, 0.9], "random_aspect_ratio": [0.5, 3.0], "num_attempts": 50}
        shapes = [np.int64([200, 300, 3])] * 1500
        outputs = apply(
            lambda lib, x: tuple(lib.fn.random_crop_generator(x, **options)), shapes, None, library
        )
        return np.concatenate([output.as_array() for output in outputs], axis=1)

    ours, theirs = windows(feedline), windows(dali())
    assert ours.dtype == theirs.dtype and (ours[:, :2] + ours[:, 2:] <= [200, 300]).all()
    assert stats.ks_2samp(ours, theirs).pvalue.min() > 1e-4


def test_a_window_holds_as_much_of_the_region_as_it_can():
    def graph(_, x):
        return (
            fn.roi_random_crop(roi_end=[4, 7, 7], **REGION),
            fn.roi_random_crop(roi_shape=[2, 6, 1], in_shape=x.shape(), **REGION),
            fn.roi_random_crop(x, roi_end=[4, 7, 7], **REGION),
        )

    free, bounded = [(-1, 2), (1, 4), (3, 6)], [(0, 2), (1, 4), (3, 4)]
    for batch, ranges in zip(
        apply(graph, [np.zeros((9, 7, 8), bool)] * 600), [free, bounded, bounded], strict=True
    ):
        for starts, (low, high) in zip(batch.as_array().T, ranges, strict=True):
            values, counts = np.unique(starts, return_counts=True)
            assert starts.dtype == np.int64 and values.tolist() == list(range(low, high + 1))
            assert stats.chisquare(counts).pvalue > 1e-4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either roi_end or roi_shape"),
        ({"roi_end": [9, 9]}, "roi_end has 2 axes"),
        ({"roi_end": [1, 9, 9]}, "ends before it starts"),
        ({"roi_end": [4, 7, 7], "in_shape": [4, 9, 9]}, "crop_shape .* exceeds"),
        ({"roi_end": [4, 7, 7], "in_shape": [9, 6, 9]}, "out of bounds"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=f"roi_random_crop.*{message}"):
        apply(lambda *_: fn.roi_random_crop(**REGION, **options), [np.zeros(1)])
