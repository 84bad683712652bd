import numpy as np
import pytest

from tests.support.geometry import describe
from tests.support.warps import Node, assert_as_dali, assert_close, floats, ints, run, some_boxes

BOXES, LABELS = some_boxes()
FLAGS, OTHER_FLAGS, SHARES = ints([1, 1, 0, 1]), ints([0, 1, 1, 2]), floats([0, 0.2, 0.9, 1])
SHAPES = ints([[50, 100], [7, 8], [301, 200], [64, 63]])


@pytest.mark.dali
@pytest.mark.parametrize("ltrb", [False, True])
@pytest.mark.parametrize(
    "name, arguments",
    [
        ("bb_flip", {}),
        ("bb_flip", {"horizontal": FLAGS, "vertical": OTHER_FLAGS}),
        ("bb_flip", {"horizontal": 0, "vertical": 1}),
        ("bbox_paste", {"ratio": 2.5}),
        ("bbox_paste", {"ratio": floats([1, 2, 3.3, 4]), "paste_x": SHARES, "paste_y": 0.1}),
    ],
    ids=describe,
)
def test_flipping_and_pasting_are_dalis(name, arguments, ltrb):
    for boxes in (BOXES, floats([each.ravel() for each in BOXES.samples]), some_boxes([2] * 4)[0]):
        assert_as_dali(name, boxes, ltrb=ltrb, atol=2e-7, **arguments)


def test_pasted_boxes_stay_on_the_canvas():
    ratios = floats(np.linspace(1, 9, 200))
    assert np.max(run("bbox_paste", floats([[[0, 0, 1, 1]]] * 200), ratio=ratios, paste_x=1, ltrb=True)) == 1


@pytest.mark.dali
@pytest.mark.parametrize(
    "rank, arguments",
    [
        (1, {}),
        (2, {"layout": "yx", "flip_y": FLAGS, "center_x": SHARES, "center_y": 3}),
        (3, {"flip_x": FLAGS, "flip_z": OTHER_FLAGS, "center_z": SHARES}),
        (3, {"layout": "zxy", "flip_x": 0, "flip_y": 1}),
    ],
    ids=describe,
)
def test_flipping_points_is_dalis(rank, arguments):
    assert_as_dali("coord_flip", floats([each[:, :rank] for each in BOXES.samples]), **arguments)


@pytest.mark.dali
@pytest.mark.parametrize("mode", ["expand", "fixed", "halfway"])
@pytest.mark.parametrize(
    "arguments",
    [
        {"angle": 30},
        {"angle": floats([-100, 3, 170, 230]), "bbox_layout": "xyWH"},
        {"angle": floats([44, 90, 136, -46])},
        {"angle": 60, "keep_size": True, "remove_threshold": 0.8},
        {"angle": -20, "size": [30, 40]},
        {"angle": 10, "size": floats([[30, 40]] * 4), "remove_threshold": 0.0, "shape_layout": "WH"},
        {"angle": 200, "keep_size": True, "remove_threshold": 0.999},
    ],
    ids=describe,
)
def test_rotation_is_dalis(arguments, mode):
    boxes, labels = some_boxes([5, 1, 9, 9])
    options = {"input_shape": SHAPES, "mode": mode, **arguments}
    assert_as_dali("bbox_rotate", boxes, labels, atol=1e-5, **options)
    assert_as_dali(
        "bbox_rotate",
        floats([each * 7 for each in boxes.samples]),
        bbox_normalized=False,
        atol=1e-4,
        **options,
    )


def test_a_rotated_box_holds_its_rotated_pixels():
    image, angles = np.zeros((60, 90, 3), np.uint8), floats([0, 25, 90, -130])
    image[10:30, 20:70] = 255
    options = {"angle": angles, "input_shape": image.shape, "bbox_normalized": False}
    boxes = run("bbox_rotate", floats([[[20, 10, 70, 30]]] * 4), **options)
    places = [np.argwhere(each[..., 0].T > 60) for each in run("rotate", Node([image] * 4), angle=angles)]
    assert_close(boxes, [np.float32([[*each.min(axis=0), *each.max(axis=0) + 1]]) for each in places], atol=1)


@pytest.mark.parametrize(
    "name, inputs, arguments, message",
    [
        ("bb_flip", [floats([np.ones((4, 3))])], {}, "4 coordinates each"),
        ("bb_flip", [floats([np.ones(7)])], {}, "4 coordinates each"),
        ("bb_flip", [ints([np.ones(4)])], {}, "float32, not int32"),
        ("bbox_paste", [BOXES], {"ratio": 0}, "ratio must be positive"),
        ("coord_flip", [BOXES], {}, "1 to 3 coordinates"),
        ("coord_flip", [floats([np.eye(2)])], {"layout": "xx"}, "layout must hold"),
        ("bbox_rotate", [BOXES], {"angle": 1, "input_shape": [5]}, "input_shape must hold"),
        ("bbox_rotate", [BOXES], {"angle": 1, "input_shape": [5, 0]}, "input_shape must be positive"),
        (
            "bbox_rotate",
            [BOXES],
            {"angle": 1, "input_shape": [5, 5], "shape_layout": "HC"},
            "shape_layout must",
        ),
        (
            "bbox_rotate",
            [BOXES],
            {"angle": 1, "input_shape": [5, 5], "bbox_layout": "xyXH"},
            "bbox_layout must",
        ),
        (
            "bbox_rotate",
            [BOXES],
            {"angle": 1, "input_shape": [5, 5], "remove_threshold": 2},
            "remove_threshold",
        ),
        (
            "bbox_rotate",
            [BOXES],
            {"angle": 1, "input_shape": [5, 5], "size": [5, 5], "keep_size": True},
            "not both",
        ),
        (
            "bbox_rotate",
            [BOXES, ints([[1]] * 4)],
            {"angle": 1, "input_shape": [5, 5]},
            "1 labels for 3 boxes",
        ),
    ],
)
def test_bad_arguments_are_named(name, inputs, arguments, message):
    with pytest.raises(RuntimeError, match=f"fn.{name}.*{message}"):
        run(name, *inputs, **arguments)
