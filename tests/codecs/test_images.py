import base64
import io
import logging
import re
import struct
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFile

from feedline._codecs import images
from feedline._codecs.stills.inks import from_inks
from feedline._core.enums import DALIImageType
from feedline._core.errors import DataError
from tests.support.encoded import by_pillow, cut, exif, picture, save, zero_tail

RGB = picture()
PHOTO = Image.fromarray(RGB)
RGBA = np.dstack([RGB, RGB[..., 1]])
DEEP = RGB.astype(np.uint16) * 256 + RGB[::-1]
JPEG = save(RGB)


def decode(data, output_type="RGB", dtype=np.uint8, adjust=True, max_pixels=1 << 28):
    return images.decode(
        np.frombuffer(data, np.uint8),
        output_type=DALIImageType[output_type],
        dtype=np.dtype(dtype),
        adjust_orientation=adjust,
        max_pixels=max_pixels,
    )


def error(got, want):
    assert got.shape == want.shape
    return np.abs(got.astype(float) - want).max()


def by_opencv(suffix, pixels, *options):
    return cv2.imencode(suffix, pixels[..., ::-1] if pixels.ndim == 3 else pixels, options)[1].tobytes()


def tiff(pixels, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, pixels, **options)
    return stream.getvalue()


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def four_inks(transform):
    data = bytearray(save(Image.frombytes("CMYK", PHOTO.size, RGBA.tobytes())))
    data[data.index(b"Adobe") + 11] = transform
    return bytes(data)


def rare_sampling():
    """Sixty blocks that share their tables, declared anew as six units with one channel at 4 x 2."""
    data = save(picture(16, 80), keep_rgb=True)
    return data.replace(b"\0\x10\0\x50\3R\x11", b"\0\x30\0\x40\3R\x42")


def run_length_bmp():
    body = b"\x03\x01\x01\x00\0\0\x04\x00\0\x01"
    header = struct.pack("<IiiHHIIiiII", 40, 4, 2, 1, 8, 1, len(body), 0, 0, 2, 0) + b"\1\2\3\0\x40\x50\x60\0"
    return b"BM" + struct.pack("<III", 62 + len(body), 0, 62) + header + body


def animation(format, **options):
    return save(PHOTO, format, save_all=True, append_images=[PHOTO.rotate(180)], **options)


