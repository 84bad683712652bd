from feedline._formats.file_list import read_file_list
from feedline._formats.listing import from_paths, list_folder
from feedline._operators.readers.file_table import Files
from feedline._schema.operator import reader


@reader("readers.file", outputs=2)
def file(
    *,
    file_root: str | None = None,
    file_list: str | None = None,
    files: tuple[str, ...] | None = None,
    labels: tuple[int, ...] | None = None,
    file_filters: tuple[str, ...] | None = None,
    dir_filters: tuple[str, ...] | None = None,
    case_sensitive_filter: bool = False,
) -> Files:
    """Reads files, and gives the bytes and the label of each.

    With `file_root` alone, each subfolder is a class, and the glob patterns in `dir_filters` and
    `file_filters` choose among folders and files. `file_list` names a text file with a path and a label on
    each line. `files` is a list of paths, labelled by `labels` or else by position. Relative paths start
    at `file_root`.
    """
    if files is not None and file_list is not None:
        raise ValueError("give either files or file_list, not both")
    if labels is not None and files is None:
        raise ValueError("labels goes with files; a folder or a file_list brings its own")
    if files is not None:
        return Files(from_paths(files, labels, file_root))
    if file_list is not None:
        return Files(read_file_list(file_list, file_root))
    if file_root is None:
        raise ValueError("say what to read, with file_root, file_list or files")
    return Files(list_folder(file_root, file_filters, dir_filters, case_sensitive_filter))
