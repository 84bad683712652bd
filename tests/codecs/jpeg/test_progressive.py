"""What is special to progressive files. `test_decoder` has ordinary ones among its random files."""

import re

import numpy as np
import pytest
import simplejpeg
from numpy.testing import assert_array_equal

from tests.support.jpegs import by_fast_path, by_pillow, encode, new_store, picture
from tests.support.progressive import SCRIPTS, scripted

BANDS = SCRIPTS["bands only"]


def scan_starts(data):
    return [found.start() for found in re.finditer(rb"\xff\xda", data)]


def check(data, window):
    """Whole, and a window both without and with the index."""
    expected, store, (top, left, height, width) = by_pillow(data), new_store(), window
    assert_array_equal(simplejpeg.decode_jpeg(data), expected)  # which raises at any warning
    assert_array_equal(by_fast_path(data), expected)
    for _ in range(2):
        assert_array_equal(by_fast_path(data, window, store), expected[top:, left:][:height, :width])
    return store.counts()["jpeg_indexed"]


@pytest.mark.parametrize("restart", [0, 5])
@pytest.mark.parametrize("luma", [None, (1, 1), (2, 1), (1, 2), (2, 2)])
@pytest.mark.parametrize("script", SCRIPTS)
def test_any_orderly_progression_equals_libjpeg_turbo(script, luma, restart):
    assert check(scripted(SCRIPTS[script], 147, 133, luma, restart), (90, 40, 30, 50)) == 1


def test_a_checkpoint_can_lie_in_the_longest_run_of_blocks():
    pixels = np.full((1600, 1600, 3), 90, np.uint8)
    pixels[:8], pixels[1500:] = picture(8, 1600), picture(100, 1600)
    data = encode(pixels, "grey", progressive=True)
    for top in (100, 1300, 1490):
        assert check(data, (top, 900, 110, 40)) == 1


def test_a_flat_file_of_hardly_any_bits_is_taken():
    check(encode(np.zeros((800, 800, 3), np.uint8), progressive=True), (700, 0, 8, 8))


def split(count):
    """A grey script of so many scans."""
    return [("0", n, n, 0, 0) for n in range(count - 1)] + [("0", count - 1, 63, 0, 0)]


def test_at_most_32_scans_are_taken():
    check(scripted(split(32), 24, 24, None), (9, 9, 9, 9))
    assert by_fast_path(scripted(split(33), 24, 24, None)) is None


@pytest.mark.parametrize(
    "script",
    [
        pytest.param(BANDS[:-1], id="a band is missing"),
        pytest.param([*BANDS[:-1], ("0", 6, 63, 0, 1)], id="the last bit is missing"),
        pytest.param([*BANDS, BANDS[1]], id="a band comes twice"),
        pytest.param([BANDS[1], BANDS[0], *BANDS[2:]], id="AC comes before DC"),
        pytest.param([*BANDS[:-1], ("0", 6, 63, 0, 2), ("0", 6, 63, 1, 0)], id="a bit is skipped"),
        pytest.param([("02", 0, 0, 0, 0), ("1", 0, 0, 0, 0), *BANDS[1:]], id="components are not neighbours"),
    ],
)
def test_any_other_progression_is_left_to_the_library(script):
    assert by_fast_path(scripted(script, 40, 40)) is None


def test_quantisers_that_change_between_scans_are_left_to_the_library():
    data = scripted(BANDS, 40, 40)
    at = scan_starts(data)[2]
    assert by_fast_path(data[:at] + b"\xff\xdb\0\x43\0" + bytes([2] * 64) + data[at:]) is None


def test_comments_and_fill_bytes_between_scans_do_no_harm():
    data = scripted(BANDS, 40, 40)
    at = scan_starts(data)[2]
    check(data[:at] + b"\xff\xff\xfe\0\4\xff\xd9\xff\xff" + data[at:] + b"more", (9, 9, 9, 9))


@pytest.mark.parametrize("change", [lambda scan: scan[:-2], lambda scan: scan + b"\x12"])
def test_a_flaw_at_the_end_of_any_scan_is_noticed_outside_the_window(change):
    data = scripted(SCRIPTS["luma apart"], 80, 80)
    for start in scan_starts(data):
        end = data.find(b"\xff\xc4", start) if start != scan_starts(data)[-1] else len(data) - 2
        assert by_fast_path(data[:start] + change(data[start:end]) + data[end:], (0, 0, 8, 8)) is None
