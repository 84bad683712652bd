"""Any frame, reached by any route, is bit for bit that of a plain decode."""

from contextlib import closing
from pathlib import Path

import av
import numpy as np
import pytest

from feedline._codecs.video.cursor import Cursor
from feedline._codecs.video.index import Index, build_index, summarize
from tests.support.videos import plain_frames, record, remux

LIMIT = 1 << 20
H264 = {"codec": "libx264", "x264-params": "bframes=3:b-adapt=0:scenecut=0:threads=1"}
OPEN_GOP = {"codec": "libx264", "x264-params": "bframes=2:b-adapt=0:scenecut=0:open-gop=1:threads=1"}
KINDS = {
    "mpeg4.avi": {"audio": "libmp3lame"},
    "b_frames.avi": {"bf": "2"},
    "b_frames.mp4": {"bf": "2"},
    "gaps.avi": {"times": [0, 1, 2, 6, 7, *range(10, 30)]},
    "h264.mov": H264,
    "h264.mkv": H264,
    "h264.avi": H264,
    "h264.ts": H264,
    "raw.h264": H264,
    "open_gop.mp4": OPEN_GOP,
    "open_gop.mkv": OPEN_GOP,
    "refresh.mp4": {"codec": "libx264", "x264-params": "intra-refresh=1:threads=1"},
    "variable.mp4": {**H264, "times": np.cumsum([0] + [1, 1, 5, 2, 1, 13, 1] * 3).tolist()},
    "hevc.mp4": {"codec": "libx265", "x265-params": "log-level=none:pools=none"},
    "vp8.webm": {"codec": "libvpx"},
    "vp9.webm": {"codec": "libvpx-vp9", "deadline": "realtime", "audio": "libopus"},
    "av1.mp4": {"codec": "libsvtav1", "size": (64, 64), "preset": "12", "svtav1-params": "lp=1"},
    "mjpeg.avi": {"codec": "mjpeg", "pixels": "yuvj420p"},
    "mpeg2.mpg": {"codec": "mpeg2video", "bf": "2"},
}


def assert_exact(path):
    want, index = [frame.to_ndarray() for frame in plain_frames(path)], build_index(path, LIMIT)
    found = summarize(path, LIMIT)
    assert len(index) == len(want) == (len(found) if isinstance(found, Index) else found.frames)
    random, everything = np.random.default_rng(0), range(len(want))
    routes = [[number] for number in reversed(everything)]
    routes += [random.choice(len(want), 4, replace=False).tolist() for _ in range(15)] + [everything]
    with closing(Cursor(path, index, LIMIT)) as cursor:
        for route in routes:
            got = dict(cursor.read(set(route)))
            for number in route:
                np.testing.assert_array_equal(got[number].to_ndarray(), want[number], f"frame {number}")
    return index


@pytest.mark.parametrize("name", KINDS)
def test_codecs_and_containers(tmp_path, name):
    assert_exact(record(tmp_path / name, **KINDS[name]))


def test_an_edit_list_hides_frames(tmp_path):
    def start_early(packets):
        for packet in packets:
            shift = round(11 / 25 / packet.time_base)
            packet.pts, packet.dts = packet.pts - shift, packet.dts - shift
        return packets

    whole = record(tmp_path / "whole.mp4", range(30), **H264)
    assert len(assert_exact(remux(whole, tmp_path / "edited.mp4", start_early))) == 19


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_copy_that_starts_inside_an_open_gop(tmp_path, suffix):
    def from_second_key(packets):
        return packets[[at for at, packet in enumerate(packets) if packet.is_keyframe][1] :]

    assert_exact(
        remux(
            record(tmp_path / "whole.mp4", range(40), **OPEN_GOP), tmp_path / f"a.{suffix}", from_second_key
        )
    )


def test_packed_b_frames(tmp_path):
    """As DivX wrote them: a B-frame rides with the frame before it, and an empty one keeps the count."""

    def pack(packets):
        data = [bytes(packet) for packet in packets]
        for at, each in enumerate(data):
            if each[each.index(b"\0\0\1\xb6") + 4] >> 6 == 2:
                data[at - 1], data[at] = data[at - 1] + each, b"\0\0\1\xb6\x50\x4f"
        for at, (each, old) in enumerate(zip(data, packets, strict=True)):
            packet = av.Packet(each.replace(b"\0\0\1\xb3", b"\0\0\1\xb2DivX503b1393p\0\0\1\xb3"))
            packet.pts, packet.dts, packet.time_base, packet.is_keyframe = (
                at,
                at,
                old.time_base,
                old.is_keyframe,
            )
            yield packet

    index = assert_exact(
        remux(record(tmp_path / "plain.avi", range(31), bf="1"), tmp_path / "packed.avi", pack)
    )
    assert len(index) == 31 and not index.is_regular


@pytest.mark.parametrize("claimed", [0, 9, 500])
def test_a_wrong_count_in_the_header(tmp_path, claimed):
    path = Path(record(tmp_path / "a.avi"))
    data = bytearray(path.read_bytes())
    for at in (data.index(b"avih") + 24, data.index(b"strh") + 40):
        data[at : at + 4] = claimed.to_bytes(4, "little")
    path.write_bytes(data)
    assert len(assert_exact(str(path))) == 22


@pytest.mark.parametrize("name", ["mpeg4.avi", "h264.mov", "h264.mkv", "vp9.webm"])
def test_a_late_frame_is_reached_by_seeking(tmp_path, name):
    path = record(tmp_path / name, range(40), **KINDS[name])
    with closing(Cursor(path, build_index(path, LIMIT), LIMIT)) as cursor:
        assert [number for number, _ in cursor.read({1, 34})] == [1, 34] and cursor.decoded <= 5
