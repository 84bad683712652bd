import io

import numpy as np
import pytest
import soundfile

from feedline._codecs.audio import flac
from feedline._core.memory import address_of
from tests.support.sounds import muxed, voice, written

pytestmark = pytest.mark.slow
RNG = np.random.default_rng(0)
FENCE = 256


def natively(content):
    """None where the kernel declines. It must keep to its memory either way."""
    data = np.frombuffer(content, np.uint8)
    if (header := flac.read_header(data)) is None or header.length > 1 << 20:
        return None
    start, length, channels, depth, block, _ = header
    sizes = 4 * length * channels, flac.work_size(len(data) - start, channels, block)
    target, work = (np.full(size + 2 * FENCE, 0xA5, np.uint8) for size in sizes)
    places = address_of(data) + start, address_of(target) + FENCE, address_of(work) + FENCE
    table = address_of(flac.checksum_table())
    status = flac.decode(*places, len(data) - start, length, channels, depth, block, 0, table)
    assert all((each[:FENCE] == 0xA5).all() and (each[-FENCE:] == 0xA5).all() for each in (target, work))
    return None if status else target[FENCE:-FENCE].view(np.float32).reshape(length, channels)


def by_library(content):
    return soundfile.read(io.BytesIO(content), dtype="float32", always_2d=True)[0]


SIGNALS = {
    "mono": voice(9001),
    "alike": voice(9001) * [1, 0.95] + voice(9001, 2, 1) / 99,
    "six channels": voice(5000, 6),
    "noise": RNG.uniform(-1, 1, (5000, 2)),
    "silence": np.zeros((150000, 2)),
    "clicks": (RNG.random((9000, 1)) < 0.001) * 0.99 + voice(9000) / 1e4,
    "wasted bits": np.round(voice(5000, 2) * 64) / 64,
    "one sample": np.full((1, 1), 0.5),
}


@pytest.mark.parametrize("name", SIGNALS)
def test_libflac_files_decode_exactly(name):
    for subtype, level, rate in (
        ("PCM_S8", 0.5, 11025),
        ("PCM_16", 0, 16000),
        ("PCM_16", 1, 7000),
        ("PCM_24", 1, 96000),
    ):
        content = written(SIGNALS[name], "FLAC", subtype, rate, compression_level=level)
        np.testing.assert_array_equal(natively(content), by_library(content))


@pytest.mark.parametrize("mode", ["indep", "left_side", "right_side", "mid_side"])
@pytest.mark.parametrize("order, block", [(1, 192), (3, 100), (7, 576), (12, 1000), (32, 4096)])
def test_ffmpeg_files_decode_exactly(mode, order, block):
    options = {
        "min_prediction_order": str(order),
        "max_prediction_order": str(order),
        "frame_size": str(block),
    }
    content = muxed(voice(9001, 2), "flac", "flac", ch_mode=mode, **options)
    np.testing.assert_array_equal(natively(content), by_library(content))


def test_damaged_frames_are_declined():
    content = written(voice(6000, 2), "FLAC")
    start = flac.read_header(np.frombuffer(content, np.uint8)).start
    for at in [*range(start, start + 60), *RNG.integers(start, len(content), 300)]:
        for tail in bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :], b"", b"\xff" * 999, bytes(9999):
            assert natively(content[:at] + tail) is None


def test_only_a_tag_may_follow_the_frames():
    content = written(voice(6000, 2), "FLAC")
    np.testing.assert_array_equal(natively(content + b"TAG" + bytes(125)), by_library(content))
    assert natively(2 * content) is None


def test_a_damaged_header_does_no_harm():
    content = written(voice(6000, 2), "FLAC")
    results = [
        natively(content[:at] + bytes([byte]) + content[at + 1 :]) for at in range(26) for byte in (0, 1, 255)
    ]
    assert 0 < sum(result is None for result in results) < len(results)
