from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from scipy import ndimage, stats

from feedline import fn
from feedline._kernels.blobs import find_blobs
from tests.support.pipelines import apply, assert_same_as_dali, feed

# Three objects of class 1, and one each of 2 and 3.
MASK = np.int16([[1, 1, 0, 1, 0, 2], [1, 1, 0, 0, 0, 2], [0, 0, 3, 1, 1, 1]])
BIG, DOT, ROW, TWO, THREE = (0, 0, 2, 2), (0, 3, 1, 4), (2, 3, 3, 6), (0, 5, 2, 6), (2, 2, 3, 3)
WHOLE = (0, 0, 3, 6)


def assert_drawn(batch, weights):
    counts = Counter(map(tuple, batch.as_array().tolist()))
    assert counts.keys() == weights.keys()
    expected = np.array(list(weights.values())) * len(batch) / sum(weights.values())
    assert len(weights) == 1 or stats.chisquare([counts[key] for key in weights], expected).pvalue > 1e-4


@given(
    array_shapes(max_dims=4, min_side=0, max_side=11),
    st.sampled_from(["bool", "uint8", "int16", "uint32", "int64"]),
    st.sampled_from([0, 1, -1]),
    st.sampled_from([1, 9]),
)
def test_blobs_are_scipys(shape, dtype, background, stretch):
    mask = (np.random.default_rng(0).integers(0, 3, shape) ** 9).astype(dtype).repeat(stretch, -1)
    want = [
        (label, *(part.start for part in box), *(part.stop for part in box))
        for label in set(mask.ravel().tolist()) - {background}
        for box in ndimage.find_objects(ndimage.label(mask == label)[0])
    ]
    assert sorted(map(tuple, np.column_stack(find_blobs(mask, background)).tolist())) == sorted(want)


def test_more_runs_than_there_is_room_for_at_first():
    assert len(find_blobs(np.indices((300, 300)).sum(axis=0) % 2, -1)[0]) == 90_000


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, {BIG: 1, DOT: 1, ROW: 1, TWO: 3, THREE: 3}),
        ({"ignore_class": True}, {BIG: 1, DOT: 1, ROW: 1, TWO: 1, THREE: 1}),
        ({"ignore_class": True, "k_largest": 2}, {BIG: 1, ROW: 1}),
        ({"k_largest": 1, "cache_objects": True}, {BIG: 1, TWO: 1, THREE: 1}),
        ({"classes": [3, 7, 2], "class_weights": [1, 9, 3]}, {THREE: 1, TWO: 3}),
        ({"class_weights": [0, 1], "foreground_prob": 0.25}, {TWO: 1, WHOLE: 3}),
        ({"threshold": [2, 1]}, {BIG: 1, TWO: 1}),
        ({"threshold": 3}, {WHOLE: 1}),
    ],
)
def test_objects_are_drawn_as_asked(options, weights):
    assert_drawn(
        apply(lambda _, x: fn.segmentation.random_object_bbox(x, format="box", **options), [MASK] * 400),
        weights,
    )


@pytest.mark.dali
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32])
def test_boxes_that_leave_no_choice_are_dalis(dtype):
    def graph(library, x):
        classes = feed([np.int32([2]), np.int32([9, 3]), np.int32([1, 8])], None, library)
        cases = [
            {"classes": classes, "threshold": [1, 1], "k_largest": 1},
            {"classes": classes, "foreground_prob": 0.0, "format": "box"},
            {"classes": [-3, 0], "foreground_prob": 0.0},
            {"class_weights": [0.0, 1.0], "background": 1, "format": "start_end"},
        ]
        pick = library.fn.segmentation.random_object_bbox
        return tuple(node for case in cases for node in pick(x, output_class=True, **case))

    assert_same_as_dali(graph, [each.astype(dtype) for each in (MASK, MASK.T.copy(), np.zeros((1, 1)))])


def test_the_cache_tells_masks_apart_by_any_one_element():
    masks = list(np.eye(525, dtype=np.uint8).reshape(-1, 5, 105)) * 2
    got = apply(lambda _, x: fn.segmentation.random_object_bbox(x, cache_objects=True)[0], masks)
    assert got.as_array().tolist() == list(map(list, np.ndindex(5, 105))) * 2


@pytest.mark.parametrize("padding", [0, 3000], ids=["guessed", "searched"])
def test_pixels_are_drawn_evenly(padding):
    mask, pick = np.pad(MASK, [(0, 0), (0, padding)]), fn.segmentation.random_mask_pixel

    def graph(_, x):
        return (
            pick(x, foreground=1),
            pick(x, foreground=1, value=1),
            pick(x * 1.0, foreground=1, threshold=1.5),
        )

    for batch, allowed in zip(apply(graph, [mask] * 400), [mask > 0, mask == 1, mask > 1], strict=True):
        assert batch.as_array().dtype == np.int64
        assert_drawn(batch, dict.fromkeys(map(tuple, np.argwhere(allowed).tolist()), 1))


def test_without_a_foreground_any_pixel_will_do():
    pick = fn.segmentation.random_mask_pixel
    for batch in apply(lambda _, x: (pick(x), pick(x, foreground=1, value=1 << 20)), [MASK] * 400):
        assert_drawn(batch, dict.fromkeys(np.ndindex(MASK.shape), 1))


@pytest.mark.parametrize(
    ("name", "mask", "options", "message"),
    [
        ("random_mask_pixel", MASK[:0], {}, "empty"),
        ("random_mask_pixel", MASK, {"value": 1, "threshold": 1}, "not both"),
        ("random_mask_pixel", MASK / 2, {"value": 1}, "value is for masks of integers"),
        ("random_object_bbox", MASK / 2, {}, "integers or booleans"),
        ("random_object_bbox", MASK, {"classes": [1], "background": 1}, "is the background"),
        ("random_object_bbox", MASK, {"classes": [1], "class_weights": [1, 2]}, "2 class_weights for 1"),
        ("random_object_bbox", MASK, {"ignore_class": True, "output_class": True}, "output_class cannot"),
        ("random_object_bbox", MASK, {"k_largest": 0}, "k_largest"),
        ("random_object_bbox", MASK, {"threshold": [1, 2, 3]}, "threshold"),
    ],
)
def test_mistakes_are_named(name, mask, options, message):
    with pytest.raises(RuntimeError, match=f"{name}.*{message}"):
        apply(lambda _, x: getattr(fn.segmentation, name)(x, **options), [mask])
