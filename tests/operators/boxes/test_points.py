import numpy as np
import pytest

from tests.support.batches import noise
from tests.support.geometry import describe
from tests.support.warps import Node, assert_as_dali, floats, run

RNG = np.random.default_rng(0)
SHAPES = [(2, 5, 3), (3, 0, 3), (1, 40, 3)]


def points(dtype=np.float32):
    return Node([noise(shape, dtype) for shape in SHAPES], "FNC")


def each_sample(*shape):
    return floats(RNG.uniform(-1, 1, (3, *shape)))


def each_frame(*shape):
    return floats([RNG.uniform(-1, 1, (frames, *shape)) for frames, *_ in SHAPES], "F" + "*" * len(shape))


@pytest.mark.dali
@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"M": 2, "T": -1},
        {"MT": 0.5},
        {"M": each_sample(), "T": [1, 2, 3]},
        {"M": [0.1, 0.2, 0.7], "T": each_sample()},
        {"M": each_frame(5, 3), "T": each_sample(5)},
        {"T": each_frame(3)},
        {"MT": each_sample(1, 4)},
        {"MT": each_frame(3, 4)},
        {"MT": np.eye(3, 4, 1, np.float32)},
    ],
    ids=describe,
)
def test_points_move_as_in_dali(arguments):
    assert_as_dali("coord_transform", points(), atol=1e-4, **arguments)


@pytest.mark.dali
@pytest.mark.parametrize("layout", ["NC", None])
def test_the_same_points_serve_for_every_frame_as_in_dali(layout):
    stills = floats([noise(shape[1:]) for shape in SHAPES], layout)
    assert_as_dali("coord_transform", stills, atol=1e-4, MT=each_frame(2, 4))


@pytest.mark.dali
@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_integers_are_rounded_and_saturated_as_in_dali(dtype):
    matrices = floats(RNG.integers(-8, 8, (3, 3, 4)) / 4)
    assert_as_dali("coord_transform", points(dtype), MT=matrices, dtype=f"types.{dtype.upper()}")


@pytest.mark.parametrize(
    "data, arguments, message",
    [
        (points(), {"MT": 1, "T": 1}, "not both"),
        (points(), {"M": [1, 2]}, "M must be a number, or"),
        (points(), {"MT": each_sample(4, 3)}, "MT must be a number, or"),
        (points(), {"T": [1, 2]}, "T must hold 1 or 3"),
        (floats([[1, 2], [1, 2, 3]]), {}, "last axis must have one length"),
        (floats([1, 2]), {}, "axis of coordinates"),
    ],
)
def test_bad_arguments_are_named(data, arguments, message):
    with pytest.raises(RuntimeError, match=f"fn.coord_transform.*{message}"):
        run("coord_transform", data, **arguments)
