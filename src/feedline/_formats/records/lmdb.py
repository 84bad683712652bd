"""Where the values of an LMDB database lie in its file, in the order of their keys.

The library maps the file, so it cannot read a URL, and a file that is cut short would crash the process.
This walks the tree of a 64-bit little-endian file, as LMDB 0.9 and 1.0 write them.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._formats.records.shards import File, Names, Shard

_MAGIC = struct.pack("<I", 0xBEEFC0DE)
_HEADER_SIZES = {1: 16, 3: 24}  # of a page, by the format's version
_META = struct.Struct("<4sI16x I44x 6xH24xQQ 8xQ")
_BRANCH, _LEAF = 1, 2
_ON_OVERFLOW_PAGES = 1
_PAGES_AT_ONCE = 2048


def data_file(path: str) -> str:
    """A database is a folder, or the one file in it."""
    try:
        return inside if storage.exists(inside := storage.join(path, "data.mdb")) else path
    except storage.Refused:  # as a server answers when a URL is signed for one file
        return path


def starts_here(head: bytes) -> bool:
    return any(head[size : size + 4] == _MAGIC for size in _HEADER_SIZES.values())


@dataclass(frozen=True)
class _Tree:
    file: File
    header: int
    page_size: int

    def damaged(self, page: int) -> DataError:
        offset = int(page) * self.page_size
        if not 0 <= offset <= self.file.size - self.page_size:
            return self.file.error(f"is cut short or damaged: it has no page at offset {offset}")
        return self.file.error(f"the page at offset {offset} is damaged")

    def _require(self, is_right: np.ndarray, pages: np.ndarray) -> None:
        if not is_right.all():
            raise self.damaged(pages[is_right.argmin()])

    def _load(self, numbers: np.ndarray) -> np.ndarray:
        size = self.page_size
        self._require((numbers >= 2) & (numbers < self.file.size // size), numbers)
        pages = np.zeros((len(numbers) + 1, size), np.uint8)  # the last lets reads run over
        rows = np.flatnonzero(np.diff(numbers, prepend=0) != 1).tolist()  # where runs of neighbours start
        requests = (
            storage.Request(self.file.path, int(numbers[first]) * size, (stop - first) * size)
            for first, stop in pairwise([*rows, len(numbers)])
        )
        for row, data in zip(rows, storage.read_many(requests), strict=True):
            if isinstance(data, DataError):
                raise self.file.error(data.cause)
            pages.ravel()[row * size :][: len(data)] = data
        return pages.ravel()

    def nodes(self, level: np.ndarray, kind: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Some pages at a time: their bytes, where each node is in them, and the number of its page."""
        size, header = self.page_size, self.header
        base = header if header == 24 else 0  # LMDB 1.0 counts from the end of the header
        for first in range(0, len(level), _PAGES_AT_ONCE):
            numbers = level[first : first + _PAGES_AT_ONCE]
            data, tops = self._load(numbers), np.arange(len(numbers)) * size
            counts = (_load(data, tops + header - 4, 2) + base - header) // 2
            is_right = (_load(data, tops, 8) == numbers) & (_load(data, tops + header - 6, 2) & 0x6F == kind)
            self._require(is_right & (counts > 0) & (counts <= (size - header) // 10), numbers)
            tops, pages = tops.repeat(counts), numbers.repeat(counts)
            places = _load(data, tops + header + 2 * _ranks(counts), 2) + base
            self._require((places >= header) & (places <= size - 8), pages)
            yield data, tops + places, pages

    def children(self, level: np.ndarray) -> np.ndarray:
        found = np.concatenate([_load(data, nodes, 6) for data, nodes, _ in self.nodes(level, _BRANCH)])
        if len(np.unique(found)) < len(found):
            raise self.damaged(level[0])
        return found

    def values(self, leaves: np.ndarray) -> Shard:
        starts, sizes, keys, key_sizes = [], [], [], []
        for data, nodes, pages in self.nodes(leaves, _LEAF):
            size, flags, key_size = (
                _load(data, nodes, 4),
                _load(data, nodes + 4, 2),
                _load(data, nodes + 6, 2),
            )
            if (flags > _ON_OVERFLOW_PAGES).any():
                raise self.file.error("holds named databases or duplicate keys, and not one value per key")
            skip = 8 + key_size + (key_size & 1 if self.header == 24 else 0)
            place = nodes % self.page_size + skip
            self._require(place + np.where(flags, 8, size) <= self.page_size, pages)
            if key_size.sum() > len(data):  # nodes that overlap
                raise self.damaged(pages[key_size.argmax()])
            elsewhere = (_load(data, nodes + skip, 8) & (1 << 40) - 1) * self.page_size + self.header
            starts.append(np.where(flags, elsewhere, pages * self.page_size + place))
            sizes.append(size)
            keys.append(data[(nodes + 8).repeat(key_size) + _ranks(key_size)].tobytes())
            key_sizes.append(key_size)
        names = Names(b"".join(keys), np.concatenate(key_sizes).cumsum())
        return Shard(self.file, np.concatenate(starts)[:, None], np.concatenate(sizes)[:, None], names=names)


def _load(data: np.ndarray, places: np.ndarray, width: int) -> np.ndarray:
    """The little-endian integers of `width` bytes at these places."""
    words = np.ndarray((len(data) - 7,), "<i8", data, strides=(1,))[places]
    return words & (1 << 8 * width) - 1 if width < 8 else words


def _ranks(counts: np.ndarray) -> np.ndarray:
    """0 to count - 1, for one count after another."""
    return np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)


def _meta(file: File, offset: int) -> tuple[int, _Tree, int, int, int] | None:
    head = storage.read(file.path, offset, 24 + _META.size).tobytes().ljust(24 + _META.size, b"\0")
    for wanted, header in _HEADER_SIZES.items():
        magic, version, page_size, depth, entries, root, transaction = _META.unpack_from(head, header)
        if (magic, version) == (_MAGIC, wanted) and page_size in (1 << bits for bits in range(8, 17)):
            return transaction, _Tree(file, header, page_size), depth, entries, root
    return None


def scan(file: File) -> Shard:
    if (first := _meta(file, 0)) is None:
        raise file.error("is not an LMDB database of version 0.9 or 1.0 from a 64-bit little-endian machine")
    if (second := _meta(file, first[1].page_size)) is None:
        raise first[1].damaged(1)
    _, tree, depth, entries, root = max(first, second, key=lambda meta: meta[0])
    if not entries and not depth:
        return Shard.scanned(file, [], 0, "")
    if root >= 1 << 40 or depth > 32:
        raise tree.damaged(0)
    level = np.array([root])
    for _ in range(depth - 1):
        level = tree.children(level)
    shard = tree.values(level)
    if len(shard) != entries:
        raise file.error(
            f"is damaged: its header at offset 0 counts {entries} values, but it holds {len(shard)}"
        )
    return shard
