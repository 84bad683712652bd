"""One file of records, and where in it they lie."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from feedline._core.errors import DataError

LARGEST_OFFSET = 1 << 60


@dataclass(frozen=True)
class Names:
    """Many short strings, without an object for each."""

    text: bytes = b""
    ends: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def of(cls, names: Sequence[bytes]) -> Names:
        return cls(b"".join(names), np.fromiter(map(len, names), np.int64, len(names)).cumsum())

    def __getitem__(self, index: int) -> str:
        name = self.text[self.ends[index - 1] if index else 0 : self.ends[index]]
        return name.decode(errors="backslashreplace")


@dataclass(frozen=True)
class File:
    name: str  # as the user gave it
    path: str  # where the bytes are, which for a compressed file is an unpacked copy
    size: int

    def error(self, cause: str) -> DataError:
        return DataError(cause, self.name)


@dataclass(frozen=True)
class Shard:
    """`starts` and `sizes` have a row per sample and a column per part of it, and include the framing."""

    file: File
    starts: np.ndarray
    sizes: np.ndarray
    index: str = ""  # the index file that they came from
    damage: str = ""  # why a scan stopped early; the last row then stands for all that is lost
    names: Names = field(default_factory=Names)  # if the format has them: one per part
    endings: np.ndarray | None = None  # of the names, for `check_tar_member`

    @classmethod
    def scanned(cls, file: File, starts: Sequence[int], end: int, damage: str) -> Shard:
        """Of records that follow one another up to `end`."""
        bounds = np.append(np.asarray(starts, np.int64), [end] * (1 + bool(damage)))
        return cls(file, bounds[:-1, None], np.diff(bounds)[:, None], damage=damage)

    def __len__(self) -> int:
        return len(self.starts)

    def raise_damage(self) -> None:
        if self.damage:
            raise self.file.error(self.damage)


def cut_short(offset: int, file: File) -> str:
    return f"the record at offset {offset} is cut short: the file ends after {file.size:,} bytes"


def lost_track(offset: int, file: File) -> str:
    return (
        f"no record starts at offset {offset}, where one should, so the last {file.size - offset:,} bytes "
        "cannot be read without an index"
    )


def outgrown(file: File, index: str, offset: int) -> DataError:
    return file.error(
        f"its index {index} is stale or cut short: it lists nothing from offset {offset} on, but the file has "
        f"{file.size:,} bytes. Write it again with `feedline index`, leave it out, or pass partial_index=True "
        "to read only what it lists"
    )


def index_name(path: str) -> str:
    """Where an index goes by default: beside its file, with `.idx` in place of `.tar` or `.rec`."""
    stem, suffix = os.path.splitext(path)
    return (stem if suffix.lower() in (".tar", ".rec") else path) + ".idx"
