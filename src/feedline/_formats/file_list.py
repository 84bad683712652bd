"""File lists: a name and its labels on each line, as people, scripts and spreadsheets write them."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._formats.labels import LabelParser, LineError, is_number
from feedline._formats.list_layout import LabelColumns, Layout, Row, detect, is_comment, looks_like_file
from feedline._formats.list_text import Speller, has_stray_bytes, is_plain, lines_of, not_utf8
from feedline._formats.listing import FileTable, PathLike, TableBuilder, blocks, by_position

_SAMPLE = 24  # lines from which the layout is worked out
_MOST_COMMENTS = 200  # among them, besides: a name may start with # too


class NoLabels(DataError):
    """The list has names alone."""


def read_file_list(
    path: PathLike,
    root: PathLike | None = None,
    *,
    label_type: str | None = None,
    label_columns: LabelColumns = None,
    classes: Sequence[str] | None = None,
) -> FileTable:
    """Names are relative to `root`, or else to the list's folder. docs/files.md describes the options."""
    path, label_columns = os.fspath(path), _checked(label_columns)
    is_remote = storage.is_url(path)
    root = os.fspath(root) if root else os.path.dirname(path.partition("?")[0] if is_remote else path)
    try:
        with storage.open_stream(path) if is_remote else open(path, "rb", buffering=0) as stream:  # or a pipe
            return _read(lines_of(stream, path), path, root, label_type, label_columns, classes)
    except OSError as error:
        raise DataError(f"cannot read the file list: {error.strerror}", path) from None
    except LineError as error:
        raise DataError(f"line {error.line}: {error}", path) from None


def _checked(columns: object) -> LabelColumns:
    columns = [columns] if isinstance(columns, str) else columns
    if columns is None or (type(columns) is int and columns >= 0):
        return columns
    if (
        isinstance(columns, list | tuple | range)
        and columns
        and all(type(each) in (int, str) for each in columns)
    ):
        return tuple(columns)
    raise ValueError(
        f"label_columns must be a count, or a list of columns' titles or places, not {columns!r:.80}"
    )


def _head(lines: Iterator[str]) -> tuple[list[str], list[str]]:
    """The first lines, and the same with any surplus of comments left blank."""
    head, sample, entries, comments = [], [], 0, 0
    while entries < _SAMPLE and (line := next(lines, None)) is not None:
        comments += (has_hash := line.lstrip().startswith("#"))
        entries += not has_hash and bool(line.strip(" \t,;"))
        head.append(line)
        sample.append("" if has_hash and comments > _MOST_COMMENTS else line)
    return head, sample


def _read(
    lines: Iterator[str],
    path: str,
    root: str,
    label_type: str | None,
    label_columns: LabelColumns,
    classes: Sequence[str] | None,
) -> FileTable:
    speller, (head, sample) = Speller(root), _head(lines)
    as_words = label_type in ("class", "text") or classes is not None
    layout = detect(sample, speller.find, label_columns, as_words)
    if layout.width and not layout.label_columns and label_columns is None:
        cause = "there is no label after the name. Pass label_columns=0 to label files by their position"
        raise NoLabels(f"line {layout.first_line}: {cause}", path)
    table, labels = TableBuilder(), LabelParser(label_type, classes, decimal_comma=layout.delimiter == ";")
    for numbers, columns in _blocks(chain(head, lines), layout, speller, as_words):
        table.add(root, _spelled(columns[layout.name_column], numbers, speller))
        labels.add(_label_cells([columns[column] for column in layout.label_columns], numbers), numbers)
    if not table.count:
        raise DataError("no files found: the list is empty", path)
    return table.finish(labels.finish(table.count) if layout.label_columns else by_position(table.count))


def _spelled(names: list[str], lines: Sequence[int], speller: Speller) -> list[str]:
    if is_plain("".join(names)):
        return names
    spelled = []
    for line, name in zip(lines, names, strict=True):
        try:
            spelled.append(speller.name(name))
        except DataError as error:
            raise LineError(line, error.cause) from None
    return spelled


