"""The text of a list, and its names as the file system spells them."""

import codecs
import io
import json
import os
import re
import sys
import unicodedata
from collections.abc import Iterator
from itertools import product, starmap
from typing import BinaryIO, Literal, NamedTuple, TextIO

from feedline._core.errors import DataError
from feedline._formats import storage

_NOT_LISTS = (
    (rb"PK\x03\x04|\xd0\xcf\x11\xe0", "a spreadsheet or an archive; save it as CSV"),
    (rb"\x1f\x8b", "gzip data; decompress it"),
    (rb"\{\\rtf", "rich text; save it as plain text"),
    (rb'\s*(?:\[\s*)*(?:\{\s*"|\[\s*")', "JSON; load it yourself and pass files= and labels="),
    (rb"(?i)\s*<(?:!doctype|html|\?xml)", "an HTML or XML page; download it again"),
    (rb"version https://git-lfs", "a Git LFS pointer; run `git lfs pull`"),
)
_LONGEST_LINE = 1 << 20
_PROOF = 100  # files that must be found in a row before the rest are taken on trust
_Form = Literal["NFC", "NFD"] | None
# What Excel's plain "CSV", the shells of Windows and older Unix systems write, in their various countries.
_CODE_PAGES = (*(f"cp{number}" for number in (1252, 1250, 1251, *range(1253, 1258), 874)), "mac_roman")
_CODE_PAGES += ("cp932", "gb18030", "cp949", "cp950", "cp850", "cp437", "cp866")
_CODE_PAGES += ("koi8_r", "euc_jp", "iso8859_15")

has_stray_bytes = re.compile("[\udc80-\udcff]").search


def not_utf8(text: str) -> str:
    """The cause for an error about text that `has_stray_bytes`."""
    return f"{text.encode(errors='surrogateescape')!r:.200} is not UTF-8; save the file in that encoding"


def lines_of(stream: BinaryIO, path: str) -> Iterator[str]:
    """Lines with any ending, in any Unicode encoding. Stray bytes are kept, since names on disk may have them."""
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    head = buffered.peek(4096)[:4096]
    for signature, kind in _NOT_LISTS:
        if re.match(signature, head.removeprefix(codecs.BOM_UTF8)):
            raise DataError(f"not a file list but {kind}", path)
    encoding = json.detect_encoding(head)
    errors = "surrogateescape" if encoding in ("utf-8", "utf-8-sig") else "replace"
    with io.TextIOWrapper(buffered, encoding, errors) as text:
        yield from _lines(text, path)


def _lines(text: TextIO, path: str) -> Iterator[str]:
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


def is_plain(name: str) -> bool:
    """Whether it has only one spelling."""
    return name.isascii() and "\\" not in name


class _Spelling(NamedTuple):
    code_page: str | None = None  # of the list
    form: _Form = None
    slashes: bool = False
    on_disk: str = "utf-8"  # as most names are, whatever the locale says

    def of(self, name: str) -> str:
        if self.code_page:
            name = name.encode(errors="surrogateescape").decode(self.code_page, "replace")
        name = unicodedata.normalize(self.form, name) if self.form else name
        return name.replace("\\", "/") if self.slashes else name


class Speller:
    """Mends names that another system wrote: code pages, backslashes, and accents composed or decomposed.

    It never guesses: another spelling is taken up only once files are found by it.
    """

    def __init__(self, root: str) -> None:
        self._root, self._is_remote = root, storage.is_url(root)
        self._usual = _Spelling()
        self._is_legacy = False  # whether a name that is not UTF-8 has been found
        self._found = 0

    def _spelled(self, name: str, spelling: _Spelling) -> str:
        name = spelling.of(name)
        if self._is_remote or ("://" in name and storage.is_url(name)):
            return name
        try:
            return os.fsdecode(name.encode(spelling.on_disk, "surrogateescape"))
        except UnicodeEncodeError:  # the locale lacks a letter
            return os.fsdecode(name.encode(errors="surrogateescape"))

    def _spellings(self, name: str) -> Iterator[_Spelling]:
        yield self._usual
        code_pages = (None, *_CODE_PAGES) if self._is_legacy or has_stray_bytes(name) else (None,)
        forms: tuple[_Form, ...] = (None, "NFC", "NFD")
        slashes = (False, True) if "\\" in name else (self._usual.slashes,)
        on_disk = dict.fromkeys(["utf-8", sys.getfilesystemencoding()])
        yield from starmap(_Spelling, product(code_pages, forms, slashes, on_disk))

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
        tried = set[str]()
        for spelling in self._spellings(name):
            spelled = self._spelled(name, spelling)
            if spelled not in tried and self._exists(spelled):
                self._usual, self._found = spelling, 0 if tried else self._found + 1
                self._is_legacy |= bool(has_stray_bytes(name))
                return spelled
            tried.add(spelled)
        return None

    def name(self, name: str) -> str:
        """The likeliest spelling. A name in a code page is refused, until a file has been found by one."""
        if is_plain(name):
            return name
        is_first_legacy = not self._is_legacy and has_stray_bytes(name)
        is_new = is_first_legacy or ("\\" in name and not self._usual.slashes)
        # Code pages share many letters, so no run of finds settles which is meant. But requests are dear.
        is_proven = self._found >= _PROOF and (self._is_remote or not self._is_legacy)
        if (is_new or not is_proven) and (found := self.find(name)):
            return found
        if is_first_legacy:
            raise DataError(f"the name {not_utf8(name)}")
        return self._spelled(name, self._usual)
