"""Which files make up a data set. A few arrays hold them all: a Python object each would not scale."""

import fnmatch
import heapq
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from feedline._core.errors import DataError
from feedline._core.memory import address_of
from feedline._formats import storage
from feedline._formats.labels import LabelParser, Labels, LineError, labels_from_values, narrowed

_IMAGE_SUFFIXES = "jpg jpeg png bmp tif tiff pnm ppm pgm pbm jp2 webp gif avif"
IMAGE_FILTERS = tuple(f"*.{suffix}" for suffix in _IMAGE_SUFFIXES.split())
DEFAULT_FILE_FILTERS = (*IMAGE_FILTERS, "*.flac", "*.ogg", "*.wav")
# Made by archivers, file servers and operating systems. As classes they would shift the labels.
_SYSTEM_FOLDERS = {
    "__MACOSX",
    "__pycache__",
    "@eaDir",
    "$RECYCLE.BIN",
    "System Volume Information",
    "lost+found",
}
_BLOCK = 1 << 13  # names handled at a time
_RUN = 1 << 16  # names sorted at a time
_DEEPEST = 64  # levels of folders

PathLike = str | os.PathLike[str]
_Item = TypeVar("_Item")


@dataclass(frozen=True, eq=False)
class FileTable:
    names: np.ndarray  # uint8: each path as `storage.encoded` gives it, ending in NUL
    offsets: np.ndarray  # int64: where each path starts, and where the last one ends
    labels: np.ndarray  # a row per file
    words: tuple[str, ...] = ()  # the class name or text that each label stands for, if any

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def has_urls(self) -> bool:
        return re.search(b"://", self.names.data) is not None

    def addresses(self, indices: np.ndarray) -> np.ndarray:
        """Of these paths, for kernels."""
        return self.offsets[indices] + address_of(self.names)

    def path(self, index: int) -> str:
        return storage.decoded(self.names[self.offsets[index] : self.offsets[index + 1] - 1].tobytes())


class TableBuilder:
    def __init__(self) -> None:
        self._names = bytearray()
        self.count = 0

    def add(self, folder: str, names: Sequence[str]) -> None:
        """Adds files in `folder`, which an absolute name or a URL overrides."""
        if not names:
            return
        prefix, joined = os.path.join(folder, ""), "\0" + "\0".join(names)
        if joined.count("\0") != len(names):
            raise ValueError(f"a path holds a NUL character: {next(n for n in names if chr(0) in n)!r}")
        if "://" in folder or "://" in joined:
            paths = b"\0".join([storage.encoded(storage.join(folder, name)) for name in names])
        elif os.name != "posix" or "\0/" in joined:
            paths = os.fsencode(
                "\0".join([name if name[:1] == os.sep else os.path.join(folder, name) for name in names])
            )
        else:
            paths = os.fsencode(joined.replace("\0", "\0" + prefix)[1:])
        self._names += paths + b"\0"
        self.count += len(names)

    def finish(self, labels: Labels) -> FileTable:
        names, offsets, done = np.frombuffer(self._names, np.uint8), np.zeros(self.count + 1, np.int64), 1
        for start in range(0, len(names), 1 << 20):
            ends = np.flatnonzero(names[start : start + (1 << 20)] == 0)
            offsets[done : done + len(ends)] = ends + start + 1
            done += len(ends)
        return FileTable(names, offsets, labels.values, labels.words)


def blocks(items: Iterable[_Item], size: int = _BLOCK) -> Iterator[list[_Item]]:
    iterator = iter(items)
    while block := list(islice(iterator, size)):
        yield block


def by_position(count: int) -> Labels:
    return Labels(narrowed(np.arange(count)).reshape(count, 1))


def matcher(patterns: str | Sequence[str], case_sensitive: bool) -> Callable[[str], Any]:
    patterns = [patterns] if isinstance(patterns, str) else patterns
    if all(re.fullmatch(r"\*[^*?\[]*", pattern) for pattern in patterns):  # four times as fast
        suffixes = tuple(pattern[1:] if case_sensitive else pattern[1:].lower() for pattern in patterns)
        return lambda name: (name if case_sensitive else name.lower()).endswith(suffixes)
    translated = (fnmatch.translate(pattern.replace("[^", "[!")) for pattern in patterns)
    return re.compile("|".join(translated), 0 if case_sensitive else re.IGNORECASE).match


def is_clutter(folder_name: str) -> bool:
    return folder_name.startswith(".") or folder_name in _SYSTEM_FOLDERS


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder or os.curdir) as entries:
            yield from entries
    except OSError as error:
        raise DataError(f"cannot list the folder: {error.strerror}", folder) from None


def _is_broken_link(entry: os.DirEntry[str]) -> bool:
    return entry.is_symlink() and not os.path.exists(entry)


def files_in(folder: str, wanted: Callable[[str], Any]) -> Iterator[str]:
    """Names in byte order. A broken link counts as a file, so that it is reported and not just lost."""
    if storage.is_url(folder):
        return _remote_files(storage.entries(folder), wanted)
    names = (
        entry.name
        for entry in _entries(folder)
        if wanted(entry.name)
        and not entry.name.startswith("._")
        and (entry.is_file(follow_symlinks=False) or os.path.isfile(entry) or _is_broken_link(entry))
    )
    runs = [["\0".join(piece) for piece in blocks(sorted(run), 1024)] for run in blocks(names, _RUN)]
    return heapq.merge(*map(_unpacked, runs))


def _remote_files(entries: list[storage.Entry], wanted: Callable[[str], Any]) -> Iterator[str]:
    return (
        name for name, is_folder in entries if not is_folder and wanted(name) and not name.startswith("._")
    )


