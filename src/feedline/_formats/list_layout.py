"""Works out from its first lines how a file list is laid out.

Each way of splitting the lines is tried, and the one whose names are files on disk wins. If none are,
names that look like files decide.
"""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from feedline._formats.labels import LabelError, is_number

LabelColumns = int | Sequence[int | str] | None
Row = tuple[int, list[str]]  # a line's number and its cells

_DELIMITERS = "\t,;|"
_SUFFIX = r"\.(?=[0-9]*[A-Za-z])[A-Za-z0-9]{2,5}"
looks_like_file = re.compile(rf"[^\s.]{_SUFFIX}$|[^.]\.(?:jpe?g|png)$").search
_NAME_THEN_REST = re.compile(rf"(.*?{_SUFFIX})\s+(.*)").fullmatch
_QUOTED_NAME = re.compile(r"""(["'])(.+?)\1(?:\s+(.*))?""").fullmatch
_NAME_TITLE = re.compile(r"file|path|image|img|name|photo|picture|\bid\b", re.IGNORECASE).search
_LABEL_TITLE = re.compile(
    r"(?:label|class|target|category)(?:s|[ _]?(?:id|idx|index))?", re.IGNORECASE
).fullmatch
_INDEX_TITLES = ("", "Unnamed: 0")  # of the row numbers that pandas and R write
_MOST_PREAMBLE = 8


@dataclass(frozen=True)
class Layout:
    delimiter: str  # "" is white space, which names may hold too
    words: int = 1  # with white space, how many words follow the name; -1 for a phrase after its suffix
    name_column: int = 0
    label_columns: tuple[int, ...] = ()
    width: int = 0  # cells in a row, less empty ones at its end
    header: tuple[str, ...] = ()
    first_line: int = 1
    has_suffixes: bool = False

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        """The lines that hold anything."""
        return self._delimited(lines) if self.delimiter else self._spaced(lines)

    def _delimited(self, lines: Iterable[str]) -> Iterator[Row]:
        reader = csv.reader((line + "\n" for line in lines), delimiter=self.delimiter, skipinitialspace=True)
        number = 1
        try:
            for raw in reader:
                cells = [cell.strip() for cell in raw]
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield number, cells
                number = reader.line_num + 1
        except csv.Error:
            raise LabelError(number, "a quotation mark is never closed") from None

    def _spaced(self, lines: Iterable[str]) -> Iterator[Row]:
        words = self.words
        for number, line in enumerate(lines, 1):
            if not (line := line.strip()):
                continue
            if line[0] in "\"'" and (found := _QUOTED_NAME(line)):
                rest = [found[3]] if words < 0 and found[3] else (found[3] or "").split()
                yield number, [found[2], *(cell.strip(found[1]) for cell in rest)]
            elif words >= 0:
                yield number, line.rsplit(None, words)
            else:
                found = _NAME_THEN_REST(line)
                yield number, [found[1], found[2].strip('"')] if found else [line]


def _candidates(lines: list[str], label_columns: LabelColumns) -> Iterator[Layout]:
    """The earlier of two that fit equally well is taken."""
    used = [line for line in lines if line.strip()]
    for delimiter in _DELIMITERS:
        columns = max((line.count(delimiter) for line in used), default=0)
        for column in range(min(columns, 64) + 1 if columns else 0):
            yield Layout(delimiter, name_column=column)
    if isinstance(label_columns, int):
        yield Layout("", label_columns)
    else:
        counts = {1, 0}
        for line in used:
            words = line.split()
            counts.update(range(max(1, len(words) - 8), len(words)))  # a name of up to 8 words
        yield from (Layout("", count) for count in sorted(counts, key=lambda count: count or 1e9))
    if label_columns in (None, 1):
        yield Layout("", -1)


def detect(
    lines: list[str], exists: Callable[[str], object], label_columns: LabelColumns, as_words: bool
) -> Layout:
    """`as_words` says that the caller expects labels which are not numbers."""
    exists = cache(exists)
    ranked = []
    for layout in _candidates(lines, label_columns):
        try:
            rows = [row for row in layout.rows(lines) if len(row[1]) > layout.name_column]
        except LabelError:
            continue
        whole = [cells for _, cells in rows if len(cells) > 1 or label_columns == 0 or layout.words == 0]
        names = [cells[layout.name_column] for cells in whole]
        found = sum(bool(exists(name)) for name in names)
        likely = sum(bool(looks_like_file(name)) for name in names)
        numeric = sum(is_number(cells[-1]) for cells in whole if len(cells) > 1)
        ranked.append(((found, likely, numeric), layout))
    score, best = max(ranked, key=lambda each: each[0])
    if not best.delimiter and best.words > 0 and label_columns is None:
        rivals = [each for rank, each in ranked if not each.delimiter and rank[0] == score[0] > 0]
        best = _settle_words(best, rivals, lines, as_words or not score[2])
    return _with_columns(best, list(best.rows(lines)), exists, label_columns, as_words)


