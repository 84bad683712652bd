import itertools

import pytest

from tests.support.geometry import call
from tests.support.pipelines import assert_same_as_dali
from tests.support.pixels import assert_all_equal, empty_images, images, run


def conversion(source, target):
    return call("color_space_conversion", image_type=f"types.{source}", output_type=f"types.{target}")


@pytest.mark.dali
@pytest.mark.parametrize(
    ("source", "target"), list(itertools.permutations(["RGB", "BGR", "GRAY", "YCbCr"], 2))
)
def test_conversions_are_dalis(source, target):
    for layout in ("HWC", "FDHWC"):
        batch = images(layout, channels=1 if source == "GRAY" else 3)
        assert_same_as_dali(conversion(source, target), batch, layout, int("YCbCr" in (source, target)))


def test_the_same_space_and_empty_images_pass():
    assert_all_equal(run(conversion("BGR", "BGR"), images()), images())
    assert_all_equal(run(conversion("RGB", "GRAY"), empty_images()), empty_images(channels=1))


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="the number of channels must be 1, but is 3"):
        run(conversion("GRAY", "RGB"), images())
    with pytest.raises(ValueError, match="output_type must be RGB, BGR, GRAY or YCbCr"):
        run(conversion("RGB", "ANY_DATA"), images())
    with pytest.raises(TypeError, match="must be uint8, not float32"):
        run(conversion("RGB", "BGR"), images(dtype="f4"))
