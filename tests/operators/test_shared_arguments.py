"""Operators that are several others in one must pass every argument on to its part."""

import numpy as np
import pytest

from feedline import fn, types
from tests.support.batches import noise
from tests.support.encoded import exif, picture, save
from tests.support.pipelines import apply, arrays, build, pull
from tests.support.reading import assert_equal
from tests.support.videos import epoch, record

RESIZES = [
    {"size": [20, 20], "mode": "not_larger", "subpixel_scale": False, "antialias": False},
    {"resize_x": 60, "resize_y": 14, "min_filter": types.INTERP_NN, "mag_filter": types.INTERP_CUBIC},
    {"resize_longer": 30, "interp_type": types.INTERP_LANCZOS3, "dtype": types.FLOAT},
    {"resize_shorter": 30, "max_size": 33, "roi_start": [0.1, 0], "roi_end": [0.9, 1], "roi_relative": True},
]


def assert_pairs_equal(outputs):
    for joined, apart in zip(outputs[::2], outputs[1::2], strict=True):
        assert_equal([arrays(joined)], [arrays(apart)])


def test_decoders_of_windows():
    options = {
        "output_type": types.BGR,
        "dtype": types.FLOAT,
        "adjust_orientation": False,
        "hw_decoder_load": 0.1,
    }
    crop, corners = {"crop": (9, 20), "crop_pos_x": 0.9}, (np.float32([3, 2]), np.float32([20, 9]))
    absolute = {"normalized_anchor": False, "normalized_shape": False}

    def graph(_, x):
        whole, decoders = fn.decoders.image(x, **options), fn.decoders
        every = {"random_area": [1.0, 1.0], "random_aspect_ratio": [1.5, 1.5]}
        return (
            *(decoders.image_crop(x, **crop, **options), fn.crop(whole, **crop)),
            # An image has no depth to crop.
            *(
                decoders.image_crop(x, crop_d=1, crop_h=8, crop_w=8, crop_pos_z=0.1, **options),
                whole[16:24, 26:34],
            ),
            *(decoders.image_random_crop(x, **every, **options), whole),
            *(decoders.image_slice(x, *corners, **absolute, **options), whole[2:11, 3:23]),
            *(decoders.image_slice(x, start=[3, 2], shape=[20, 9], **options), whole[2:11, 3:23]),
            *(decoders.image_slice(x, rel_end=[0.5, 0.25], **options), whole[:10, :30]),
        )

    assert_pairs_equal(apply(graph, [save(picture(40, 60), "PNG", exif=exif(6))]))


@pytest.mark.parametrize("options", RESIZES)
def test_resize_crop_mirror(options):
    crop = {"crop": (6, 8), "crop_pos_y": 0.2}

    def graph(_, x):
        return fn.resize_crop_mirror(x, **options, **crop), fn.crop(fn.resize(x, **options), **crop)

    joined, apart = apply(graph, [picture()], "HWC")
    np.testing.assert_allclose(joined.as_array(), apart.as_array(), atol=1e-3, strict=True)


def test_resize_crop_mirror_of_volumes():
    def graph(_, x):
        joined = fn.resize_crop_mirror(x, resize_z=10, crop_d=4, crop_h=0, crop_w=0, crop_pos_z=1.0)
        return joined, fn.experimental.resize(x, resize_z=10)[6:]

    assert_pairs_equal(apply(graph, [noise((5, 4, 6, 1))], "DHWC"))


def test_random_resized_crop_of_the_whole_image():
    options = {
        "size": [14, 90],
        "min_filter": types.INTERP_NN,
        "mag_filter": types.INTERP_CUBIC,
        "dtype": types.FLOAT,
    }
    every = {"random_area": [1.0, 1.0], "random_aspect_ratio": [1.5, 1.5], "num_attempts": 1}
    outputs = apply(
        lambda _, x: (fn.random_resized_crop(x, **options, **every), fn.resize(x, **options)),
        [picture(40, 60)],
        "HWC",
    )
    assert_pairs_equal(outputs)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("clips")
    record(root / "videos" / "a" / "turned.mp4", range(12), rotation=90, audio="aac")
    (root / "list.txt").write_text(f"{root}/videos/a/turned.mp4 3 2 9\n")
    (root / "times.txt").write_text(f"{root}/videos/a/turned.mp4 3 0.1 0.3\n")
    return root


