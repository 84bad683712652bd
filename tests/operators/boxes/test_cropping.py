import numpy as np
import pytest
from scipy.stats import ks_2samp

import feedline
from tests.support.geometry import describe
from tests.support.pipelines import arrays, dali
from tests.support.warps import Node, floats, ints, outputs, run, some_boxes

CORNERS = floats([[[0, 0, 0.1, 0.1], [0.9, 0.9, 1, 1]]] * 2)
FREE = {"scaling": [0.3, 1], "aspect_ratio": [0.5, 2]}
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def assert_alike(ours, theirs):
    """Each column has one distribution in both."""
    for a, b in zip(ours.T, theirs.T, strict=True):
        assert ks_2samp(a.round(4), b.round(4), method="asymp").pvalue > 1e-4


@pytest.mark.dali
@pytest.mark.parametrize(
    "rank, arguments",
    [
        (2, {"scaling": [0.3, 1]}),
        (2, {**FREE, "thresholds": [0, 0.1, 0.3, 0.9]}),
        (2, {**FREE, "thresholds": [0.1, 0.3], "num_attempts": 20, "all_boxes_above_threshold": False}),
        (
            2,
            {
                **FREE,
                "thresholds": [0.3],
                "threshold_type": "overlap",
                "bbox_prune_threshold": 0.7,
                "num_attempts": 5,
            },
        ),
        (2, {**FREE, "input_shape": [100, 250], "shape_layout": "HW", "allow_no_crop": False}),
        (2, {"scaling": [0.2, 0.6], "aspect_ratio": [2, 2], "input_shape": [300, 200]}),
        (2, {"crop_shape": [30, 90], "input_shape": [100, 80], "bbox_prune_threshold": 0.0}),
        (2, {**FREE, "thresholds": [1], "total_num_attempts": 1, "quiet": True, "aspect_ratio": [0.1, 9]}),
        (3, FREE),
        (3, {"scaling": [0.3, 1], "aspect_ratio": [2, 2, 0.5, 2, 0.5, 2], "allow_no_crop": False}),
        (3, {"crop_shape": [30, 50, 20], "input_shape": [100, 80, 30], "shape_layout": "DHW"}),
    ],
    ids=describe,
)
def test_windows_are_distributed_as_in_dali(rank, arguments):
    boxes, _ = some_boxes([0, 1, 2, 3] * 250, rank)

    def windows(library):
        anchors, shapes, kept = outputs("random_bbox_crop", boxes, library=library, **arguments)
        return np.column_stack([anchors.as_array(), shapes.as_array(), [shape[0] for shape in kept.shape()]])

    assert_alike(windows(feedline), windows(dali()))


@pytest.mark.parametrize(
    "rank, arguments",
    [
        (2, FREE),
        (2, {**FREE, "ltrb": False, "bbox_prune_threshold": 0.5}),
        (2, {"crop_shape": ints([[40, 120]] * 80), "input_shape": ints([[100, 100]] * 80)}),
        (3, {**FREE, "bbox_layout": "zyxDHW", "thresholds": [0.2], "threshold_type": "overlap"}),
    ],
    ids=describe,
)
def test_boxes_and_labels_follow_the_window(rank, arguments):
    boxes, labels = some_boxes([3, 0, 1, 5] * 20, rank)

    def encoded(corners):
        low, high = np.split(corners, 2, axis=1)
        step = -1 if rank == 3 else 1
        has_sizes = "ltrb" in arguments or "bbox_layout" in arguments
        return np.hstack([low[:, ::step], (high - low * has_sizes)[:, ::step]])

    given = floats(map(encoded, boxes.samples))
    results = run("random_bbox_crop", given, labels, output_bbox_indices=True, **arguments)
    for corners, anchor, shape, kept, kept_labels, indices in zip(boxes.samples, *results, strict=True):
        unit = 100 if "crop_shape" in arguments else 1
        low, high = np.split((corners * unit - np.tile(anchor, 2)) / np.tile(shape, 2), 2, axis=1)
        share = (high.clip(0, 1) - low.clip(0, 1)).prod(axis=1) / (high - low).prod(axis=1)
        stays = (
            share >= 0.5 if "bbox_prune_threshold" in arguments else (np.abs(low + high - 1) < 1).all(axis=1)
        )
        assert indices.tolist() == np.flatnonzero(stays).tolist() == (kept_labels - 10).tolist()
        assert (stays.any() or not len(corners)) and (share >= min(arguments.get("thresholds", [0]))).all()
        np.testing.assert_allclose(kept, encoded(np.hstack([low, high]).clip(0, 1)[stays]), atol=1e-5)


