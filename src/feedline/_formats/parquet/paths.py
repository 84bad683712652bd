"""Finds Parquet files, and the columns that Hive keeps in the names of their folders."""

import contextlib
import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import unquote

from feedline._core.errors import DataError
from feedline._formats import storage

SUFFIXES = (".parquet", ".parq", ".pq")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def expand(paths: Sequence[str]) -> list[str]:
    """A folder stands for the files in and below it, and a name with `*` or `**` for those that match."""
    found = []
    for path in paths:
        if "*" in path:
            folder = path[: path.rfind("/", 0, path.index("*")) + 1]
            names = _matching(folder, path.removeprefix(folder))
        elif _is_folder(path):
            folder, names = path, [name for name in storage.walk(path) if _is_data(name)]
        else:
            folder, names = "", [path]
        if not names:
            raise DataError("no Parquet files found", path)
        found += [storage.join(folder, name) if folder else name for name in names]
    return found


def _is_folder(path: str) -> bool:
    if not storage.is_url(path):
        return os.path.isdir(path)
    return path.endswith("/") or not (path.endswith(SUFFIXES) or storage.exists(path))


def _is_hidden(name: str) -> bool:
    """Writers keep their own and unfinished files under names that start with a dot or an underscore."""
    return any(part.startswith((".", "_")) for part in name.split("/"))


def _is_data(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) and not _is_hidden(name)


def _matching(folder: str, pattern: str) -> list[str]:
    levels = pattern.split("/")
    names = storage.walk(folder) if "**" in levels else storage.walk(folder, len(levels) - 1)
    return [
        name
        for name in names
        if _matches(name.split("/"), levels) and _is_hidden(name) <= _is_hidden(pattern)
    ]


def _matches(parts: list[str], levels: list[str]) -> bool:
    if not parts or not levels:
        return parts == levels
    if levels[0] == "**":
        return any(_matches(parts[skipped:], levels[1:]) for skipped in range(len(parts) + 1))
    return fnmatchcase(parts[0], levels[0]) and _matches(parts[1:], levels[1:])


def _keys_in(path: str) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {unquote(key): unquote(value) for key, sign, value in pairs if sign}


def partitions(paths: Sequence[str]) -> list[dict[str, Any]]:
    """For each file, the Arrow scalars that folders such as `label=3` give it. Integers, if all of a key are."""
    import pyarrow as pa

    texts = list(map(_keys_in, paths))
    found: list[dict[str, Any]] = [{} for _ in paths]
    for key in dict.fromkeys(key for each in texts for key in each):
        cells = (each.get(key, _HIVE_NULL) for each in texts)
        spelled = [None if cell == _HIVE_NULL else cell.encode(errors="surrogateescape") for cell in cells]
        values = pa.array(spelled, pa.binary())
        with contextlib.suppress(pa.ArrowInvalid):
            values = values.cast(pa.int64())
            values = values.cast(pa.int32())
        for own, value, result in zip(texts, values, found, strict=True):
            if key in own:
                result[key] = value
    return found
