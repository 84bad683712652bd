import json
import shutil
from pathlib import Path

import numpy as np
import psutil
import pytest

import feedline
from feedline import fn, ops, types
from feedline._operators.video import frames, probing
from tests.support.pipelines import build, dali, ints, pull
from tests.support.videos import assert_close, epoch, frame_numbers, plain_rgb, record


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    root = tmp_path_factory.mktemp("videos")
    names = {"run/a b.avi": 22, "run/c.mp4": 3, "swim/d.mkv": 50}
    return [record(root / name, range(count), bf="2") for name, count in names.items()]


def test_a_folder_gives_clips_labels_numbers_and_times(videos, caplog):
    root = str(Path(videos[0]).parents[1])
    clips, labels, firsts, times = epoch(
        file_root=root, sequence_length=4, stride=3, enable_frame_num=True, enable_timestamps=True
    )
    assert (ints(labels), ints(firsts)) == ([0, 0, 1, 1, 1, 1], [0, 12, 0, 12, 24, 36])
    np.testing.assert_allclose(times, (np.array(firsts) + np.arange(0, 12, 3)) / 25)
    assert_close(clips[5], plain_rgb(videos[2])[36:48:3])
    assert "1 of 3 videos are shorter" in caplog.text and "c.mp4" in caplog.text


@pytest.mark.dali
@pytest.mark.parametrize(
    "span, options",
    [
        ("", {"step": 3, "pad_mode": "constant"}),
        ("", {"step": 2, "pad_mode": "edge"}),
        ("", {"stride": 2, "pad_mode": "reflect"}),
        ("", {"stride": 3, "pad_mode": "symmetric"}),
        ("", {"stride": 2, "step": 1}),
        ("", {"uniform_sample": True}),
        ("5 -3", {"step": 1, "file_list_format": "frames"}),
        ("0.21 0.67", {"step": 1}),
        ("0.21 0.67", {"step": 1, "file_list_rounding": "start_up_end_down"}),
    ],
)
def test_the_same_frames_as_dali(tmp_path, span, options):
    (tmp_path / "list").write_text(
        f"{record(tmp_path / 'a.mp4', codec='libvpx-vp9', deadline='realtime')} 1 {span}\n"
    )
    options = {"device": "cpu", "file_list": str(tmp_path / "list"), "sequence_length": 5, **options}
    theirs = frame_numbers(dali().fn.experimental.readers.video, {"library": dali()}, **options)
    assert frame_numbers(fn.experimental.readers.video, **options) == theirs


def test_a_list_as_windows_saves_it(videos):
    path = Path(videos[0]).parent / "list.txt"
    path.write_bytes("\ufeffa b.avi 4 0.21 0.39\r\n\r\nc.mp4\t7\r\n".encode())
    assert frame_numbers(file_list=path, sequence_length=3) == [[6, 7, 8], [0, 1, 2]]
    wider = frame_numbers(file_list=path, sequence_length=5, file_list_include_preceding_frame=True)
    assert wider == [[5, 6, 7, 8, 9]]
    path.write_text("c.mp4 7\nc.mp4\n")
    with pytest.raises(feedline.DataError, match="line 2"):
        epoch(file_list=path, sequence_length=1)


@pytest.mark.parametrize(
    "text, encoding",
    [
        ("file,label,start,end\na b.avi,4,0.21,0.39\nc.mp4,7,,\n", "utf-8"),
        ('sep=;\n"a b.avi";4;0,21;0,39\n;;;\n"c.mp4";7,0;;\n', "cp1252"),
        ("# clips\ra b.avi\t4\t.21\t.39\r..\\run\\c.mp4\t7\r", "utf-16"),
    ],
)
def test_a_list_as_spreadsheets_save_it(videos, text, encoding):
    (path := Path(videos[0]).parent / "list.csv").write_bytes(text.encode(encoding))
    _, labels, firsts = epoch(file_list=path, sequence_length=3, enable_frame_num=True)
    assert (ints(labels), ints(firsts)) == ([4, 7], [6, 0])


@pytest.mark.parametrize(
    "line", ["file,start,end,label", "gone 3", "c.mp4;7;1,000", "c.mp4 0.5", "c.mp4,7,,2"]
)
def test_a_doubtful_line_is_refused(videos, line):
    (path := Path(videos[0]).parent / "list.csv").write_text(f"{line}\nc.mp4,0,1,2\n")
    with pytest.raises(feedline.DataError, match="line 1"):
        epoch(file_list=path, sequence_length=1)


def test_padding_and_floats(videos):
    (clips,) = epoch(
        filenames=videos[1], sequence_length=4, pad_sequences=True, dtype=types.FLOAT, normalized=True
    )
    assert clips[0].dtype == np.float32 and not clips[0][3].any()
    assert_close(np.rint(clips[0][:3] * 255), plain_rgb(videos[1]))
    options = {"filenames": videos[1], "sequence_length": 4, "pad_mode": "constant", "fill_value": [1, 2, 3]}
    assert (epoch(fn.experimental.readers.video, **options)[0][0][3] == [1, 2, 3]).all()


