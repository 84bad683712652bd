import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support.batches import noise
from tests.support.geometry import call, samples
from tests.support.pipelines import apply, arrays, assert_same_as_dali

FLAGS = {"horizontal": np.int32([0, 1, 1]), "vertical": np.int32([1, 0, 2]), "depthwise": np.int32([1, 1, 0])}


@pytest.mark.dali
@pytest.mark.parametrize("layout", ["HWC", "CHW", "FHWC", "FCHW", "DHWC", "CDHW", "FDHWC", "FCDHW"])
def test_flips_are_dalis(layout):
    for flags in ({}, {"horizontal": 0}, FLAGS):
        assert_same_as_dali(call("flip", **flags), samples(layout), layout)


@pytest.mark.parametrize("dtype", [np.bool_, np.int16, np.float32, np.int64])
@pytest.mark.parametrize("channels", [1, 6])
def test_any_type_and_shape_flips(dtype, channels):
    images = [noise((*shape, channels), dtype) for shape in [(9, 40), (0, 3), (1, 1), (3, 0)]]
    for got, image in zip(arrays(apply(call("flip", vertical=1), images)), images, strict=True):
        assert_array_equal(got, image[::-1, ::-1], strict=True)
