"""From the paths that a user names to the files to check, labelled as `readers.file` would label them."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from feedline._check.media import is_media
from feedline._check.records import RecordListing, record_kind
from feedline._check.rows import RowListing
from feedline._check.verdicts import Item
from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._formats.file_list import NoLabels, read_file_list
from feedline._formats.labels import Labels
from feedline._formats.listing import (
    FileTable,
    TableBuilder,
    blocks,
    files_in,
    folders_below,
    folders_in,
    from_paths,
    matcher,
)
from feedline._formats.nemo import read_manifest

_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".lst", ".list")
# There may be one of these for each image, so they are not opened to see whether they hold records.
_NEVER_RECORDS = (*_LIST_SUFFIXES, ".json", ".xml", ".npz", ".mat", ".idx", ".cls")
_ANNOTATION_SUFFIXES = (".json", ".json.gz", ".jsonl")


@dataclass
class Target:
    table: FileTable | RecordListing | RowListing
    is_read: np.ndarray | None = None  # false where `readers.file` would not look; None if it reads all
    passed_over: Counter[str] = field(default_factory=Counter)  # by suffix
    is_unfiltered: bool = False  # a folder, from which every kind of medium was taken
    has_text: bool = False  # for labels, which numbers could not stand for

    def item(self, index: int) -> Item:
        return self.table.path(index) if isinstance(self.table, FileTable) else self.table.item(index)

    def jobs(self, size: int) -> Iterator[range]:
        """Its items, in the runs that workers get."""
        if isinstance(self.table, RowListing):
            return self.table.jobs()
        return (range(at, min(at + size, len(self.table))) for at in range(0, len(self.table), size))


def _records(path: str, kind: str, file_root: str | None) -> Target:
    return Target(RowListing(path, file_root) if kind == "Parquet" else RecordListing(path, kind))


def find(
    paths: Sequence[str], file_filters: Sequence[str] | None, root: str | None, **list_options: Any
) -> Iterator[Target]:
    """A record file is opened only when its turn comes, since a compressed one takes room on disk."""
    wanted = matcher(file_filters, case_sensitive=False) if file_filters else None
    singles, has_text = [], list_options["label_type"] == "text"
    for path in paths:
        if os.path.isdir(path) or (storage.is_url(path) and path.endswith("/")):
            yield from _folder(path, wanted, root)
        elif path.lower().endswith(_LIST_SUFFIXES):
            yield Target(_list(path, root, list_options), has_text=has_text)
        elif path.lower().endswith(_ANNOTATION_SUFFIXES):
            yield Target(_annotated(path, root))
        elif is_media(path):
            singles.append(path)
        elif kind := record_kind(path):
            yield _records(path, kind, root)
        elif table := _possible_list(path, root, list_options):
            yield Target(table, has_text=has_text)
        else:
            singles.append(path)
    if singles:
        yield Target(from_paths(singles))


def _list(path: str, root: str | None, options: dict[str, Any]) -> FileTable:
    try:
        return read_file_list(path, root, **options)
    except NoLabels:
        return read_file_list(path, root, label_columns=0)


def _annotated(path: str, root: str | None) -> FileTable:
    """The files that a NeMo manifest or COCO annotations name."""
    from feedline._formats.coco import selection  # its kernels need Numba

    if b'"audio_file' in storage.read(path, 0, 1 << 16).tobytes().replace(b"\0", b""):  # UTF-16 too
        return from_paths(list(dict.fromkeys(row.path for row in read_manifest(path, with_text=True))))
    annotations = selection.load(path, selection.Choices(), polygons=False, pixels=False)
    return annotations.files(os.path.dirname(path) if root is None else root, path)


def _possible_list(path: str, root: str | None, options: dict[str, Any]) -> FileTable | None:
    """A file of any other name is a list if it names a file that exists."""
    try:
        table = _list(path, root, options) if os.path.isfile(path) else None
    except DataError:
        return None
    return (
        table if table and any(os.path.isfile(table.path(i)) for i in range(min(len(table), 100))) else None
    )


def _folder(root: str, wanted: Callable[[str], Any] | None, file_root: str | None) -> Iterator[Target]:
    """Files at any depth, each with the label of the top folder that it is in, and then the record files."""
    table, passed_over, records = TableBuilder(), Counter[str](), list[tuple[str, str]]()

    def is_plain_file(name: str) -> bool:
        is_wanted = wanted is None or wanted(name)
        if is_wanted and is_media(name):
            return True
        may_hold_records = is_wanted and not name.lower().endswith(_NEVER_RECORDS)
        if may_hold_records and (kind := record_kind(path := storage.join(folder, name))):
            records.append((path, kind))
        elif wanted and is_wanted:
            return True
        else:
            passed_over[os.path.splitext(name)[1].lower() or "no suffix"] += 1
        return False

    groups = [(root, 0, False)]
    for label, name in enumerate(folders_in(root)):
        top = storage.join(root, name)
        groups += [(folder, label, folder == top) for folder in folders_below(top, (os.path.realpath(root),))]
    ends = [0]
    for folder, _, _ in groups:
        for block in blocks(filter(is_plain_file, files_in(folder, lambda name: True))):
            table.add(folder, block)
        ends.append(table.count)
    if not table.count and not records:
        advice = "; a filter is a pattern for whole names, such as '*.jpg' or '*'" * bool(passed_over)
        raise DataError(f"no files to check were found in this folder or below it{advice}", root)
    labels = np.array([label for _, label, _ in groups], np.int32).repeat(np.diff(ends))
    is_read = np.array([is_class for _, _, is_class in groups]).repeat(np.diff(ends))
    files = table.finish(Labels(labels[:, None]))
    yield Target(files, is_read if is_read.any() else None, passed_over, wanted is None)
    yield from (_records(path, kind, file_root) for path, kind in records)
