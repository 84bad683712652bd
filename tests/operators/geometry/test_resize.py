import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image

from feedline import types
from tests.support.batches import noise
from tests.support.geometry import call, describe, samples
from tests.support.pipelines import apply, arrays, assert_same_as_dali

FILTERS = [f"types.INTERP_{name}" for name in ("NN", "LINEAR", "CUBIC", "LANCZOS3", "TRIANGULAR", "GAUSSIAN")]
SIZES = [
    {"size": [30, 40]},
    {"size": 33},
    {"size": [0, 40]},
    {"size": [0, 0]},
    {"size": [20.4, 31.5]},
    {"size": [20.4, 31.5], "subpixel_scale": False},
    {"size": [0.3, 100]},
    {"size": [-30, 40]},
    {"size": [30, -100.5]},
    {"size": np.float32([[5, 9], [100, 0], [17.5, -3]])},
    {"size": [30, 0], "mode": "stretch"},
    {"size": [30, 40], "mode": "not_larger"},
    {"size": [30, -40], "mode": "not_smaller"},
    {"size": [0, 40], "mode": "not_larger"},
    {"size": 50, "mode": "not_smaller", "max_size": 90},
    {"size": [50, 0], "max_size": [45, 70]},
    {"resize_x": 50},
    {"resize_y": np.float32([5, 60, 33.3])},
    {"resize_x": -20, "resize_y": 50},
    {"resize_shorter": 5},
    {"resize_shorter": np.float32([20, 30, 40]), "max_size": [60, 80]},
    {"resize_longer": 48},
    {"size": [20, 30], "roi_start": [2, 3.5], "roi_end": [9.25, 20]},
    {"size": [20, 30], "roi_start": [-9, 40], "roi_end": [90, -4]},
    {"size": [4, 5], "roi_start": [2.25, 2.25], "roi_end": [2.25, 2.25]},
    {"resize_shorter": 17, "roi_start": [0.9, 0.1], "roi_end": [0.2, 0.7], "roi_relative": True},
    {"size": 0, "roi_start": np.float32([[1, 2], [4, 3], [0, 0]]), "roi_end": [6, 14]},
    {"size": [9, 9], "save_attrs": True},
]


@pytest.mark.dali
@pytest.mark.parametrize("arguments", SIZES, ids=describe)
def test_sizes_and_regions_are_dalis(arguments):
    assert_same_as_dali(call("resize", **arguments), samples(), "HWC", atol=1)
    assert_same_as_dali(call("resize", dtype="types.FLOAT", **arguments), samples(), "HWC", atol=0.01)


@pytest.mark.dali
@pytest.mark.parametrize("antialias", [True, False])
@pytest.mark.parametrize("name", FILTERS)
def test_filters_are_dalis(name, antialias):
    for size in ([20, 31], [41, 67], [90, 7], [3, 200]):
        arguments = {"size": size, "interp_type": name, "antialias": antialias}
        assert_same_as_dali(call("resize", **arguments), samples(), "HWC", atol=int("NN" not in name))
        assert_same_as_dali(call("resize", dtype="types.FLOAT", **arguments), samples(), "HWC", atol=0.01)


@pytest.mark.dali
@pytest.mark.parametrize(
    "arguments",
    [
        {"min_filter": FILTERS[3], "mag_filter": FILTERS[2]},
        {"min_filter": FILTERS[0]},
        {"mag_filter": FILTERS[0], "interp_type": FILTERS[2]},
    ],
    ids=describe,
)
def test_filters_may_differ_by_direction(arguments):
    assert_same_as_dali(call("resize", size=[30, 41], **arguments), samples(), "HWC", atol=1)


@pytest.mark.dali
@pytest.mark.parametrize("channels", [1, 3, 5])
@pytest.mark.parametrize(
    "layout", ["HWC", "CHW", "FHWC", "FCHW", "CFHW", "DHWC", "CDHW", "FDHWC", "FCDHW", "CFDHW"]
)
def test_layouts_are_dalis(layout, channels):
    region = {"roi_start": [0.1, 0.9, 0.3], "roi_end": [0.8, 0.2, 0.6], "roi_relative": True}
    for arguments in ({"resize_x": 30, "resize_y": 19}, {"size": [9, 20, 40], **region}):
        if "D" in layout or "size" not in arguments:
            assert_same_as_dali(
                call("resize", **arguments), samples(layout, channels=channels), layout, atol=1
            )


