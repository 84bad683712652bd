"""What the readers of arrays share: choosing their files, and putting arrays of one kind into a batch."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from feedline._core.errors import DataError, refuse
from feedline._formats import storage
from feedline._formats.file_list import read_file_list
from feedline._formats.listing import FileTable, from_paths, is_clutter, matcher
from feedline._schema.context import Context


def choose_files(
    file_root: str | None, file_list: str | None, files: Sequence[str] | None, file_filter: str
) -> FileTable:
    if files is not None and file_list:
        raise ValueError("give either files or file_list, not both")
    if files is not None:
        return from_paths(files, root=file_root)
    if file_list:
        return read_file_list(file_list, file_root, label_columns=0)
    if not file_root:
        raise ValueError("say what to read, with file_root, file_list or files")
    names = [name for names in folders_of_files(file_root, file_filter).values() for name in names]
    if not names:
        raise DataError(f"no file in it, or one level below, matches file_filter={file_filter!r}", file_root)
    return from_paths(names, root=file_root)


def folders_of_files(
    root: str, patterns: str | Sequence[str], case_sensitive: bool = True
) -> dict[str, list[str]]:
    """The relative paths of the matching files in `root`, under "", and then in each folder of it."""
    wanted, top = matcher(patterns, case_sensitive), storage.entries(root)
    folders = [entry.name for entry in top if entry.is_folder and not is_clutter(entry.name)]
    listings = [top, *storage.entries_of([storage.join(root, folder) for folder in folders])]
    return {
        folder: [
            f"{folder}/{entry.name}" if folder else entry.name
            for entry in entries
            if not entry.is_folder and wanted(entry.name) and not entry.name.startswith("._")
        ]
        for folder, entries in zip(["", *folders], listings, strict=True)
    }


class _Shaped(Protocol):
    @property
    def dtype(self) -> np.dtype: ...

    @property
    def shape(self) -> tuple[int, ...]: ...


def refuse_mixed(context: Context, arrays: Sequence[_Shaped]) -> None:
    kinds = [(array.dtype, len(array.shape)) for array in arrays]
    if len(set(kinds)) > 1:
        first = context.sources(0) if context.sources else "sample 0"
        refuse(
            np.array([kind != kinds[0] for kind in kinds]),
            lambda sample: (
                f"it is {arrays[sample].dtype} of shape {arrays[sample].shape}, but {first} is {arrays[0].dtype} "
                f"of shape {arrays[0].shape}. A batch's arrays must have one type and number of dimensions"
            ),
        )
