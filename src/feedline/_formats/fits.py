"""Images in FITS files. Astropy decodes them, once their sizes are known to fit the file and the limit."""

import gzip
import io
import math
import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from feedline._core.errors import DataError

_BLOCK, _CARD = 2880, 80
_PIECE = 1 << 20
_END = b"END".ljust(_CARD)
_INTEGER = re.compile(rb"(Z?BITPIX|Z?NAXIS\d*|PCOUNT|GCOUNT) *= *([-+]?\d+)")
_GROUPS = re.compile(rb"GROUPS *= *T")


def read_images(file: bytes, indices: Sequence[int], limit: int) -> list[np.ndarray]:
    """The data of these HDUs, which count from 1."""
    file, end = _plain(file, limit), 0
    for index in range(1, max(indices) + 1):
        end = _end_of_unit(file, end, index, limit if index in indices else math.inf)
    return list(map(_native, list(_images(file, end, indices)), indices))


def verify(file: bytes, limit: int) -> None:
    """Decodes every image, one at a time."""
    file, end, count = _plain(file, limit), 0, 0
    while not end or file.startswith(b"XTENSION", end):
        end = _end_of_unit(file, end, count := count + 1, limit)
    if not sum(image is not None for image in _images(file, end, range(1, count + 1))):
        raise DataError("the FITS file holds no image")


def _plain(file: bytes, limit: int) -> bytes:
    file = _gunzipped(file, limit) if file.startswith(b"\x1f\x8b") else file
    if not file.startswith(b"SIMPLE"):
        raise DataError("not a FITS file: " + (f"it starts with {file[:8]!r}" if file else "it is empty"))
    return file


def _images(file: bytes, end: int, indices: Sequence[int]) -> Iterator[np.ndarray | None]:
    from astropy.io import fits

    try:
        with fits.open(io.BytesIO(file[:end].ljust(end, b"\0")), memmap=False) as units:
            for unit in (units[index - 1] for index in indices):
                yield unit.data if unit.is_image else None
                vars(unit).pop("data", None)  # or Astropy keeps them all
    except MemoryError:
        raise
    except Exception as error:  # Astropy and its codecs raise all kinds
        raise DataError(f"the FITS file is damaged: {error}") from None


def _native(image: np.ndarray | None, index: int) -> np.ndarray:
    if image is None:
        raise DataError(f"HDU {index} holds no image; hdu_indices count from 1, the primary HDU")
    return np.require(image, np.dtype(image.dtype.name), "A")


def _gunzipped(file: bytes, limit: int) -> bytes:
    try:
        with gzip.open(io.BytesIO(file)) as stream:  # in pieces: `read` takes all that it may need
            pieces = list(islice(iter(lambda: stream.read(_PIECE), b""), limit // _PIECE + 1))
    except (zlib.error, gzip.BadGzipFile, EOFError) as error:
        raise DataError(f"the gzip data is damaged or cut short: {error}") from None
    if sum(map(len, pieces)) > limit:
        raise DataError(f"unpacks to more than max_record_bytes={limit}")
    return b"".join(pieces)


def _end_of_unit(file: bytes, at: int, index: int, limit: float) -> int:
    if index > 1 and not file[at : at + _CARD].strip(b"\0"):
        raise DataError(f"there is no HDU {index}: the file has {index - 1}. hdu_indices count from 1")
    cards: dict[str, int] = {}
    while (card := file[at : at + _CARD]) != _END:
        if len(card) < _CARD:
            raise DataError(f"the FITS file is cut short or damaged: the header of HDU {index} has no end")
        if found := _INTEGER.match(card):
            cards.setdefault(found[1].decode(), int(found[2]))
        elif _GROUPS.match(card) and cards.get("NAXIS1") == 0:
            cards["NAXIS1"] = 1  # random groups, whose first axis does not count
        at += _CARD
    start = (at // _BLOCK + 1) * _BLOCK
    size = cards.get("GCOUNT", 1) * _bytes(cards, "", cards.get("PCOUNT", 0), index)
    if size < 0 or (size and start + size > len(file)):
        raise DataError(
            f"the FITS file is cut short: it has {len(file):,} bytes; HDU {index} needs {start + size:,}"
        )
    if "ZNAXIS" in cards and _bytes(cards, "Z", 0, index) > limit:
        raise DataError(f"HDU {index} unpacks to more than max_record_bytes={limit}")
    return start + -(-size // _BLOCK) * _BLOCK


def _bytes(cards: dict[str, int], prefix: str, more: int, index: int) -> int:
    rank, bits = cards.get(f"{prefix}NAXIS", -1), cards.get(f"{prefix}BITPIX")
    shape = [cards.get(f"{prefix}NAXIS{axis + 1}", -1) for axis in range(min(rank, 1000))]
    if bits not in (8, 16, 32, 64, -32, -64) or min([rank, more, *shape]) < 0:
        raise DataError(f"the FITS file is damaged: the header of HDU {index} gives no type or shape")
    return abs(bits) // 8 * ((math.prod(shape) if shape else 0) + more)
