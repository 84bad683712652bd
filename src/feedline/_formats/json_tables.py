"""A JSON object whose members are long arrays, parsed a block at a time so that memory stays bounded."""

import bisect
import codecs
import gzip
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO, cast

import msgspec
import numpy as np

from feedline._core.errors import DataError
from feedline._core.memory import address_of
from feedline._kernels import json_text

BLOCK = 1 << 18
_KEY = re.compile(rb'"([^"\\]*)"\s*:\s*$')
_ANYTHING = msgspec.json.Decoder(list)
_SPACE = b" \t\r\n"
_NOT_OBJECTS = {b"": "empty", b"[": "a JSON list", b"<": "HTML or XML", b"P": "perhaps a zip archive"}


class _BadSyntax(Exception):
    def __init__(self, reason: str, offset: int) -> None:
        self.reason, self.offset = reason, offset


def read_tables(stream: BinaryIO, row_types: Mapping[str, type]) -> Iterator[tuple[str, int, list[Any]]]:
    """Runs of rows of the arrays that `row_types` names, as (name, number of the first row, rows).

    The text may be gzipped and in any Unicode encoding. Bytes of other encodings become surrogates.
    """
    decoders = {name: msgspec.json.Decoder(list[kind], strict=False) for name, kind in row_types.items()}  # type: ignore[valid-type]
    done: Counter[str] = Counter()
    try:
        for name, piece, offset in _pieces(_blocks(stream), row_types):
            try:
                rows = _decode(decoders.get(name, _ANYTHING), piece, offset)
            except msgspec.ValidationError as error:
                raise DataError(_with_place(str(error), name, done[name])) from None
            if name in decoders:
                yield name, done[name], rows
                done[name] += len(rows)
    except _BadSyntax as error:
        raise DataError(f"not valid JSON: {_line_and_column(stream, error.offset)}: {error.reason}") from None
    except RecursionError:
        raise DataError("its lists or objects are nested too deeply") from None
    except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError) as error:
        raise DataError(f"damaged or cut short: {error}") from None


def _blocks(stream: BinaryIO) -> Iterator[bytes]:
    """The text as UTF-8."""
    stream.seek(0)
    is_gzipped = stream.read(2) == b"\x1f\x8b"
    stream.seek(0)
    source = cast(BinaryIO, gzip.GzipFile(fileobj=stream)) if is_gzipped else stream
    block = source.read(max(BLOCK, 4))
    encoding = json.detect_encoding(block)
    decoder = None if encoding.startswith("utf-8") else codecs.getincrementaldecoder(encoding)()
    block = block.removeprefix(codecs.BOM_UTF8)
    while block:
        yield decoder.decode(block).encode() if decoder else block
        block = source.read(BLOCK)


def _pieces(blocks: Iterator[bytes], wanted: Mapping[str, type]) -> Iterator[tuple[str, bytes, int]]:
    """Whole elements of the arrays, in brackets, with the place of the opening one in the text."""
    outline, state = _Outline(), np.zeros(5, np.int64)
    name: str | None = None
    parts: list[bytes | memoryview] = []
    start = offset = 0
    for block in blocks:
        at, view, address = 0, memoryview(block), address_of(np.frombuffer(block, np.uint8))
        while at < len(block):
            stop = json_text.next_array_bracket(address, at, len(block), address_of(state))
            if name is None:
                outline.add(view[at:stop], offset + at)
                if stop < len(block):
                    name, parts, start = outline.add_array(), [b"["], offset + stop
            elif stop < len(block):
                yield name, b"".join([*parts, view[at : stop + 1]]), start
                name = None
            elif (comma := int(state[json_text.LAST_COMMA])) >= 0:
                yield name, b"".join([*parts, view[at:comma], b"]"]), start
                parts, start = [b"[", view[comma + 1 :]], offset + comma
            else:
                parts.append(view[at:])
            at = stop + 1
        offset += len(block)
    if name is not None:
        raise _BadSyntax(
            f"the text ends inside {name!r}; it is cut short, or lacks a bracket or quote", offset
        )
    outline.check(wanted)


class _Outline:
    """The text with its arrays emptied."""

    def __init__(self) -> None:
        self._text = bytearray()
        self._starts: list[int] = []  # of each part here
        self._offsets: list[int] = []  # and in the whole text
        self._has_begun = False

    def add(self, part: memoryview, offset: int) -> None:
        self._starts.append(len(self._text))
        self._offsets.append(offset)
        self._text += part
        if not self._has_begun and (first := bytes(part).lstrip(_SPACE)[:1]):
            self._has_begun = True
            if first != b"{":
                raise _not_an_object(first, bytes(part[:20]))

    def add_array(self) -> str:
        """Returns its name."""
        key = _KEY.search(self._text, self._starts[-1] - 4096)
        name = key[1].decode(errors="replace") if key else ""
        self._text += b"[]"
        return name

    def check(self, wanted: Mapping[str, type]) -> None:
        if not self._has_begun:
            raise _not_an_object(b"", b"")
        try:
            members = _parse(bytes(self._text.rstrip(_SPACE + b"\x1a")), 0, object_pairs_hook=tuple)
        except _BadSyntax as error:
            part = bisect.bisect_right(self._starts, error.offset) - 1
            raise _BadSyntax(error.reason, error.offset - self._starts[part] + self._offsets[part]) from None
        counts = Counter(name for name, _ in members)
        for name, value in members:
            if name in wanted and (counts[name] > 1 or not isinstance(value, list | None)):
                raise DataError(f"{name!r} must be a list, and be there only once")


def _not_an_object(first: bytes, start: bytes) -> DataError:
    found = f"is {_NOT_OBJECTS[first]}" if first in _NOT_OBJECTS else f"starts with {start!r}"
    return DataError(f"it must hold one JSON object, in curly brackets, but {found}")


def _decode(decoder: msgspec.json.Decoder[Any], piece: bytes, offset: int) -> list[Any]:
    try:
        return decoder.decode(piece)
    except (msgspec.DecodeError, UnicodeError):
        rows = _parse(
            piece, offset
        )  # slower, but takes the NaN that Python writes, and says where a fault is
    try:
        return decoder.decode(msgspec.json.encode(rows))  # in which NaN and infinities are null
    except UnicodeError:
        return msgspec.convert(rows, decoder.type, strict=False)


def _parse(text: bytes, offset: int, **options: Any) -> Any:
    decoded = text.decode(errors="surrogateescape")
    try:
        return json.loads(decoded, strict=False, **options)
    except json.JSONDecodeError as error:
        before = len(decoded[: error.pos].encode(errors="surrogateescape"))
        raise _BadSyntax(error.msg.removesuffix(" at").removesuffix(" starting"), offset + before) from None
    except ValueError:
        raise _BadSyntax("a number from here on has too many digits", offset) from None


def _with_place(message: str, name: str, first: int) -> str:
    """Turns "Expected ... - at `$[2].bbox`" into "annotations[1002].bbox: Expected ..."."""
    if found := re.fullmatch(r"(.*) - at `\$\[(\d+)\](.*)`", message, re.DOTALL):
        return f"{name}[{first + int(found[2])}]{found[3]}: {found[1]}"
    return f"{name}: {message}"


def _line_and_column(stream: BinaryIO, offset: int) -> str:
    line, column = 1, 1
    for block in _blocks(stream):
        before, offset = block[:offset], offset - len(block)
        line += before.count(b"\n")
        column = len(before) - before.rfind(b"\n") if b"\n" in before else column + len(before)
        if offset <= 0:
            break
    return f"line {line}, column {column}"
