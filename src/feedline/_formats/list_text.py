"""The text of a file list, and its names as the file system spells them."""

import codecs
import io
import os
import re
import unicodedata
from collections.abc import Iterator
from itertools import product
from typing import BinaryIO

from feedline._core.errors import DataError
from feedline._formats import storage

_BOMS = (  # UTF-32's starts as UTF-16's does
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_LISTS = (
    (rb"PK\x03\x04|\xd0\xcf\x11\xe0", "a spreadsheet or an archive; save it as CSV"),
    (rb"\x1f\x8b", "gzip data; decompress it"),
    (rb"\{\\rtf", "rich text; save it as plain text"),
    (rb'\s*(?:\[\s*)*(?:\{\s*"|\[\s*")', "JSON; load it yourself and pass files= and labels="),
    (rb"(?i)\s*<(?:!doctype|html|\?xml)", "an HTML or XML page; download it again"),
    (rb"version https://git-lfs", "a Git LFS pointer; run `git lfs pull`"),
)
_LEGACY: tuple[str, ...] = (
    "cp1252",
    "mac_roman",
    "cp1250",
    "cp1251",
    "cp932",
    "gb18030",
    "cp949",
    "cp950",
    "cp850",
    "cp437",
)
_LEGACY += (
    "cp1253",
    "cp1254",
    "cp1255",
    "cp1256",
    "cp1257",
    "cp874",
    "cp866",
    "koi8_r",
    "euc_jp",
    "iso8859_15",
)
_UNDECODED = re.compile("[\udc80-\udcff]")
_LONGEST_LINE = 1 << 20
_PROOF = 100  # files that must be found in a row before the rest are taken on trust


def encoding_of(head: bytes) -> str:
    for bom, name in _BOMS:
        if head.startswith(bom):
            return name
    even, odd = head[::2].count(0), head[1::2].count(0)
    if abs(even - odd) > len(head) // 8:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def lines_of(stream: BinaryIO, path: str) -> Iterator[str]:
    """Lines with any ending, in any Unicode encoding. Other encodings' bytes are kept for `Speller`."""
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    head = buffered.peek(4096)[:4096]
    for signature, kind in _NOT_LISTS:
        if re.match(signature, head.removeprefix(codecs.BOM_UTF8)):
            raise DataError(f"not a file list but {kind}", path)
    encoding = encoding_of(head)
    text = io.TextIOWrapper(buffered, encoding, "surrogateescape" if encoding == "utf-8" else "replace")
    done, rest = 0, ""
    while chunk := text.read(1 << 18):
        # Lists that were joined with `cat` have byte order marks in the middle.
        chunk = rest + chunk.replace("\ufeff", "").replace("\x1a", "")
        if "\0" in chunk:
            line = done + chunk.count("\n", 0, chunk.index("\0")) + 1
            raise DataError(
                f"line {line}: there are zero bytes, so this is no text file, or a damaged one", path
            )
        *lines, rest = chunk.split("\n")
        if len(rest) > _LONGEST_LINE:
            raise DataError(
                f"line {done + len(lines) + 1}: it is longer than {_LONGEST_LINE} characters", path
            )
        done += len(lines)
        yield from lines
    yield rest


class Speller:
    """Mends names that another system wrote: legacy encodings, backslashes, decomposed accents.

    It never guesses: another spelling is taken up only once files are found by it.
    """

    def __init__(self, root: str) -> None:
        self._root, self._is_remote = root, storage.is_url(root)
        self._encoding, self._form, self._slashes = "", "", False
        self._label_encoding = ""  # fixed at first use, or one class could get two names
        self._found = 0

    def _spelled(self, name: str, encoding: str, form: str, slashes: bool) -> str:
        if encoding and _UNDECODED.search(name):
            name = name.encode(errors="surrogateescape").decode(encoding, "replace")
        name = unicodedata.normalize(form, name) if form else name  # type: ignore[arg-type]
        name = name.replace("\\", "/") if slashes else name
        try:
            os.fsencode(name)
        except UnicodeEncodeError:  # the locale is plain C, but the names on disk are UTF-8 all the same
            return os.fsdecode(name.encode(errors="surrogateescape"))
        return name

    def _exists(self, name: str) -> bool:
        """A URL in a cell is never tried: its column may only say where a file once came from."""
        if not self._is_remote:
            return os.path.isfile(os.path.join(self._root, name))
        try:
            return bool(name) and "://" not in name and storage.exists(storage.join(self._root, name))
        except storage.Refused:  # as some stores answer for a name that they lack
            return False

    def find(self, name: str) -> str | None:
        """The spelling under which the file exists."""
        if is_plain(name):
            return name if self._exists(name) else None
        encodings = (self._encoding, "", *_LEGACY) if _UNDECODED.search(name) else (self._encoding,)
        ways = product(encodings, (self._form, "", "NFC", "NFD"), (self._slashes, not self._slashes))
        tried = set[str]()
        for way in ways:
            spelled = self._spelled(name, *way)
            if spelled not in tried and self._exists(spelled):
                self._found = 0 if tried else self._found + 1
                self._encoding, self._form, self._slashes = way
                return spelled
            tried.add(spelled)
        return None

    def name(self, name: str) -> str:
        if is_plain(name):
            return name
        is_new = ("\\" in name and not self._slashes) or (not self._encoding and _UNDECODED.search(name))
        found = self.find(name) if is_new or self._found < _PROOF else None
        return found or self._spelled(name, self._encoding, self._form, self._slashes)

    def label(self, cell: str) -> str:
        """Labels are taken to be in the encoding of the names, or else in Western Windows'."""
        if cell.isascii() or not _UNDECODED.search(cell):
            return cell
        self._label_encoding = self._label_encoding or self._encoding or _LEGACY[0]
        return cell.encode(errors="surrogateescape").decode(self._label_encoding, "backslashreplace").strip()


def is_plain(name: str) -> bool:
    return name.isascii() and "\\" not in name
