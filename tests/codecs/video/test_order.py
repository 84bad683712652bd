"""Files whose times and flags do not say which frames a decoder gives."""

from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from feedline._codecs.video.index import build_index
from tests.support.videos import H264, HEVC, LIMIT, OPEN_GOP, REFRESH, assert_exact, counted, record, remux


def test_an_edit_list_hides_frames(tmp_path):
    def start_early(packets):
        for packet in packets:
            shift = round(11 / 25 / packet.time_base)
            packet.pts, packet.dts = packet.pts - shift, packet.dts - shift
        return packets

    whole = record(tmp_path / "whole.mp4", range(30), **H264)
    assert len(assert_exact(remux(whole, tmp_path / "edited.mp4", start_early))) == 19


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize("options", [OPEN_GOP, REFRESH, HEVC], ids=["open GOP", "intra refresh", "hevc"])
@pytest.mark.parametrize("past_key", [0, 2])
def test_a_copy_that_starts_in_the_middle(tmp_path, suffix, options, past_key):
    def tail(packets):
        return packets[[at for at, packet in enumerate(packets) if packet.is_keyframe][1] + past_key :]

    assert_exact(remux(record(tmp_path / "whole.mp4", range(40), **options), tmp_path / f"a.{suffix}", tail))


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize("options", [H264, HEVC, {"bf": "2"}], ids=["h264", "hevc", "mpeg4"])
def test_times_that_merely_count_the_packets(tmp_path, suffix, options):
    assert_exact(remux(record(tmp_path / "a.mp4", **options), tmp_path / f"b.{suffix}", counted))


@pytest.mark.parametrize("options", [H264, {**H264, "x264-params": "bframes=0:threads=1"}, {}])
def test_an_honest_file_is_not_decoded(tmp_path, monkeypatch, options):
    monkeypatch.delattr("feedline._codecs.video.order._decoded")
    for name in "a.mp4", "a.mkv":
        assert len(build_index(record(tmp_path / name, **options), LIMIT)) == 22


@pytest.mark.parametrize("name", ["a.avi", "a.h264", "counted.mp4"])
@pytest.mark.parametrize("options", [H264, OPEN_GOP, REFRESH], ids=["closed", "open", "intra refresh"])
def test_h264_without_times_is_put_in_order_by_its_headers(tmp_path, monkeypatch, name, options):
    monkeypatch.delattr("feedline._codecs.video.order._by_decoding")
    if name == "counted.mp4":
        path = remux(record(tmp_path / "a.mp4", **options), tmp_path / name, counted)
    else:
        path = record(tmp_path / name, **options)
    assert_exact(path)


def test_h264_whose_slice_headers_are_too_long_for_that_is_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr("feedline._codecs.video.bitstream.H264._SLICE_HEAD", 3)
    assert not assert_exact(record(tmp_path / "a.avi", **H264)).is_regular


def test_a_broadcast_that_was_joined_late_is_decoded_only_at_its_start(tmp_path, monkeypatch):
    monkeypatch.delattr("feedline._codecs.video.order._by_decoding")
    path = Path(record(tmp_path / "a.ts", range(60), **H264))
    data, want = path.read_bytes(), []
    path.write_bytes(data[188 * 12 :])
    with av.open(str(path)) as file:
        for packet in file.demux(video=0):
            with suppress(av.InvalidDataError):
                want += packet.decode()
    assert len(assert_exact(str(path), want)) == 52


@pytest.mark.parametrize("start", [0, 1000])
def test_joined_recordings_whose_clock_starts_anew(tmp_path, start):
    parts = (
        record(tmp_path / "a.ts", range(start, start + 40), **H264),
        record(tmp_path / "b.ts", **H264, phase=1),
    )
    (path := tmp_path / "c.ts").write_bytes(b"".join(Path(part).read_bytes() for part in parts))
    np.testing.assert_allclose(assert_exact(str(path)).times, np.arange(62) / 25)


def test_hidden_vp9_frames_in_packets_of_their_own(tmp_path):
    def with_hidden_key(packets):
        data = bytes(packets[8])
        hidden = av.Packet(bytes([data[0] & ~2]) + data[1:])  # the same frame, less its show_frame bit
        hidden.time_base, hidden.is_keyframe = packets[8].time_base, True
        return counted([*packets[:8], hidden, *packets[8:]])

    whole = record(tmp_path / "a.webm", codec="libvpx-vp9", deadline="realtime")
    assert len(assert_exact(remux(whole, tmp_path / "b.webm", with_hidden_key))) == 22


def unit(kind, *parts):
    """Of H.264, from strings of bits."""
    bits = "".join(parts) + "1"
    return (
        b"\0\0\0\1"
        + bytes([0x60 | kind])
        + int(bits + "0" * (-len(bits) % 8), 2).to_bytes(-(-len(bits) // 8))
    )


def fields(count):
    """16 x 32 pixels in fields of one raw macroblock, as camcorders' files have fields. x264 cannot write them."""
    sequence = unit(
        7, f"{77:08b}{0:08b}{30:08b}", "1", "1", "011", "010", "0", "1", "1", "0", "0", "1", "0", "0"
    )
    picture = unit(8, "1", "1", "0", "0", "1", "1", "1", "0", "00", "1", "1", "1", "0", "0", "0")
    for number in range(2 * count):
        is_key = number % 8 == 0
        head = (
            f"10001000 1{number // 2 % 4:04b} 1{number % 2} {'100' if is_key else '0'} 1 000011010".replace(
                " ", ""
            )
        )
        pixels = "0" * (-len(head) % 8) + f"{40 + 5 * number:08b}" * 384
        yield (sequence + picture) * is_key + unit(5 if is_key else 1, head, pixels), is_key


@pytest.mark.parametrize("suffix", ["ts", "mkv", "mp4"])
def test_fields_in_packets_of_their_own(tmp_path, suffix):
    (raw := tmp_path / "a.h264").write_bytes(b"".join(data for data, _ in fields(12)))

    def timed(_):
        for number, (data, is_key) in enumerate(fields(12)):
            packet = av.Packet(data)
            packet.pts, packet.dts, packet.time_base, packet.is_keyframe = (
                number,
                number,
                Fraction(1, 50),
                is_key,
            )
            yield packet

    assert len(assert_exact(remux(str(raw), tmp_path / f"a.{suffix}", timed))) == 12
