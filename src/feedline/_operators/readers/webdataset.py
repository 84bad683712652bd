import logging
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from feedline._core.batch import Stored
from feedline._formats.records import tar
from feedline._formats.records.opening import Opener
from feedline._formats.records.shards import Shard
from feedline._formats.records.webdataset import Selection
from feedline._formats.storage import for_each
from feedline._kernels.framing import check_tar_member
from feedline._operators.readers.record_table import RecordTable, Shuffle, one_index_each
from feedline._schema.context import Context
from feedline._schema.operator import reader

_log = logging.getLogger("feedline")
_IF_MISSING = ("empty", "skip", "error")


class Archives(RecordTable):
    framing = tar.BLOCK

    def __init__(
        self,
        shards: Sequence[Shard],
        opener: Opener,
        shuffle: Shuffle,
        dtypes: Sequence[np.dtype],
    ) -> None:
        super().__init__(shards, opener, shuffle)
        self._dtypes = dtypes
        self._endings = np.concatenate([shard.endings for shard in shards if shard.endings is not None])

    def source(self, position: int, part: int = 0) -> str:
        shard, row = self.locate(position)
        name = shard.names[row * len(self._dtypes) + part]
        return f"{shard.file.name}:{shard.starts[row, part] + tar.BLOCK}:{name}".removesuffix(":")

    def read(self, context: Context, positions: np.ndarray) -> list[Stored]:
        def source(part: int, sample: int) -> str:
            return self.source(int(positions[sample]), part)

        records, outputs = self.load(context, positions), list[Stored]()
        for part, endings in enumerate(self._endings.take(positions, 0).T):
            self.check(records, check_tar_member, endings, part)
        context.run(records.tape)
        headers = np.minimum(records.sizes, tar.BLOCK)  # a missing component has none
        addresses, sizes = records.addresses + headers, records.sizes - headers
        for part, dtype in enumerate(self._dtypes):
            outputs.append(records.values(addresses[:, part], sizes[:, part] // dtype.itemsize, dtype))
            outputs[-1].sources = partial(source, part)
        return outputs


def _count_outputs(arguments: Mapping[str, Any]) -> int:
    if not arguments["ext"]:
        raise ValueError("ext is empty; name the extension of at least one component")
    return len(arguments["ext"])


@reader("readers.webdataset", outputs=_count_outputs)
def webdataset(
    *,
    paths: tuple[str, ...],
    ext: tuple[str, ...],
    index_paths: tuple[str, ...] | None = None,
    dtypes: tuple[np.dtype, ...] | None = None,
    missing_component_behavior: str = "",
    case_sensitive_extensions: bool = True,
    partial_index: bool = False,
    shuffle_block: int | None = None,
    shuffle_window: int = 64,
) -> Archives:
    """Reads tar archives in which neighbouring files with one stem make a sample.

    There is an output for each entry of `ext`, with the file's bytes as its entry of `dtypes`. An extension
    starts after the first dot of a file's name, and "jpg;png" means either. Where a sample has no such file,
    `missing_component_behavior` says what happens: "empty" (the default), "skip" or "error".
    `index_paths` names an index for each archive; without them the archives are scanned. An index that ends
    before its archive does is an error unless `partial_index` is set. Shuffling moves runs of
    `shuffle_block` samples, and mixes `shuffle_window` runs at a time.
    """
    dtypes = dtypes or (np.dtype(np.uint8),) * len(ext)
    if len(dtypes) != len(ext):
        raise ValueError(f"dtypes has {len(dtypes)} entries, but ext has {len(ext)}")
    if (if_missing := missing_component_behavior.lower() or "empty") not in _IF_MISSING:
        raise ValueError(
            f"missing_component_behavior must be one of {_IF_MISSING}, not {missing_component_behavior!r}"
        )
    spelled = [each.encode(errors="surrogateescape") for each in ext]
    spelled = spelled if case_sensitive_extensions else [each.lower() for each in spelled]
    extensions = tuple(frozenset(each.split(b";")) for each in spelled)
    selection = Selection(
        extensions, tuple(each.itemsize for each in dtypes), case_sensitive_extensions, if_missing
    )
    indexes, opener = one_index_each(paths, index_paths, "index_paths"), Opener()
    shuffle = Shuffle(shuffle_block, shuffle_window)
    files = opener.open(paths, tar.starts_here)
    shards = for_each(lambda number: selection.shard(files[number], indexes[number], partial_index), paths)
    if files and not any(map(len, shards)):
        raise ValueError(f"no sample in {paths[0]} or the other archives has the components ext={list(ext)}")
    for output, wanted in enumerate(ext):
        if files and not any(shard.sizes[:, output].any() for shard in shards):
            _log.warning("no sample in %s or the other archives has a component %r", paths[0], wanted)
    return Archives(shards, opener, shuffle, dtypes)
