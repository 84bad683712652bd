import numpy as np
import pytest
from PIL import Image

from tests.support.geometry import call
from tests.support.pipelines import apply, arrays, dali
from tests.support.pixels import assert_all_equal, images

DUMP = call("dump_image", suffix="seen", input_layout="HWC")
ONE_BATCH = {"prefetch_queue_depth": 1, "exec_async": False, "exec_pipelined": False}


@pytest.mark.parametrize("channels", [1, 3])
def test_the_files_hold_the_images_that_pass(tmp_path, monkeypatch, channels):
    monkeypatch.chdir(tmp_path)
    batch = images(channels=channels)
    assert_all_equal(arrays(apply(DUMP, batch, "HWC", **ONE_BATCH)), batch)
    assert_all_equal([np.atleast_3d(Image.open(path)) for path in sorted(tmp_path.iterdir())], batch)


@pytest.mark.dali
def test_the_files_are_dalis_but_for_spaces(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    apply(DUMP, images(), "HWC", **ONE_BATCH)
    ours = {path.name: path.read_text().split() for path in tmp_path.iterdir()}
    apply(DUMP, images(), "HWC", dali(), **ONE_BATCH)
    assert ours == {path.name: path.read_text().split() for path in tmp_path.iterdir()}


def test_other_images_are_refused():
    with pytest.raises(ValueError, match="the number of channels must be 1 or 3"):
        apply(DUMP, images(channels=4), "HWC")


def test_frames_stand_one_below_the_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    video = images("FHWC")[0]
    apply(DUMP, [video], "FHWC", **ONE_BATCH)
    assert_all_equal([np.array(Image.open(path)) for path in tmp_path.iterdir()], [np.vstack(video)])