def test_doubles_are_refused(videos):
    with pytest.raises(ValueError, match="dtype must be UINT8 or FLOAT, not float64"):
        epoch(filenames=videos[1], sequence_length=1, dtype=types.FLOAT64)


def test_video_resize_is_the_reader_and_resize(videos):
    def graph():
        options, size = {"filenames": videos[0], "sequence_length": 2}, fn.random.uniform(values=[16.0, 20.0])
        apart = fn.resize(fn.readers.video(**options), resize_shorter=size)
        return ops.readers.VideoResize(**options)(resize_shorter=size), apart

    for joined, apart in zip(*pull(build(graph)), strict=True):
        np.testing.assert_array_equal(joined, apart)


@pytest.mark.parametrize(
    "options, want",
    [
        ({"clips_per_video": 3}, [[0, 1], [24, 25], [48, 49]]),
        ({"clips_per_video": 1, "stride": 9}, [[20, 29]]),
        ({"segment_sampling": True}, [[12, 37]]),
        ({"segment_sampling": True, "clips_per_video": 2}, [[6, 31], [18, 43]]),
        ({"frame_rate": 2.5}, [[0, 10], [20, 30]]),
        ({"frame_rate": 50, "step": 49}, [[0, 0], [24, 25], [49, 49]]),
    ],
)
def test_sampling(videos, options, want):
    assert frame_numbers(filenames=videos[2], sequence_length=2, **options) == want


def test_a_target_rate_follows_the_clock_of_a_variable_one(tmp_path):
    path = record(tmp_path / "a.mkv", [0, 1, 2, 9, 10, 11, 12, 20])
    assert frame_numbers(filenames=path, sequence_length=4, frame_rate=5) == [[0, 2, 4, 6]]


@pytest.mark.parametrize("segments", [False, True])
def test_random_clips_cover_the_video_and_follow_the_seed(videos, segments):
    def drawn(threads):
        options = {"clip_sampling": "random", "segment_sampling": segments, "enable_frame_num": "sequence"}
        reader = ops.readers.Video(filenames=videos[0], sequence_length=2, clips_per_video=2, **options)
        return pull(build(lambda: tuple(reader()), 20, num_threads=threads), 6)

    clips, numbers = drawn(1)
    np.testing.assert_array_equal(numbers, drawn(3)[1])
    assert_close(clips, plain_rgb(videos[0])[np.array(numbers)])
    assert set(np.array(numbers)[:, 0].tolist()) == set(range(11 if segments else 21))


@pytest.mark.parametrize("name, audio", [("a.avi", "libmp3lame"), ("a.mp4", "aac"), ("a.mkv", "libopus")])
def test_a_clip_has_its_own_sound(tmp_path, videos, name, audio):
    path = record(tmp_path / name, range(75), audio=audio)
    _, sounds = epoch(
        filenames=[path, videos[0]], sequence_length=15, enable_audio=True, audio_sample_rate=8000
    )
    assert {sound.shape for sound in sounds} == {(4800,)} and not sounds[5].any()
    for number, sound in enumerate(sounds[:5]):
        pitch = np.abs(np.fft.rfft(sound[2000:2800] * np.hanning(800), 8000)).argmax()
        assert abs(pitch - (500 + 400 * (0.6 * number + 0.3))) <= 16  # 40 ms, a frame


@pytest.mark.parametrize("budget", [frames.BUDGET, 5000])
@pytest.mark.parametrize("order", [{}, {"random_shuffle": True}, {"random_shuffle": True, "initial_fill": 2}])
def test_overlapping_clips_are_right_in_any_order(videos, monkeypatch, budget, order):
    monkeypatch.setattr(frames, "BUDGET", budget)
    options = {
        "filenames": videos[2],
        "sequence_length": 6,
        "step": 1,
        "enable_frame_num": "sequence",
        **order,
    }
    clips, numbers = pull(build(lambda: tuple(fn.readers.video(**options)), 5), 9)
    assert sorted(each[0] for each in numbers) == list(range(45))
    assert_close(clips, plain_rgb(videos[2])[np.array(numbers)])


@pytest.mark.parametrize("threads", [1, 3])
def test_clips_are_right_when_decoders_go_from_file_to_file(tmp_path, threads):
    kinds = [("avi", {}), ("avi", {"bf": "2"}), ("mp4", {"codec": "libx264", "threads": "1"})] * 4
    paths = [
        record(tmp_path / f"{at}.{suffix}", range(14 + at), phase=at, **options)
        for at, (suffix, options) in enumerate(kinds)
    ]
    options = {"labels": [], "random_shuffle": True, "enable_frame_num": "sequence", "stride": 2}
    outputs = epoch(None, {"num_threads": threads}, filenames=paths, sequence_length=2, **options)
    wholes = list(map(plain_rgb, paths))
    for clip, (video,), numbers in zip(*outputs, strict=True):
        assert_close(clip, wholes[video][numbers])


def test_a_file_that_changes_is_named(videos, tmp_path):
    path = record(tmp_path / "a.avi")
    pipe = build(lambda: fn.readers.video(filenames=[path], sequence_length=2))
    shutil.copy(videos[2], path)
    with pytest.raises(feedline.DataError, match=r"a\.avi"):
        pipe.run()


