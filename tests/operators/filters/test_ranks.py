from unittest import mock

import cv2
import numpy as np
import pytest
from scipy import ndimage

from feedline._tape.tape import Tape
from tests.support.geometry import call
from tests.support.pixels import assert_all_equal, empty_images, images, run

SIZES = np.int32([[3, 5], [1, 9], [7, 3], [3, 3]])


def signed(dtype):
    return [image - 100 if dtype == np.float32 else image for image in images(dtype=dtype)]


@pytest.mark.parametrize("border", ["constant", "replicate", "reflect", "reflect_101"])
@pytest.mark.parametrize(
    ("name", "dtype"), [("dilate", np.uint8), ("erode", np.uint8), ("erode", np.float32)]
)
def test_morphology_is_opencvs(name, dtype, border):
    sizes, anchors = SIZES + np.int32([1, 0]), np.int32([[-1, -1], [1, 8], [0, 1], [2, 0]])
    for iterations in (1, 2):
        operation = call(
            f"experimental.{name}", mask_size=sizes, anchor=anchors, iterations=iterations, border_mode=border
        )
        options = {"iterations": iterations, "borderType": getattr(cv2, f"BORDER_{border.upper()}")}
        wanted = [
            getattr(cv2, name)(image, np.ones(size[::-1], np.uint8), anchor=anchor.tolist(), **options)
            for image, size, anchor in zip(signed(dtype), sizes, anchors, strict=True)
        ]
        assert_all_equal(run(operation, signed(dtype)), wanted)


@pytest.mark.parametrize("layout", ["HW", "CHW", "FHWC", "FCHW"])
def test_every_layout_is_filtered_as_scipy_does(layout):
    batch, size = images(layout), [3 if axis in "HW" else 1 for axis in layout]
    wanted = [ndimage.maximum_filter(image, size, mode="wrap") for image in batch]
    assert_all_equal(run(call("experimental.dilate", border_mode="wrap"), batch, layout), wanted)
    wanted = [ndimage.median_filter(image, size, mode="nearest") for image in batch]
    assert_all_equal(run(call("experimental.median_blur"), batch, layout), wanted)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_medians_are_scipys(dtype):
    wanted = [
        ndimage.median_filter(image, (height, width, 1), mode="nearest")
        for image, (width, height) in zip(signed(dtype), SIZES, strict=True)
    ]
    assert_all_equal(run(call("experimental.median_blur", window_size=SIZES), signed(dtype)), wanted)


@pytest.mark.parametrize("name", ["dilate", "erode", "median_blur"])
def test_empty_images_pass(name):
    assert_all_equal(run(call(f"experimental.{name}"), empty_images()), empty_images())


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("dilate", {"mask_size": 0}),
        ("dilate", {"mask_size": 5000, "iterations": 2}),
        ("erode", {"anchor": [3, 0]}),
        ("erode", {"iterations": -1}),
        ("erode", {"iterations": 10**30}),
        ("erode", {"border_mode": "none"}),
        ("median_blur", {"window_size": [3, 4]}),
    ],
)
def test_mistakes_are_named(name, arguments):
    with pytest.raises(ValueError, match=f"{name}: {next(iter(arguments))} must"):
        run(call(f"experimental.{name}", **arguments), images())


def test_a_huge_window_takes_little_memory():
    image = images(channels=32)[0][:4, :4]
    with mock.patch.object(Tape, "scratch", autospec=True, side_effect=Tape.scratch) as scratch:
        (got,) = run(call("experimental.dilate", mask_size=4001), [image])
    assert max(each.args[1] for each in scratch.call_args_list) < 1 << 22
    assert (got == image.max(axis=(0, 1))).all()


@pytest.mark.parametrize("border", ["constant", "replicate", "reflect", "reflect_101"])
@pytest.mark.parametrize("anchor", [(0, 0), (2, 298), (150, 1)])
def test_a_window_far_wider_than_the_image_is_opencvs(border, anchor):
    operation = call("experimental.erode", mask_size=[301, 300], anchor=anchor, border_mode=border)
    options = {"anchor": anchor, "borderType": getattr(cv2, f"BORDER_{border.upper()}")}
    wanted = [cv2.erode(image, np.ones((300, 301), np.uint8), **options) for image in images()]
    assert_all_equal(run(operation, images()), wanted)
