import numpy as np

from feedline._core.batch import Stored
from feedline._core.memory import address_of
from feedline._formats.records import recordio
from feedline._formats.records.opening import Opener
from feedline._formats.records.protobuf import in_place
from feedline._formats.records.shards import Shard
from feedline._formats.storage import for_each
from feedline._kernels.framing import unpack_recordio
from feedline._operators.readers.record_table import RecordTable, Shuffle, one_index_each
from feedline._schema.context import Context
from feedline._schema.operator import reader


class ImageRecords(RecordTable):
    framing = recordio.FRAMING

    def read(self, context: Context, positions: np.ndarray) -> tuple[Stored, Stored]:
        records, found = self.load(context, positions), np.empty((len(positions), 4), np.int64)
        self.check(records, unpack_recordio, np.arange(len(found)) * found.strides[0] + address_of(found))
        context.run(records.tape)
        labels = records.values(found[:, 0], found[:, 1], np.dtype(np.float32))
        return in_place(found[:, 2], found[:, 3], records.owner), labels


@reader("readers.mxnet", outputs=2, class_name="MXNet")
def mxnet(
    *,
    path: tuple[str, ...],
    index_path: tuple[str, ...] | None = None,
    partial_index: bool = False,
    shuffle_block: int | None = None,
    shuffle_window: int = 64,
) -> ImageRecords:
    """Reads MXNet's RecordIO files, and gives the bytes and the float32 labels of each record.

    `index_path` names an index for each file, or one whose offsets count through all of them; without it
    the files are scanned. An index that ends before its file does is an error unless `partial_index` is
    set. Shuffling moves runs of `shuffle_block` records, and mixes `shuffle_window` runs at a time.
    """
    opener, shuffle = Opener(), Shuffle(shuffle_block, shuffle_window)
    files = opener.open(path, recordio.starts_here)
    if files and index_path and len(index_path) == 1:
        return ImageRecords(recordio.from_index(files, index_path[0], partial_index), opener, shuffle)
    indexes = one_index_each(path, index_path, "index_path")

    def shard(number: int) -> Shard:
        file, index = files[number], indexes[number]
        return recordio.from_index([file], index, partial_index)[0] if index else recordio.scan(file)

    return ImageRecords(for_each(shard, path), opener, shuffle)