# picture(16, 24), recoded by `jpegtran -arithmetic`: none of the libraries here writes this kind.
ARITHMETIC = base64.b64decode(
    "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDABsSFBcUERsXFhceHBsgKEIrKCUlKFE6PTBCYFVlZF9VXVtqeJmBanGQc1tdhbWGkJ6jq62rZ4C8"
    "ybqmx5moq6T/2wBDARweHigjKE4rK06kbl1upKSkpKSkpKSkpKSkpKSkpKSkpKSkpKSkpKSkpKSkpKSkpKSkpKSkpKSkpKSkpKSkpKT/yQAR"
    "CAAQABgDASIAAhEBAxEB/8wACgAQEAUBEBEF/9oADAMBAAIRAxEAPwDRDXUCPySyEB0Fw+jZtVENbCPM7oPTNqkk9BzTBijRNyU0t+nI/9k="
)
SAMPLING = cv2.IMWRITE_JPEG_SAMPLING_FACTOR
ORDINARY = {
    "jpeg": lambda: JPEG,
    "jpeg progressive": lambda: save(RGB, progressive=True),
    "jpeg grey": lambda: save(RGB[..., 0]),
    "jpeg cmyk": lambda: four_inks(0),
    "jpeg ycck": lambda: four_inks(2),
    "jpeg rgb": lambda: save(RGB, keep_rgb=True),
    "jpeg 440": lambda: by_opencv(".jpg", RGB, SAMPLING, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_440),
    "jpeg 411": lambda: by_opencv(".jpg", RGB, SAMPLING, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_411),
    "jpeg of rare sampling": lambda: rare_sampling(),
    "jpeg arithmetic": lambda: ARITHMETIC,
    "jpeg restarts": lambda: save(RGB, restart_marker_blocks=2),
    "jpeg of two pictures": lambda: animation("MPO"),
    **{
        f"png {mode}": lambda mode=mode: save(PHOTO.convert(mode), "PNG")
        for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]
    },
    "png 2-bit palette": lambda: save(PHOTO.quantize(4), "PNG", bits=2),
    "png transparent colour": lambda: save(RGB, "PNG", transparency=(1, 2, 3)),
    "png animated": lambda: animation("PNG"),
    **{
        f"bmp {mode}": lambda mode=mode: save(PHOTO.convert(mode), "BMP")
        for mode in ["1", "L", "P", "RGB", "RGBA"]
    },
    "bmp run-length": run_length_bmp,
    **{
        f"tiff {mode} {method}": lambda mode=mode, method=method: save(
            PHOTO.convert(mode), "TIFF", compression=method
        )
        for mode in ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK"]
        for method in ("raw", "tiff_lzw")
    },
    "tiff fax": lambda: save(PHOTO.convert("1"), "TIFF", compression="group4"),
    "tiff jpeg": lambda: save(PHOTO, "TIFF", compression="jpeg"),
    "tiff jpeg CMYK": lambda: save(PHOTO.convert("CMYK"), "TIFF", compression="jpeg"),
    "tiff jpeg grey": lambda: save(RGB[..., 0], "TIFF", compression="jpeg"),
    "tiff white is zero": lambda: tiff(RGB[..., 0], photometric="miniswhite"),
    "tiff 1-bit, white is zero": lambda: tiff(RGB[..., 0] > 128, photometric="miniswhite"),
    "tiff 4-bit": lambda: tiff(RGB[..., 0] >> 4, bitspersample=4),
    "tiff planar": lambda: tiff(RGB.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"),
    "tiff tiled, big, big-endian": lambda: tiff(RGB, tile=(16, 32), byteorder=">"),
    "tiff big": lambda: tiff(RGB, bigtiff=True, compression="zlib", predictor=True),
    "tiff pages": lambda: animation("TIFF"),
    "webp": lambda: save(RGB, "WEBP"),
    "webp alpha": lambda: save(RGBA, "WEBP"),
    "webp lossless": lambda: save(RGB, "WEBP", lossless=True),
    "webp lossless alpha": lambda: save(RGBA, "WEBP", lossless=True),
    "webp animated": lambda: animation("WEBP"),
    "gif": lambda: save(RGB, "GIF", interlace=False),
    "gif interlaced, transparent": lambda: save(RGB, "GIF", transparency=3, comment="made for a test"),
    "gif animated": lambda: animation("GIF"),
    **{
        f"jp2 {mode}": lambda mode=mode: save(PHOTO.convert(mode), "JPEG2000")
        for mode in ["L", "LA", "RGB", "RGBA"]
    },
    "jp2 bare": lambda: save(RGB, "JPEG2000", no_jp2=True),
    "jp2 signed": lambda: save(RGB, "JPEG2000", signed=True),
    **{f"pnm {mode}": lambda mode=mode: save(PHOTO.convert(mode), "PPM") for mode in ["1", "L", "RGB"]},
    "pnm plain": lambda: by_opencv(".ppm", RGB, cv2.IMWRITE_PXM_BINARY, 0),
    "pnm plain bits": lambda: b"P1\n# a comment\n3 2\n010\n1 1 0\n",
    "pnm of 16 levels": lambda: b"P2 2 2 # size\n15\n0 5 # row\n10 15",
    "avif": lambda: save(RGB, "AVIF", speed=10),
    "avif alpha": lambda: save(RGBA, "AVIF", speed=10),
    "avif grey": lambda: save(RGB[..., 0], "AVIF", speed=10, subsampling="4:0:0"),
    "avif animated": lambda: animation("AVIF", speed=10),
}


@pytest.fixture(autouse=True)
def nothing_is_printed(capfd):
    with warnings.catch_warnings(action="error"):
        yield
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("kind", ORDINARY)
def test_pixels_are_pillows(kind):
    data = ORDINARY[kind]()
    assert error(decode(data), by_pillow(data)) <= ("CMYK" in kind)


