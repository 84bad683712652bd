"""The files of a WebDataset archive, in which neighbours with one stem make a sample."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, pairwise
from operator import ne
from typing import NamedTuple

import numpy as np

from feedline._formats.records.tar import Members

STEM = re.compile(rb"(?:[^/]*+/)*+[^.]++\.")  # up to the first dot of the last part, which must not be hidden


class Component(NamedTuple):
    extension: bytes
    offset: int
    size: int
    name: bytes

    def __str__(self) -> str:
        return f"{(self.name or self.extension).decode(errors='replace')!r} at offset {self.offset}"


Sample = list[Component]


@dataclass(frozen=True)
class Components:
    """Those of a whole archive, as columns."""

    samples: np.ndarray  # the number of each one's sample, ascending
    extensions: Sequence[bytes]
    offsets: np.ndarray
    sizes: np.ndarray
    names: Sequence[bytes]

    @classmethod
    def of(cls, samples: Iterable[Sample]) -> "Components":
        numbers, offsets, sizes = array("q"), array("q"), array("q")
        extensions, names = [], []
        for number, sample in enumerate(samples):
            for extension, offset, size, name in sample:
                numbers.append(number)
                extensions.append(extension)
                offsets.append(offset)
                sizes.append(size)
                names.append(name)
        return cls(np.array(numbers), extensions, np.array(offsets), np.array(sizes), names)

    @classmethod
    def among(cls, members: Members) -> "Components":
        stems = [found and found[0] for found in map(STEM.match, members.names)]
        is_component = np.fromiter(map(bool, stems), bool, len(stems))
        names, stems = list(compress(members.names, stems)), list(filter(None, stems))
        samples = np.fromiter(map(ne, stems, [None, *stems]), bool, len(stems)).cumsum() - 1
        offsets, sizes = (np.array(column)[is_component] for column in (members.offsets, members.sizes))
        return cls(samples, list(map(bytes.removeprefix, names, stems)), offsets, sizes, names)  # type: ignore[arg-type]

    @cached_property
    def firsts(self) -> np.ndarray:
        """Each sample's first component."""
        return np.flatnonzero(np.diff(self.samples, prepend=-1))

    def __iter__(self) -> Iterator[Sample]:
        for first, end in pairwise([*self.firsts.tolist(), len(self.samples)]):
            yield list(map(self.at, range(first, end)))

    def at(self, number: int) -> Component:
        place = int(self.offsets[number]), int(self.sizes[number])
        return Component(self.extensions[number], *place, self.names[number])
