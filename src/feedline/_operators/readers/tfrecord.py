import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline._core.batch import Dense, Stored
from feedline._core.errors import DataError, refuse
from feedline._core.memory import address_of, allocate
from feedline._formats.examples import Feature, Features
from feedline._formats.records import tfrecord as layout
from feedline._formats.records.opening import Opener
from feedline._formats.records.protobuf import Messages, in_place, split_up
from feedline._formats.records.shards import Shard
from feedline._formats.storage import for_each
from feedline._kernels.framing import check_tfrecord
from feedline._operators.readers.record_table import RecordTable, Shuffle, one_index_each
from feedline._schema.context import Context
from feedline._schema.operator import reader

_KINDS = ("", "string", "float32", "int64")  # by the number of their field in a tf.train.Feature


def _names(arguments: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(feature.name for feature in arguments["features"])


class Examples(RecordTable):
    framing = layout.FRAMING

    def __init__(
        self, shards: Sequence[Shard], opener: Opener, shuffle: Shuffle, features: Features, verifies: bool
    ) -> None:
        super().__init__(shards, opener, shuffle)
        self.features, self.verifies = features, verifies

    def messages(self, context: Context, positions: np.ndarray) -> Messages:
        records = self.load(context, positions)
        self.check(records, check_tfrecord, self.verifies)
        context.run(records.tape)
        sizes = records.sizes[:, 0] - self.framing
        return Messages.at(records.addresses[:, 0] + 12, sizes, records.owner, "tf.train.Example")

    def read(self, context: Context, positions: np.ndarray) -> list[Stored]:
        examples = self.messages(context, positions)
        return [_extract(examples, feature) for feature in self.features]


@reader("readers.tfrecord", outputs=_names, hints=("use_o_direct",), class_name="TFRecord")
def tfrecord(
    *,
    path: tuple[str, ...],
    features: Features,
    index_path: tuple[str, ...] | None = None,
    partial_index: bool = False,
    verify_checksums: bool = True,
    shuffle_block: int | None = None,
    shuffle_window: int = 64,
) -> Examples:
    """Reads `tf.train.Example` records from TFRecord files, and gives a dict with a node for each feature.

    `features` maps names to `tfrecord.FixedLenFeature` or `tfrecord.VarLenFeature`. A string comes as its
    bytes. `index_path` names an index for each file; without them the files are scanned. An index that ends
    before its file does is an error unless `partial_index` is set. Shuffling moves runs of `shuffle_block`
    records, and mixes `shuffle_window` runs at a time.
    """
    indexes, opener = one_index_each(path, index_path, "index_path"), Opener()
    shuffle = Shuffle(shuffle_block, shuffle_window)

    def shard(number: int) -> Shard:
        file, index = files[number], indexes[number]
        return layout.from_index(file, index, partial_index) if index else layout.scan(file, verify_checksums)

    files = opener.open(path, layout.starts_here if verify_checksums else layout.may_start_here)
    return Examples(for_each(shard, path), opener, shuffle, features, verify_checksums)


def _extract(examples: Messages, feature: Feature) -> Stored:
    lists, kinds = examples.entry(feature.name.encode()).choice(len(_KINDS) - 1)

    def other_kind(sample: int) -> str:
        return f"the feature {feature.name!r} holds {_KINDS[kinds[sample]]} values, but {feature.kind} was asked for"

    is_missing = kinds != _KINDS.index(feature.kind)
    if np.count_nonzero(is_missing):
        refuse(is_missing & (lists.sizes > 0), other_kind, DataError)
        _require_default(feature, is_missing)
    return _string(lists, feature) if feature.kind == "string" else _numbers(lists, feature, is_missing)


def _require_default(feature: Feature, is_missing: np.ndarray) -> None:
    if feature.is_fixed and feature.default is None:
        cause = f"the record lacks the feature {feature.name!r}, which has no default"
        refuse(is_missing, lambda _: cause, DataError)


def _string(lists: Messages, feature: Feature) -> Stored:
    strings = lists.field(1)
    counts = strings.occurrences
    if not np.count_nonzero(counts != 1):
        return strings.as_bytes()
    refuse(
        counts > 1, lambda at: f"the feature {feature.name!r} holds {counts[at]} strings, not one", DataError
    )
    _require_default(feature, counts == 0)
    if not feature.default:
        return strings.as_bytes()
    default = allocate(len(feature.default))
    default[:] = feature.default
    addresses = np.where(counts, strings.spans[:, 0], address_of(default))
    return in_place(addresses, np.where(counts, strings.sizes, len(default)), (strings.owner, default))


def _numbers(lists: Messages, feature: Feature, is_missing: np.ndarray) -> Stored:
    values, counts = lists.numbers(1, feature.dtype.type)
    volume = math.prod(feature.shape)
    wanted = f"{'shape' if feature.is_fixed else 'rows of shape'} {list(feature.shape)}"

    def misfit(sample: int) -> str:
        return f"the feature {feature.name!r} holds {counts[sample]} values, which do not make {wanted}"

    if not feature.is_fixed:
        refuse(counts % volume != 0, misfit, DataError)
        return split_up(values, counts // volume, feature.shape)
    refuse((counts != volume) & ~is_missing, misfit, DataError)
    if missing := np.count_nonzero(is_missing):
        present, values = values, np.empty((len(counts), volume), values.dtype)
        values[is_missing], values[~is_missing] = (
            feature.default,
            present.reshape(len(counts) - missing, volume),
        )
    return Dense(values.reshape(len(counts), *feature.shape))
