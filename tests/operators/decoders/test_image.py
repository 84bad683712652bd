import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from tests.support.geometry import call, describe, samples
from tests.support.pipelines import apply, arrays, assert_same_as_dali, feed


def files(format="PNG", orientation=1, **options):
    result, exif = [], Image.Exif()
    exif[0x0112] = orientation
    for image in samples():
        file = io.BytesIO()
        Image.fromarray(image).save(file, format, exif=exif, **options)
        result.append(np.frombuffer(file.getvalue(), np.uint8))
    return result


@pytest.mark.dali
@pytest.mark.parametrize("encoded", [files(), files("JPEG", subsampling=0)], ids=["png", "jpeg"])
@pytest.mark.parametrize(
    "name, arguments",
    [
        ("image", {"hw_decoder_load": 0.5, "device_memory_padding": 0}),
        ("image", {"output_type": "types.BGR"}),
        ("image_crop", {}),
        ("image_crop", {"crop": (9, 20), "rounding": "truncate"}),
        (
            "image_crop",
            {"crop_h": 1, "crop_w": np.float32([1, 23, 9]), "crop_pos_y": np.float32([0, 1, 0.4])},
        ),
        ("image_slice", {"start": [2, 1], "end": [20, 9]}),
        ("image_slice", {"rel_start": [0.14, 0.3], "rel_shape": [0.32, 0.35], "axis_names": "HW"}),
        ("image_slice", {"start": [3], "axes": [-1]}),
    ],
    ids=describe,
)
def test_decoders_give_dalis_windows(name, arguments, encoded):
    assert_same_as_dali(call(f"decoders.{name}", **arguments), encoded)


@pytest.mark.dali
def test_a_slice_from_inputs_is_dalis():
    def operation(library, node):
        corners = (feed([np.float32(value)] * 3, library=library) for value in ([0.1, 0.3], [0.55, 0.5]))
        return library.fn.decoders.image_slice(node, *corners)

    assert_same_as_dali(operation, files())


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_window_lies_in_the_upright_picture(orientation):
    encoded = files("JPEG", orientation)
    wholes = arrays(apply(call("decoders.image"), encoded))
    parts = arrays(apply(call("decoders.image_slice", start=[1, 3], end=[9, 8]), encoded))
    for part, whole in zip(parts, wholes, strict=True):
        assert_array_equal(part, whole[3:8, 1:9])


@pytest.mark.parametrize(
    "operation", [call("decoders.image_crop", crop=(20, 20)), call("decoders.image_slice", end=[5, 20])]
)
def test_a_window_outside_the_picture_is_explained(operation):
    with pytest.raises(ValueError, match=r"sample 2.*out of bounds.*\(10, 25.*To pad it"):
        apply(operation, files())
