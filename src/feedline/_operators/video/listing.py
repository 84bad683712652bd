"""Which videos to read, with what labels, and which part of each."""

import math
import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from feedline._codecs.video.container import FILTERS
from feedline._codecs.video.index import Index
from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._operators.readers.array_listing import folders_of_files

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?"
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


def read_list(path: str) -> list[Entry]:
    """Lines of `file label [start [end]]`. Relative names start at the working folder, or else at the list's."""
    data, entries, folder = storage.read(path).tobytes(), [], os.path.dirname(path)
    is_wide = data[:2] in (b"\xff\xfe", b"\xfe\xff")
    for number, line in enumerate(
        data.decode("utf-16" if is_wide else "utf-8-sig", "surrogateescape").splitlines()
    ):
        if not (name := line.strip()):
            continue
        values: list[str] = []
        while len(values) < 3 and len(parts := name.rsplit(None, 1)) == 2 and re.fullmatch(_NUMBER, parts[1]):
            name, values = parts[0], [parts[1], *values]
        if not values or not re.fullmatch(r"[-+]?\d{1,9}", values[0]):
            raise DataError(f"line {number + 1} must be 'file label [start [end]]', not {line!r:.120}", path)
        name = name.strip('"')
        if not (storage.is_url(name) or os.path.isabs(name) or os.path.exists(name)):
            name = storage.join(folder, name)
        entries.append(Entry(name, int(values[0]), *map(float, values[1:])))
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
