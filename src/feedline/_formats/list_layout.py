"""Works out from its first lines how a file list is laid out.

Each way of splitting the lines is tried, and the one whose names are files on disk wins. If none are,
names that look like files decide.
"""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from feedline._formats.labels import LineError, is_number

LabelColumns = int | Sequence[int | str] | None
Row = tuple[int, list[str]]  # a line's number and its cells

_DELIMITERS = "\t,;|"
# R writes the title "file name" as "file.name".
_SUFFIX = r"\.(?!(?i:name|path|id|label|class)\b)(?=[0-9]*[A-Za-z])[A-Za-z0-9]{2,5}"
looks_like_file = re.compile(rf"{_SUFFIX}$").search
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

    def rows(self, lines: Iterable[str], first: int = 1) -> Iterator[Row]:
        """The lines that hold anything."""
        return self._delimited(lines, first) if self.delimiter else self._spaced(lines, first)

    def _delimited(self, lines: Iterable[str], first: int) -> Iterator[Row]:
        reader = csv.reader((line + "\n" for line in lines), delimiter=self.delimiter, skipinitialspace=True)
        number = first
        try:
            for raw in reader:
                cells = [cell.strip() for cell in raw]
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield number, cells
                number = first + reader.line_num
        except csv.Error:
            raise LineError(number, "a quotation mark is never closed") from None

    def _spaced(self, lines: Iterable[str], first: int) -> Iterator[Row]:
        words = self.words
        for number, line in enumerate(lines, first):
            if not (line := line.strip()):
                continue
            if self.name_column:
                yield number, line.split(None, 1)
            elif line[0] in "\"'" and (found := _QUOTED_NAME(line)):
                rest = [found[3]] if words < 0 and found[3] else (found[3] or "").split()
                yield number, [found[2].replace('""', '"'), *(_unquoted(cell, found[1]) for cell in rest)]
            elif words >= 0:
                yield number, line.rsplit(None, words)
            else:
                found = _NAME_THEN_REST(line)
                yield number, [found[1], _unquoted(found[2], '"')] if found else [line]


def _unquoted(cell: str, mark: str) -> str:
    """Quotation marks that do not enclose all of it are part of the text."""
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == mark and mark not in cell[1:-1].replace(2 * mark, "")
    return cell[1:-1].replace(2 * mark, mark) if is_quoted else cell


def _candidates(lines: list[str], label_columns: LabelColumns) -> Iterator[Layout]:
    """The earlier of two that fit equally well is taken."""
    used = [line for line in lines if line.strip()]
    for delimiter in _DELIMITERS:
        columns = max((line.count(delimiter) for line in used), default=0)
        for column in range(min(columns, 64) + 1 if columns else 0):
            yield Layout(delimiter, name_column=column)
    if isinstance(label_columns, int):
        yield Layout("", label_columns)
    if not isinstance(label_columns, int) or label_columns == 0:  # unwanted labels may still be there
        counts = {1, 0}
        for line in used:
            words = line.split()
            counts.update(range(max(1, len(words) - 8), len(words)))  # a name of up to 8 words
        yield from (Layout("", count) for count in sorted(counts, key=lambda count: count or 1e9))
    if label_columns in (None, 1):
        yield Layout("", -1)
        yield Layout("", name_column=1)


def _fitting(layout: Layout, lines: list[str]) -> list[list[str]]:
    """The rows that have the shape which the layout expects."""
    try:
        rows = [cells for _, cells in layout.rows(lines)]
    except LineError:
        return []
    if layout.delimiter:
        return [cells for cells in rows if len(cells) > layout.name_column]
    if layout.words < 0:
        return [cells for cells in rows if len(cells) == 2 and not all(map(is_number, cells[1].split()))]
    return [cells for cells in rows if len(cells) == layout.words + 1]


def detect(
    lines: list[str], exists: Callable[[str], object], label_columns: LabelColumns, as_words: bool
) -> Layout:
    """`as_words` says that the caller expects labels which are not numbers."""
    exists = cache(exists)

    def score(layout: Layout) -> tuple[int, ...]:
        rows, column = _fitting(layout, lines), layout.name_column
        found = sum(bool(exists(cells[column])) for cells in rows)
        labelled = [cells for cells in rows if len(cells) > 1]
        likely = sum(bool(looks_like_file(cells[column])) for cells in labelled)
        numeric = sum(any(map(is_number, cells[:column] + cells[column + 1 :])) for cells in labelled)
        # Numbers may follow any mixture of tabs and spaces. Words may hold spaces, so a tab means more.
        is_plain = numeric > 0 and not as_words and label_columns is None
        is_preferred = not layout.delimiter if is_plain else bool(layout.delimiter and labelled)
        is_bare = not labelled and all(looks_like_file(cells[column]) for cells in rows) and bool(rows)
        return found, likely + is_bare, numeric * (label_columns != 0), is_preferred

    scores = {layout: score(layout) for layout in _candidates(lines, label_columns)}
    best = max(scores, key=scores.__getitem__)
    if not best.delimiter and not best.name_column and best.words > 0 and label_columns is None:
        for rival in scores:
            if not rival.delimiter and rival.words > 0 and scores[rival][0] == scores[best][0]:
                _refuse_rival(best, rival, lines, exists)
        phrases = replace(best, words=-1)
        if scores[phrases][:2] >= scores[best][:2] > (0, 0) and (as_words or not scores[best][2]):
            best = phrases  # further down, a class may have a name of several words
    return _with_columns(best, list(best.rows(lines)), exists, label_columns, as_words)