def clip_options(folder):
    """What all three readers of clips take."""
    names = {"filenames": [str(folder / "videos/a/turned.mp4")], "labels": [5], "adjust_orientation": False}
    return [
        {
            **names,
            "frame_rate": 12.5,
            "enable_audio": True,
            "audio_sample_rate": 8000,
            "enable_timestamps": True,
        },
        {
            **names,
            "step": 4,
            "stride": 2,
            "enable_frame_num": "sequence",
            "image_type": types.YCbCr,
            "initial_fill": 2,
        },
        {
            "file_root": str(folder / "videos"),
            "adjust_orientation": True,
            "index_cache": str(folder / "lengths"),
            **{"clips_per_video": 2, "clip_sampling": "random", "segment_sampling": True, "seed": 3},
        },
    ]


@pytest.mark.parametrize("number", range(3))
def test_the_experimental_reader_of_clips(folder, number):
    options = {"sequence_length": 2, **clip_options(folder)[number]}
    got = epoch(fn.experimental.readers.video, file_list_include_end=False, **options)
    assert_equal(got, epoch(**options))
    assert got[0][0].shape[1:3] == ((48, 32) if options["adjust_orientation"] else (32, 48))


@pytest.mark.parametrize("number", range(5))
def test_video_resize(folder, number):
    own = [
        {
            "file_list": str(folder / "list.txt"),
            "file_list_frame_num": True,
            "pad_sequences": True,
            "channels": 3,
        },
        {"file_list": str(folder / "times.txt"), "file_list_include_preceding_frame": True},
    ]
    options, sizes = {"sequence_length": 2, **[*clip_options(folder), *own][number]}, RESIZES[number % 4]

    def apart(**options):
        clips, *others = fn.readers.video(**options)
        return [fn.resize(clips, **sizes), *others]

    assert_equal(epoch(fn.readers.video_resize, **options, **sizes), epoch(apart, **options))


def test_video_resize_to_shares_of_white(folder):
    options = {"filenames": [str(folder / "videos/a/turned.mp4")], "sequence_length": 2, "dtype": types.FLOAT}
    sizes = {"resize_x": 8, "resize_z": 3}  # frames have no depth
    (shares,), (levels,) = (
        epoch(fn.readers.video_resize, normalized=each, **options, **sizes) for each in (True, False)
    )
    np.testing.assert_allclose(np.array(shares) * 255, levels, atol=1e-3)
    assert np.shape(shares) == (6, 2, 12, 8, 3)


def test_videos_that_are_fed_may_stay_unturned(folder):
    options = {"sequence_length": 12, "adjust_orientation": False}
    pipe = build(
        lambda: fn.experimental.inputs.video(name="in", blocking=True, no_copy=True, **options),
        1,
        prefetch_queue_depth=1,
    )
    pipe.feed_input("in", np.fromfile(path := folder / "videos/a/turned.mp4", np.uint8)[None])
    assert_equal(pull(pipe), epoch(filenames=[str(path)], **options))


@pytest.mark.parametrize("name", ["color_twist", "saturation"])
def test_colours_in_the_other_order(name):
    def graph(_, x):
        turned = getattr(fn, name)(x[:, :, ::-1], saturation=0.5, image_type=types.BGR, dtype=types.FLOAT)
        return turned[:, :, ::-1], fn.hsv(x, saturation=0.5, dtype=types.FLOAT)

    got, want = apply(graph, [picture()], "HWC")
    np.testing.assert_allclose(got.as_array(), want.as_array(), atol=1e-3)


def test_paste_is_padding_for_any_number_of_channels():
    def graph(_, x):
        pasted = fn.paste(x, ratio=2.0, paste_x=0.0, paste_y=0.0, fill_value=[7, 9], n_channels=2)
        return pasted, fn.slice(x, shape=[6, 4], out_of_bounds_policy="pad", fill_values=[7, 9])

    assert_pairs_equal(apply(graph, [noise((2, 3, 2))], "HWC"))
