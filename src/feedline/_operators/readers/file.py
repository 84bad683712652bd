from typing import Any

import numpy as np

from feedline._core.batch import Ragged, Stored
from feedline._formats.file_list import read_file_list
from feedline._formats.labels import LabelType
from feedline._formats.listing import from_paths, list_folder
from feedline._operators.readers.file_table import Files
from feedline._schema.operator import reader


class _FilesWithText(Files):
    def labels(self, positions: np.ndarray) -> Stored:
        texts = (self.listing.words[code] for code in self.listing.labels[positions, 0].tolist())
        return Ragged([np.frombuffer(text.encode(errors="surrogateescape"), np.uint8) for text in texts])


@reader("readers.file", outputs=2)
def file(
    *,
    file_root: str | None = None,
    file_list: str | None = None,
    files: tuple[str, ...] | None = None,
    labels: Any = None,
    label_type: LabelType | None = None,
    label_columns: Any = None,
    classes: tuple[str, ...] | None = None,
    file_filters: tuple[str, ...] | None = None,
    dir_filters: tuple[str, ...] | None = None,
    case_sensitive_filter: bool = False,
) -> Files:
    """Reads files, and gives the bytes and the label of each.

    With `file_root` alone, each subfolder is a class, and the glob patterns in `dir_filters` and
    `file_filters` choose among folders and files. `file_list` names a text file with a path and a label on
    each line. `files` is a list of paths, labelled by `labels` or else by position. Relative paths start
    at `file_root`.

    Labels may be integers, floats, rows of either, or names of classes, which are numbered in sorted order
    or as in `classes`. `label_type` settles what they are; with "text" each comes as its UTF-8 bytes.
    `label_columns` is the number of labels on each line of a list, or a list of the columns' titles or places.
    """
    if files is not None and file_list is not None:
        raise ValueError("give either files or file_list, not both")
    if labels is not None and files is None:
        raise ValueError("labels goes with files; a folder or a file_list brings its own")
    if label_columns is not None and file_list is None:
        raise ValueError("label_columns goes with file_list")
    if classes is not None and label_type not in (None, "class"):
        raise ValueError(f"classes numbers the names of classes, so label_type cannot be {label_type!r}")
    if classes is not None and len(set(classes)) != len(classes):
        raise ValueError(f"classes has {next(name for name in classes if classes.count(name) > 1)!r} twice")
    if files is not None:
        table = from_paths(files, labels, file_root, label_type=label_type, classes=classes)
    elif file_list is not None:
        table = read_file_list(
            file_list, file_root, label_type=label_type, label_columns=label_columns, classes=classes
        )
    elif file_root is not None:
        table = list_folder(
            file_root,
            file_filters,
            dir_filters,
            case_sensitive_filter,
            label_type=label_type,
            classes=classes,
        )
    else:
        raise ValueError("say what to read, with file_root, file_list or files")
    if label_type != "text":
        return Files(table)
    if table.labels.shape[1] != 1 or not table.words:
        raise ValueError("label_type='text' takes exactly one label per file")
    return _FilesWithText(table)