def _label_cells(columns: list[list[str]], lines: Sequence[int]) -> list[str]:
    """Row after row."""
    cells = columns[0] if len(columns) == 1 else list(chain.from_iterable(zip(*columns, strict=True)))
    if not "".join(cells).isascii():
        for index, cell in enumerate(cells):
            if has_stray_bytes(cell):
                raise LineError(lines[index // len(columns)], f"the label {not_utf8(cell)}")
    return cells


def _blocks(
    lines: Iterator[str], layout: Layout, speller: Speller, as_words: bool
) -> Iterator[tuple[Sequence[int], list[list[str]]]]:
    """The samples, some thousands at a time: their lines' numbers, and their cells by column."""
    width, size = layout.width, 1 + 8192 // max(1, layout.width)
    lines, line = islice(lines, layout.first_line - 1, None), layout.first_line
    # Most large lists are written by scripts, and can be split wholesale up to the first odd line.
    cell, gap = r"[A-Za-z0-9_./:=@%()+-]++", re.escape(layout.delimiter) or r"[ \t]"
    are_bare = re.compile(rf"(?:{gap.join([cell] * width)}\n)++").fullmatch
    while block := list(islice(lines, size)):
        text = "\n".join([*block, ""])
        cells = text.replace(layout.delimiter or " ", " ").split()
        if not width or not are_bare(text) or not _are_names(cells[layout.name_column :: width], layout):
            break
        yield range(line, line + len(block)), [cells[column::width] for column in range(width)]
        line += len(block)
    for rows in blocks(layout.rows(chain(block, lines), line), size):
        if not _are_regular(rows, layout) or (layout.words < 0 and not as_words):
            rows = [row for row in rows if _is_sample(row, layout, speller, as_words)]
        if rows:
            yield [row[0] for row in rows], [[cells[column] for _, cells in rows] for column in range(width)]


def _are_regular(rows: list[Row], layout: Layout) -> bool:
    """Whether `_is_sample` would pass every row, which this finds much sooner."""
    if {len(cells) for _, cells in rows} != {layout.width} or any(cells[0][:1] == "#" for _, cells in rows):
        return False
    names = [cells[layout.name_column] for _, cells in rows]
    has_line_breaks = "\n" in "".join(["".join(cells) for _, cells in rows])
    return all(names) and not has_line_breaks and _are_names(names, layout)


def _are_names(names: list[str], layout: Layout) -> bool:
    if layout.has_suffixes:
        usual = names[0][names[0].rfind(".") :]
        are_alike = "\0".join([*names, ""]).count(usual + "\0") == len(names)
        return all(
            map(looks_like_file, [usual] if are_alike else {name[name.rfind(".") :] for name in names})
        )
    return set(names).isdisjoint(layout.header)


def _swallows_sample(cells: list[str], layout: Layout, speller: Speller) -> bool:
    """A quoted caption may have several lines, but none that names a file where a sample would."""
    place = slice(layout.name_column, layout.name_column + 1)
    if any("\n" in name and not speller.find(name) for name in cells[place]):
        return True
    later = (line.split(layout.delimiter) for cell in cells for line in cell.split("\n")[1:])
    for name in (name.strip(' "') for parts in later if len(parts) > 1 for name in parts[place]):
        suffix = looks_like_file(name)  # as "example.com" does too
        is_alike = suffix and any(own.endswith(suffix[0]) for own in cells[place])
        if is_alike or ((suffix or not layout.has_suffixes) and speller.find(name)):
            return True
    return False


def _is_sample(row: Row, layout: Layout, speller: Speller, as_words: bool) -> bool:
    """False for titles and comments. Raises for a line that is none of the three."""
    line, cells = row
    if _swallows_sample(cells, layout, speller):
        raise LineError(line, "a quotation mark is not closed on this line")
    if tuple(cells) == layout.header or is_comment(cells, speller.find):
        return False
    shown = (layout.delimiter or " ").join(cells)[:200]
    if len(cells) > layout.width:
        raise LineError(line, f"{shown!r} has {len(cells)} columns, where other lines have {layout.width}")
    if len(cells) < layout.width and not layout.delimiter:
        raise LineError(line, f"{shown!r} is not a name and {layout.width - 1} label(s), as other lines are")
    cells += [""] * (layout.width - len(cells))
    name = cells[layout.name_column]
    if not name or (layout.has_suffixes and not looks_like_file(name) and not speller.find(name)):
        raise LineError(
            line, f"{shown!r} is not laid out as the other lines are: {name[:200]!r} is not a file"
        )
    if (
        layout.words < 0
        and not as_words
        and len(words := cells[1].split()) > 1
        and any(map(is_number, words))
    ):
        raise LineError(
            line,
            f"{cells[1]!r} may be one label or several. Pass label_type='class' if it is the name of a class, "
            "or choose columns, as in label_columns=[1]",
        )
    return True
