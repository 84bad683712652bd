import numpy as np
import pytest

from tests.support.batches import noise
from tests.support.geometry import call, describe
from tests.support.pipelines import assert_same_as_dali
from tests.support.pixels import assert_all_equal, empty_images, images, run

TILES = {"tiles_x": 4, "tiles_y": 3, "clip_limit": 2.0}


@pytest.mark.dali
@pytest.mark.parametrize(
    "arguments",
    [
        TILES,
        {**TILES, "luma_only": False},
        {"tiles_x": 1, "tiles_y": 16, "clip_limit": 40.0, "bins": 256},
        {"tiles_x": 2, "tiles_y": 1, "clip_limit": 0.0},
    ],
    ids=describe,
)
def test_clahe_is_dalis(arguments):
    grey, colour = (
        [*images(channels=channels), noise((96, 128, channels)) // 5, noise((96, 127, channels))]
        for channels in (1, 3)
    )
    for batch in (grey, colour, grey[:2] + colour[:2]):
        assert_same_as_dali(call("clahe", **arguments), batch, "HWC")


def test_fewer_bins_join_neighbouring_levels():
    image = noise((40, 50, 1))
    shares = np.bincount(image.ravel() // 16).cumsum() / image.size
    (got,) = run(call("clahe", tiles_x=1, tiles_y=1, clip_limit=99, bins=16), [image])
    assert np.abs(got - 255 * shares[image // 16]).max() <= 0.501


@pytest.mark.parametrize("luma_only", [True, False])
def test_each_frame_is_equalised_by_itself(luma_only):
    operation, clips = call("clahe", **TILES, luma_only=luma_only), images("FHWC")
    assert_all_equal(run(operation, clips, "FHWC"), [np.stack(run(operation, list(clip))) for clip in clips])


def test_empty_images_pass():
    assert_all_equal(run(call("clahe", **TILES), empty_images()), empty_images())


@pytest.mark.parametrize(
    "wrong", [{"tiles_x": 0}, {"tiles_y": 10**6}, {"clip_limit": -1}, {"bins": 100}], ids=describe
)
def test_mistakes_are_named(wrong):
    with pytest.raises(ValueError, match=f"fn.clahe: {next(iter(wrong))} must"):
        run(call("clahe", **TILES | wrong), images())
