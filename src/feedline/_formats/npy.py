"""The headers of NumPy's `.npy` files."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from feedline._core.enums import ELEMENT_TYPES
from feedline._core.errors import DataError

LONGEST_HEADER = 1 << 16
_MAGIC = b"\x93NUMPY"
_MOST_AXES = 32
_TYPE = re.compile(rb"""['"]descr['"]\s*:\s*(?:['"]([^'"]{1,20})['"]|\[)""")
_ORDER = re.compile(rb"""['"]fortran_order['"]\s*:\s*(True|False)""")
_SHAPE = re.compile(rb"""['"]shape['"]\s*:\s*\(((?:\s*\d{1,18}L?\s*(?:,|(?=\))))*)\s*\)""")
_OTHER_FILES = {
    b"PK": "a .npz or other zip archive; save each array with np.save",
    b"\x80": "a pickle; save the array with np.save",
    b"\x1f\x8b": "gzip data; decompress it",
    b"version https://git-lfs": "a Git LFS pointer; run `git lfs pull`",
}


class Header(NamedTuple):
    dtype: np.dtype  # in this machine's byte order
    shape: tuple[int, ...]
    is_fortran: bool
    is_swapped: bool
    start: int  # of the data
    end: int


def header_size(head: bytes) -> int:
    """From the start of a file."""
    if not head.startswith(_MAGIC):
        found = next((f"it is {kind}" for start, kind in _OTHER_FILES.items() if head.startswith(start)), "")
        raise DataError(
            f"not a .npy file: {found or (f'it starts with {head[:8]!r}' if head else 'it is empty')}"
        )
    if len(head) < 12:
        raise DataError("the .npy file is cut short, inside its header")
    if head[6] not in (1, 2, 3):
        raise DataError(f"the .npy file has the unknown format version {head[6]}")
    end = 10 if head[6] == 1 else 12
    if (size := end + int.from_bytes(head[8:end], "little")) > LONGEST_HEADER:
        raise DataError(f"the .npy header is damaged: it claims {size:,} bytes")
    return size


def parse_header(head: bytes, file_size: int) -> Header:
    """`head` is the start of the file, with all of the header that the file has."""
    size = header_size(head)
    if len(head) < size:
        raise DataError("the .npy file is cut short, inside its header")
    header = _parse(head[:size])
    if file_size < header.end:
        raise DataError(
            f"the .npy file is cut short: it has {file_size:,} bytes, "
            f"and {header.dtype} of shape {header.shape} needs {header.end:,}"
        )
    return header


@lru_cache(maxsize=1024)
def _parse(text: bytes) -> Header:
    kind, order, lengths = _TYPE.search(text), _ORDER.search(text), _SHAPE.search(text)
    if not (kind and order and lengths and text.rstrip(b" \r\n\0").endswith(b"}")):
        raise DataError(f"the .npy header is damaged: {text[10:110].strip()!r}")
    name = (kind[1] or b"records").decode("latin-1")
    stored = np.dtype(name) if re.fullmatch(r"[<>|=]?(b1|[iu][1248]|f[248])", name) else None
    if stored is None or (dtype := np.dtype(stored.name)) not in ELEMENT_TYPES:
        found = "pickled objects" if "O" in name else ascii(name)
        raise DataError(f"the array holds {found}; save booleans, integers or floats of up to 64 bits")
    shape = tuple(map(int, re.findall(rb"\d+", lengths[1])))
    if len(shape) > _MOST_AXES or math.prod(filter(None, shape)) >= 1 << 59:
        raise DataError(f"the .npy header is damaged: it gives the shape {shape!s:.100}")
    end = len(text) + math.prod(shape) * dtype.itemsize
    return Header(dtype, shape, order[1] == b"True", not stored.isnative, len(text), end)


def view_array(data: np.ndarray) -> np.ndarray:
    """The array in a whole file's contiguous bytes. It may be unaligned, and of the other byte order."""
    header = parse_header(data[: max(header_size(data[:32].tobytes()), 32)].tobytes(), len(data))
    dtype = header.dtype.newbyteorder() if header.is_swapped else header.dtype
    return (
        data[header.start : header.end]
        .view(dtype)
        .reshape(header.shape, order="F" if header.is_fortran else "C")
    )