def _files_in_each(folders: list[str], wanted: Callable[[str], Any]) -> Iterator[Iterator[str]]:
    if folders and storage.is_url(folders[0]):  # their requests are in flight together
        return (_remote_files(entries, wanted) for entries in storage.entries_of(folders))
    return (files_in(folder, wanted) for folder in folders)


def _unpacked(pieces: list[str]) -> Iterator[str]:
    while pieces:
        yield from pieces.pop(0).split("\0")


def folders_in(
    root: str, dir_filters: str | Sequence[str] | None = None, case_sensitive: bool = False
) -> list[str]:
    """The names of the class folders, in the order of their labels."""
    patterns = [dir_filters] if isinstance(dir_filters, str) else list(dir_filters or ["*"])
    wanted = matcher(patterns, case_sensitive)
    asked_for = matcher([pattern for pattern in patterns if is_clutter(pattern)], case_sensitive)

    def is_class(name: str) -> bool:
        return bool(wanted(name) and (not is_clutter(name) or asked_for(name)))

    if storage.is_url(root):
        return [name for name, is_folder in storage.entries(root) if is_folder and is_class(name)]
    folders = []
    for entry in _entries(root):
        if is_class(entry.name):
            if entry.is_dir(follow_symlinks=False) or (entry.is_symlink() and os.path.isdir(entry)):
                folders.append(entry.name)
            elif "." not in entry.name and _is_broken_link(entry):
                message = (
                    f"{entry.path} is a broken link; if it was a class, later classes have other labels now"
                )
                warnings.warn(message, stacklevel=2)
    return sorted(folders)


def folders_below(folder: str, ancestors: tuple[str, ...] = ()) -> Iterator[str]:
    """`folder` and all folders in it. Links are followed, but not in a circle, nor to the real paths `ancestors`."""
    if len(ancestors) > _DEEPEST:
        raise DataError(f"it lies more than {_DEEPEST} folders deep", folder)
    if (real := os.path.realpath(folder)) not in ancestors:
        yield folder
        for name in folders_in(folder):
            yield from folders_below(storage.join(folder, name), (*ancestors, real))


def files_below(root: str, patterns: Sequence[str]) -> Iterator[str]:
    """The paths of the files at any depth that match, in any case."""
    wanted = matcher(patterns, case_sensitive=False)
    for folder in folders_below(root):
        yield from (storage.join(folder, name) for name in files_in(folder, wanted))


def list_folder(
    root: PathLike,
    file_filters: str | Sequence[str] | None = None,
    dir_filters: str | Sequence[str] | None = None,
    case_sensitive: bool = False,
    *,
    label_type: str | None = None,
    classes: Sequence[str] | None = None,
) -> FileTable:
    """The files one level below `root`. A folder's label is its rank, unless the options say otherwise."""
    root = os.fspath(root)
    patterns = file_filters or DEFAULT_FILE_FILTERS
    wanted = matcher(patterns, case_sensitive)
    folders = folders_in(root, dir_filters, case_sensitive)
    table, ends = TableBuilder(), [0]
    paths = [storage.join(root, name) for name in folders]
    for folder, names in zip(paths, _files_in_each(paths, wanted), strict=True):
        for block in blocks(names):
            table.add(folder, block)
        ends.append(table.count)
    if not table.count:
        raise DataError(f"no files found: {_why_empty(root, folders, patterns, wanted, dir_filters)}", root)
    values, words = by_position(len(folders)).values, tuple(folders)
    if label_type or classes is not None:
        parser = LabelParser(label_type, classes)
        try:
            parser.add(folders, range(len(folders)))
        except LineError as error:
            raise DataError(str(error), paths[error.line]) from None
        values, words = parser.finish(len(folders))
    return table.finish(Labels(values.repeat(np.diff(ends), axis=0), words))


def _why_empty(
    root: str,
    classes: list[str],
    patterns: str | Sequence[str],
    wanted: Callable[[str], Any],
    dir_filters: object,
) -> str:
    if next(files_in(root, wanted), None):
        return (
            "the files lie in this folder itself, but file_root takes a folder of class folders. "
            "Pass its parent with dir_filters, or name the files with files= or file_list="
        )
    if not classes:
        return (
            f"no folder in it matches dir_filters={dir_filters}" if dir_filters else "it has no class folders"
        )
    if deeper := folders_in(storage.join(root, classes[0])):
        example = os.path.join(classes[0], deeper[0])
        return (
            f"files must lie one level down, but there are folders such as {example}. Is file_root too high?"
        )
    return f"nothing in its {len(classes)} class folders matches file_filters={patterns}"


def from_paths(
    files: Sequence[PathLike],
    labels: Any = None,
    root: PathLike | None = None,
    *,
    label_type: str | None = None,
    classes: Sequence[str] | None = None,
) -> FileTable:
    """Exactly these files. With no `labels`, each is labelled with its position."""
    files = [files] if isinstance(files, str | bytes | os.PathLike) else files
    if not len(files):
        raise DataError("no files found: `files` is empty")
    labels = range(len(files)) if labels is None and (label_type or classes) else labels
    labels = [labels] if isinstance(labels, str | int | float | np.generic) else labels
    if labels is not None and len(labels) != len(files):
        raise ValueError(f"there are {len(labels)} labels for {len(files)} files")
    table = TableBuilder()
    for block in blocks(files):
        table.add(os.fspath(root or ""), list(map(os.fsdecode, block)))
    return table.finish(
        by_position(len(files)) if labels is None else labels_from_values(labels, label_type, classes)
    )
