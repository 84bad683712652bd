"""JPEG through libjpeg-turbo.

The library reports only its first warning, and a harmless one would hide a later one about missing
data. So a file that draws a warning is rewritten without the harmless causes and decoded again.
"""

import re
import struct
from collections.abc import Iterator

import numpy as np
import simplejpeg

from feedline._codecs.stills.common import (
    ImageInfo,
    damaged,
    library_decode,
    log,
    trailing_zeros,
    truncated,
    unsupported,
    white_of,
    zero_filled,
)
from feedline._codecs.stills.tags import exif_orientation
from feedline._core.enums import DALIImageType

NAME = "JPEG"
SIGNATURE = rb"\xff\xd8\xff"

_SOI, _EOI, _SOS, _DNL, _JFIF, _EXIF, _ADOBE, _COMMENT = 0xD8, 0xD9, 0xDA, 0xDC, 0xE0, 0xE1, 0xEE, 0xFE
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL, _PROGRESSIVE, _HUFFMAN_DCT = (0xC0, 0xC1, 0xC9), (0xC2, 0xCA), (0xC0, 0xC1, 0xC2)
_DIFFERENTIAL = 4  # a bit of a frame's marker
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
_MOST_SCANS = 500  # encoders write about ten, and each costs a pass over the whole image
# None may come from the header of a tidied file, for after a warning there no pixels are decoded.
_HARMLESS = re.compile(r"extraneous bytes before marker|Inconsistent progression")


def _segments(data: memoryview) -> Iterator[tuple[int, int, int]]:
    """Each marker with the start and end of its content, skipping whatever lies between segments."""
    at = 2
    while found := _MARKER.search(data, at):
        start = found.end()
        marker = data[start - 1]
        if marker in (_SOI, _EOI):
            yield marker, start, start
            return
        at = start + max(2, int.from_bytes(data[start : start + 2]))
        if at > len(data):
            return
        yield marker, start + 2, at


def _frame(data: memoryview) -> tuple[int, memoryview, int]:
    """The frame's marker and content, and the orientation."""
    frame, orientation = None, 0
    for marker, start, end in _segments(data):
        if marker in _FRAMES:
            frame = frame or (marker, data[start:end])
        elif marker == _EXIF and not orientation and data[start : start + 6] == b"Exif\0\0":
            orientation = exif_orientation(data[start:end])
        elif marker in (_SOS, _SOI, _EOI):
            if frame is None or marker != _SOS:
                raise damaged(NAME, "it has no frame header or no image data")
            return *frame, orientation or 1
    raise truncated(NAME, "the file ends inside its header")


def probe(data: memoryview) -> ImageInfo:
    kind, frame, orientation = _frame(data)
    bits, height, width, channels = struct.unpack_from(">BHHB", frame)
    if not 2 <= bits <= 16 or not channels or len(frame) != 6 + 3 * channels:
        raise damaged(NAME, f"the header gives {channels} components of {bits} bits in {len(frame)} bytes")
    if channels not in (1, 3, 4):
        raise unsupported(NAME, f"{channels} components")
    if kind & _DIFFERENTIAL:
        raise unsupported(NAME, "hierarchical coding")
    if height == 0 and any(marker == _DNL for marker, _, _ in _segments(data)):
        raise unsupported(NAME, "its height is given only after the image, by a DNL marker")
    return ImageInfo(NAME, height, width, channels, bits, orientation, white_of(bits))


def peculiarity(data: memoryview) -> str:
    """What sets a file that decodes apart from what our own decoder takes, in a few words, or ""."""
    kind, frame, _ = _frame(data)
    luma, *chroma = frame[7::3]
    findings = {
        "arithmetic or lossless coding": kind not in _HUFFMAN_DCT,
        "other than 8 bits": frame[0] != 8,
        "CMYK": len(chroma) == 3,
        "unusual sampling": chroma and (luma not in (0x11, 0x12, 0x21, 0x22) or set(chroma) != {0x11}),
        "damage or an unusual progression": kind in _PROGRESSIVE,
    }
    return next((words for words, applies in findings.items() if applies), "")


def _lacks_a_component(data: memoryview, kind: int, frame: memoryview) -> bool:
    """The library leaves one that has no scan flat, without a word. Too many scans are refused here too."""
    missing = set(frame[6::3])
    scans = (data[start:end] for marker, start, end in _segments(data) if marker == _SOS)
    for count, scan in enumerate(scans, 1):
        if count > _MOST_SCANS:
            raise unsupported(
                NAME, f"it has {count + sum(1 for _ in scans)} scans, and the limit is {_MOST_SCANS}"
            )
        missing.difference_update(scan[1:-3:2])
        if count == 1 and not missing and kind not in _PROGRESSIVE:  # the library takes no other after it
            break
    return bool(missing)


