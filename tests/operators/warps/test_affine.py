import numpy as np
import pytest

from feedline import fn, types
from tests.support.batches import noise
from tests.support.geometry import EXTENTS, describe, samples
from tests.support.pipelines import apply, arrays
from tests.support.warps import Node, assert_as_dali, assert_close, floats, run

NEAREST = "types.INTERP_NN"
RNG = np.random.default_rng(0)
# Multiples of 1/64, for which float32 positions are exact however they are summed.
FLAT, SOLID = (np.eye(rank, rank + 1) + RNG.integers(-20, 20, (3, rank, rank + 1)) / 64 for rank in (2, 3))
WIDE = [{"H": 35, "W": 300}, {"H": 1, "W": 1}, {"H": 2, "W": 17}]


def images(layout="HWC", dtype=np.uint8, channels=3, extents=EXTENTS):
    return Node(samples(layout, dtype, channels, extents), layout)


def per_frame(*shape, scale=1.0, centre=0.0):
    values = [centre + scale * RNG.integers(-20, 20, (each["F"], *shape)) / 64 for each in EXTENTS]
    return floats(values, "F" + "*" * len(shape))


@pytest.mark.dali
@pytest.mark.parametrize("fill_value", [None, 41.6, -300.0])
@pytest.mark.parametrize(
    "dtype, channels, result",
    [
        ("uint8", 3, None),
        ("uint8", 1, None),
        ("uint8", 7, None),
        ("uint8", 3, "types.FLOAT"),
        ("int16", 2, None),
        ("float32", 1, None),
        ("float32", 5, "types.UINT8"),
        ("int32", 3, "types.FLOAT"),
    ],
)
def test_every_type_is_warped_as_in_dali(dtype, channels, result, fill_value):
    data = images("HWC", dtype, channels, WIDE)
    options = {"matrix": floats(FLAT), "size": [37.5, 290], "fill_value": fill_value, "dtype": result}
    assert_as_dali("warp_affine", data, interp_type=NEAREST, **options)
    is_real = (result or dtype) in ("types.FLOAT", "float32")
    assert_as_dali("warp_affine", data, atol=1e-4 if is_real else 1, **options)


@pytest.mark.dali
@pytest.mark.parametrize(
    "layout, arguments",
    [
        ("HWC", {"matrix": FLAT[0].ravel().tolist()}),
        (
            "HWC",
            {"matrix": floats(FLAT), "inverse_map": False, "size": floats([[9, 8], [1.6, 3.5], [50, 60]])},
        ),
        ("FHWC", {"matrix": floats(FLAT), "fill_value": 3}),
        ("FHWC", {"matrix": per_frame(2, 3, centre=np.eye(2, 3)), "inverse_map": False}),
        ("FHWC", {"matrix": floats(FLAT[:, None], "F**")}),
        ("DHWC", {"matrix": floats(SOLID), "size": [6, 30, 20], "fill_value": 9}),
        ("FDHWC", {"matrix": per_frame(3, 4, centre=np.eye(3, 4)), "inverse_map": False}),
    ],
    ids=describe,
)
def test_every_layout_is_warped_as_in_dali(layout, arguments):
    assert_as_dali("warp_affine", images(layout), atol=1, **arguments)


@pytest.mark.dali
def test_the_matrix_may_be_an_input():
    assert_as_dali("warp_affine", images(), floats(FLAT), interp_type=NEAREST)
    assert_as_dali("warp_affine", images("DHWC"), floats(SOLID), interp_type=NEAREST, fill_value=1)
    assert_as_dali("warp_affine", images("FHWC"), per_frame(2, 3, centre=np.eye(2, 3)), interp_type=NEAREST)


@pytest.mark.dali
@pytest.mark.parametrize(
    "layout, arguments",
    [
        ("HWC", {"angle": 30}),
        ("HWC", {"angle": floats([45, -135, 90]), "fill_value": 7, "dtype": "types.FLOAT"}),
        ("HWC", {"angle": floats([1, 180, -77]), "keep_size": True}),
        ("HWC", {"angle": 200, "size": floats([[9, 8], [1, 3], [50, 60]]), "keep_size": True}),
        ("FHWC", {"angle": floats([10, 20, 80])}),
        ("FHWC", {"angle": per_frame(scale=400), "fill_value": 0}),
        ("DHWC", {"angle": floats([10, 50, -100]), "axis": [1, 2, -3]}),
        ("DHWC", {"angle": 90, "axis": floats(np.eye(3))}),
        ("FDHWC", {"angle": per_frame(scale=400), "axis": per_frame(3)}),
        ("FDHWC", {"angle": 33, "axis": per_frame(3), "keep_size": True}),
    ],
    ids=describe,
)
def test_rotation_is_dalis(layout, arguments):
    assert_as_dali("rotate", images(layout), atol=1, **arguments)
    assert_as_dali("rotate", images(layout), interp_type=NEAREST, strays=0.01, **arguments)