@pytest.mark.parametrize("kind", ORDINARY)
def test_the_header_foretells_the_shape(kind):
    data = ORDINARY[kind]()
    info = images.probe(np.frombuffer(data, np.uint8), max_pixels=1 << 28)
    for output_type in DALIImageType:
        assert decode(data, output_type.name).shape == images.output_shape(info, output_type, True)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "TIFF CMYK", "TIFF RGB jpeg", "AVIF"])
def test_orientation_is_applied_when_asked(format, orientation):
    options = {"AVIF": {"speed": 10}, "TIFF RGB jpeg": {"compression": "jpeg"}}.get(format, {})
    format, mode = f"{format} RGB".split()[:2]
    data = save(PHOTO.convert(mode), format, exif=exif(orientation), **options)
    stored = decode(save(PHOTO.convert(mode), format, **options))
    shown = by_pillow(save(stored, "PNG", exif=exif(orientation)))
    assert error(decode(data), shown) == error(decode(data, adjust=False), stored) == 0


@pytest.mark.parametrize(
    "block", [b"", b"II*\0\xff\xff\xff\x7f", b"MM\0*\0\0\0\x08\xff\xff\1", exif(9).tobytes()[6:]]
)
def test_broken_exif_costs_no_image(block):
    assert error(decode(save(RGB, exif=b"Exif\0\0" + block)), decode(JPEG)) == 0


@pytest.mark.parametrize(
    "encode",
    [
        lambda: by_opencv(".png", DEEP),
        lambda: by_opencv(".ppm", DEEP),
        lambda: tiff(DEEP, byteorder=">", compression="zlib"),
        lambda: imagecodecs.jpeg2k_encode(DEEP, level=0),
        lambda: imagecodecs.jpeg8_encode(DEEP, lossless=True, bitspersample=16),
    ],
)
def test_sixteen_bits_are_kept_or_scaled(encode):
    data = encode()
    np.testing.assert_array_equal(decode(data, dtype=np.uint16), DEEP, strict=True)
    assert error(decode(data), np.rint(DEEP / 257)) == 0
    assert error(decode(data, "BGR", np.float32), DEEP[..., ::-1] / 65535) < 1e-6


@pytest.mark.parametrize(
    "encode",
    [
        lambda: imagecodecs.jpeg8_encode(DEEP >> 4, level=100, bitspersample=12, subsampling="444"),
        lambda: imagecodecs.jpeg2k_encode(DEEP >> 4, level=0, bitspersample=12),
        lambda: tiff(DEEP >> 4, bitspersample=12),
        lambda: tiff(np.float32(DEEP / 65535), photometric="rgb"),
    ],
)
def test_other_depths_span_the_whole_range(encode):
    assert error(decode(encode()), DEEP / 257) < 1.5


def test_any_data_keeps_every_band():
    bands = np.dstack([RGB, RGB[::-1]])
    assert error(decode(tiff(bands, photometric="minisblack", planarconfig="contig"), "ANY_DATA"), bands) == 0
    assert error(decode(save(RGBA, "PNG"), "ANY_DATA"), RGBA) == 0
    assert error(decode(four_inks(0), "ANY_DATA"), by_pillow(four_inks(0), "CMYK")) == 0


@pytest.mark.dali
@pytest.mark.parametrize("output_type", ["RGB", "BGR", "GRAY", "YCbCr"])
@pytest.mark.parametrize("dtype", ["UINT8", "INT8", "UINT16", "INT16", "FLOAT"])
def test_colour_spaces_and_types_are_dalis(output_type, dtype):
    from nvidia.dali import Pipeline, fn, types

    files = [JPEG, save(RGB[..., 0]), save(RGBA, "PNG"), by_opencv(".png", DEEP), four_inks(2)]
    with Pipeline(len(files), 1, None) as pipe:
        data = fn.external_source(lambda: [np.frombuffer(file, np.uint8) for file in files])
        options = {"output_type": getattr(types, output_type), "dtype": getattr(types, dtype)}
        pipe.set_outputs(fn.decoders.image(data, **options))
    for file, want in zip(files, map(np.array, pipe.run()[0]), strict=True):
        white = 1 if dtype == "FLOAT" else np.iinfo(want.dtype).max
        levels = (output_type in ("GRAY", "YCbCr")) + (file is files[-1])  # DALI rounds inks down
        allowed = max(1.01 * levels * white / 255, white * 2e-5, levels * (dtype != "FLOAT"))
        assert error(decode(file, output_type, want.dtype), want) <= allowed