def decode(data: memoryview, info: ImageInfo, output_type: DALIImageType) -> np.ndarray:
    kind, frame, _ = _frame(data)
    if kind in _HUFFMAN_DCT and len(data) * 8 < info.height * info.width // 64:  # a block takes a bit
        raise truncated(NAME, f"{len(data)} bytes cannot hold {info.width} x {info.height} pixels")
    lacks_a_component = _lacks_a_component(data, kind, frame)
    is_plain = info.bits == 8 and kind in _SEQUENTIAL + _PROGRESSIVE
    is_grey = output_type == DALIImageType.GRAY and is_plain
    is_grey |= info.channels == 1 and (output_type != DALIImageType.RGB or not is_plain)
    space = "CMYK" if info.channels == 4 else "GRAY" if is_grey else "RGB"
    pixels = np.empty((info.height, info.width, {"CMYK": 4, "GRAY": 1, "RGB": 3}[space]), np.uint8)
    if not is_plain or data[-2:] != b"\xff\xd9" or _complaint(data, space, pixels):
        pixels = _decode_with_care(data, kind, is_plain, space, pixels)
    if lacks_a_component:
        raise truncated(NAME, "it ends before one of its colour components begins")
    if space != "CMYK":
        return pixels
    if info.bits != 8:
        raise unsupported(NAME, f"four components of {info.bits} bits")
    if output_type == DALIImageType.ANY_DATA:
        return ~pixels
    from feedline._codecs.stills.inks import from_inks  # Numba is slow to import

    return from_inks(pixels)


def _complaint(data: bytes | memoryview, space: str, pixels: np.ndarray) -> str:
    """Fills `pixels`, and gives the library's error or else its first warning."""
    try:
        simplejpeg.decode_jpeg(data, space, buffer=pixels)
    except ValueError as error:
        return str(error)
    return ""


def _decode_with_care(
    data: memoryview, kind: int, is_plain: bool, space: str, pixels: np.ndarray
) -> np.ndarray:
    tidy, has_end = _tidied(data, kind, space)
    cut = zero_filled(NAME, zeros) if (zeros := trailing_zeros(data)) > 16 else truncated(NAME)
    if not has_end and not _has_all_scans(data, kind):
        raise cut
    complaint = _complaint(tidy, space, pixels) if is_plain else ""
    if not is_plain or "subsampling" in complaint:
        if not has_end:  # this decoder takes any precision and sampling, but reports no missing data
            raise cut
        return library_decode(
            NAME, "jpeg8_decode", tidy, outcolorspace="GRAYSCALE" if space == "GRAY" else space
        )
    if complaint and not has_end:
        raise cut
    if complaint and not _HARMLESS.search(complaint):
        raise damaged(NAME, complaint.removeprefix("Corrupt JPEG data: "))
    log.info("JPEG decoder: %s", complaint or "passed over flaws outside the image data")
    return pixels


def _tidied(data: memoryview, kind: int, space: str) -> tuple[bytes, bool]:
    """The file without stray bytes and metadata, with an end marker; and whether it had one."""
    tidy, scan = bytearray(b"\xff\xd8"), None
    for marker, start, end in _segments(data):
        if scan is not None:
            tidy += data[scan : start - (2 if marker in (_SOI, _EOI) else 4)]
        scan = end if marker == _SOS else None
        if marker in (_SOI, _EOI):
            return bytes(tidy) + b"\xff\xd9", marker == _EOI
        content = bytearray(data[start:end])
        if marker == _JFIF and content.startswith(b"JFIF\0") and len(content) > 5:
            content[5] = 1  # the major version
        elif marker == _ADOBE and len(content) > 11 and content[11]:
            content[11] = 2 if space == "CMYK" else 1  # the one transform that suits the components
        elif marker == _SOS and kind in _SEQUENTIAL and len(content) > 3:
            content[-3:] = 0, 63, 0  # these mean nothing here, and some phones write zeros
        elif _JFIF <= marker <= _COMMENT and marker != _ADOBE:
            continue
        tidy += struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content
    if scan is not None:
        # Zeros decode as valid blocks, so a run of them must not stand in for data that never came.
        rest = bytes(data[scan:]).removesuffix(b"\xff")
        if rest.endswith(bytes(3)):
            rest = rest.rstrip(b"\0")
        tidy += rest + b"\0" * rest.endswith(b"\xff")
    return bytes(tidy) + b"\xff\xd9", False


def _has_all_scans(data: memoryview, kind: int) -> bool:
    """Whether each coefficient of each component has had its last scan begin."""
    if kind not in _HUFFMAN_DCT:  # an arithmetic decoder cannot tell where its data should have ended
        return False
    missing = {(component, index) for component in _frame(data)[1][6::3] for index in range(64)}
    for marker, start, end in _segments(data):
        if marker == _SOS and end - start >= 6:
            first, last, precision = data[end - 3 : end] if kind in _PROGRESSIVE else (0, 63, 0)
            if precision & 15 == 0:
                components = data[start + 1 : end - 3 : 2][:4]
                missing -= {
                    (component, index) for component in components for index in range(first, last + 1)
                }
    return not missing
