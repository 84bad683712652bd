"""WebDataset: a tar archive in which neighbouring files with one stem make a sample."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from feedline._core.errors import DataError
from feedline._formats.records import index_text, tar
from feedline._formats.records.shards import LARGEST_OFFSET, File, Names, Shard, outgrown

_WANTED = "a list of components, each an extension, an offset, a size and, from v1.2 on, a name"
_NAMED = re.compile(
    r"""[\s,;"]*([^\s,;"][^/]*?)[\s,;"]+(\d+)[\s,;"]+(\d+)[\s,;"]+((?:.*?[./])??\1)(?![^\s,;"])"""
)
_LONGEST_LINE = 1 << 16  # that is searched for names with spaces in them


class Component(NamedTuple):
    extension: bytes
    offset: int
    size: int
    name: bytes


Sample = list[Component]


class _Broken(DataError):
    def __init__(self, damage: tar.Damage, last: Sample) -> None:
        super().__init__(damage.cause, damage.source)
        self.offset, self.last = damage.offset, last  # which may lack some of its components


def _split(name: bytes) -> tuple[bytes, bytes] | None:
    """The stem and the extension, which starts at the first dot of the last part. None if it is no component."""
    base = name.rfind(b"/") + 1
    dot = name.find(b".", base)
    return (name[:dot], name[dot + 1 :]) if dot > base else None


def _scan(members: Iterable[tar.Member]) -> Iterator[Sample]:
    sample: Sample = []
    current = None
    try:
        for name, offset, size in members:
            if parts := _split(name):
                if parts[0] != current and sample:
                    yield sample
                    sample = []
                current = parts[0]
                sample.append(Component(parts[1], offset, size, name))
    except tar.Damage as damage:
        raise _Broken(damage, sample) from None
    if sample:
        yield sample


def _text(word: str) -> bytes:
    return word.encode(errors="surrogateescape")


def _parse_line(line: str, width: int) -> Sample | None:
    for split in (str.split, index_text.cells):
        words = split(line)
        with suppress(ValueError):
            names = words[3::4] if width == 4 else [""] * (len(words) // 3)
            columns = zip(words[::width], words[1::width], words[2::width], names, strict=True)
            sample = [Component(_text(a), int(b), int(c), _text(d)) for a, b, c, d in columns]
            if all(each.name.endswith(each.extension) for each in sample if each.name):
                return sample
    sample, at = [], 0
    while width == 4 and len(line) < _LONGEST_LINE and (match := _NAMED.match(line, at)):
        sample.append(Component(_text(match[1]), int(match[2][:20]), int(match[3][:20]), _text(match[4])))
        at = match.end()
    return None if index_text.cells(line[at:]) else sample


def _read_index(path: str) -> Iterator[Sample]:
    lines = index_text.lines(index_text.contents(path), path)
    for _, line in lines:
        head = index_text.cells(line)
        if len(head) == 2 and re.fullmatch(r"v\d+\.\d+", head[0]):
            break
    else:
        raise DataError("is not an index of a tar archive: no line such as 'v1.2 1000' comes first", path)
    if head[0] not in ("v1.1", "v1.2"):
        raise DataError(f"has version {head[0]}, and only v1.1 and v1.2 are known", path)
    count = 0
    for number, line in lines:
        sample = _parse_line(line, 3 if head[0] == "v1.1" else 4)
        if not sample or not all(
            tar.BLOCK <= each.offset < LARGEST_OFFSET and 0 <= each.size < LARGEST_OFFSET for each in sample
        ):
            raise index_text.bad_line(path, number, line, _WANTED)
        count += 1
        yield sample
    if count != index_text.whole_number(head[1]):
        raise DataError(
            f"announces {head[1]} samples but lists {count}; `feedline index` writes it afresh", path
        )


def checked_index(file: File, index: str, may_be_partial: bool) -> Iterator[Sample]:
    end = 0
    for sample in _read_index(index):
        end = max(end, *(each.offset + each.size + -each.size % tar.BLOCK for each in sample))
        if not sample[0].name or _split(sample[0].name):
            yield sample
    unlisted = None
    with suppress(DataError):  # reading tells more exactly what is wrong
        unlisted = None if may_be_partial else next(_scan(tar.members(file, end, 1 << 14)), None)
    if unlisted:
        raise outgrown(file, index, unlisted[0].offset)


@dataclass(frozen=True)
class Selection:
    """Which components go to which outputs."""

    extensions: tuple[frozenset[bytes], ...]
    itemsizes: tuple[int, ...]
    is_case_sensitive: bool
    if_missing: str

    def _choose(self, file: File, sample: Sample) -> list[Component | None]:
        chosen: list[Component | None] = []
        for output, (wanted, itemsize) in enumerate(zip(self.extensions, self.itemsizes, strict=True)):
            for each in sample:
                if (each.extension if self.is_case_sensitive else each.extension.lower()) in wanted:
                    if each.size % itemsize:
                        raise file.error(
                            f"{_shown(each)} has {each.size} bytes, which dtypes[{output}], of {itemsize} bytes, "
                            "does not divide"
                        )
                    chosen.append(each)
                    break
            else:
                if self.if_missing == "error":
                    listed = ";".join(sorted(each.decode(errors="replace") for each in wanted))
                    raise file.error(
                        f"the sample of {_shown(sample[0])} has no component {listed!r}; "
                        "missing_component_behavior='skip' or 'empty' allows that"
                    )
                chosen.append(None)
        return chosen

    def shard(self, file: File, index: str | None, may_be_partial: bool) -> Shard:
        parts: list[Component] = []
        damage, nothing = "", Component(b"", 0, -tar.BLOCK, b"")
        try:
            for sample in checked_index(file, index, may_be_partial) if index else _scan(tar.members(file)):
                chosen = self._choose(file, sample)
                if self.if_missing != "skip" or all(chosen):
                    parts += [each or nothing._replace(offset=sample[0].offset) for each in chosen]
        except _Broken as error:
            if all(chosen := replace(self, if_missing="skip")._choose(file, error.last)):
                parts += filter(None, chosen)
            damage = error.cause
            parts += [nothing._replace(offset=error.offset + tar.BLOCK)] * len(self.extensions)

        def column(values: Iterable[int]) -> np.ndarray:
            return np.fromiter(values, np.int64, len(parts)).reshape(-1, len(self.extensions))

        starts, sizes = column(each.offset for each in parts), column(each.size for each in parts)
        endings = column(map(_ending, parts)) if index else np.zeros_like(starts)
        names = Names.of([each.name or each.extension for each in parts])
        return Shard(file, starts - tar.BLOCK, sizes + tar.BLOCK, index or "", damage, names, endings)


def _shown(component: Component) -> str:
    return (
        f"{(component.name or component.extension).decode(errors='replace')!r} at offset {component.offset}"
    )


def _ending(component: Component) -> int:
    """0 where the header may spell the name otherwise."""
    ending = component.extension[-4:]
    return int.from_bytes(ending) if ending.isascii() and len(component.name) < 99 else 0


def index_lines(file: File) -> Iterator[str]:
    lines = []
    for sample in _scan(tar.members(file)):
        line = b" ".join(b"%s %d %d %s" % each for each in sample).decode(errors="surrogateescape")
        if len(line.splitlines()) > 1 or _parse_line(line, 4) != sample:
            raise file.error(
                f"an index cannot hold the name {_shown(sample[0])}; read the archive without one"
            )
        lines.append(line)
    return chain([f"v1.2 {len(lines)}"], lines)