@pytest.mark.parametrize("quiet", [False, True])
@pytest.mark.parametrize("arguments", [{"thresholds": [0.9]}, {"aspect_ratio": [3, 4]}], ids=describe)
def test_a_hopeless_search_ends_with_a_window(arguments, quiet, caplog):
    anchors, shapes, _ = run(
        "random_bbox_crop", CORNERS, scaling=[0.3, 0.5], allow_no_crop=False, quiet=quiet, **arguments
    )
    assert np.min(anchors) >= 0 and np.min(shapes) >= 0.3 and np.add(anchors, shapes).max() <= 1
    assert ("no good window in 100000 attempts" in caplog.text) != quiet


def test_a_fixed_ratio_of_pixels_fits_the_image():
    options = {"scaling": [0.5, 1], "input_shape": [400, 100], "allow_no_crop": False}
    _, shapes, _ = run("random_bbox_crop", floats([np.empty((0, 4))] * 9), **options)
    np.testing.assert_allclose(shapes, [[0.25, 1]] * 9)


@pytest.mark.dali
def test_ssd_crops_are_distributed_as_in_dali():
    boxes, labels = some_boxes([0, 1, 2, 3] * 250)
    places = Node([np.moveaxis(np.mgrid[:40, :50], 0, 2).astype(np.uint8)] * 1000, "HWC")

    def crops(library):
        images, kept, _ = map(
            arrays, outputs("ssd_random_crop", places, boxes, labels, library=library, num_attempts=3)
        )
        return np.array([[*a[0, 0], *a.shape, len(b), b.sum()] for a, b in zip(images, kept, strict=True)])

    assert_alike(crops(feedline), crops(dali()))


@pytest.mark.parametrize(
    "boxes, arguments, message",
    [
        (floats([[[0, 0, 2, 1]]]), {}, "must lie within 0 and 1"),
        (floats([[[0, 0, np.nan, 1]]]), {}, "must lie within 0 and 1"),
        (CORNERS, {"bbox_layout": "xyzXYZ"}, "6 coordinates each"),
        (CORNERS, {"bbox_layout": "xyXY", "ltrb": True}, "ltrb is the old way"),
        (CORNERS, {"crop_shape": [1, 1]}, "crop_shape needs input_shape"),
        (CORNERS, {"thresholds": [2]}, "thresholds must be"),
        (CORNERS, {"thresholds": []}, "thresholds must be"),
        (CORNERS, {"scaling": [1, 0.5]}, "scaling must be"),
        (CORNERS, {"aspect_ratio": [0, 1]}, "aspect_ratio must be"),
        (CORNERS, {"num_attempts": 0}, "num_attempts must be"),
        (CORNERS, {"total_num_attempts": 0}, "total_num_attempts must be"),
        (CORNERS, {"bbox_prune_threshold": 2}, "bbox_prune_threshold must be"),
    ],
)
def test_bad_arguments_are_named(boxes, arguments, message):
    with pytest.raises(RuntimeError, match=f"fn.random_bbox_crop.*{message}"):
        run("random_bbox_crop", boxes, **arguments)


def test_the_frames_of_a_sequence_share_an_ssd_crop():
    videos = np.random.default_rng(0).integers(0, 256, (4, 2, 20, 30, 3), np.uint8)
    whole, *frames = (
        run("ssd_random_crop", data, *some_boxes(), seed=1)[0]
        for data in (Node(videos, "FHWC"), Node(videos[:, 0], "HWC"), Node(videos[:, 1], "HWC"))
    )
    assert any(video.shape != videos[0].shape for video in whole)
    for video, *own in zip(whole, *frames, strict=True):
        np.testing.assert_array_equal(video, own)