def inserted(data, before, extra):
    return data[: data.index(before)] + extra + data[data.index(before) :]


FLAWS = {
    "no end marker": lambda data: data[:-2],
    "half an end marker": lambda data: data[:-1],
    "zeros for an end marker": lambda data: data[:-2] + bytes(500),
    "trailing bytes": lambda data: data + b"\r\n--boundary--\r\n" + bytes(99),
    "bytes before the end marker": lambda data: data[:-2] + b"x" * 40 + data[-2:],
    "bytes between segments": lambda data: inserted(data, b"\xff\xdb", b"junk"),
    "fill bytes": lambda data: inserted(data, b"\xff\xda", b"\xff\xff"),
    "unknown version": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\7"),
    "unknown transform": lambda data: data[:2] + b"\xff\xee\0\x0eAdobe\0d\0\0\0\0\2" + data[20:],
    "zeros in the scan header": lambda data: data.replace(b"\x03\x11\0\x3f\0", b"\x03\x11\0\0\0"),
}


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("flaw", FLAWS)
def test_a_harmless_flaw_changes_nothing_and_hides_nothing(flaw, progressive, monkeypatch):
    monkeypatch.setattr(np, "empty", np.zeros)  # or an earlier case's pixels might pass for this one's
    clean = save(RGB, progressive=progressive)
    assert error(decode(FLAWS[flaw](clean)), by_pillow(clean)) == 0
    with pytest.raises(DataError, match=r"truncated|damaged"):
        decode(FLAWS[flaw](clean[:-300] + clean[-2:]).removesuffix(b"x" * 40 + clean[-2:]))


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_cut_anywhere_is_refused(progressive):
    data = save(picture(20, 24), progressive=progressive)
    for size in range(3, len(data) - 3):
        for tail in (b"", bytes(2000)):
            with pytest.raises(DataError, match=r"truncated|damaged"):
                decode(data[:size] + tail)


def scan_by_scan(**options):
    """Grey files as the three components of one, and where each one's scans start."""
    files = [save(RGB[..., n].copy(), **options) for n in range(3)]
    frame = re.search(rb"\xff[\xc0\xc2]", files[0]).start()
    data, starts = files[0][: frame + 2] + b"\0\x11" + files[0][frame + 4 : frame + 9], []
    data += bytes([3, 1, 0x11, 0, 2, 0x11, 0, 3, 0x11, 0])
    for name, file in enumerate(files, 1):
        starts.append(len(data))
        data += file[frame + 13 : -2].replace(b"\xff\xda\0\x08\1\1", b"\xff\xda\0\x08\1%c" % name)
    return data + b"\xff\xd9", starts


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("output_type", ["RGB", "GRAY"])
def test_a_jpeg_cut_between_its_components_is_refused(progressive, output_type):
    data, starts = scan_by_scan(progressive=progressive)
    assert error(decode(data), by_pillow(data)) == 0
    for start in starts[1:]:
        for end in (b"", b"\xff\xd9", b"\xff\xd9 and more"):
            with pytest.raises(DataError, match="truncated"):
                decode(data[:start] + end, output_type)


@pytest.mark.parametrize("kind", [kind for kind in ORDINARY if not re.search("animated|pages|two", kind)])
def test_a_cut_file_is_refused(kind):
    with pytest.raises(DataError, match=r"truncated|damaged"):
        decode(cut(ORDINARY[kind]()))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "JPEG2000", "AVIF", "GIF"])
