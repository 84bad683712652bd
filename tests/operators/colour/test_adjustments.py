import numpy as np
import pytest

from feedline import fn, types
from tests.support.geometry import call, describe
from tests.support.pipelines import apply, assert_same_as_dali
from tests.support.pixels import assert_all_close, assert_all_equal, empty_images, images, per_frame, run

FACTORS = np.float32([0.9, 1.7, 0, 1.1])
ANGLES = np.float32([-18, 400, 90, 7])
LEVELS = [
    ("brightness", {}),
    ("brightness", {"brightness": FACTORS, "brightness_shift": -0.1}),
    ("contrast", {"contrast": 0.9}),
    ("contrast", {"contrast": FACTORS, "contrast_center": FACTORS * 100}),
    ("brightness_contrast", {"brightness": 1.2, "brightness_shift": FACTORS / 9, "contrast": FACTORS}),
    ("brightness_contrast", {"contrast": -1.0, "contrast_center": 99.0}),
]
TWISTS = [
    ("color_twist", {"hue": ANGLES, "saturation": FACTORS, "contrast": FACTORS[::-1], "brightness": 1.1}),
    ("color_twist", {"brightness": FACTORS, "image_type": "types.RGB"}),
    ("hsv", {"hue": 33.0, "saturation": 0.4, "value": FACTORS}),
    ("hue", {"hue": ANGLES, "image_type": "types.RGB"}),
    ("saturation", {"saturation": FACTORS, "image_type": "types.RGB"}),
]


@pytest.mark.dali
@pytest.mark.parametrize(("name", "arguments"), LEVELS + TWISTS, ids=describe)
def test_adjustments_are_dalis(name, arguments):
    bound = int(name in dict(TWISTS))
    for layout in ("HWC", "FHWC", "DHWC"):
        assert_same_as_dali(call(name, **arguments), images(layout), layout, bound)
    assert_same_as_dali(call(name, **arguments), images("FHWC"), None, bound)
    assert_same_as_dali(call(name, **arguments, dtype="types.FLOAT"), images(), "HWC", bound * 1e-3)


@pytest.mark.dali
@pytest.mark.parametrize(
    ("source", "target"), [(np.int16, "INT16"), (np.int32, "UINT8"), (np.float32, "INT32")]
)
def test_brightness_and_contrast_of_other_types_are_dalis(source, target):
    operation = call("brightness_contrast", contrast=FACTORS, brightness_shift=0.01, dtype=f"types.{target}")
    assert_same_as_dali(operation, images(dtype=source, channels=5), "HWC")


@pytest.mark.dali
@pytest.mark.parametrize(("dtype", "bound"), [(np.int16, 1), (np.float16, 0.5)])
def test_twists_of_other_types_are_dalis(dtype, bound):
    assert_same_as_dali(call("color_twist", **TWISTS[0][1]), images(dtype=dtype), "HWC", bound)


@pytest.mark.dali
def test_hsv_gives_bytes_whatever_it_gets():
    assert_same_as_dali(call("hsv", value=0.7), images(dtype=np.float32), "HWC", 1)


@pytest.mark.dali
def test_each_frame_may_have_its_own_factor():
    clips = images("FHWC")
    factors = [np.linspace(0.5, 1.5, len(clip), dtype=np.float32) for clip in clips]
    for name in ("brightness", "saturation"):

        def operation(library, node, name=name):
            return getattr(library.fn, name)(node, **{name: per_frame(library, factors)})

        for layout in ("FHWC", None):
            assert_same_as_dali(operation, clips, layout, 1)


def test_a_twist_without_arguments_changes_nothing():
    for batch in (images(), empty_images()):
        assert_all_equal(run(call("color_twist"), batch), batch)
        assert_all_equal(run(call("brightness"), batch), batch)


def test_bgr_images_change_as_their_rgb_twins_do():
    twins = run(call("hue", hue=40.0), [image[..., ::-1] for image in images()])
    got = run(call("hue", hue=40.0, image_type=types.BGR), images())
    assert_all_close(got, [twin[..., ::-1] for twin in twins], 1)


@pytest.mark.parametrize("window", [np.s_[3:9, 2:20], np.s_[:, 1:, 1:], np.s_[::-1, :, :1]])
def test_a_window_of_a_chain_equals_that_of_its_whole_result(window):
    def chain(node):
        node = fn.contrast(fn.hue(fn.flip(node), hue=20), contrast=1.3)
        node = fn.lookup_table(node, keys=list(range(256)), values=list(range(256))[::-1], dtype=types.UINT8)
        grey = fn.color_space_conversion(node, image_type=types.RGB, output_type=types.GRAY)
        return fn.color_space_conversion(grey, image_type=types.GRAY, output_type=types.YCbCr)

    whole = run(lambda _, node: chain(node), images()[:3])
    assert_all_equal(run(lambda _, node: chain(node)[window], images()[:3]), [each[window] for each in whole])


@pytest.mark.parametrize(
    ("operation", "batch", "layout", "message"),
    [
        (call("hue"), images(channels=1), "HWC", r"fn.hue: sample 0: the number of channels must be 3"),
        (call("hue", image_type=types.GRAY), images(), "HWC", "image_type must be RGB or BGR"),
        (call("brightness"), images("CHW"), "CHW", "fn.brightness: the input has the layout 'CHW'"),
        (call("contrast", dtype=types.BOOL), images(), "HWC", "dtype must be of an integer or float type"),
    ],
)
def test_mistakes_are_named(operation, batch, layout, message):
    with pytest.raises(RuntimeError, match=message):
        apply(operation, batch, layout)
