import numpy as np
import pytest

from feedline import fn, types
from tests.support.pipelines import apply, arrays, assert_same_as_dali

CLIPS = [np.random.default_rng(count).integers(0, 256, (count, 20, 24, 3), np.uint8) for count in (3, 5)]


@pytest.mark.dali
@pytest.mark.parametrize("layout", [None, "FHWC"])
@pytest.mark.parametrize(
    "name, options",
    [
        ("sequence_rearrange", {"new_order": [2, 0, 0]}),
        ("element_extract", {"element_map": [1]}),
        ("per_frame", {}),
    ],
)
def test_as_in_dali(name, options, layout):
    assert_same_as_dali(lambda library, clips: getattr(library.fn, name)(clips, **options), CLIPS, layout)


def test_each_element_is_an_output():
    outputs = apply(lambda _, clips: tuple(fn.element_extract(clips, element_map=[2, 0, 2])), CLIPS, "FHWC")
    for output, frame in zip(outputs, [2, 0, 2], strict=True):
        np.testing.assert_array_equal(arrays(output), [clip[frame] for clip in CLIPS])


@pytest.mark.parametrize(
    "name, options, layout",
    [
        ("sequence_rearrange", {"new_order": [3]}, "FHWC"),
        ("element_extract", {"element_map": [-1]}, "FHWC"),
        ("element_extract", {"element_map": [0]}, "DHWC"),
        ("per_frame", {}, "DHWC"),
    ],
)
def test_refusals(name, options, layout):
    with pytest.raises(ValueError, match="frames"):
        apply(lambda _, clips: getattr(fn, name)(clips, **options), CLIPS, layout)


@pytest.mark.parametrize(
    "name, options",
    [
        ("resize", {"resize_shorter": 11}),
        ("crop", {"crop": (7, 9)}),
        ("flip", {"vertical": 1}),
        ("resize_crop_mirror", {"size": (15, 15), "crop": (8, 8), "mirror": 1}),
        (
            "crop_mirror_normalize",
            {"crop": (7, 9), "mean": [1, 2, 3], "dtype": types.FLOAT, "output_layout": ""},
        ),
        ("slice", {"start": (2, 3), "shape": (5, 6), "axis_names": "HW"}),
    ],
)
def test_image_operators_treat_each_frame_as_an_image(name, options):
    def operation(_, data):
        return getattr(fn, name)(data, **options)

    (clip,) = arrays(apply(operation, CLIPS[:1], "FHWC"))
    np.testing.assert_array_equal(clip, arrays(apply(operation, list(CLIPS[0]), "HWC")))


def test_per_frame_replaces_the_first_axis_name_on_request():
    assert apply(lambda _, x: fn.per_frame(x, replace=True), CLIPS, "DHWC").layout() == "FHWC"
