import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support.batches import noise
from tests.support.geometry import call, describe, samples
from tests.support.pipelines import apply, arrays, assert_same_as_dali

WINDOWS = [
    {},
    {"crop": (9, 20)},
    {"crop": (9.9, 0)},
    {"crop": (9, 20), "rounding": "truncate"},
    {"crop": (1, 1), "crop_pos_x": 1.0, "crop_pos_y": 0.0},
    {"crop": np.float32([[1, 2], [30, 17], [10, 25]]), "crop_pos_y": np.float32([0.1, 0.7, 0.3])},
    {"crop_h": np.float32([40, 3, 8]), "crop_w": 18, "crop_pos_x": 0.3},
    {"crop": (50, 30), "out_of_bounds_policy": "trim_to_shape"},
    {"crop": (50, 30), "out_of_bounds_policy": "pad"},
    {"crop": (50, 30), "out_of_bounds_policy": "pad", "fill_values": 7.0, "rounding": "truncate"},
    {"crop": (50, 30), "out_of_bounds_policy": "pad", "fill_values": [1, 2, 3], "crop_pos_x": 0.2},
]
NORMALISED = {"mean": [120, 110, 100], "std": [58, 57, 59]}
MIRROR = np.int32([1, 0, 1])


@pytest.mark.dali
@pytest.mark.parametrize("layout", ["HWC", "CHW"])
@pytest.mark.parametrize("window", WINDOWS, ids=describe)
def test_windows_are_dalis(window, layout):
    assert_same_as_dali(call("crop", **window), samples(layout), layout)
    assert_same_as_dali(
        call("crop_mirror_normalize", mirror=MIRROR, **window, **NORMALISED), samples(layout), layout
    )


@pytest.mark.dali
@pytest.mark.parametrize("policy", ["edge", "clamp", "reflect", "reflect_101", "wrap"])
def test_borders_are_dalis(policy):
    assert_same_as_dali(call("crop", crop=(50, 90), out_of_bounds_policy=policy), samples(), "HWC")


@pytest.mark.dali
@pytest.mark.parametrize("layout", ["FHWC", "FCHW", "CFHW", "DHWC", "CDHW", "FDHWC", "FCDHW", "CFDHW"])
def test_volumes_and_sequences_are_dalis(layout):
    for window in ({"crop": (8, 20)}, {"crop_d": 1, "crop_h": 8, "crop_w": 20, "crop_pos_z": 0.8}):
        if len(layout) < 5:  # DALI's crop stops at four axes
            assert_same_as_dali(call("crop", **window), samples(layout), layout)
        for wanted in ("", layout[::-1]):
            operation = call(
                "crop_mirror_normalize", output_layout=wanted, mirror=MIRROR, **window, **NORMALISED
            )
            assert_same_as_dali(operation, samples(layout), layout)


@pytest.mark.dali
@pytest.mark.parametrize("layout", ["HWC", "DHWC"])
def test_samples_without_a_layout_get_dalis(layout):
    assert_same_as_dali(call("crop", crop=(5, 5)), samples(layout))


@pytest.mark.dali
@pytest.mark.parametrize(
    "source, target", [("uint8", "FLOAT"), ("float32", "UINT8"), ("int16", "FLOAT16"), ("int64", None)]
)
def test_crop_converts_types_as_dali_does(source, target):
    arguments = {"dtype": f"types.{target}"} if target else {}
    operation = call("crop", crop=(20, 20), out_of_bounds_policy="pad", fill_values=3.7, **arguments)
    assert_same_as_dali(operation, samples(dtype=source), "HWC")


@pytest.mark.dali
@pytest.mark.parametrize(
    "source, target",
    [("uint8", "FLOAT16"), ("uint8", "UINT8"), ("uint8", "INT8")]
    + [
        pytest.param(source, "FLOAT", marks=pytest.mark.slow)
        for source in ("int16", "uint16", "int32", "float16", "float32")
    ],
)
def test_normalised_types_are_dalis(source, target):
    operation = call("crop_mirror_normalize", dtype=f"types.{target}", scale=64.0, shift=10.0, **NORMALISED)
    assert_same_as_dali(operation, samples(dtype=source), "HWC")


