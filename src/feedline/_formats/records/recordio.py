"""MXNet's RecordIO files. A record is one or more parts: a magic number, a kind and a length, and the data."""

import struct
from array import array
from collections.abc import Iterator, Sequence

import numpy as np

from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._formats.records import index_text
from feedline._formats.records.shards import File, Shard, cut_short, lost_track, outgrown

FRAMING = 8
_MAGIC = struct.pack("<I", 0xCED7230A)
_SUSPICIOUS_GAP = 1 << 24


def starts_here(head: bytes) -> bool:
    return head.startswith(_MAGIC)


def _end_of_record(read: storage.ReadAt, start: int) -> int | None:
    """It may lie beyond the end of the file. None if no record starts here."""
    at = start
    while True:
        if len(header := read(FRAMING, at)) < FRAMING:
            return at + 2 * FRAMING
        kind, length = divmod(int.from_bytes(header[4:], "little"), 1 << 29)
        if not starts_here(header) or kind not in ((2, 3) if at > start else (0, 1)):
            return None
        at += FRAMING + length + -length % 4
        if kind in (0, 3):
            return at


def scan(file: File) -> Shard:
    starts, at, damage = array("q"), 0, ""
    with storage.open_ranges(file.path) as read:
        while at < file.size and not damage:
            if (end := _end_of_record(read, at)) is None:
                if not at:
                    raise file.error("is not a RecordIO file: no record starts at offset 0")
                damage = lost_track(at, file)
            elif end > file.size:
                damage = cut_short(at, file)
            else:
                starts.append(at)
                at = end
    return Shard.scanned(file, starts, at, damage)


def from_index(files: Sequence[File], index: str, may_be_partial: bool) -> list[Shard]:
    """The offsets count through the files as if they were one. Records come in the files' order, as in DALI."""
    offsets = np.sort(index_text.read_pairs(index, "a key and an offset", has_keys=True)[:, 1])
    if len(twice := offsets[1:][offsets[1:] == offsets[:-1]]):
        raise DataError(f"lists offset {twice[0]} twice; `feedline index` writes the index afresh", index)
    bases = np.cumsum([0, *(file.size for file in files[:-1])])
    parts = np.split(offsets, offsets.searchsorted(bases[1:]))
    return [
        _shard(*each, index, may_be_partial)
        for each in zip(files, map(np.subtract, parts, bases), strict=True)
    ]


def _shard(file: File, starts: np.ndarray, index: str, may_be_partial: bool) -> Shard:
    # The index has no sizes. The next offset is a bound, and where that may be far off the record is asked.
    gaps = np.maximum(np.minimum(np.append(starts, file.size)[1:], file.size) - starts, FRAMING)
    sizes, doubtful = gaps.copy(), gaps > _SUSPICIOUS_GAP
    doubtful[-2:] = True
    with storage.open_ranges(file.path, FRAMING) as read:
        for row in np.flatnonzero(doubtful & (starts < file.size)).tolist():
            end = _end_of_record(read, int(starts[row]))
            sizes[row] = FRAMING if end is None else end - starts[row]
    end = int(starts[-1] + sizes[-1]) if len(starts) else 0
    is_gapless = not starts[:1].any() and np.array_equal(sizes[:-1], gaps[:-1])  # else it is a chosen subset
    if end < file.size and not may_be_partial and is_gapless and FRAMING not in sizes[-1:]:
        raise outgrown(file, index, end)
    return Shard(file, starts[:, None], sizes[:, None], index)


def index_lines(file: File) -> Iterator[str]:
    shard = scan(file)
    shard.raise_damage()
    return (f"{key}\t{start}" for key, start in enumerate(shard.starts[:, 0].tolist()))
