"""Tells the formats of record files apart, by their contents."""

from collections.abc import Callable, Iterator
from contextlib import closing

from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._formats.records import index_text, lmdb, recordio, tar, tfrecord, webdataset
from feedline._formats.records.opening import HEAD, Opener, unpacked_pieces
from feedline._formats.records.shards import File, index_name

RECOGNISERS: dict[str, Callable[[bytes], bool]] = {
    "TFRecord": tfrecord.starts_here,
    "RecordIO": recordio.starts_here,
    "tar": tar.starts_here,
    "LMDB": lmdb.starts_here,
}
_INDEXERS: dict[str, Callable[[File], Iterator[str]]] = {
    "TFRecord": tfrecord.index_lines,
    "RecordIO": recordio.index_lines,
    "tar": webdataset.index_lines,
}


def _recognise(head: bytes) -> str | None:
    return next((kind for kind, starts_here in RECOGNISERS.items() if starts_here(head)), None)


def kind_of(path: str) -> str | None:
    """None for anything else, even for what cannot be read. A folder may be an LMDB database."""
    try:
        head = storage.read(path := lmdb.data_file(path), 0, HEAD).tobytes()
        if (kind := _recognise(head)) or (pieces := unpacked_pieces(path, head)) is None:
            return kind
        return _recognise(next(pieces, b"")[:HEAD])
    except DataError:
        return None


def write_index(path: str, index: str | None = None, kind: str | None = None) -> tuple[str, int]:
    """Writes DALI's kind of index for a record file. Returns its path, and the number of samples."""
    storage.stat(lmdb.data_file(path))
    if (kind := kind or kind_of(path)) not in _INDEXERS:
        cause = "an LMDB database is its own index" if kind else "is not a TFRecord, RecordIO or tar file"
        raise DataError(cause, path)
    index = index or index_name(path)
    if not storage.is_url(index) and kind_of(index):
        raise DataError("is a file of records, which an index must not replace", index)
    with closing(Opener()) as opener:
        lines = list(_INDEXERS[kind](opener.open([path], RECOGNISERS[kind])[0]))
    index_text.write(index, lines)
    return index, len(lines) - (kind == "tar")