def test_a_tail_of_zeros_is_refused_but_a_blank_picture_is_not(format):
    options = {"speed": 10} if format == "AVIF" else {"optimize": True}
    with pytest.raises(DataError, match="truncated"):
        decode(zero_tail(save(picture(96, 128), format, **options)))
    blank = np.zeros((700, 500, 3), np.uint8)
    blank[:45, :67] = RGB
    assert decode(save(blank, format, **options) + bytes(4096)).shape == blank.shape


@pytest.mark.parametrize(
    "data, cause",
    [
        (b"", "empty"),
        (bytes(5000), "zero bytes"),
        (b"\n<!DOCTYPE HTML><title>404</title>", "an HTML page"),
        (b'<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>', "XML"),
        (b'{"error": "rate limit"}', "JSON"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"BMW parts list, page 1 of 20\n", "text, which starts with 'BMW"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIF"),
        (save(RGB, "PNG").replace(b"\r\n", b"\n"), "copied as text"),
        (save(RGB, "TGA"), "known format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_image_is_told_for_what_it_is(data, cause):
    with pytest.raises(DataError, match=cause):
        decode(data)


@pytest.mark.parametrize(
    "kind", ["jpeg", "png L", "bmp P", "tiff L raw", "webp", "gif", "jp2 L", "pnm L", "avif"]
)
def test_the_limit_on_pixels_is_exact(kind):
    assert decode(ORDINARY[kind](), max_pixels=45 * 67).shape == RGB.shape
    with pytest.raises(DataError, match=r"too large.*67 x 45.*max_pixels=3015"):
        decode(ORDINARY[kind](), max_pixels=45 * 67 - 1)


def test_a_jpeg_far_too_small_for_its_size_is_refused_unread():
    at = JPEG.index(b"\xff\xc0") + 5
    with pytest.raises(DataError, match="cannot hold"):
        decode(JPEG[:at] + struct.pack(">HH", 16000, 16000) + JPEG[at + 4 :])


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_of_endless_scans_is_refused(progressive):
    data = save(RGB, progressive=progressive)
    with pytest.raises(DataError, match="scans, and the limit" if progressive else "more than one scan"):
        decode(data[:-2] + data[data.rindex(b"\xff\xda") : -2] * 600 + data[-2:])


def test_four_inks_with_an_unknown_transform(monkeypatch):
    monkeypatch.setattr(np, "empty", np.zeros)
    assert error(decode(four_inks(1)), by_pillow(four_inks(1))) <= 1


def test_every_ink_under_every_black():
    inks = np.stack(np.mgrid[:257, :257].astype(np.uint8)[[0, 1, 0, 1]], axis=2)
    inks[..., 1] = ~inks[..., 0]
    np.testing.assert_array_equal(from_inks(inks), np.rint(inks[..., :3] * (inks[..., 3:] / 255)))


def test_what_the_standard_allows_but_the_library_lacks_is_not_called_damage():
    at = JPEG.index(b"\xff\xc0") + 5
    with pytest.raises(DataError, match=r"unsupported.*DNL"):
        decode(JPEG[:at] + bytes(2) + JPEG[at + 2 : -2] + b"\xff\xdc\0\4\0\x2d\xff\xd9")
    with pytest.raises(DataError, match=r"unsupported.*hierarchical"):
        decode(JPEG.replace(b"\xff\xc0", b"\xff\xc5"))
    with pytest.raises(DataError, match=r"unsupported.*2 components"):
        decode(imagecodecs.jpeg8_encode(RGB[..., :2].copy()))


def test_a_frame_of_motion_jpeg_gets_the_standard_huffman_tables():
    frame = JPEG[: JPEG.index(b"\xff\xc4")] + JPEG[JPEG.index(b"\xff\xda") :]
    assert error(decode(frame), by_pillow(JPEG)) == 0


def random_png(height, width, channels, bits, filters=5, surplus=0):
    """Any bytes are valid under any filter."""
    rng = np.random.default_rng(channels)
    rows = rng.choice(
        np.uint8([0, 0, 0, 1, 2, 128, 254, 255]), (height + surplus, 1 + width * channels * bits // 8)
    )
    rows[:, 0] = (np.arange(len(rows)) + channels) % filters
    stream, header = (
        zlib.compress(rows.tobytes()),
        struct.pack(">IIBB3x", width, height, bits, (0, 4, 2, 6)[channels - 1]),
    )
    parts = [(b"IHDR", header), (b"IDAT", stream[:99]), (b"IDAT", stream[99:]), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*part) for part in parts)


@pytest.mark.parametrize("shape", [(131, 133), (9000, 1), (6000, 3)])
@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_filters_are_undone_as_by_libpng(channels, bits, shape, monkeypatch):
    data = random_png(*shape, channels, bits)
    expected = np.atleast_3d(imagecodecs.png_decode(data))
    monkeypatch.setattr(imagecodecs, "png_decode", None)
    np.testing.assert_array_equal(decode(data, "ANY_DATA", expected.dtype), expected, strict=True)


def test_a_large_png_with_a_flaw_gets_libpngs_verdict():
    data = random_png(131, 133, 3, 8)
    flipped = [data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :] for at in (30, 900)]
    for flawed in (
        *flipped,
        cut(data),
        random_png(131, 133, 3, 8, 6),
        random_png(131, 133, 3, 8, surplus=-1),
    ):
        with pytest.raises(DataError, match=r"truncated|damaged"):
            decode(flawed)
    assert decode(random_png(131, 133, 3, 8, surplus=1)).shape == (131, 133, 3)


def test_a_plain_pnm_sample_does_not_wrap_round():
    with pytest.raises(DataError, match="exceeds the largest value, 255"):
        decode(b"P2 2 1 255 7 300")


def test_lossless_webp_may_end_in_zeros():
    bits = np.random.default_rng(0).integers(0, 2, (256, 256), np.uint8) * 255
    bits[128:] = 0
    data = save(bits, "WEBP", lossless=True, method=0, quality=0)
    assert data.endswith(bytes(500)) and error(decode(data), by_pillow(data)) == 0


def test_png_metadata_is_never_in_the_way():
    data = save(RGB, "PNG")
    flawed = (
        data[:33] + chunk(b"iCCP", b"broken\0\0junk") + chunk(b"tEXt", b"a\0b")[:-1] + b"?" + data[33:-12]
    )
    assert error(decode(flawed), RGB) == 0


def test_remarks_go_to_our_logger(caplog):
    rows = b"".join(b"\0" + row.tobytes() for row in RGB)
    surplus = save(RGB, "PNG")[:33] + chunk(b"IDAT", zlib.compress(rows * 2)) + chunk(b"IEND", b"")
    with caplog.at_level(logging.INFO):
        assert error(decode(surplus), RGB) == error(decode(JPEG[:-2]), by_pillow(JPEG)) == 0
    assert [(record.name, record.getMessage()[:4]) for record in caplog.records] == [
        ("feedline", "PNG "),
        ("feedline", "JPEG"),
    ]


@pytest.mark.parametrize("kind", ["bmp RGB", "gif", "png RGB", "jpeg"])
def test_pillows_settings_make_no_difference(kind, monkeypatch):
    data = ORDINARY[kind]()
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert decode(data).shape == RGB.shape
    with pytest.raises(DataError, match="truncated"):
        decode(cut(data))


FILES = [make() for make in ORDINARY.values()]


def test_threads_do_not_disturb_each_other():
    with ThreadPoolExecutor(4) as pool:
        for got, want in zip(pool.map(decode, FILES * 3), list(map(decode, FILES)) * 3, strict=True):
            assert error(got, want) == 0


@settings(derandomize=True, max_examples=400, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.integers(0, len(FILES) - 1), st.randoms(use_true_random=True))
def test_any_damage_gives_pixels_or_a_data_error(index, random):
    data = bytearray(FILES[index])
    for _ in range(random.randint(1, 4)):
        at = random.randrange(min(len(data), random.choice([40, 300, len(data)])))
        data[random.choice([at, at, -at])] = random.choice([0, 1, 255, random.randrange(256)])
    try:
        pixels = decode(bytes(data), max_pixels=1 << 20)
    except DataError as refusal:
        assert refusal.cause
    else:
        assert (pixels.shape[2], pixels.dtype) == (3, np.uint8)