@pytest.mark.dali
@pytest.mark.parametrize("dtype, atol", [(np.int16, 2), (np.uint16, 2), (np.float32, 0.01)])
def test_types_are_dalis(dtype, atol):
    for name in FILTERS[:3]:
        assert_same_as_dali(
            call("resize", resize_shorter=30, interp_type=name), samples(dtype=dtype), atol=atol
        )


@pytest.mark.dali
@pytest.mark.parametrize(
    "arguments", [{"size": [3, 40]}, {"resize_x": 3}, {"resize_longer": 7}], ids=describe
)
def test_empty_and_single_pixel_images_are_dalis(arguments):
    shapes = [(0, 5, 3), (1, 1, 3), (4, 0, 3), (1, 40, 3), (40, 1, 3), (0, 0, 3), (4, 5, 0)]
    assert_same_as_dali(call("resize", **arguments), [noise(shape) for shape in shapes], "HWC", atol=1)


@pytest.mark.dali
@pytest.mark.parametrize("name", FILTERS[2:4])
def test_overshoot_saturates_as_in_dali(name):
    images = [image // 128 * 255 for image in samples()]
    for size in ([150, 151], [40, 66], [7, 9]):
        assert_same_as_dali(call("resize", size=size, interp_type=name), images, "HWC", atol=1)


@pytest.mark.dali
def test_extreme_shrinking_stays_accurate_beside_ordinary_samples():
    images = [noise((700, 900, 3)), noise((90, 95, 3)), noise((8, 8, 3))]
    assert_same_as_dali(call("resize", size=[3, 3], interp_type=FILTERS[2]), images, "HWC", atol=1)


@pytest.mark.parametrize("name", ["interp_type", "min_filter"])
def test_each_sample_comes_out_as_it_would_alone(name):
    images = [noise((side, side, 3)) for side in (400, 50, 50, 50, 400, 9)]
    filters = np.int32([1, 1, 2, 0, 3, 5])
    together = arrays(apply(call("resize", size=7, **{name: filters}), images))
    for got, image, each in zip(together, images, filters.tolist(), strict=True):
        assert_array_equal(got, arrays(apply(call("resize", size=7, **{name: each}), [image]))[0])


def test_a_reversed_region_flips_an_open_extent_too():
    (image,) = images = [noise((6, 9, 3))]
    operation = call("resize", resize_y=6, roi_start=[0, 9], roi_end=[6, 0])
    assert_array_equal(arrays(apply(operation, images))[0], image[:, ::-1])


@pytest.mark.parametrize("layout", ["CHW", "FHWC", "CDHW"])
def test_mirror_bits_name_the_same_axes_in_every_layout(layout):
    images = samples(layout)
    results = arrays(apply(call("resize_crop_mirror", size=0, mirror=np.int32([1, 2, 4])), images, layout))
    for got, image, axis in zip(results, images, "WHD", strict=True):
        assert_array_equal(got, np.flip(image, layout.index(axis)) if axis in layout else image)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(sizes=st.tuples(*[st.integers(1, 300)] * 4), contrast=st.booleans())
def test_antialiased_linear_is_within_one_of_pillow(sizes, contrast):
    """Pillow's filter stops at the edges, so it gets an image whose outermost pixels repeat."""
    height, width, new_height, new_width = sizes
    image = noise((height, width, 3), seed=height)
    image = image // 128 * 255 if contrast else image
    (got,) = arrays(apply(call("resize", size=[new_height, new_width]), [image]))
    top, left = height // new_height + 2, width // new_width + 2
    framed = Image.fromarray(np.pad(image, [(top, top), (left, left), (0, 0)], "edge"))
    want = framed.resize((new_width, new_height), Image.BILINEAR, (left, top, left + width, top + height))
    assert np.abs(got - np.asarray(want, int)).max() <= 1


@pytest.mark.parametrize("name", FILTERS)
def test_flat_images_stay_flat(name):
    images = [np.full((61, 290, 1), value, np.uint8) for value in (0, 1, 127, 128, 254, 255)]
    for size in ([2, 10], [50, 300]):
        for got, image in zip(
            arrays(apply(call("resize", size=size, interp_type=name), images)), images, strict=True
        ):
            assert (got == image[0, 0]).all()


@pytest.mark.parametrize("name", FILTERS[:4])
def test_the_same_size_changes_nothing(name):
    for got, image in zip(
        arrays(apply(call("resize", size=0, interp_type=name), samples())), samples(), strict=True
    ):
        assert_array_equal(got, image)


@pytest.mark.dali
@pytest.mark.parametrize("layout", ["HWC", "DHWC"])
@pytest.mark.parametrize(
    "arguments",
    [
        {"resize_shorter": 20},
        {"resize_shorter": 20, "crop": (16, 15), "mirror": 1},
        {"resize_x": 30.5, "resize_y": -20, "crop_h": 9, "crop_w": 40, "mirror": np.int32([2, 5, 7])},
        {"size": 30, "crop": (3, 11, 12), "crop_pos_x": np.float32([0, 0.3, 1]), "rounding": "truncate"},
    ],
    ids=describe,
)
def test_resize_crop_mirror_is_dalis(arguments, layout):
    assert_same_as_dali(call("resize_crop_mirror", **arguments), samples(layout), layout, atol=1)


@pytest.mark.dali
@pytest.mark.parametrize("layout", ["HWC", "CHW", "FHWC", "CFHW"])
def test_a_random_crop_of_everything_is_dalis(layout):
    square = [{"F": 2, "H": 40, "W": 40}]
    operation = call("random_resized_crop", size=[9, 50], random_area=1.0, random_aspect_ratio=1.0)
    assert_same_as_dali(operation, samples(layout, extents=square), layout, atol=1)


@pytest.mark.parametrize("layout", ["HWC", "CHW", "HW", "FHWC", "DHWC", "CDHW"])
@pytest.mark.parametrize("size", [7, -50.5])
def test_the_nearest_pixels_are_the_same_beside_a_sample_with_another_filter(layout, size):
    nearest, linear = int(types.INTERP_NN), int(types.INTERP_LINEAR)
    alike, mixed = (
        arrays(
            apply(
                call("resize", size=size, interp_type=np.int32([nearest] * 2 + [last])),
                samples(layout),
                layout,
            )
        )
        for last in (nearest, linear)
    )
    for got, want in zip(alike[:2], mixed[:2], strict=True):
        assert_array_equal(got, want, strict=True)


def test_a_random_crop_shows_one_window_in_all_frames():
    ruler = np.stack(np.indices((100, 120), np.float32), axis=-1)
    operation = call("random_resized_crop", size=50, random_area=[0.2, 0.2], interp_type=types.INTERP_NN)
    clips = arrays(apply(operation, [np.stack([ruler, ruler])] * 20, "FHWC"))
    for first, second in clips:
        assert_array_equal(first, second)
        assert np.prod(first[-1, -1] - first[0, 0] + 1) == pytest.approx(2400, rel=0.06)
    assert len({clip[0, 0, 0].tobytes() for clip in clips}) > 15


@pytest.mark.parametrize(
    "name, arguments, message",
    [
        ("resize", {}, "exactly one of size"),
        ("resize", {"size": 5, "resize_x": 5}, "exactly one of size"),
        ("resize", {"resize_shorter": 5, "mode": "stretch"}, "drop mode"),
        ("resize", {"size": [1, 2, 3]}, "each of 2 axes, not 3"),
        ("resize", {"size": [float("nan"), 2]}, "must be finite"),
        ("resize", {"size": [10**5, 10**5]}, "max_pixels"),
        ("resize", {"size": 5, "roi_start": [0, 0]}, "together"),
        ("resize", {"size": 5, "dtype": "types.INT16"}, "or FLOAT"),
        ("resize", {"size": 5, "interp_type": np.int32([1, 9, 1])}, "sample 1.*interp_type"),
        ("random_resized_crop", {"size": [0, 5]}, "size must be"),
        ("random_resized_crop", {"size": 5, "random_area": [0.9, 0.1]}, "random_area"),
        ("random_resized_crop", {"size": 5, "random_aspect_ratio": [0, 1]}, "random_aspect_ratio"),
    ],
)
def test_bad_arguments_are_explained(name, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        apply(call(name, **arguments), samples())


def test_other_types_and_layouts_are_refused():
    with pytest.raises(TypeError, match=r"int32; use fn\.cast"):
        apply(call("resize", size=5), samples(dtype=np.int32))
    with pytest.raises(ValueError, match="'WHC'"):
        apply(call("resize", size=5), samples(), "WHC")
