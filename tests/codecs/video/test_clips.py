import numpy as np
import pytest

from feedline import DataError, fn, types
from tests.support.pipelines import apply, arrays
from tests.support.videos import assert_close, epoch, plain_frames, plain_rgb, record

KINDS = {
    "bt601.mp4": {},
    "bt709.mp4": {"codec": "libx264", "colour": {"dst_colorspace": "ITU709", "dst_color_range": "MPEG"}},
    "full.mp4": {"codec": "libx264", "colour": {"dst_colorspace": "ITU601", "dst_color_range": "JPEG"}},
    "jpeg.avi": {"codec": "mjpeg", "pixels": "yuvj422p"},
    "ten_bits.mp4": {"codec": "libx264", "pixels": "yuv420p10le"},
    "interlaced.mp4": {"codec": "libx264", "x264-params": "interlaced=1:threads=1"},
    "odd.webm": {"codec": "libvpx", "size": (33, 47)},
}


def decoded(path, then=lambda clips: clips, **options):
    data = [np.fromfile(path, np.uint8)]
    return arrays(apply(lambda _, files: then(fn.decoders.video(files, **options)), data))[0]


@pytest.mark.parametrize("name", KINDS)
def test_colours_are_ffmpegs_and_a_crop_changes_none(tmp_path, name):
    path = record(tmp_path / name, range(4), **KINDS[name])
    assert_close(whole := decoded(path), plain_rgb(path))
    window = decoded(path, lambda clips: clips[1:3, 3:30, 19:46, 1:])
    np.testing.assert_array_equal(window, whole[1:3, 3:30, 19:46, 1:])
    window = decoded(path, lambda clips: clips[2:, 5:, 6:44])  # which is written with no copy between
    np.testing.assert_array_equal(window, whole[2:, 5:, 6:44])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns, size", [(0, (32, 48)), (1, (32, 48)), (2, (32, 48)), (3, (33, 47))])
def test_the_eight_orientations(tmp_path, turns, size, mirrored):
    path = record(tmp_path / "a.mp4", range(2), size=size, rotation=90 * turns, mirrored=mirrored)
    upright = np.rot90(plain_rgb(path), turns, (1, 2))[:, :, :: -1 if mirrored else 1]
    assert_close(decoded(path), upright)
    assert_close(decoded(path, adjust_orientation=False), plain_rgb(path))
    assert_close(epoch(filenames=[path], sequence_length=2)[0][0], upright)


def test_a_matrix_that_ffmpeg_cannot_apply_is_a_data_error(tmp_path):
    path = record(tmp_path / "a.mp4", range(2), "libx264", **{"x264-params": "colormatrix=YCgCo:threads=1"})
    with pytest.raises(DataError, match="colours cannot be converted"):
        decoded(path)


def test_ycbcr_keeps_the_files_luma(tmp_path):
    path = record(tmp_path / "a.avi", range(1))
    ((clip,),) = epoch(filenames=[path], sequence_length=1, image_type=types.YCbCr)
    np.testing.assert_array_equal(clip[0, ..., 0], plain_frames(path)[0].to_ndarray()[:32])
