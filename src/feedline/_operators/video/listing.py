"""Which videos to read, with what labels, and which part of each."""

import csv
import math
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from feedline._codecs.video.container import FILTERS
from feedline._codecs.video.index import Index
from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._formats.list_layout import looks_like_file
from feedline._formats.list_text import Speller, lines_of
from feedline._operators.readers.array_listing import folders_of_files

# A comma is a decimal one, unless it could as well stand between thousands.
_NUMBER = re.compile(
    r"(?![-+]?[1-9]\d{0,2},\d{3}$)[-+]?(?:\d{1,15}(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d{1,2})?"
).fullmatch
_LABEL = re.compile(r"([-+]?\d{1,9})(?:[.,]00?)?").fullmatch
# A title holds no video's name, ends in no number, and does not name the columns in another order.
_NO_TITLE = re.compile(
    "|".join(rf"\{each[1:]}\b" for each in FILTERS)
    + r"|[\s,;|]-?[\d.]+$|start.{0,40}(label|class|duration)|\bend.{0,40}start",
    re.IGNORECASE,
).search
_MOST_TITLES = 8  # lines above the first video
_NEARLY = 1e-4  # seconds; a time that is written in decimals means the frame that it all but hits


class Entry(NamedTuple):
    path: str
    label: int
    start: float = 0
    end: float = 0  # 0 is the video's end


def list_videos(
    filenames: tuple[str, ...] | None, labels: tuple[int, ...] | None, root: str | None, file_list: str | None
) -> list[Entry]:
    if bool(filenames) + bool(root) + bool(file_list) != 1:
        raise ValueError("give exactly one of filenames, file_root and file_list")
    if filenames:
        if labels and len(labels) != len(filenames):
            raise ValueError(f"there are {len(labels)} labels for {len(filenames)} filenames")
        return list(map(Entry, filenames, labels or range(len(filenames))))
    if labels:
        raise ValueError("labels goes with filenames; a folder or a file_list brings its own")
    if root:
        loose, *classes = folders_of_files(root, FILTERS, False).values()
        groups = enumerate(classes if any(classes) else [loose])
        entries = [Entry(storage.join(root, name), label) for label, names in groups for name in names]
    else:
        entries = read_list(str(file_list))
    if not entries:
        raise DataError("it holds no videos", str(root or file_list))
    return entries


def _readings(line: str) -> Iterator[tuple[str, list[str]]]:
    """Each way in which the line is a name and one to three numbers."""
    for count in 3, 2, 1:
        name, *values = line.rsplit(None, count)
        yield name.strip("\"'"), [value.strip('"') for value in values]
    for delimiter in ";,|":
        name, *values = next(
            csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True)
        )
        yield name.strip(), [value.strip() for value in values]


def _entry(line: str, locate: Callable[[str], str]) -> Entry | None:
    entries = [
        Entry(name, int(label[1]), *(float(value.replace(",", ".")) for value in values[1:]))
        for name, values in _readings(line)
        if 0 < len(values) < 4 and (label := _LABEL(values[0])) and all(map(_NUMBER, values[1:]))
    ]
    likely = [entry for entry in entries if looks_like_file(entry.path) or storage.is_url(entry.path)]
    likely = likely or [entry for entry in entries if os.path.isfile(locate(entry.path))]
    return likely[0]._replace(path=locate(likely[0].path)) if likely else None


def read_list(path: str) -> list[Entry]:
    """Lines of `file label [start [end]]`. Relative names start at the working folder, or else at the list's."""
    folder, entries, titles = os.path.dirname(path), list[Entry](), list[str]()
    here, speller = Speller(""), Speller(folder)

    def locate(name: str) -> str:
        if found := name if storage.is_url(name) else here.find(name):
            return found
        try:
            name = speller.name(name)
        except DataError as error:
            raise DataError(error.cause, path) from None
        return name if os.path.isabs(name) else storage.join(folder, name)

    with storage.open_stream(path) as stream:
        for number, whole in enumerate(lines_of(stream, path), 1):
            line = whole.strip().rstrip(" \t,;|")
            if not line.strip('",;') or line in titles:
                continue
            entry = _entry(line, locate)
            if line[0] == "#" and not (entry and os.path.exists(entry.path)):
                continue
            if entry:
                entries.append(entry)
            elif entries or len(titles) == _MOST_TITLES or _NO_TITLE(line):
                form = "'file label [start [end]]': a video's name, a whole number, and two numbers at most"
                raise DataError(f"line {number} must be {form}, not {line!r:.120}", path)
            else:
                titles.append(line)
    if titles and not entries:
        raise DataError(f"no line names a video and its label; the first is {titles[0]!r:.120}", path)
    return entries


@dataclass(frozen=True)
class Bounds:
    """How a list's start and end become frames."""

    are_frames: bool
    start_up: bool
    end_up: bool

    def frames(self, entry: Entry, index: Index) -> range:
        start = self._frame(entry.start, self.start_up, index)
        stop = self._frame(entry.end, self.end_up, index) if entry.end else len(index)
        if start > stop:
            raise DataError(f"the list has it start at {entry.start:g}, which is after its end")
        return range(len(index))[max(start, 0) : max(stop, 0)]

    def _frame(self, value: float, up: bool, index: Index) -> int:
        if self.are_frames:
            return (math.ceil if up else math.floor)(value + len(index) * (value < 0))
        value += index.summary.seconds * (value < 0)
        if value >= index.summary.seconds - _NEARLY:
            return len(index)
        return int(
            index.times.searchsorted(value - _NEARLY) if up else index.times.searchsorted(value + _NEARLY) - 1
        )