def _refuse_rival(best: Layout, rival: Layout, lines: list[str], exists: Callable[[str], object]) -> None:
    for (line, cells), (_, other) in zip(best.rows(lines), rival.rows(lines), strict=True):
        if cells[0] != other[0] and exists(cells[0]) and exists(other[0]):
            cause = f"both {cells[0]!r} and {other[0]!r} are files. Pass label_columns, the number of labels"
            raise LineError(line, cause)


def _with_columns(
    layout: Layout, rows: list[Row], exists: Callable[[str], object], wanted: LabelColumns, as_words: bool
) -> Layout:
    rows = [row for row in rows if not is_comment(row[1], exists)]
    if not rows:
        return layout
    column = layout.name_column

    def names_file(cells: list[str]) -> bool:
        words = (word for cell in cells for word in re.split(r"[\s,;|]", cell))
        return any(map(looks_like_file, words)) or any(map(exists, cells[column : column + 1]))

    def is_title(cells: list[str]) -> bool:
        return bool(_NAME_TITLE(" ".join(cells))) and not is_number(cells[-1])

    start = next((index for index, (_, cells) in enumerate(rows) if names_file(cells)), None)
    if start is None and len(rows) == 1 and is_title(rows[0][1]):
        return replace(layout, first_line=rows[0][0] + 1)
    start = start or 0
    preamble, first = [cells for _, cells in rows[:start]], rows[start][1]
    has_suffixes = any(map(looks_like_file, first[column : column + 1]))
    is_titled = all(map(is_title, preamble[-1:]))
    # A line that reads like the others is a sample whose file is missing, and must not pass for a title.
    has_sample = any(_is_sample(cells, len(first), column) for cells in preamble)
    if start > _MOST_PREAMBLE or has_sample or not (has_suffixes or is_titled):
        start, preamble = 0, []
    header = tuple(preamble[-1]) if preamble else ()
    widths = [len(cells) for _, cells in rows[start:]]
    width = (
        max(max(widths, key=widths.count), len(header), column + 1)
        if layout.delimiter
        else 1 + abs(layout.words)
    )
    layout = replace(layout, width=width, header=header, first_line=rows[start][0], has_suffixes=has_suffixes)
    return replace(layout, label_columns=_label_columns(layout, rows[start:], wanted, as_words))


def is_comment(cells: list[str], exists: Callable[[str], object]) -> bool:
    return cells[0].startswith("#") and not any(map(exists, cells))


def _is_sample(cells: list[str], width: int, column: int) -> bool:
    counts_columns = [cell for cell in cells if cell] == [str(n) for n in range(sum(map(bool, cells)))]
    is_labelled = len(cells) == width > 1 and all(map(is_number, cells[:column] + cells[column + 1 :]))
    return is_labelled and not counts_columns and " " not in cells[column]


def _label_columns(layout: Layout, rows: list[Row], wanted: LabelColumns, as_words: bool) -> tuple[int, ...]:
    line, header = layout.first_line, layout.header if len(layout.header) == layout.width else ()
    others = [column for column in range(layout.width) if column != layout.name_column]
    if isinstance(wanted, int):
        if wanted > len(others):
            raise LineError(line, f"label_columns is {wanted}, but only {len(others)} stand beside the name")
        return tuple(others[len(others) - wanted :])
    if wanted is not None:
        for each in wanted:
            if each not in (header if isinstance(each, str) else others):
                choice = [header[column] for column in others] if header and isinstance(each, str) else others
                raise LineError(
                    line, f"label_columns names {each!r}, but the columns beside the name are {choice}"
                )
        return tuple(header.index(each) if isinstance(each, str) else each for each in wanted)
    filled = {
        column
        for cells in (header, *(cells for _, cells in rows))
        for column, cell in enumerate(cells)
        if cell
    }
    others = [column for column in others if column in filled]
    if header and len(others) > 1 and header[0] in _INDEX_TITLES and others[0] == 0:
        others = others[1:]
    if len(others) <= 1:
        return tuple(others)
    are_numbers = all(any(is_number("".join(cells[at : at + 1])) for _, cells in rows) for at in others)
    if are_numbers and not as_words and others[0] > layout.name_column:
        return tuple(others)
    titled = [column for column in others if header and _LABEL_TITLE(header[column])]
    if len(titled) != 1:
        choice = [header[column] for column in others] if header else others
        raise LineError(
            line, f"it is unclear which columns are labels. Pass label_columns, a list from {choice}"
        )
    return tuple(titled)