def test_no_frame_is_decoded_twice_for_neighbours(tmp_path):
    path = record(tmp_path / "a.avi", range(64))
    pipe = build(
        lambda: fn.readers.video(filenames=path, sequence_length=5, step=2), 6, prefetch_queue_depth=1
    )
    pull(pipe, 4)
    assert 51 <= pipe.stats()["video_frames_decoded"] <= 64


def test_open_files_are_few_and_closed(videos, tmp_path):
    def open_now():
        return sum(file.path.startswith(str(tmp_path)) for file in psutil.Process().open_files())

    paths = [shutil.copy(videos[1], tmp_path / f"{number}.mp4") for number in range(40)]
    pipe = build(lambda: fn.readers.video(filenames=paths, sequence_length=2), 10, prefetch_queue_depth=1)
    pull(pipe, 4)
    assert 0 < open_now() <= 10
    pipe.close()
    assert not open_now()


@pytest.mark.parametrize("video", range(3))
@pytest.mark.parametrize("keeps, cause", [(0, "empty"), (0.6, "cut short|damaged")])
def test_bad_videos_obey_on_error(videos, tmp_path, capfd, video, keeps, cause):
    data, bad = Path(videos[video]).read_bytes(), tmp_path / "bad.avi"
    bad.write_bytes(data[: int(len(data) * keeps)])
    options = {"filenames": [bad, videos[0]], "labels": [], "sequence_length": 3}
    with pytest.raises(feedline.DataError, match=rf"bad\.avi.*({cause})"):
        epoch(**options)
    assert set(ints(epoch(None, {"on_error": "skip", "max_errors": 1}, **options)[1])) == {1}
    assert "@ 0x" not in capfd.readouterr().err


def test_max_pixels(videos):
    assert epoch(None, {"max_pixels": 32 * 48}, filenames=videos[0], sequence_length=20)
    with pytest.raises(feedline.DataError, match="max_pixels=1535"):
        epoch(None, {"max_pixels": 1535}, filenames=videos[0], sequence_length=20)


def test_a_playlist_is_not_followed(videos, tmp_path):
    shutil.copy(videos[0], tmp_path / "a.avi")
    (tmp_path / "list.avi").write_text("ffconcat version 1.0\nfile a.avi\n")
    with pytest.raises(feedline.DataError, match="no video in a known format"):
        epoch(filenames=tmp_path / "list.avi", sequence_length=1)


def test_the_cache_spares_probing_until_a_file_changes(videos, tmp_path, monkeypatch):
    path, cache = shutil.copy(videos[0], tmp_path / "a.avi"), tmp_path / "lengths.json"
    options = {"filenames": [path], "sequence_length": 3, "index_cache": cache}
    first = frame_numbers(**options)
    with monkeypatch.context() as patch:
        patch.delattr(probing, "summarize")
        assert frame_numbers(**options) == first
    shutil.copy(videos[1], path)
    assert frame_numbers(**options) == [[0, 1, 2]]
    cache.write_text(json.dumps({"mine": 1}))
    with pytest.raises(ValueError, match="some other file"):
        epoch(**options)


def test_the_first_version_of_the_cache_opens():
    stored = probing._load(str(Path(__file__).with_name("lengths_v1.json")))
    assert probing.Summary(*stored["/videos/a.avi"][2:]) == (22, 0.88, 32, 48)


@pytest.mark.parametrize(
    "options, complaint",
    [
        ({"sequence_length": 99}, "shorter than a clip of 99"),
        ({"stride": 0}, "stride"),
        ({"labels": [1, 2]}, "2 labels"),
        ({"file_root": "x"}, "exactly one"),
        ({"clip_sampling": "random"}, "goes with"),
        ({"clips_per_video": 2, "step": 2}, "drop step"),
        ({"normalized": True}, "FLOAT"),
        ({"frame_rate": 0}, "frame_rate"),
    ],
)
def test_wrong_arguments(videos, options, complaint):
    with pytest.raises(ValueError, match=complaint):
        epoch(**{"filenames": videos[0], "sequence_length": 2, **options})


def test_urls(videos, web):
    shutil.copy(videos[2], web.folder / "a.mkv")
    (clips,) = epoch(filenames=f"{web.publish()}/a.mkv", sequence_length=2, step=30)
    assert_close(clips[1], plain_rgb(videos[2])[30:32])


def test_check_decodes_videos(videos, tmp_path):
    data = Path(shutil.copy(videos[0], tmp_path / "good.avi")).read_bytes()
    (tmp_path / "cut.avi").write_bytes(data[:-3000])
    middle = data.index(b"\0\0\1\xb6") + 60
    (tmp_path / "noisy.avi").write_bytes(data[:middle] + bytes(200) + data[middle + 200 :])
    report = feedline.check(tmp_path)
    assert report.checked == 3 and sorted(Path(each.path).name for each in report.bad) == [
        "cut.avi",
        "noisy.avi",
    ]
