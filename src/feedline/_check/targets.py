"""From the paths that a user names to the files to check, labelled as `readers.file` would label them."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from feedline._codecs.video.container import FILTERS as VIDEO_FILTERS
from feedline._core.errors import DataError
from feedline._formats.file_list import NoLabels, read_file_list
from feedline._formats.labels import Labels
from feedline._formats.listing import (
    DEFAULT_FILE_FILTERS,
    FileTable,
    TableBuilder,
    blocks,
    files_in,
    folders_in,
    from_paths,
    matcher,
)

KNOWN_FILES = (*DEFAULT_FILE_FILTERS, *VIDEO_FILTERS)
_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".lst", ".list")


@dataclass
class Target:
    table: FileTable
    is_read: np.ndarray | None = None  # false where `readers.file` would not look; None if it reads all
    passed_over: Counter[str] = field(default_factory=Counter)  # by suffix


def find(
    paths: Sequence[str], file_filters: Sequence[str] | None, root: str | None, **list_options: Any
) -> list[Target]:
    wanted = matcher(file_filters or KNOWN_FILES, case_sensitive=False)
    targets, singles = [], []
    for path in paths:
        if os.path.isdir(path):
            targets.append(_folder(path, wanted))
        elif path.lower().endswith(_LIST_SUFFIXES):
            targets.append(Target(_list(path, root, list_options)))
        elif not wanted(os.path.basename(path)) and (table := _possible_list(path, root, list_options)):
            targets.append(Target(table))
        else:
            singles.append(path)
    return [*targets, Target(from_paths(singles))] if singles else targets


def _list(path: str, root: str | None, options: dict[str, Any]) -> FileTable:
    try:
        return read_file_list(path, root, **options)
    except NoLabels:
        return read_file_list(path, root, label_columns=0)


def _possible_list(path: str, root: str | None, options: dict[str, Any]) -> FileTable | None:
    """A file of any other name is a list if it names a file that exists."""
    try:
        table = _list(path, root, options) if os.path.isfile(path) else None
    except DataError:
        return None
    return (
        table if table and any(os.path.isfile(table.path(i)) for i in range(min(len(table), 100))) else None
    )


def _below(folder: str, ancestors: tuple[str, ...]) -> Iterator[str]:
    """`folder` and all folders in it. Links are followed, but not in a circle."""
    if (real := os.path.realpath(folder)) not in ancestors:
        yield folder
        for name in folders_in(folder):
            yield from _below(os.path.join(folder, name), (*ancestors, real))


def _folder(root: str, wanted: Callable[[str], Any]) -> Target:
    """Files at any depth. Each has the label of the top folder that it is in."""
    table, passed_over = TableBuilder(), Counter[str]()

    def counted(name: str) -> bool:
        if not (is_wanted := bool(wanted(name))) and (suffix := os.path.splitext(name)[1].lower()):
            passed_over[suffix] += os.path.isfile(os.path.join(folder, name))
        return is_wanted

    groups = [(root, 0, False)]
    for label, name in enumerate(folders_in(root)):
        top = os.path.join(root, name)
        groups += [(folder, label, folder == top) for folder in _below(top, (os.path.realpath(root),))]
    ends = [0]
    for folder, _, _ in groups:
        for block in blocks(files_in(folder, counted)):
            table.add(folder, block)
        ends.append(table.count)
    if not table.count:
        raise DataError("no files to check were found in this folder or below it", root)
    labels = np.array([label for _, label, _ in groups], np.int32).repeat(np.diff(ends))
    is_read = np.array([is_class for _, _, is_class in groups]).repeat(np.diff(ends))
    return Target(table.finish(Labels(labels[:, None])), is_read if is_read.any() else None, +passed_over)
