"""Index files as text, in whatever form an editor or a spreadsheet has saved them."""

import io
import os
import re
from collections.abc import Iterable, Iterator

import numpy as np

from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._formats.list_text import lines_of
from feedline._formats.records.shards import LARGEST_OFFSET

_LARGEST = 1 << 31
_PLAIN_PAIRS = re.compile(rb"(?:\d{1,18}+[ \t]\d{1,18}+(?:\r?\n|\Z))*+")
_SEPARATORS = re.compile(r"""[\s,;|"']+""")
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # and no error of a spreadsheet
_WHOLE_NUMBER = re.compile(r"\+?(\d{1,18})(?:\.0{1,2})?")  # 1.000 may be a thousand


def contents(path: str) -> bytes:
    if (size := storage.stat(path).size) > _LARGEST:
        raise DataError(
            f"has {size:,} bytes, and an index may have {_LARGEST:,}; is it the data itself?", path
        )
    return storage.read(path).tobytes()


def lines(data: bytes, path: str) -> Iterator[tuple[int, str]]:
    """With their numbers, and without those that are blank or comments."""
    for number, line in enumerate(lines_of(io.BytesIO(data), path), 1):
        if line and not _SEPARATORS.fullmatch(line) and not _COMMENT.match(line):
            yield number, line.strip()


def cells(line: str) -> list[str]:
    return [cell for cell in _SEPARATORS.split(line) if cell]


def whole_number(cell: str) -> int | None:
    match = _WHOLE_NUMBER.fullmatch(cell)
    return int(match[1]) if match and int(match[1]) < LARGEST_OFFSET else None


def bad_line(path: str, number: int, line: str, wanted: str) -> DataError:
    return DataError(
        f"line {number}: {line[:80]!r} is not {wanted}; `feedline index` writes the index afresh", path
    )


def read_pairs(path: str, wanted: str, has_keys: bool = False) -> np.ndarray:
    """A row of two numbers per line. With `has_keys`, the first may be any word, and means nothing."""
    data = contents(path)
    if _PLAIN_PAIRS.fullmatch(data):
        return np.fromstring(data, np.int64, sep=" ").reshape(-1, 2)
    pairs: list[list[int | None]] = []
    doubt = None
    for number, line in lines(data, path):
        pair = list(map(whole_number, parts := cells(line)))
        if has_keys and len(pair) == 2 and pair[1] is not None:
            pair[0] = 0
        if len(pair) == 2 and None not in pair:
            pairs.append(pair)
        elif pairs or not parts or parts[0].lstrip("+-")[:1].isdigit():
            raise bad_line(path, number, line, wanted)
        elif any(each is not None for each in pair):
            doubt = bad_line(path, number, line, wanted)
    if not pairs:
        raise DataError(f"is not an index: no line is {wanted}", path)
    if doubt and pairs[0][has_keys]:  # a title, unless the first record is missing
        raise doubt
    return np.array(pairs, np.int64)


def write(path: str, rows: Iterable[str]) -> None:
    """All of it or nothing, so that no reader finds half an index."""
    if storage.is_url(path):
        raise DataError(
            "an index is written to this machine; name a local path, and upload it afterwards", path
        )
    text = "".join(f"{row}\n" for row in rows).encode(errors="surrogateescape")
    is_special = os.path.exists(path) and not os.path.isfile(path)  # such as /dev/stdout
    partial = path if is_special else f"{os.path.realpath(path)}.{os.getpid()}.part"
    try:
        with open(partial, "wb") as file:
            file.write(text)
        if not is_special:
            os.replace(partial, os.path.realpath(path))
    except OSError as error:
        if not is_special and os.path.exists(partial):
            os.unlink(partial)
        raise DataError(f"cannot be written: {error.strerror}", path) from None
