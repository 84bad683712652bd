import cv2
import numpy as np
import pytest

from tests.support.batches import noise
from tests.support.warps import Node, floats, run

SCENE = cv2.normalize(
    sum(cv2.GaussianBlur(noise((200, 400, 3), np.float32, size), (0, 0), size) * size for size in (1, 3, 8)),
    None,
    0,
    255,
    cv2.NORM_MINMAX,
).astype(np.uint8)


def film(matrices, size=(126, 94)):
    """The scene's middle, moved by each matrix."""
    return np.stack([cv2.warpAffine(SCENE, each - [[0, 0, 200], [0, 0, 50]], size) for each in matrices])


def panning(*shifts, **options):
    return film([np.array([[1.0, 0, x], [0, 1, y]]) for x, y in shifts], **options)


@pytest.mark.parametrize("output_grid, preset, image_type", [(4, 0, "RGB"), (1, 0.5, "BGR"), (2, 1, "GRAY")])
def test_a_pan_is_found(output_grid, preset, image_type):
    video = panning((0, 0), (5.5, -3), (5.5, -3), (-2, 4))[..., : 1 if image_type == "GRAY" else 3]
    options = {"output_grid": output_grid, "preset": preset, "image_type": f"types.{image_type}"}
    (flow,) = run("optical_flow", Node([video], "FHWC"), **options)
    assert flow.shape == (3, -(-94 // output_grid), -(-126 // output_grid), 2) and flow.dtype == np.float32
    assert np.abs(flow - np.reshape([(5.5, -3), (0, 0), (-7.5, 7)], (3, 1, 1, 2))).mean() < 0.1


def test_a_turn_is_found_about_as_well_as_by_opencv():
    turn = cv2.getRotationMatrix2D((263, 97), 4, 1.03)
    video, (y, x) = film([np.eye(2, 3), turn]), np.mgrid[50:144, 200:326]
    truth = np.stack([x, y, np.ones_like(x)], axis=2) @ (turn - np.eye(2, 3)).T
    ((flow,),) = run("optical_flow", Node([video], "FHWC"), output_grid=1)
    grey = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in video]
    peer = cv2.calcOpticalFlowFarneback(*grey, None, 0.5, 3, 15, 3, 5, 1.2, 0)
    assert np.abs(flow - truth).mean() < min(0.25, 1.5 * np.abs(peer - truth).mean())


def test_hints_lead_to_motion_that_is_too_fast_to_find():
    video = Node([panning(*((x, 0) for x in np.cumsum(np.arange(0, 19, 2))), size=(100, 22))], "FHWC")
    hints = floats([np.broadcast_to(np.float32([17, 0]), (9, 3, 13, 2))], "FHWC")

    def error(*inputs, **options):
        return np.abs(run("optical_flow", video, *inputs, **options)[0][-1, :, :18] - (18, 0)).mean()

    assert error() > 3
    assert error(enable_temporal_hints=True) < 0.5
    assert error(hints, enable_external_hints=True, hint_grid=8) < 0.5


@pytest.mark.parametrize(
    "shape, arguments, message",
    [
        ((1, 8, 8, 3), {}, "2 or more RGB frames"),
        ((2, 8, 8, 1), {}, "2 or more RGB frames"),
        ((2, 8, 8, 3), {"output_grid": 3}, "output_grid"),
        ((2, 8, 8, 3), {"preset": 2}, "preset must be"),
        ((2, 8, 8, 3), {"enable_external_hints": True}, "second input"),
    ],
)
def test_bad_arguments_are_named(shape, arguments, message):
    with pytest.raises(RuntimeError, match=f"fn.optical_flow.*{message}"):
        run("optical_flow", Node([noise(shape)], "FHWC"), **arguments)