@pytest.mark.dali
@pytest.mark.parametrize(
    "arguments",
    [
        {"mean": 128.0, "std": [1, 2, 3]},
        {"mean": np.float32([[1, 2, 3], [4, 5, 6], [7, 8, 9]]), "std": 3.0},
        {"std": np.float32([2, 3, 4]), "output_layout": "HWC"},
        {"pad_output": True, "fill_values": 5.0, **NORMALISED},
        {"pad_output": True, "output_layout": "HWC", "dtype": "types.FLOAT16", "mirror": 1, **NORMALISED},
        {"pad_output": True, "out_of_bounds_policy": "pad", "fill_values": 5.0},
        {"pad_output": True, "out_of_bounds_policy": "pad", "fill_values": [1, 2, 3, 4], "crop": (30, 31)},
        {
            "pad_output": True,
            "out_of_bounds_policy": "pad",
            "fill_values": [1, 2, 3],
            "crop": (99, 99),
            **NORMALISED,
        },
    ],
    ids=describe,
)
def test_normalisation_and_padded_channels_are_dalis(arguments):
    assert_same_as_dali(call("crop_mirror_normalize", **arguments), samples(), "HWC")


@pytest.mark.dali
def test_any_number_of_channels_is_padded_as_dali_does():
    images = [noise((4, 20, channels)) for channels in (1, 2, 3, 5)]
    for batch in [images, *([image] for image in images)]:
        assert_same_as_dali(call("crop_mirror_normalize", pad_output=True, mean=3.0), batch, "HWC")


def test_empty_and_single_pixel_images_pass():
    images = [noise(shape) for shape in [(0, 5, 3), (1, 1, 3), (4, 0, 3)]]
    for got, image in zip(
        arrays(apply(call("crop_mirror_normalize", mirror=1, mean=1.0), images)), images, strict=True
    ):
        assert_array_equal(got, image.transpose(2, 0, 1) - np.float32(1), strict=True)
    padded = arrays(apply(call("crop", crop=(3, 3), out_of_bounds_policy="pad", fill_values=300), images))
    assert (padded[0] == 255).all() and (padded[1][1, 1] == images[1]).all()


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"crop": (20, 20)}, r"sample 2.*\(20, 20, 3\).*\(10, 25, 3\).*out_of_bounds_policy"),
        ({"crop": 5}, "not of length 1"),
        ({"crop": (5, 5), "crop_h": 5}, "not both"),
        ({"crop_w": 5}, "must both be given"),
        (
            {"crop": (5, 5), "crop_pos_y": np.float32([0, 1.5, 1])},
            "sample 1.*crop_pos_y must be from 0 to 1, not 1.5",
        ),
        ({"out_of_bounds_policy": "grow"}, "'trim_to_shape'"),
        ({"crop": (99, 99), "out_of_bounds_policy": "pad", "fill_values": [1, 2]}, "2 fill_values for 3"),
        ({"crop": (1e6, 1e6), "out_of_bounds_policy": "pad"}, "max_pixels"),
        ({"mean": [1, 2]}, "hold 2 values"),
        ({"mean": [1, 2, 3], "std": [1, 2]}, "std 2"),
        ({"output_layout": "FCHW"}, "not a permutation"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        apply(call("crop_mirror_normalize", **arguments), samples())


@pytest.mark.parametrize("axis", "FC")
def test_padding_cannot_add_frames_or_channels_without_limit(axis):
    grown = call("slice", start=0, shape=10**9, axis_names=axis, out_of_bounds_policy="pad")
    with pytest.raises(ValueError, match="max_pixels"):
        apply(grown, samples("FHWC"), "FHWC")


@pytest.mark.dali
def test_an_empty_mean_or_std_is_left_out():
    assert_same_as_dali(call("crop_mirror_normalize", mean=[], std=[]), samples(), "HWC")


def test_an_empty_axis_does_not_hide_an_oversized_window():
    hollow = call("slice", shape=[10**9, 10**9, 0], axis_names="HWC", out_of_bounds_policy="wrap")
    with pytest.raises(ValueError, match="max_pixels"):
        apply(hollow, samples(), "HWC")
