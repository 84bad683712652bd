"""WebDataset: a tar archive in which neighbouring files with one stem make a sample."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from feedline._core.errors import DataError
from feedline._formats.records import index_text, tar
from feedline._formats.records.shards import LARGEST_OFFSET, File, Names, Shard, outgrown

_WANTED = "a list of components, each an extension, an offset, a size and, from v1.2 on, a name"
_NAMED = re.compile(
    r"""[\s,;"]*([^\s,;"][^/]*?)[\s,;"]+(\d+)[\s,;"]+(\d+)[\s,;"]+((?:.*?[./])??\1)(?![^\s,;"])"""
)
_PLAIN_INDEX = re.compile(rb"v1\.2 (\d{1,18})\n((?:[\w.-]++ \d{1,18}+ \d{1,18}+ [!-~]++[ \n])++)(?<=\n)")
_HIDDEN = re.compile(rb"\.(?<=[ /]\.)(?!\.?/)")
_LONGEST_LINE = 1 << 16  # that is searched for names with spaces in them


class Component(NamedTuple):
    extension: bytes
    offset: int
    size: int
    name: bytes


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


def _split(name: bytes) -> tuple[bytes, bytes] | None:
    """The stem and the extension, which starts at the first dot of the last part. None if it is no component."""
    base = name.rfind(b"/") + 1
    dot = name.find(b".", base)
    return (name[:dot], name[dot + 1 :]) if dot > base else None


def _scan(members: Iterable[tar.Member]) -> Iterator[Sample]:
    sample: Sample = []
    current = None
    for name, offset, size in members:
        if parts := _split(name):
            if parts[0] != current and sample:
                yield sample
                sample = []
            current = parts[0]
            sample.append(Component(parts[1], offset, size, name))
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


def _read_index(data: bytes, path: str) -> Iterator[Sample]:
    lines = index_text.lines(data, path)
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


def _read_plain_index(data: bytes) -> Components | None:
    """All at once, which is ten times as fast, if the text is just as the tools write it."""
    if not (found := _PLAIN_INDEX.fullmatch(data)) or _HIDDEN.search(data):
        return None
    text = np.frombuffer(data, np.uint8, offset=found.start(2))
    words = found[2].split()
    extensions, names = words[::4], words[3::4]
    offsets, sizes = (np.fromstring(b" ".join(words[column::4]), np.int64, sep=" ") for column in (1, 2))
    ends_sample = text[text <= ord(" ")][3::4] == ord("\n")
    is_sound = ends_sample.sum() == int(found[1]) and offsets.min() >= tar.BLOCK
    if not is_sound or not all(map(bytes.endswith, names, map(b".".__add__, extensions))):
        return None
    return Components(ends_sample.cumsum() - ends_sample, extensions, offsets, sizes, names)


def checked_index(file: File, index: str, may_be_partial: bool) -> Components:
    data = index_text.contents(index)
    listed = _read_plain_index(data) or Components.of(
        sample for sample in _read_index(data, index) if not sample[0].name or _split(sample[0].name)
    )
    end = int((listed.offsets + listed.sizes + -listed.sizes % tar.BLOCK).max(initial=0))
    unlisted = None
    with suppress(DataError):  # reading tells more exactly what is wrong
        unlisted = None if may_be_partial else next(_scan(tar.members(file, end, 1 << 14)), None)
    if unlisted:
        raise outgrown(file, index, unlisted[0].offset)
    return listed


@dataclass(frozen=True)
class Selection:
    """Which components go to which outputs."""

    extensions: tuple[frozenset[bytes], ...]
    itemsizes: tuple[int, ...]
    is_case_sensitive: bool
    if_missing: str

    def _choose(self, file: File, listed: Components) -> np.ndarray:
        """For each sample and output, the number of the first component that suits, or -1."""
        chosen = np.full((len(listed.firsts), len(self.extensions)), -1)
        spelled = listed.extensions if self.is_case_sensitive else list(map(bytes.lower, listed.extensions))
        for output, (wanted, itemsize) in enumerate(zip(self.extensions, self.itemsizes, strict=True)):
            suitable = np.flatnonzero(np.fromiter(map(wanted.__contains__, spelled), bool, len(spelled)))
            suitable = suitable[np.diff(listed.samples[suitable], prepend=-1) > 0]
            chosen[listed.samples[suitable], output] = suitable
            for number in suitable[listed.sizes[suitable] % itemsize > 0][:1]:
                raise file.error(
                    f"{_shown(listed.at(number))} has {listed.sizes[number]} bytes, which dtypes[{output}], "
                    f"of {itemsize} bytes, does not divide"
                )
        return chosen

    def _kept(self, file: File, listed: Components, is_missing: np.ndarray, is_cut: bool) -> np.ndarray:
        """The samples to read. The last one before a cut may have lost components, and then is left out."""
        is_whole = is_missing.sum(axis=1) == 0
        is_kept = is_whole.copy() if self.if_missing == "skip" else np.ones_like(is_whole)
        if is_cut:
            is_kept[-1:] = is_whole[-1:]
        if self.if_missing == "error":
            for sample, output in np.argwhere(is_missing & is_kept[:, None])[:1]:
                wanted = ";".join(sorted(each.decode(errors="replace") for each in self.extensions[output]))
                raise file.error(
                    f"the sample of {_shown(listed.at(listed.firsts[sample]))} has no component {wanted!r}; "
                    "missing_component_behavior='skip' or 'empty' allows that"
                )
        return is_kept

    def shard(self, file: File, index: str | None, may_be_partial: bool) -> Shard:
        listed, damage = (
            (checked_index(file, index, may_be_partial), None) if index else _scan_as_far_as_sound(file)
        )
        chosen = self._choose(file, listed)
        is_kept = self._kept(file, listed, chosen < 0, damage is not None)
        chosen, firsts = chosen[is_kept], listed.firsts[is_kept, None]
        starts = listed.offsets[np.where(chosen < 0, firsts, chosen)] - tar.BLOCK
        sizes = np.where(chosen < 0, 0, listed.sizes[chosen] + tar.BLOCK)
        if damage:
            chosen, starts, sizes = (
                np.pad(column, ((0, 1), (0, 0)), constant_values=value)
                for column, value in ((chosen, -1), (starts, damage.offset), (sizes, 0))
            )
        endings = np.append(_endings(listed), 0)[chosen] if index else np.zeros_like(starts)
        titles = [*(listed.names if any(listed.names) else listed.extensions), b""]
        names = Names.of(list(map(titles.__getitem__, chosen.ravel().tolist())))
        return Shard(file, starts, sizes, index or "", damage.cause if damage else "", names, endings)


def _scan_as_far_as_sound(file: File) -> tuple[Components, tar.Damage | None]:
    damage = None

    def members() -> Iterator[tar.Member]:
        nonlocal damage
        try:
            yield from tar.members(file)
        except tar.Damage as error:
            damage = error

    return Components.of(_scan(members())), damage


def _shown(component: Component) -> str:
    return (
        f"{(component.name or component.extension).decode(errors='replace')!r} at offset {component.offset}"
    )


def _endings(listed: Components) -> np.ndarray:
    """Each name's last bytes, or 0 where the header may spell it otherwise."""
    codes = {each: int.from_bytes(each[-4:]) * each[-4:].isascii() for each in set(listed.extensions)}
    endings = np.fromiter(map(codes.__getitem__, listed.extensions), np.int64)
    return endings * (np.fromiter(map(len, listed.names), np.int64) < 99)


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
