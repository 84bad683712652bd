import numpy as np
import pytest

import feedline
from feedline import fn
from tests.support.pipelines import apply, arrays, assert_same_as_dali, build, feed
from tests.support.videos import assert_close, plain_rgb, record


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = record(tmp_path_factory.mktemp("video") / "a.webm", range(13), "libvpx-vp9", deadline="realtime")
    return np.fromfile(path, np.uint8), plain_rgb(path)


@pytest.mark.dali
@pytest.mark.parametrize(
    "options",
    [
        {"frames": [12, 0, 5, 0, 20], "fill_value": [1, 2, 3]},
        {"start_frame": 2, "end_frame": 9, "stride": 3},
        {"start_frame": 9, "sequence_length": 8, "pad_mode": "none"},
        {"start_frame": 4, "sequence_length": 12, "stride": 3, "pad_mode": "reflect_101"},
        {"start_frame": 4, "sequence_length": 12, "stride": 3, "pad_mode": "reflect_1001"},
    ],
)
def test_the_same_frames_as_dali(video, options):
    # DALI interpolates chroma; a neighbouring frame would be off by 90.
    assert_same_as_dali(lambda library, data: library.fn.decoders.video(data, **options), [video[0]], atol=24)


def test_each_sample_has_frames_of_its_own(video):
    orders = [np.array([3, 1]), np.array([12, 12, 0])]
    clips = apply(lambda _, data: fn.decoders.video(data, frames=feed(orders)), [video[0]] * 2)
    for clip, order in zip(arrays(clips), orders, strict=True):
        assert_close(clip, video[1][order])


@pytest.mark.parametrize(
    "options, complaint",
    [
        ({"frames": [13], "pad_mode": "none"}, "only 13"),
        ({"frames": [1], "stride": 2}, "cannot go with"),
        ({"start_frame": 13}, "start_frame"),
        ({"sequence_length": 99}, "max_pixels"),
    ],
)
def test_refusals(video, options, complaint):
    with pytest.raises(RuntimeError, match=complaint):
        apply(lambda _, data: fn.decoders.video(data, **options), [video[0]], max_pixels=2000)


@pytest.mark.parametrize("policy, last", [("partial", 1), ("pad", 3)])
def test_fed_videos_come_in_consecutive_clips(video, policy, last):
    pipe = build(
        lambda: fn.experimental.inputs.video(name="in", sequence_length=3, last_sequence_policy=policy), 2
    )
    for _ in range(2):
        pipe.feed_input("in", video[0][None])
    for _ in range(2):
        batches = [arrays(pipe.run()[0]) for _ in range(3)]
        assert [[len(clip) for clip in batch] for batch in batches] == [[3, 3], [3, 3], [last]]
        frames = np.concatenate([clip for batch in batches for clip in batch])
        assert_close(frames[:13], video[1])
        assert not frames[13:].any()
    with pytest.raises(RuntimeError, match="no data was fed"):
        pipe.run()
    pipe.feed_input("in", [b"no video"])
    with pytest.raises(feedline.DataError, match="video 3"):
        pipe.run()


def test_a_bad_fed_video_can_be_dropped(video):
    def graph():
        return fn.experimental.inputs.video(name="in", sequence_length=13)

    pipe = build(graph, 1, on_error="drop", max_errors=1)
    pipe.feed_input("in", b"no video")
    pipe.feed_input("in", video[0][None, None])
    assert_close(arrays(pipe.run()[0])[0], video[1])
