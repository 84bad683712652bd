import numpy as np
import pytest
from scipy import ndimage

from tests.support.batches import noise
from tests.support.geometry import call
from tests.support.pipelines import assert_same_as_dali
from tests.support.pixels import assert_all_equal, per_frame, run

POSITIONS = np.int32([[0, 0], [0, 1], [1, 0], [1, 1]])


def mosaics(dtype=np.uint8):
    return [noise(shape, dtype, seed) for seed, shape in enumerate([(40, 70), (8, 8), (10, 32), (22, 34)])]


@pytest.mark.dali
@pytest.mark.parametrize(
    ("algorithm", "dtype", "bound"),
    [
        ("bilinear_ocv", np.uint8, 0),
        ("edgeaware_ocv", np.uint16, 0),
        ("gray_ocv", np.uint16, 0),
        ("vng_ocv", np.uint8, 1),
    ],
)
def test_algorithms_are_dalis(algorithm, dtype, bound):
    operation = call("debayer", blue_position=POSITIONS, algorithm=algorithm)
    assert_same_as_dali(operation, mosaics(dtype), "HW", bound)


@pytest.mark.dali
@pytest.mark.parametrize(
    ("layout", "shape"), [(None, (4, 6)), (None, (4, 6, 1)), ("FHW", (4, 4, 6)), ("FHWC", (4, 6, 4, 1))]
)
def test_layouts_are_dalis(layout, shape):
    assert_same_as_dali(call("debayer", blue_position=[1, 0]), [noise(shape)], layout)
    if layout:
        assert_same_as_dali(
            lambda library, node: library.fn.debayer(node, blue_position=per_frame(library, [POSITIONS])),
            [noise(shape)],
            layout,
        )


def test_chroma_correlation_takes_green_from_the_smoother_direction():
    def mean(values, weights):
        return ndimage.correlate(values, np.array(weights), mode="mirror") // 4

    got = run(call("debayer", blue_position=POSITIONS, algorithm="default_npp"), mosaics(), "HW")
    for image, mosaic, (y, x) in zip(got, mosaics(), POSITIONS, strict=True):
        raw, (rows, columns) = mosaic.astype(int), np.indices(mosaic.shape) % 2
        is_red, is_blue = (rows == y) & (columns == x), (rows != y) & (columns != x)
        red, blue = (mean(raw * mask, np.outer([1, 2, 1], [1, 2, 1])) for mask in (is_red, is_blue))
        across, down = (abs(raw - mean(raw, far)) for far in ([[2, 0, 0, 0, 2]], [[2], [0], [0], [0], [2]]))
        green = np.select(
            [~(is_red | is_blue), across < down, down < across],
            [raw, mean(raw, [[2, 0, 2]]), mean(raw, [[2], [0], [2]])],
            mean(raw, [[0, 1, 0], [1, 0, 1], [0, 1, 0]]),
        )
        np.testing.assert_array_equal(image, np.stack([red, green, blue], axis=2))


def test_one_tile_and_empty_mosaics_pass():
    got = run(
        call("debayer", blue_position=[0, 0]), [np.uint8([[1, 5], [5, 9]]), np.zeros((0, 4), np.uint8)], "HW"
    )
    assert_all_equal(got, [np.tile(np.uint8([1, 5, 9]), (2, 2, 1)), np.zeros((0, 4, 3), np.uint8)])


@pytest.mark.parametrize(
    ("mosaic", "arguments", "message"),
    [
        (noise((3, 4)), {}, "the height and width must be even"),
        (noise((4, 4, 3)), {}, "the number of channels must be 1"),
        (noise((4, 4)), {"blue_position": [0, 2]}, "blue_position must be"),
        (noise((4, 4)), {"algorithm": "best"}, "algorithm must be one of"),
        (noise((4, 4), np.uint16), {"algorithm": "vng_ocv"}, "must be uint8, not uint16"),
    ],
)
def test_mistakes_are_named(mosaic, arguments, message):
    with pytest.raises(RuntimeError, match=message):
        run(call("debayer", **{"blue_position": [0, 0]} | arguments), [mosaic], None)
