import numpy as np
import pytest

from tests.support.geometry import describe
from tests.support.warps import Node, assert_as_dali, floats, run

RNG = np.random.default_rng(0)


def each_sample(*shape):
    return floats(RNG.uniform(-3, 3, (3, *shape)))


def each_frame(*shape):
    return floats([RNG.uniform(-3, 3, (frames, *shape)) for frames in (2, 1, 4)], "F" + "*" * len(shape))


@pytest.mark.dali
@pytest.mark.parametrize(
    "name, rank, arguments",
    [
        ("translation", 2, {"offset": [1, -2.5]}),
        ("translation", 5, {"offset": each_sample(5)}),
        ("translation", 3, {"offset": each_frame(3)}),
        ("scale", 1, {"scale": 2}),
        ("scale", 3, {"scale": each_sample(), "ndim": 3}),
        ("scale", 2, {"scale": each_sample(2), "center": each_frame(2)}),
        ("scale", 2, {"scale": [2, 3], "center": [1, 5]}),
        ("rotation", 2, {"angle": 30}),
        ("rotation", 2, {"angle": each_frame(), "center": each_sample(2)}),
        ("rotation", 3, {"angle": 100, "axis": each_sample(3), "center": [1, 2, 3]}),
        ("rotation", 3, {"angle": each_sample(), "axis": each_frame(3)}),
        ("shear", 2, {"shear": [1, 2], "center": each_sample(2)}),
        ("shear", 3, {"shear": each_frame(3, 2)}),
        ("shear", 2, {"angles": each_sample(2)}),
        ("shear", 3, {"angles": [10, 20, 30, -40, 50, 60], "center": [3, 2, 1]}),
        ("crop", 1, {}),
        ("crop", 2, {"from_start": [3, 1], "from_end": [1, 2], "to_start": 5, "to_end": each_sample(2)}),
        ("crop", 3, {"from_start": [3, 0, 2], "to_start": each_frame(3), "absolute": True}),
    ],
    ids=describe,
)
def test_matrices_are_dalis(name, rank, arguments):
    name = f"transforms.{name}"
    assert_as_dali(name, atol=1e-5, **arguments)
    assert_as_dali(name, each_sample(rank, rank + 1), atol=1e-4, **arguments)
    assert_as_dali(name, each_frame(rank, rank + 1), atol=1e-4, reverse_order=True, **arguments)


@pytest.mark.dali
@pytest.mark.parametrize("reverse_order", [False, True])
def test_combining_is_dalis(reverse_order):
    for inputs in ([each_sample(3, 4)] * 2, [each_sample(2, 3), each_frame(2, 3), each_sample(2, 3)]):
        assert_as_dali("transforms.combine", *inputs, reverse_order=reverse_order, atol=1e-4)


@pytest.mark.parametrize(
    "name, inputs, arguments, message",
    [
        ("translation", [each_sample(2, 3)], {"offset": [1, 2, 3]}, "2-D transform.*3-D"),
        ("translation", [each_sample(3, 3)], {"offset": [1, 2]}, "n rows and n . 1 columns"),
        ("translation", [Node([np.eye(2, 3)])], {"offset": [1, 2]}, "float32, not float64"),
        ("translation", [], {"offset": floats([[1], [1, 2]])}, "offset must be of one size"),
        ("translation", [], {"offset": "far"}, "not a number"),
        ("scale", [], {"scale": 2, "ndim": 0}, "ndim must be"),
        ("scale", [], {"scale": [2, 2], "center": [1, 2, 3]}, "center must hold"),
        ("rotation", [], {"angle": 3, "axis": [1, 2]}, "axis must hold 3"),
        ("shear", [], {}, "exactly one of shear and angles"),
        ("shear", [], {"angles": [95, 0]}, "angles must be from -90 to 90"),
        ("crop", [], {"from_end": [1, 2], "to_end": [1, 2, 3]}, "must have one length"),
    ],
)
def test_bad_arguments_are_named(name, inputs, arguments, message):
    with pytest.raises(RuntimeError, match=f"fn.transforms.{name}.*{message}"):
        run(f"transforms.{name}", *inputs, **arguments)
