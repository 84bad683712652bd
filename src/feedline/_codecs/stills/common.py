"""What the formats share: the record of a header, the wording of errors, and a quiet way into imagecodecs."""

import logging
import struct
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from feedline._core.errors import DataError

log = logging.getLogger("feedline")


class ImageInfo(NamedTuple):
    """An image as it is stored."""

    format: str
    height: int
    width: int
    channels: int
    bits: int = 8  # per channel
    orientation: int = 1  # as EXIF numbers it
    white: int | None = None  # the value of full intensity, where samples do not fill their type
    tile_pixels: int = 0  # tiles may be larger than the image


def truncated(format: str, detail: str = "the file ends before the image does") -> DataError:
    return DataError(f"truncated {format}: {detail}; copy or download it again")


def zero_filled(format: str, zeros: int) -> DataError:
    return truncated(format, f"the last {zeros} bytes of the image data are zeros")


def damaged(format: str, detail: object) -> DataError:
    return DataError(f"damaged {format}: {detail}")


def unsupported(format: str, feature: str) -> DataError:
    return DataError(f"unsupported {format}: {feature}; convert it to an ordinary PNG or JPEG")


def white_of(bits: int) -> int | None:
    return None if bits in (8, 16, 32, 64) else (1 << bits) - 1


def trailing_zeros(data: memoryview) -> int:
    return 0 if not data or data[-1] else len(data) - len(bytes(data).rstrip(b"\0"))


def boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """Type and content of each box of an ISO media file, as far as the data goes."""
    at = 0
    while at + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        header = 8
        if size == 1:
            (size,), header = struct.unpack_from(">Q", data, at + 8), 16
        size = size or len(data) - at
        if size < header:
            return
        yield kind, data[at + header : at + size]
        at += size


class _Inside(threading.local):
    format = ""  # what this thread is decoding for us


_inside = _Inside()


def _divert(record: logging.LogRecord) -> bool:
    """Takes the remarks on our files, which would reach stderr, and leaves other users' alone."""
    if _inside.format:
        log.info("%s decoder: %s", _inside.format, record.getMessage())
    return not _inside.format


logging.getLogger("imagecodecs").addFilter(_divert)


def library_decode(format: str, function: str, data: bytes | memoryview, **options: Any) -> np.ndarray:
    """Calls one of imagecodecs' decoders, which report bad data with many kinds of exception."""
    import imagecodecs  # not needed for ordinary JPEG

    decoder = getattr(imagecodecs, function)
    _inside.format = format
    try:
        return decoder(data, **options)
    except NotImplementedError as error:
        raise unsupported(format, str(error)) from None
    except (RuntimeError, ValueError, IndexError, OverflowError, TypeError) as error:
        raise damaged(format, error) from None
    finally:
        _inside.format = ""
