import numpy as np
import pytest
from PIL import Image

from feedline import DataError
from tests.support.pipelines import dali
from tests.support.reading import assert_equal, epoch


@pytest.fixture
def root(tmp_path):
    for video, count in (("b", 7), ("a", 5), ("c", 1)):
        (tmp_path / video).mkdir()
        for frame in range(count):
            Image.new("RGB", (count, 2), (10 * count + frame, 1, 2)).save(tmp_path / video / f"{frame}.png")
    return str(tmp_path)


@pytest.mark.dali
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("length", "step", "stride"), [(1, 1, 1), (2, 2, 2), (3, 1, 3), (4, 3, 1)])
def test_same_as_dali(root, length, step, stride):
    options = {"file_root": root, "sequence_length": length, "step": step, "stride": stride}
    assert_equal(epoch("readers.sequence", **options), epoch("readers.sequence", dali(), **options))


def test_sequences_stay_within_a_video(root):
    (clips,) = epoch("readers.sequence", file_root=root, sequence_length=3, step=2, stride=2)
    assert [np.array(clip)[:, 0, 0, 0].tolist() for clip in clips] == [
        [50, 52, 54],
        [70, 72, 74],
        [72, 74, 76],
    ]


def test_the_frame_at_fault_is_named(root):
    Image.new("RGB", (1, 1)).save(f"{root}/a/3.png")
    with pytest.raises(DataError, match=r"3\.png: its shape is \(1, 1, 3\)"):
        epoch("readers.sequence", file_root=root, sequence_length=4)
    with pytest.raises(DataError, match="no folder in it has the 8 images"):
        epoch("readers.sequence", file_root=root, sequence_length=8)
