"""Any frame, reached by any route, is bit for bit that of a plain decode."""

import re
import zlib
from contextlib import closing, suppress
from pathlib import Path

import av
import numpy as np
import pytest

from feedline._codecs.video.container import Container
from feedline._codecs.video.cursor import Cursor
from feedline._codecs.video.index import build_index, summarize
from feedline._codecs.video.packets import Table, scan
from feedline._core.errors import DataError
from tests.support.videos import (
    H264,
    HEVC,
    LIMIT,
    OPEN_GOP,
    REFRESH,
    assert_exact,
    plain_frames,
    record,
    remux,
)

KINDS = {
    "mpeg4.avi": {"audio": "libmp3lame"},
    "b_frames.avi": {"bf": "2"},
    "b_frames.mp4": {"bf": "2"},
    "gaps.avi": {"times": [0, 1, 2, 6, 7, *range(10, 30)]},
    "h264.mov": H264,
    "h264.mkv": H264,
    "h264.avi": H264,
    "raw.h264": H264,
    "variable.mp4": {**H264, "times": np.cumsum([0] + [1, 1, 5, 2, 1, 13, 1] * 3).tolist()},
    "hevc.mp4": HEVC,
    "vp8.webm": {"codec": "libvpx"},
    "vp9.webm": {"codec": "libvpx-vp9", "deadline": "realtime", "audio": "libopus"},
    "av1.mp4": {"codec": "libsvtav1", "size": (64, 64), "preset": "12", "svtav1-params": "lp=1"},
    "mjpeg.avi": {"codec": "mjpeg", "pixels": "yuvj420p"},
    "mpeg2.mpg": {"codec": "mpeg2video", "bf": "2"},
}
LAYOUTS = {
    "mp4": [
        {"movflags": "frag_keyframe+empty_moov"},
        {"movflags": "negative_cts_offsets"},
        {"use_editlist": "0"},
    ],
    "mkv": [{"live": "1"}],  # which leaves the cues out
}


@pytest.mark.parametrize("name", KINDS)
def test_codecs_and_containers(tmp_path, name):
    assert_exact(record(tmp_path / name, **KINDS[name]))


STREAMS = {  # with the containers that can hold them
    "h264": (H264, "mp4 mov mkv ts flv nut"),
    "open GOP": (OPEN_GOP, "mp4 mkv ts"),
    "intra refresh": (REFRESH, "mp4 mkv ts"),
    "hevc": (HEVC, "mp4 mkv ts"),
    "mpeg4": ({"bf": "2"}, "mp4 mkv ts avi"),
    "mpeg2": ({"codec": "mpeg2video", "bf": "2"}, "mpg ts mkv mov"),
    "vp9": ({"codec": "libvpx-vp9", "deadline": "realtime"}, "webm mp4 ivf"),
    "wmv": ({"codec": "wmv2"}, "wmv avi"),
}


@pytest.mark.parametrize(
    "stream, suffix", [(name, each) for name in STREAMS for each in STREAMS[name][1].split()]
)
def test_a_stream_of_any_shape_in_any_container(tmp_path, stream, suffix):
    seed = zlib.crc32(f"{stream} {suffix}".encode())
    random = np.random.default_rng(seed)
    steps = random.choice([1, 1, 1, 2, 7] if random.random() < 0.5 else [1], random.integers(18, 30))
    options = {"g": str(random.integers(3, 12)), **STREAMS[stream][0]}
    path = record(tmp_path / f"a.{suffix}", np.cumsum(steps).tolist(), **options)
    assert_exact(path, seed=seed)
    if layouts := LAYOUTS.get(suffix):
        assert_exact(remux(path, tmp_path / f"b.{suffix}", **random.choice(layouts)), seed=seed)


def test_a_decoder_forgets_the_headers_of_a_later_part(tmp_path):
    own_headers = {**H264, "x264-params": "cabac=0:threads=1:repeat-headers=1", "size": (48, 64)}
    with av.open(record(tmp_path / "b.mp4", range(24, 40), **own_headers)) as file:
        later = [packet for packet in file.demux(video=0) if packet.size]
    for suffix in "mp4", "mkv":
        first = record(tmp_path / "a.mp4", range(16), **H264)
        assert (
            len(assert_exact(remux(first, tmp_path / f"c.{suffix}", lambda own: own + copies(later)))) == 32
        )


def test_a_key_frame_without_the_headers_of_its_part_is_no_start(tmp_path):
    data = Path(record(tmp_path / "a.h264", **H264)).read_bytes()
    with av.open(record(tmp_path / "b.h264", **OPEN_GOP, size=(48, 64))) as file:
        first, *others = map(bytes, file.demux(video=0))
    data += first + b"".join(re.sub(rb"(?s)\0\0\x01[\x67\x68].*?(?=\0\0\x01)", b"", each) for each in others)
    (path := tmp_path / "c.h264").write_bytes(data)
    assert len(assert_exact(str(path))) == 44


