import av
import pytest

from feedline._codecs.video.index import summarize
from tests.support.videos import LIMIT, assert_exact, counted, plain_frames, record, remux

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
    monkeypatch.delattr("feedline._codecs.video.order._by_decoding")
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


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_stand_in_that_calls_itself_intra_is_no_key_frame(tmp_path, suffix):
    def as_xvid_does(data):
        is_intra = False
        for each in packed(data):
            if len(each) > 8 and (kind := each[each.index(PICTURE) + 4] >> 6) != 2:
                is_intra = kind == 0
            yield each[:4] + bytes([each[4] & 63]) + each[5:] if len(each) <= 8 and is_intra else each

    plain = record(tmp_path / "plain.avi", range(31), bf="2", g="12")
    avi = rewritten(plain, tmp_path / "packed.avi", as_xvid_does)
    assert_exact(remux(avi, tmp_path / f"a.{suffix}", counted))
