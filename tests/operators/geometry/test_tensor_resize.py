import numpy as np
import pytest

from tests.support.geometry import describe, samples
from tests.support.warps import Node, assert_as_dali, assert_close, floats, ints, run


def tensors(layout, dtype=np.float32):
    return Node(samples(layout, dtype), layout)


@pytest.mark.dali
@pytest.mark.parametrize(
    "layout, arguments",
    [
        ("W", {"sizes": 40}),
        ("HW", {"sizes": floats([[9, 30], [1, 1], [20.4, 7.5]]), "alignment": [0, 1]}),
        ("HW", {"sizes": [30, 30], "mode": "not_larger"}),
        ("HW", {"sizes": [30, 30], "mode": "not_smaller", "max_size": 60}),
        ("HW", {"sizes": [0, -30], "mode": "stretch"}),
        ("HW", {"sizes": [0, 30], "subpixel_scale": False}),
        ("HWC", {"sizes": [0, 30], "axes": [0, 1]}),
        (
            "HWC",
            {
                "scales": [0.3, 1.7],
                "axis_names": "WH",
                "size_rounding": "truncate",
                "alignment": floats([0, 0.3, 1]),
            },
        ),
        ("HWC", {"scales": 3, "axes": [-2], "max_size": 80, "interp_type": "types.INTERP_CUBIC"}),
        ("HWC", {"scales": [1, 1, 1]}),
        ("CHW", {"scales": floats([[1, 0.45, 2]] * 3), "size_rounding": "ceil", "antialias": False}),
        (
            "CHW",
            {
                "sizes": 20,
                "axes": [1, 2],
                "min_filter": "types.INTERP_LANCZOS3",
                "mag_filter": "types.INTERP_CUBIC",
            },
        ),
        ("CHW", {"sizes": 20, "axes": [1, 2], "roi_start": [2, 20], "roi_end": [9, 3.5]}),
        ("HW", {"scales": 2, "roi_start": [0.1, 0.2], "roi_end": [0.9, 0.5], "roi_relative": True}),
        ("FDHWC", {"sizes": [4, 15], "axis_names": "DW"}),
        ("DHWCF", {"scales": 0.6, "axes": [0]}),
        ("FCDHW", {"sizes": [6, 20, 20], "axes": [2, 3, 4]}),
    ],
    ids=describe,
)
def test_resizing_is_dalis(layout, arguments):
    assert_as_dali("tensor_resize", tensors(layout), atol=0.05, **arguments)


@pytest.mark.dali
@pytest.mark.parametrize("dtype", [None, "types.FLOAT"])
def test_bytes_are_resized_as_in_dali(dtype):
    assert_as_dali("tensor_resize", tensors("HWC", np.uint8), sizes=[20, 30, 3], dtype=dtype, atol=1)


def test_a_tensor_that_keeps_its_size_still_gets_the_type():
    data = tensors("HW", np.uint8)
    want = [sample.astype(np.float64) for sample in data.samples]
    assert_close(run("tensor_resize", data, scales=1, dtype="types.FLOAT64"), want)


def test_modes_leave_the_other_axes_alone():
    got = run("tensor_resize", tensors("HWC"), sizes=10, axis_names="HW", mode="not_larger")
    assert [each.shape for each in got] == [(6, 10, 3), (10, 3, 3), (4, 10, 3)]


def test_the_experimental_resize_is_resize():
    data, options = (
        tensors("HWC", np.uint8),
        {"resize_x": floats([9, 20, 80]), "interp_type": ints([0, 1, 1])},
    )
    assert_close(run("experimental.resize", data, **options), run("resize", data, **options))


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({}, "exactly one of sizes and scales"),
        ({"scales": 2, "mode": "not_larger"}, "needs sizes"),
        ({"sizes": [2, 3]}, "sizes must have"),
        ({"sizes": np.inf}, "sizes must be finite"),
        ({"scales": 2}, "three neighbouring"),
        ({"scales": 1e9, "axes": [0]}, "exceed"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(RuntimeError, match=f"fn.tensor_resize.*{message}"):
        run("tensor_resize", tensors("FHWC"), **arguments)