def test_a_table_whose_key_frames_lack_the_headers_of_their_part(tmp_path):
    def in_band(name, times, **options):
        with av.open(record(tmp_path / name, times, **options)) as file:
            packets = [packet for packet in file.demux(video=0) if packet.size]
            headers = file.streams.video[0].codec_context.extradata
        end = 8 + int.from_bytes(headers[6:8])
        units = headers[8:end], headers[end + 3 :][: int.from_bytes(headers[end + 1 : end + 3])]
        return copies(packets, b"".join(len(unit).to_bytes(4) + unit for unit in units))

    parts = in_band("a.mp4", range(16), **H264) + in_band("b.mp4", range(24, 48), **OPEN_GOP, qp="40")
    assert len(assert_exact(remux(str(tmp_path / "a.mp4"), tmp_path / "c.mp4", lambda _: parts))) == 40


def test_streams_that_begin_in_the_middle_are_ignored(tmp_path):
    part = Path(record(tmp_path / "a.ts", range(150), "mpeg2video")).read_bytes()
    start = b"\0\0\1\xc0\0\xb2\x80\0\0".ljust(184, b"\0")  # of a packet of sound
    others = b"".join(bytes([0x47, 0x45, number, 0x10]) + start for number in range(64))
    filling = b"\x47\x1f\xff\x10".ljust(188, b"\xff") * 3000  # FFmpeg looks at the end of the file too
    data = part + others + part + filling + part + filling + part
    assert len(build_index(data, LIMIT)) == 600


def copies(packets, start=b""):
    made = [av.Packet(start * (packet is packets[0]) + bytes(packet)) for packet in packets]
    for old, new in zip(packets, made, strict=True):
        new.pts, new.dts, new.time_base, new.is_keyframe = old.pts, old.dts, old.time_base, old.is_keyframe
    return made


def test_the_version_of_an_old_x264_is_learnt_before_seeking(tmp_path):
    path = Path(record(tmp_path / "a.mp4", **H264, pixels="yuv444p", qp="0", coder="0", b="0"))
    new = plain_frames(str(path))[-1].to_ndarray()
    path.write_bytes(re.sub(rb"x264 - core \d{3}", b"x264 - core 148", path.read_bytes()))
    assert (plain_frames(str(path))[-1].to_ndarray() != new).any()
    assert_exact(str(path))


def test_a_palette_is_learnt_before_seeking(tmp_path):
    random = np.random.default_rng(0)
    palette = random.integers(0, 256, (256, 4), np.uint8)
    with av.open(path := str(tmp_path / "a.avi"), "w") as file:
        stream = file.add_stream("rawvideo", 25, width=16, height=8, pix_fmt="pal8")
        for indices in random.integers(0, 256, (6, 8, 16), np.uint8):
            file.mux(stream.encode(av.VideoFrame.from_ndarray((indices, palette), "pal8")))
    assert assert_exact(path).primer is not None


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


@pytest.mark.parametrize("period, b_frames", [(8, 0), (20, 0), (12, 2)])
def test_a_refresh_whose_first_frame_is_lost_gives_no_wrong_picture(tmp_path, period, b_frames):
    options = {"x264-params": f"{REFRESH['x264-params']}:bframes={b_frames}", "g": str(period)}
    path = record(tmp_path / "a.mp4", range(120), "libx264", (64, 96), **options)
    with av.open(path) as file:
        frames = [frame.to_ndarray() for frame in file.decode(video=0)]
    with closing(Cursor(path, None, LIMIT)) as cursor:
        for number in reversed(range(120)):
            ((_, frame),) = cursor.read({number})
            np.testing.assert_array_equal(frame.to_ndarray(), frames[number])


def test_intra_refresh_starts_only_a_little_earlier(tmp_path):
    path = record(tmp_path / "a.mp4", range(60), **REFRESH)
    with closing(Cursor(path, build_index(path, LIMIT), LIMIT)) as cursor:
        assert [*dict(cursor.read({49}))] == [49] and cursor.decoded <= 16


@pytest.mark.parametrize(
    "name, codec", [("a.wmv", "wmv2"), ("a.ts", "mpeg2video"), ("a.h264", "libx264"), ("a.m2v", "mpeg2video")]
)
def test_formats_without_a_place_for_each_packet_are_sought_too(tmp_path, monkeypatch, name, codec):
    path = record(tmp_path / name, range(60), codec, size=(96, 128))
    with closing(Cursor(path, None, LIMIT)) as cursor:
        monkeypatch.delattr(Container, "_demuxer")
        assert [[*dict(cursor.read({number}))] for number in (58, 33)] == [[58], [33]]


def test_packets_are_read_directly_only_if_they_lie_in_the_file_as_ffmpeg_gives_them(tmp_path, monkeypatch):
    path = record(tmp_path / "a.mp4", **H264)
    assert build_index(path, LIMIT).places
    plain = Container.packets

    def rewritten(container):  # as a demuxer might that decrypts or reframes them
        for packet in plain(container):
            memoryview(packet)[-1] ^= 1
            yield packet

    monkeypatch.setattr(Container, "packets", rewritten)
    assert not build_index(path, LIMIT).places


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


def test_a_decoder_that_met_other_headers_in_the_stream_does_not_move(tmp_path):
    path = Path(record(tmp_path / "a.mp4", **H264 | {"x264-params": "repeat-headers=1:threads=1"}))
    for level, moves in (b"", True), (b"\x33", False):
        data = path.read_bytes()
        at = data.index(b"\x67\x64\0", data.index(b"mdat")) + 3
        path.write_bytes(data[:at] + level + data[at + len(level) :])
        with closing(Cursor(str(path), None, LIMIT)) as cursor:
            dict(cursor.read({0}))
            assert cursor.suits(cursor.index) == moves
