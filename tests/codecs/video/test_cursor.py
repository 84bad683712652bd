"""Any frame, reached by any route, is bit for bit that of a plain decode."""

from contextlib import closing, suppress
from pathlib import Path

import av
import numpy as np
import pytest

from feedline._codecs.video.container import Container
from feedline._codecs.video.cursor import Cursor
from feedline._codecs.video.index import Index, build_index, summarize
from feedline._codecs.video.packets import Table, scan
from feedline._core.errors import DataError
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
    # x265 writes past its buffers for frames as narrow as the usual ones.
    "hevc.mp4": {"codec": "libx265", "size": (64, 128), "x265-params": "log-level=none:pools=none"},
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


PICTURE = b"\0\0\1\xb6"


def emptied(data):
    """An empty P picture at this one's time, for 25 ticks a second."""
    bits = f"{int.from_bytes(data[data.index(PICTURE) + 4 :][:4]):032b}"
    head = "01" + bits[2 : bits.index("0", 2) + 8] + "00"
    return PICTURE + int(head.ljust(16, "1"), 2).to_bytes(2)


def packed(data):
    """As DivX and Xvid write it: a B-frame rides with the frame before it, and an empty one keeps the count."""
    groups = []
    for each in data:
        if each[each.index(PICTURE) + 4] >> 6 != 2:
            groups.append([])
        groups[-1].append(each.replace(b"\0\0\1\xb3", b"\0\0\1\xb2DivX503b1393p\0\0\1\xb3"))
    for first, *others in groups:
        yield from [first + others[0], *others[1:], emptied(first)] if others else [first]


def rewritten(source, path, change):
    def replace(packets):
        for at, each in enumerate(change([bytes(packet) for packet in packets])):
            packet = av.Packet(each)
            packet.pts, packet.dts, packet.time_base = at, at, packets[0].time_base
            packet.is_keyframe = b"\0\0\1\xb3" in each
            yield packet

    return remux(source, path, replace)


@pytest.mark.parametrize(
    "b_frames, change, count",
    [
        (1, packed, 31),
        (2, packed, 31),
        (2, lambda data: [*packed(data), emptied(data[-3])], 31),
        (0, lambda data: [emptied(each) if at in (3, 4, 15) else each for at, each in enumerate(data)], 28),
        (2, list, 31),
    ],
    ids=["packed", "two packed", "empty at the end", "dropped", "plain"],
)
def test_mpeg4_in_avi_is_put_in_order_without_decoding(tmp_path, monkeypatch, b_frames, change, count):
    monkeypatch.delattr("feedline._codecs.video.index._decoded_order")
    plain = record(tmp_path / "plain.avi", range(31), bf=str(b_frames), g="12")
    assert len(assert_exact(rewritten(plain, tmp_path / "changed.avi", change))) == count


def test_odd_mpeg4_is_left_to_the_decoder(tmp_path):
    def from_second_key(data):
        return data[[at for at, each in enumerate(data) if b"\0\0\1\xb3" in each][1] :]

    plain = record(tmp_path / "plain.avi", range(31), bf="2")
    assert_exact(rewritten(plain, tmp_path / "open.avi", from_second_key))
    path = rewritten(
        plain, tmp_path / "bare.avi", lambda data: [each for each in packed(data) if len(each) > 8]
    )
    assert len(summarize(path, LIMIT)) == len(plain_frames(path)) < 31


@pytest.mark.parametrize(
    "name", ["mpeg4.avi", "gaps.avi", "b_frames.mp4", "h264.mov", "variable.mp4", "hevc.mp4"]
)
def test_a_files_table_says_what_reading_it_would(tmp_path, name):
    path = record(tmp_path / name, **KINDS[name])
    with closing(Container(path, LIMIT)) as first, closing(Container(path, LIMIT)) as second:
        listed, read = Table.of(first).packets(first), scan(second)
    for column in "positions", "pts", "sizes", "is_key":
        np.testing.assert_array_equal(getattr(listed, column), getattr(read, column), column)


@pytest.mark.parametrize("flags", [b"\x10", b"\0", None], ids=["all keys", "no keys", "no table"])
def test_an_avi_file_whose_table_is_wrong(tmp_path, flags):
    path = Path(record(tmp_path / "a.avi"))
    data = bytearray(path.read_bytes())
    table = data.rindex(b"idx1")
    if flags:
        data[table + 12 :: 16] = flags * 22
    else:
        data[table : table + 4] = b"JUNK"
    path.write_bytes(data)
    assert len(assert_exact(str(path))) == 22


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


@pytest.mark.parametrize("name", ["b_frames.avi", "mpeg4.avi", "h264.mov", "h264.mkv"])
def test_damage_is_a_data_error_or_harmless_and_always_quiet(tmp_path, capfd, name):
    data, random = (
        np.fromfile(record(tmp_path / name, range(12), **KINDS[name]), np.uint8),
        np.random.default_rng(0),
    )
    capfd.readouterr()
    for _ in range(40):
        damaged = data.copy()
        ends = random.integers(-900, 400, 2)  # where the headers and tables are
        damaged[[*ends, random.integers(len(data))]] = random.choice([0, 1, 127, 255, *range(7, 250, 9)], 3)
        with suppress(DataError):
            summarize(damaged.tobytes(), LIMIT)
            with closing(Cursor(damaged.tobytes(), None, LIMIT)) as cursor:
                for number in len(cursor.index) - 1, 0:
                    assert [*dict(cursor.read({number}))] == [number]
    assert not capfd.readouterr().err


def test_a_decoder_moves_only_between_files_of_one_kind(tmp_path):
    def made(name, times=range(22), **options):
        path = record(tmp_path / name, times, **H264 | options)
        return path, build_index(path, LIMIT)

    (first, index), second = made("a.mp4"), made("b.mp4", range(30), phase=2)
    others = (
        made("c.mp4", rotation=90),
        made("d.mp4", size=(48, 48)),
        made("e.mkv"),
        made("f.mp4", profile="main"),
    )
    with closing(Cursor(first, index, LIMIT)) as cursor:
        dict(cursor.read({13}))
        assert cursor.suits(second[1]) and not any(cursor.suits(index) for _, index in others)
        cursor.move_to(*second)
        want = plain_frames(second[0])
        for number, frame in cursor.read(range(18, 30)):
            np.testing.assert_array_equal(frame.to_ndarray(), want[number].to_ndarray())


def test_a_decoder_that_met_headers_in_the_stream_does_not_move(tmp_path):
    path = record(tmp_path / "a.mp4", **H264 | {"x264-params": "repeat-headers=1:threads=1"})
    with closing(Cursor(path, None, LIMIT)) as cursor:
        dict(cursor.read({0}))
        assert cursor.index.places and not cursor.suits(cursor.index)