def _settle_words(best: Layout, rivals: list[Layout], lines: list[str], may_be_phrase: bool) -> Layout:
    rows = list(best.rows(lines))
    for rival in rivals:
        for (line, cells), (_, other) in zip(rows, rival.rows(lines), strict=True):
            if rival.words > 0 and cells[0] != other[0] and line == rows[-1][0]:
                cause = (
                    f"both {cells[0]!r} and {other[0]!r} are files. Pass label_columns, the number of labels"
                )
                raise LabelError(line, cause)
    phrases = replace(best, words=-1)
    pairs = list(zip(rows, phrases.rows(lines), strict=True))
    agrees = pairs[-1][0][1][0] == pairs[-1][1][1][0] and len(pairs[-1][1][1]) == 2
    return phrases if may_be_phrase and agrees else best


def _with_columns(
    layout: Layout, rows: list[Row], exists: Callable[[str], object], wanted: LabelColumns, as_words: bool
) -> Layout:
    column = layout.name_column

    def names_file(cells: list[str]) -> bool:
        if any(looks_like_file(word) for cell in cells for word in re.split(r"[\s,;|]", cell)):
            return not cells[0].startswith("#") or bool(exists(cells[0]))
        return len(cells) > column and bool(exists(cells[column]))

    start = next((index for index, (_, cells) in enumerate(rows) if names_file(cells)), 0)
    preamble = [cells for _, cells in rows[:start] if not cells[0].startswith("#")]
    has_suffixes = (
        bool(rows) and len(rows[start][1]) > column and bool(looks_like_file(rows[start][1][column]))
    )
    is_titled = all(_NAME_TITLE(" ".join(cells)) and not is_number(cells[-1]) for cells in preamble[-1:])
    # A line that reads like the others is a sample whose file is missing, and must not pass for a title.
    has_sample = any(_is_sample(cells, len(rows[start][1]), column) for cells in preamble)
    if len(preamble) > _MOST_PREAMBLE or has_sample or not (has_suffixes or is_titled):
        start, preamble = 0, []
    data = [row for row in rows[start:] if not row[1][0].startswith("#")] or rows[start:]
    if not data:
        return layout
    header = tuple(preamble[-1]) if preamble else ()
    widths = [len(cells) for _, cells in data]
    width = max(widths, key=widths.count) if layout.delimiter else 1 + abs(layout.words)
    width = max(width, len(header)) if layout.delimiter else width
    layout = replace(layout, width=width, header=header, first_line=rows[start][0], has_suffixes=has_suffixes)
    return replace(layout, label_columns=_label_columns(layout, data, wanted, as_words))


def _is_sample(cells: list[str], width: int, column: int) -> bool:
    counts_columns = [cell for cell in cells if cell] == [str(n) for n in range(sum(map(bool, cells)))]
    is_labelled = len(cells) == width > 1 and all(map(is_number, cells[:column] + cells[column + 1 :]))
    return is_labelled and not counts_columns and " " not in cells[column]


def _label_columns(layout: Layout, rows: list[Row], wanted: LabelColumns, as_words: bool) -> tuple[int, ...]:
    line, header = layout.first_line, layout.header if len(layout.header) == layout.width else ()
    others = [column for column in range(layout.width) if column != layout.name_column]
    if isinstance(wanted, int):
        if wanted > len(others):
            raise LabelError(line, f"label_columns is {wanted}, but only {len(others)} stand beside the name")
        return tuple(others[len(others) - wanted :])
    if wanted is not None:
        for each in wanted:
            if each not in (header if isinstance(each, str) else others):
                choice = [header[column] for column in others] if header and isinstance(each, str) else others
                raise LabelError(
                    line, f"label_columns names {each!r}, but the columns beside the name are {choice}"
                )
        return tuple(header.index(each) if isinstance(each, str) else each for each in wanted)
    others = [column for column in others if any(cells[column:][:1] not in ([], [""]) for _, cells in rows)]
    if header and len(others) > 1 and header[0] in _INDEX_TITLES and others[0] == 0:
        others = others[1:]
    if len(others) <= 1:
        return tuple(others)
    are_numbers = all(is_number(cell) for column in others for cell in rows[0][1][column : column + 1])
    if are_numbers and not as_words and others[0] > layout.name_column:
        return tuple(others)
    titled = [column for column in others if header and _LABEL_TITLE(header[column])]
    if len(titled) != 1:
        example = [header[others[-1]] if header else others[-1]]
        raise LabelError(
            line, f"it is unclear which columns are labels. Pass them, as in label_columns={example}"
        )
    return tuple(titled)
