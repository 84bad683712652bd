"""Record files as things to check: each record's frame, and the images, sounds and videos in it."""

import os
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from feedline._check.media import is_media, is_parquet
from feedline._codecs import images
from feedline._core.errors import DataError, SampleErrors
from feedline._formats import storage
from feedline._formats.records import lmdb, recordio, tar, tfrecord, webdataset
from feedline._formats.records.kinds import RECOGNISERS, kind_of
from feedline._formats.records.opening import Opener
from feedline._formats.records.shards import File, Names, Shard, cut_short, index_name

_TRIED = 8  # records, to learn where a file has its images
_LARGEST_TRIED = 1 << 26
_SCANS = {"TFRecord": tfrecord.scan, "RecordIO": recordio.scan, "LMDB": lmdb.scan}
_SUFFIXES = {
    ".tfrecord": "TFRecord",
    ".tfrecords": "TFRecord",
    ".tfrec": "TFRecord",
    ".rec": "RecordIO",
    ".tar": "tar",
}


def record_kind(path: str) -> str | None:
    """By the contents, or else by the suffix, so that a failed download is not passed over."""
    if is_parquet(path):
        return "Parquet"
    return kind_of(path) or _SUFFIXES.get(os.path.splitext(path)[1].lower())


class Record(NamedTuple):
    """What a worker is told. A record with several images is checked once for each."""

    kind: str
    path: str
    start: int
    size: int
    slot: str | None  # where in it the image is; None if it has none
    cause: str = ""  # if it is known to be bad

    @property
    def request(self) -> storage.Request:
        return storage.Request(self.path, self.start, self.size)

    @property
    def name(self) -> str:
        """What tells the kind of its content, if anything does."""
        return self.slot or "" if self.kind == "tar" else ""

    def content(self, data: np.ndarray) -> np.ndarray | None:
        """What there is to decode in the bytes of `request`. Raises `DataError` if the record is bad."""
        from feedline._check.unpacking import unpack

        if len(data) < self.size:
            raise DataError(f"the record at offset {self.start} is cut short")
        try:
            found = unpack(self.kind, data, self.slot)
        except SampleErrors as failed:
            raise failed.errors[0] from None
        return found if self.slot is not None and (len(found) or self.kind == "tar") else None


def _members(file: File) -> Shard:
    found = tar.scan(file)
    rows = [
        row
        for row in zip(found.names, found.offsets, found.sizes, strict=True)
        if not row[0].rpartition(b"/")[2].startswith(b".")
    ]
    rows += [(b"", found.end, 0)] * bool(found.damage)
    extents, names = np.array([row[1:] for row in rows], np.int64).reshape(-1, 2), [row[0] for row in rows]
    return Shard(file, extents[:, :1], extents[:, 1:], damage=found.damage, names=Names.of(names))


def _stale_index(kind: str, shard: Shard) -> tuple[str, str] | None:
    """The index beside a file, and what is wrong with it."""
    file, index = shard.file, index_name(shard.file.name)
    if kind == "LMDB" or storage.is_url(index) or not os.path.isfile(index):
        return None
    try:
        if kind == "tar":
            listed = webdataset.checked_index(file, index, False)
            starts, sizes = listed.offsets, listed.sizes
        else:
            read = tfrecord.from_index(file, index, False) if kind == "TFRecord" else None
            read = recordio.from_index([file], index, False)[0] if read is None else read
            starts, sizes = read.starts[:, 0], read.sizes[:, 0]
    except DataError as error:
        return index, error.cause
    rows = shard.starts[:, 0].searchsorted(starts)
    is_wrong = np.append(shard.starts, -1)[rows] != starts
    is_wrong |= (np.append(shard.sizes, -1)[rows] != sizes) & (kind != "RecordIO")
    if not is_wrong.any() or shard.damage:
        return None
    return index, f"is stale: {file.name} has no such record at offset {starts[is_wrong.argmax()]}"


class RecordListing:
    """Stands in for a `FileTable`. A file or an index that cannot be read at all is one bad entry."""

    def __init__(self, path: str, kind: str) -> None:
        self._kind, self._opener, self._is_unpacked = kind, Opener(), False
        self._shard = Shard.scanned(File(path, path, 0), [], 0, "")
        self._fault: tuple[str, str] | None = None
        try:
            (file,) = self._opener.open([lmdb.data_file(path)], RECOGNISERS[kind])
            self._is_unpacked = file.path != storage.absolute(file.name)
            self._shard = replace(_SCANS.get(kind, _members)(file), file=replace(file, name=path))
            self._fault = _stale_index(kind, self._shard) if len(self._shard) else (path, "holds no records")
        except DataError as error:
            self._fault = path, error.cause
        self._image_slots: list[str | None] = [*self._find_images()] or [None]

    @property
    def unpacked_bytes(self) -> int:
        """Of the temporary copy that a compressed file needs until `close`."""
        return self._shard.file.size if self._is_unpacked else 0

    def close(self) -> None:
        self._opener.close()

    def _record(self, row: int, slot: str | None) -> Record:
        shard = self._shard
        start, size = int(shard.starts[row, 0]), int(shard.sizes[row, 0])
        cause = cut_short(start, shard.file) if start + size > shard.file.size else ""
        cause = shard.damage if shard.damage and row == len(shard) - 1 else cause
        return Record(self._kind, shard.file.path, start, size, slot, cause)

    def _find_images(self) -> list[str]:
        from feedline._check.unpacking import slots, unpack

        found = set()
        for row in range(0 if self._kind == "tar" else min(_TRIED, len(self._shard))):
            with suppress(DataError, SampleErrors):
                if (record := self._record(row, None)).cause:
                    continue
                data = storage.read(*record.request, _LARGEST_TRIED)
                for slot in slots(self._kind, data):
                    with suppress(DataError, SampleErrors):
                        if images.is_image(unpack(self._kind, data.copy(), slot)):
                            found.add(slot)
        return sorted(found)

    def __len__(self) -> int:
        return len(self._shard) * len(self._image_slots) + bool(self._fault)

    def item(self, index: int) -> Record:
        row, slot = divmod(index, len(self._image_slots))
        if self._fault and row == len(self._shard):
            return Record(self._kind, "", 0, 0, None, self._fault[1])
        if self._kind == "tar":
            name = self._shard.names[row]
            return self._record(row, name if is_media(name) else None)
        return self._record(row, self._image_slots[slot])

    def path(self, index: int) -> str:
        """As the readers name it."""
        (row, slot), shard = divmod(int(index), len(self._image_slots)), self._shard
        if self._fault and row == len(shard):
            return self._fault[0]
        if self._kind == "tar":
            return f"{shard.file.name}:{shard.starts[row, 0]}:{shard.names[row]}".removesuffix(":")
        place = f"key {shard.names[row]}" if self._kind == "LMDB" else f"index {shard.starts[row, 0]}"
        return f"{shard.file.name} at {place}" + f" ({self._image_slots[slot]})" * (
            len(self._image_slots) > 1
        )
