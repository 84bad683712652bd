import cv2
import numpy as np
import pytest

from tests.support.batches import noise
from tests.support.geometry import EXTENTS, describe, samples
from tests.support.warps import Node, assert_as_dali, assert_close, floats, ints, run

RNG = np.random.default_rng(0)
SPREAD = np.array([[0.2, 0.2, 8], [0.2, 0.2, 8], [0.002, 0.002, 0.1]])
INTERPOLATIONS = {"NN": cv2.INTER_NEAREST, "LINEAR": cv2.INTER_LINEAR, "CUBIC": cv2.INTER_CUBIC}


def images(layout="HWC", dtype=np.uint8, channels=3):
    return Node(samples(layout, dtype, channels), layout)


def projections(count):
    return np.eye(3) + RNG.uniform(-1, 1, (count, 3, 3)) * SPREAD


@pytest.mark.dali
@pytest.mark.parametrize("border_mode", ["constant", "replicate", "reflect", "reflect_101", "wrap"])
@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_perspective_borders_are_dalis(interpolation, border_mode):
    data = Node([*samples()[:2], noise((2, 2, 3))], "HWC")
    if interpolation == "CUBIC":  # DALI's cubic borders end an image's width away from it
        data = Node(noise((3, 70, 80, 3)), "HWC")
    options = {"interp_type": f"types.INTERP_{interpolation}", "border_mode": border_mode, "size": [90, 100]}
    bounds = {"atol": 1, "strays": 0.002}
    assert_as_dali(
        "experimental.warp_perspective",
        data,
        floats(projections(3)),
        fill_value=[9, 0, 200],
        **options,
        **bounds,
    )


@pytest.mark.dali
@pytest.mark.parametrize(
    "data, arguments",
    [
        (images(), {"matrix": projections(1).ravel().tolist(), "pixel_origin": "center", "fill_value": 7}),
        (images("HWC", np.int16), {"matrix": floats(projections(3)), "inverse_map": False}),
        (
            images("HWC", np.float32),
            {"matrix": floats(projections(3)), "size": floats([[3.6, 4], [1, 1], [60, 9]])},
        ),
        (images("HW"), {"matrix": floats(projections(3)), "inverse_map": False, "pixel_origin": "center"}),
        (images("CHW"), {"matrix": floats(projections(3))}),
        (images("FHWC"), {"matrix": floats([projections(each["F"]) for each in EXTENTS], "F**")}),
        (images("FCHW"), {"matrix": floats(projections(3)), "size": [20, 30]}),
    ],
    ids=describe,
)
def test_perspective_arguments_are_dalis(data, arguments):
    assert_as_dali(
        "experimental.warp_perspective",
        data,
        atol=1,
        strays=0.001 * (data.samples[0].dtype == np.int16),
        **arguments,
    )


@pytest.mark.parametrize("pixel_origin", ["corner", "center"])
@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_remap_is_opencvs(interpolation, pixel_origin):
    data, shift = images(), 0.5 * (pixel_origin == "corner")
    # Odd multiples of 1/32, which OpenCV does not round, and which lie on no edge.
    maps = [(RNG.integers(-50, 1100, (2, 30 + at, 21)) * 2 + 1).astype(np.float32) / 32 for at in range(3)]
    want = [
        cv2.remap(each, *pair, INTERPOLATIONS[interpolation])
        for each, pair in zip(data.samples, maps, strict=True)
    ]
    across, down = (floats([pair[axis] + shift for pair in maps]) for axis in (0, 1))
    options = {"interp": f"types.INTERP_{interpolation}", "pixel_origin": pixel_origin}
    assert_close(run("experimental.remap", data, across, down, **options), want, atol=1)


def test_remap_takes_maps_for_all_frames_or_for_each():
    video, (down, across) = noise((3, 5, 6, 3)), np.mgrid[:5, :6, :1][:2] + 0.5
    for x, y, layout, want in [
        (6 - across, down, "HWC", video[:, :, ::-1]),
        ([6 - across], [down], "FHWC", video[:, :, ::-1]),
        ([across, 6 - across, across], [down] * 3, "FHWC", np.stack([video[0], video[1, :, ::-1], video[2]])),
    ]:
        got = run(
            "experimental.remap", Node([video] * 2, "FHWC"), floats([x] * 2, layout), floats([y] * 2, layout)
        )
        assert_close(got, [want] * 2)


