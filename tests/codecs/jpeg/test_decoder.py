import io
import os
import subprocess
import sys

import numpy as np
import pytest
import simplejpeg
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from tests.support.jpegs import SAMPLINGS, by_fast_path, by_pillow, encode, new_store, picture, with_segment

EXAMPLES = int(os.environ.get("JPEG_EXAMPLES", 200))
seeded = settings(max_examples=EXAMPLES, derandomize=True, deadline=None, database=None)
PHOTO = picture(120, 150)


@st.composite
def files(draw, smallest=1, **fixed):
    sides = st.integers(smallest, 40) | st.integers(smallest, 260)
    pixels = picture(
        draw(sides), draw(sides), draw(st.integers(0, 99)), draw(st.sampled_from([0, 3, 20, 200]))
    )
    return encode(
        pixels,
        sampling=draw(st.sampled_from(SAMPLINGS)),
        quality=draw(st.integers(1, 100) | st.just(100)),
        optimize=draw(st.booleans()),
        restart=draw(st.sampled_from([0, 0, 0, 1, 2, 7, 33, 300])),
        progressive=draw(st.booleans()),
        **{name: draw(values) for name, values in fixed.items()},
    )


def check_windows(draw, data, expected, shrink=0):
    store, (rows, columns, _) = new_store(), expected.shape
    assert_array_equal(by_fast_path(data, shrink=shrink), expected)
    for _ in range(3):  # the first is unindexed, and so are the others of a tiny file
        top, left = draw(st.integers(0, rows - 1)), draw(st.integers(0, columns - 1))
        height, width = draw(st.integers(1, rows - top)), draw(st.integers(1, columns - left))
        window = by_fast_path(data, (top, left, height, width), store, shrink)
        assert_array_equal(window, expected[top : top + height, left : left + width])
    smallest_entry = max(64, 40 + 8 * data.count(b"\xff\xda"))
    assert store.counts()["jpeg_indexed"] == (2 if len(data) * 3 // 100 & -16 >= smallest_entry else 0)


@seeded
@given(files(), st.data())
def test_any_window_equals_libjpeg_turbo(data, source):
    check_windows(source.draw, data, by_pillow(data))


@settings(seeded, max_examples=EXAMPLES // 3)
@given(files(orientation=st.integers(2, 8)), st.data())
def test_windows_are_those_of_the_upright_image(data, source):
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")
    check_windows(source.draw, data, np.asarray(upright))


@seeded
@given(files(smallest=16), st.integers(1, 3), st.data())
def test_scaled_decoding_equals_libjpeg_turbos(data, shrink, source):
    check_windows(source.draw, data, by_pillow(data, shrink), shrink)


def test_every_pair_of_chroma_values_converts_as_in_the_library():
    blue, red = np.mgrid[:256, :256].repeat(8, axis=1).repeat(8, axis=2).astype(np.uint8)
    stream = io.BytesIO()
    planes = [Image.fromarray(plane) for plane in (np.full_like(red, 128), blue, red)]
    Image.merge("YCbCr", planes).save(stream, "JPEG", quality=100, subsampling=0)
    assert_array_equal(by_fast_path(stream.getvalue()), by_pillow(stream.getvalue()))


@pytest.mark.parametrize("shape", [(9000, 8), (8, 9000), (1200, 1600)])
@pytest.mark.parametrize("level", [0, 200])
def test_flat_images_whose_lanes_never_fall_into_step(shape, level):
    data, store = encode(np.full((*shape, 3), level, np.uint8), "444"), new_store()
    for _ in range(2):
        assert_array_equal(by_fast_path(data, store=store), by_pillow(data))


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data + b"\r\n--boundary--" + bytes(99),
        lambda data: data[:-2] + b"\xff\xff\xff\xd9",
        lambda data: data[:2] + b"\xff\xff" + data[2:],
        lambda data: with_segment(data, 0xFE, encode(PHOTO[:20, :20])),
        lambda data: with_segment(data, 0xEE, b"Adobe\0\x64\0\0\0\0\1"),
        lambda data: data.replace(b"\xff\xc0", b"\xff\xc1", 1),
        lambda data: data.replace(b"\3\x11\0\x3f\0", b"\3\x11\0\0\0"),  # a band of nothing, as phones write
        lambda data: with_segment(data, 0xDB, bytes([0, *[9] * 64])),  # a table that is defined again
        lambda data: data + encode(PHOTO[::-1]),  # as in MPO
    ],
)
def test_harmless_variations_stay_on_the_fast_path(change):
    data = encode(PHOTO)
    assert change(data) != data
    assert_array_equal(by_fast_path(change(data)), by_pillow(data))