@pytest.mark.dali
def test_canvases_have_dalis_sizes():
    angles = [*range(-360, 361, 15), *RNG.uniform(-180, 180, 50)]
    blank = Node([np.zeros((*RNG.integers(0, 40, 2), 3), np.uint8) for _ in angles], "HWC")
    assert_as_dali("rotate", blank, angle=floats(angles), fill_value=0)


def test_right_angles_move_pixels_unchanged():
    data = images(extents=WIDE)
    for turns in range(4):
        assert_close(run("rotate", data, angle=90 * turns), [np.rot90(each, turns) for each in data.samples])


@pytest.mark.parametrize("interp_type", [types.INTERP_NN, types.INTERP_LINEAR])
def test_fusing_with_neighbours_changes_no_value(interp_type):
    def turn(node):
        return fn.rotate(node, angle=23, interp_type=interp_type, fill_value=5)

    def cut(node):
        return fn.transpose(fn.crop(node, crop=(9, 20), crop_pos_x=0.8), perm=[2, 0, 1])

    data = samples()
    turned = arrays(apply(lambda _, node: turn(node), [each[::-1, ::-1].copy() for each in data], "HWC"))
    fused = apply(lambda _, node: cut(turn(fn.flip(node, vertical=1))), data, "HWC")
    assert_close(arrays(fused), arrays(apply(lambda _, node: cut(node), turned, "HWC")))


def test_a_samples_values_do_not_depend_on_its_batch():
    image = noise((30, 40, 3))
    alone, beside_empty = (
        run("rotate", Node(batch, "HWC"), angle=17, fill_value=9) for batch in ([image], [image, image[:0]])
    )
    assert_close(alone, beside_empty[:1])
    assert beside_empty[1].size and (beside_empty[1] == 9).all()


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e30])
def test_wild_matrices_read_nothing_outside_the_image(value):
    for data in (images(), images(channels=7)):
        assert all((each == 4).all() for each in run("warp_affine", data, matrix=[value] * 6, fill_value=4))


@pytest.mark.parametrize(
    "name, data, arguments, message",
    [
        ("warp_affine", images(), {}, "give the matrix once"),
        ("warp_affine", images(), {"matrix": [1, 2, 3]}, "matrix must hold 6 values, not 3"),
        ("warp_affine", images(), {"matrix": floats(FLAT.mT)}, "matrix must be 2 x 3"),
        ("warp_affine", images(), {"matrix": [0] * 6, "inverse_map": False}, "matrix is singular"),
        ("warp_affine", images(), {"matrix": floats(FLAT[:, None], "F**")}, "matrix is given per frame"),
        ("rotate", images("FHWC"), {"angle": floats([[1, 2]] * 3, "F")}, "angle has values for 2 frames"),
        ("rotate", images(), {"angle": np.nan}, "angle must be finite"),
        ("rotate", images(), {"angle": 1, "size": [0, 5]}, "size must be above 0"),
        ("rotate", images(), {"angle": 1, "size": [5, 5, 3]}, "size must hold 2 extents"),
        ("rotate", images(), {"angle": 1, "size": [1e6, 1e6]}, "max_pixels"),
        ("rotate", images(), {"angle": 1, "interp_type": "types.INTERP_CUBIC"}, "interp_type must be one of"),
        ("rotate", images("CHW"), {"angle": 1}, "layout 'CHW'"),
        ("rotate", images("DHWC"), {"angle": 1}, "needs the argument axis"),
        ("rotate", images("DHWC"), {"angle": 1, "axis": [0, 0, 0]}, "axis must be"),
        ("rotate", images(dtype=np.int64), {"angle": 1}, "int64 cannot be interpolated"),
        ("rotate", Node([noise((0, 5, 3))]), {"angle": 30}, "needs a fill_value"),
    ],
)
def test_bad_arguments_are_named(name, data, arguments, message):
    with pytest.raises(RuntimeError, match=f"fn.{name}.*{message}"):
        run(name, data, **arguments)


@pytest.mark.dali
@pytest.mark.parametrize("name, rows", [("warp_affine", 2), ("experimental.warp_perspective", 3)])
def test_a_sequence_of_matrices_makes_a_sequence_of_an_image(name, rows):
    shifts = [[(np.eye(3) + step * np.eye(3, k=2))[:rows] for step in range(count)] for count in (2, 1, 3)]
    assert_as_dali(name, Node(samples(), "HWC"), floats(shifts, "F**"), interp_type="types.INTERP_NN")