@pytest.mark.dali
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize(
    "name, arguments",
    [
        ("sphere", {}),
        ("sphere", {"mask": ints([1, 0, 1]), "fill_value": 77}),
        ("water", {}),
        ("water", {"ampl_x": 2.5, "ampl_y": -4, "freq_x": 0.3, "freq_y": 0.11, "phase_x": 1, "phase_y": 2}),
        ("water", {"mask": ints([0, 1, 1]), "fill_value": 77}),
    ],
    ids=describe,
)
def test_ripples_and_balls_are_dalis(name, arguments, dtype):
    data = Node([*samples("HWC", dtype)[:2], noise((2, 1, 3), dtype)], "HWC")
    assert_as_dali(name, data, strays=0.001, **arguments)
    assert_as_dali(
        name, data, interp_type="types.INTERP_LINEAR", atol=1 if dtype == np.uint8 else 0.01, **arguments
    )


@pytest.mark.parametrize("degree", [1, 2, 5])
def test_jitter_moves_pixels_evenly_and_independently(degree):
    places = np.moveaxis(np.mgrid[:200, :200, :1], 0, 3)[:, :, 0].astype(np.uint8)
    options = {
        "nDegree": degree,
        "mask": ints([1, 1, 0]),
        "interp_type": "types.INTERP_LINEAR",
        "fill_value": 255,
    }
    first, second, masked = np.array(run("jitter", Node([places] * 3, "HWC"), **options), int) - places
    assert not masked.any() and np.abs(first).max() == degree // 2
    assert (first != second).any() == (degree > 1)
    moves = first[3:-3, 3:-3] + degree // 2
    for a, b in [
        (moves[..., 0], moves[..., 1]),
        (moves[1:, :, 0], moves[:-1, :, 0]),
        (moves[:, 1:, 1], moves[:, :-1, 1]),
    ]:
        counts = np.bincount((a * degree + b).ravel(), minlength=degree**2)
        np.testing.assert_allclose(counts, a.size / degree**2, rtol=0.12)


@pytest.mark.parametrize(
    "name, inputs, arguments, message",
    [
        ("experimental.warp_perspective", [], {"matrix": [1] * 6}, "matrix must hold 9"),
        (
            "experimental.warp_perspective",
            [],
            {"matrix": [1] * 9, "fill_value": [1, 2]},
            "fill_value must hold",
        ),
        (
            "experimental.warp_perspective",
            [],
            {"matrix": [1] * 9, "inverse_map": False},
            "matrix is singular",
        ),
        ("experimental.remap", [floats([np.eye(2)] * 3), floats([np.eye(3)] * 3)], {}, "same shape"),
        ("experimental.remap", [floats([np.ones((2, 2, 2))] * 3)] * 2, {}, "one channel"),
        ("sphere", [], {"interp_type": "types.INTERP_CUBIC"}, "interp_type must be"),
        ("jitter", [], {"nDegree": 0}, "nDegree must be"),
    ],
)
def test_bad_arguments_are_named(name, inputs, arguments, message):
    with pytest.raises(RuntimeError, match=f"fn.{name}.*{message}"):
        run(name, images(), *inputs, **arguments)


@pytest.mark.parametrize(
    "name, arguments",
    [
        ("sphere", {}),
        ("water", {}),
        ("jitter", {"seed": 1}),
        ("paste", {"ratio": 1.5, "fill_value": [1, 2, 3]}),
    ],
)
def test_the_frames_of_a_sequence_are_treated_alike(name, arguments):
    video = noise((2, 20, 30, 3))
    frames = [run(name, Node([frame], "HWC"), **arguments)[0] for frame in video]
    assert_close(run(name, Node([video], "FHWC"), **arguments), [np.stack(frames)])


@pytest.mark.dali
def test_one_size_is_both_sides_of_a_perspective():
    assert_as_dali("experimental.warp_perspective", images(), matrix=np.eye(3, dtype=np.float32), size=4)