def saved(image, **options):
    stream = io.BytesIO()
    image.save(stream, "JPEG", **options)
    return stream.getvalue()


def coarsened(data):
    """Multiplies the coefficients far beyond what pixels can give."""
    at = data.index(b"\xff\xdb") + 5
    return data[:at] + bytes([30] * 64) + data[at + 64 :]


def with_codes(number, counts, symbols):
    """A flat grey file whose one block is coded as 0, 0, with one of its Huffman tables replaced."""
    tables = {0x00: ([1], [0]), 0x10: ([1], [0]), number: (counts, symbols)}
    content = b"".join(bytes([n, *c, *[0] * (16 - len(c)), *s]) for n, (c, s) in tables.items())
    data = encode(np.full((8, 8, 3), 128, np.uint8), "grey")
    at = data.index(b"\xff\xda")
    return data[:at] + with_segment(data[:2], 0xC4, content)[2:] + data[at : at + 10] + b"\x3f\xff\xd9"


@pytest.mark.parametrize(
    ("number", "counts", "symbols", "is_legal"),
    [
        (0x00, [1, 1], [0, 15], True),
        (0x00, [1, 1], [0, 16], False),  # no DC difference has 16 bits
        (0x00, [1, 2], [0, 1, 2], False),  # a code of all ones
        (0x10, [2], [0, 1], False),
        (0x10, [1] * 16, range(16), True),
        (0x10, [1] * 15 + [2], range(17), False),
        (0x10, [1, 3], range(4), False),  # more codes than there is room for
        (0x11, [3], range(3), True),  # a table that is not used is not judged
        (0x11, [0] * 8 + [255, 2], [0] * 257, False),
    ],
)
def test_huffman_tables_are_judged_as_by_the_library(number, counts, symbols, is_legal):
    data = with_codes(number, counts, symbols)
    if is_legal:
        assert_array_equal(by_fast_path(data), simplejpeg.decode_jpeg(data))
    else:
        assert by_fast_path(data) is None
        with pytest.raises(ValueError, match=r"Bogus Huffman table|tjDecompressHeader"):
            simplejpeg.decode_jpeg(data)


DECLINED = {
    "cmyk": lambda: saved(Image.fromarray(PHOTO).convert("CMYK")),
    "rgb": lambda: saved(Image.fromarray(PHOTO), keep_rgb=True),
    "411": lambda: encode(PHOTO, "411"),
    "truncated": lambda: encode(PHOTO)[:-300],
    "truncated before an end marker": lambda: encode(PHOTO)[:-300] + b"\xff\xd9",
    "zeroed tail": lambda: encode(PHOTO)[:-300] + bytes(300),
    "left-over data": lambda: encode(PHOTO)[:-2] + b"\x12\xff\xd9",
    "restarts out of order": lambda: encode(PHOTO, restart=5).replace(b"\xff\xd1", b"\xff\xd2", 1),
    "code that does not exist": lambda: encode(PHOTO)[:-900] + b"\xff\0" * 6 + encode(PHOTO)[-894:],
    "overflow": lambda: coarsened(encode(PHOTO, quality=100)),
    "progressive overflow": lambda: coarsened(encode(PHOTO, quality=100, progressive=True)),
}


@pytest.mark.parametrize("kind", DECLINED)
def test_anything_else_is_declined(kind):
    assert by_fast_path(DECLINED[kind]()) is None


def test_damage_outside_the_window_is_noticed():
    assert by_fast_path(DECLINED["truncated before an end marker"](), (0, 0, 8, 8)) is None


@pytest.mark.slow
@pytest.mark.parametrize("cpu", ["generic", "x86-64-v3"])
def test_other_processors_give_the_same_pixels(cpu):
    from llvmlite.binding import get_host_cpu_features

    if cpu != "generic" and not get_host_cpu_features().get("avx2"):
        pytest.skip("this processor cannot run that code")
    features = "" if cpu == "generic" else "+avx2,+ssse3,+bmi2"
    environment = {**os.environ, "NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features, "JPEG_EXAMPLES": "60"}
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-k",
        "any_window or chroma",
        "-p",
        "no:cacheprovider",
        __file__,
    ]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
