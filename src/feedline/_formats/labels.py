"""Labels as text or as Python values, to one array with a row per file."""

import re
import unicodedata
from array import array
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

LabelType = Literal["int", "float", "class", "text"]

_INTEGER = r"[+-]?[0-9]{1,18}"
_REAL = r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?"
_IS_REAL = re.compile(_REAL).fullmatch
_ARE_INTEGERS = re.compile(rf"(?:{_INTEGER}\0)*+").fullmatch
_ARE_REALS = re.compile(rf"(?:{_REAL}\0)*+").fullmatch
_HAS_COMMA = re.compile(r"[+-]?[0-9]+,[0-9]+(?:[eE][+-]?[0-9]+)?").fullmatch
_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[,.][0-9]{3}").fullmatch
_NOT_FINITE = re.compile(r"[+-]?(?:nan|inf|infinity)", re.IGNORECASE).fullmatch
_HAS_LETTER = re.compile(r"[^\W\d_]").search


class Labels(NamedTuple):
    values: np.ndarray
    words: tuple[str, ...] = ()  # what the values stand for, if the labels were not numbers


class LineError(ValueError):
    """A fault in a line of a list, or in the item of a sequence that has this index."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def is_number(cell: str) -> bool:
    return bool(_IS_REAL(cell) or _HAS_COMMA(cell))


def narrowed(values: np.ndarray) -> np.ndarray:
    """float32, and int32 unless that would change a value."""
    if values.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return values.astype(np.float32)
    fits = not values.size or (values.min() >= -(2**31) and values.max() < 2**31)
    return values.astype(np.int32 if fits else np.int64, copy=False)


class LabelParser:
    """Takes the label cells of a list, a block of rows at a time.

    With no `label_type`, all labels are numbers or all are class names. A mixture is refused, since
    one stray word would otherwise renumber every class.
    """

    def __init__(self, label_type: str | None, classes: Sequence[str] | None, decimal_comma: bool = False):
        self._type = label_type or (None if classes is None else "class")
        self._decimal_comma = decimal_comma
        self._decimal_mark = ""  # once a label has shown it beyond doubt
        self._is_closed = classes is not None
        self._codes = {unicodedata.normalize("NFC", name): code for code, name in enumerate(classes or ())}
        self._values: array[Any] = array("d" if label_type == "float" else "q")
        self._first_number: tuple[int, str] | None = None
        self._first_word: tuple[int, str] | None = None
        self._folded: dict[str, str] = {}

    def add(self, cells: list[str], lines: Sequence[int]) -> None:
        """`cells` holds the same number of cells for each of `lines`."""
        if not cells:
            return
        width = len(cells) // len(lines)
        if self._type not in ("class", "text") and not self._first_word:
            joined = "\0".join(cells) + "\0"
            if _ARE_INTEGERS(joined):
                self._first_number = self._first_number or (lines[0], cells[0])
                self._values.extend(map(int, cells))
                return
            is_certain = self._type == "float" or not self._decimal_comma
            if self._values.typecode == "d" and is_certain and _ARE_REALS(joined):
                self._values.extend(map(float, cells))
                return
        codes = list(map(self._codes.get, cells))
        if None not in codes:
            self._values.extend(codes)
            return
        for index, cell in enumerate(cells):
            code = self._codes.get(cell)
            value = self._parse(cell, lines[index // width]) if code is None else code
            if isinstance(value, float) and self._values.typecode == "q":
                self._values = array("d", self._values)
            self._values.append(value)

    def _parse(self, cell: str, line: int) -> int | float:
        if self._type == "text":
            return self._codes.setdefault(cell, len(self._codes))
        if not cell:
            raise LineError(line, "the label is missing")
        if self._type == "class":
            return self._class(cell, line)
        number = self._number(cell, line)
        if number is not None:
            self._first_number = self._first_number or (line, cell)
        elif self._type is None and _HAS_LETTER(cell):
            self._first_word = self._first_word or (line, cell)
        else:
            raise LineError(line, f"the label {cell!r} is not a number. {self._ways_out()}")
        if self._first_number and self._first_word:
            (number_line, numeral), (word_line, word) = self._first_number, self._first_word
            raise LineError(
                line,
                f"labels are a mixture of words and numbers: line {word_line} has {word!r}, and line "
                f"{number_line} has {numeral!r}. {self._ways_out()}",
            )
        if number is not None:
            return number
        cell = unicodedata.normalize("NFC", cell)
        folded = " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).strip(".,;:'\"")
        if (twin := self._folded.setdefault(folded, cell)) != cell:
            raise LineError(line, f"the classes {cell!r} and {twin!r} look like one. {self._ways_out()}")
        return self._class(cell, line)

    def _ways_out(self) -> str:
        return "Correct it, or pass label_type='class' if all labels are names of classes"

    def _class(self, cell: str, line: int) -> int:
        name = unicodedata.normalize("NFC", cell)
        if self._is_closed and name not in self._codes:
            raise LineError(line, f"the label {cell!r} is not among the {len(self._codes)} given `classes`")
        return self._codes.setdefault(name, len(self._codes))

    def _is_doubtful(self, text: str) -> bool:
        if not self._decimal_comma:
            return bool(_HAS_COMMA(text))
        if _MAY_BE_THOUSANDS(text):
            return text[-4] != self._decimal_mark
        if is_number(text):
            self._decimal_mark = self._decimal_mark or next((mark for mark in ",." if mark in text), "")
        return False

    def _number(self, cell: str, line: int) -> int | float | None:
        text = unicodedata.normalize("NFKC", cell).replace("−", "-")
        if self._is_doubtful(text) and self._type != "float":
            raise LineError(
                line,
                f"the label {cell!r} may be a fraction, thousands or two labels. "
                "Write it without the separator, or pass label_type='float' if it is a fraction",
            )
        text = text.replace(",", ".") if _HAS_COMMA(text) else text
        if _NOT_FINITE(text):
            return float(text) if self._type == "float" else None
        if not _IS_REAL(text):
            return None
        whole = re.fullmatch(r"([+-]?[0-9]+)(\.0*)?", text)
        if whole and (self._type == "int" or not whole[2]) and self._type != "float":
            if len(whole[1]) > 40 or not -(2**63) <= int(whole[1]) < 2**63:
                raise LineError(line, f"the label {cell!r} does not fit in 64 bits. {self._ways_out()}")
            return int(whole[1])
        if self._type != "int":
            return float(text)
        if not float(text).is_integer() or abs(float(text)) > 2**53:
            raise LineError(line, f"the label {cell!r} is not an integer, but label_type is 'int'")
        return int(float(text))

    def finish(self, rows: int) -> Labels:
        values = np.frombuffer(self._values, self._values.typecode).reshape(rows, -1)
        words = list(self._codes)
        if words and not self._is_closed:  # numbered in byte order, as class folders are
            words.sort()
            ranks = np.empty(len(words), np.int32)
            ranks[[self._codes[word] for word in words]] = np.arange(len(words))
            values = ranks[values]
        return Labels(narrowed(values), tuple(words))


def labels_from_values(labels: Any, label_type: str | None, classes: Sequence[str] | None) -> Labels:
    """From a number, a row of numbers or a string per file."""
    if len(labels) and all(isinstance(label, str) for label in labels):
        parser = LabelParser(label_type, classes)
        try:
            parser.add([str(label) for label in labels], range(len(labels)))
        except LineError as error:
            raise ValueError(f"labels[{error.line}]: {error}".replace("line ", "item ")) from None
        return parser.finish(len(labels))
    try:
        values = np.asarray(labels)
    except ValueError:
        raise ValueError("the rows of `labels` differ in length; pad them to one length") from None
    if (
        values.dtype.kind not in "biuf"
        or values.ndim > 2
        or (values.dtype.kind == "u" and values.max() >= 2**63)
    ):
        raise TypeError(
            "`labels` must hold one kind of thing per file: a number, a row of numbers or a string"
        )
    if label_type in ("class", "text") or classes is not None:
        if values.ndim != 1:
            raise ValueError("classes and text take one label per file, not a row")
        return labels_from_values([str(label) for label in values.tolist()], label_type, classes)
    if label_type == "int" and values.dtype.kind == "f":
        if len(wrong := np.argwhere(~np.isfinite(values) | (values != np.rint(values)))):
            raise ValueError(f"labels[{wrong[0][0]}] is not an integer, but label_type is 'int'")
        values = values.astype(np.int64)
    return Labels(
        narrowed(values.astype(float) if label_type == "float" else values).reshape(len(values), -1)
    )
