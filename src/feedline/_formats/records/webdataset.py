"""WebDataset archives as shards: which of their files a reader takes, with or without an index."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np

from feedline._core.errors import DataError
from feedline._formats.records import tar, tar_index
from feedline._formats.records.components import Components
from feedline._formats.records.shards import File, Names, Shard, outgrown

_log = logging.getLogger("feedline")
_LOOKED_AT = 8  # files after the last that an index lists


def checked_index(file: File, index: str, may_be_partial: bool) -> Components:
    listed = tar_index.read(index)
    end = int((listed.offsets + listed.sizes + -listed.sizes % tar.BLOCK).max(initial=0))
    unlisted = np.zeros(0)
    with suppress(DataError):  # reading tells more exactly what is wrong
        if not may_be_partial:
            unlisted = Components.among(tar.scan(file, end, _LOOKED_AT, 1 << 14)).offsets
    if len(unlisted):
        raise outgrown(file, index, unlisted[0])
    return listed


def index_lines(file: File) -> Iterator[str]:
    if (members := tar.scan(file)).damage:
        raise file.error(members.damage)
    lines = []
    for sample in Components.among(members):
        if (line := tar_index.line_of(sample)) is None:
            raise file.error(f"an index cannot hold the name {sample[0]}; read the archive without one")
        lines.append(line)
    return chain([f"v1.2 {len(lines)}"], lines)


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
                    f"{listed.at(number)} has {listed.sizes[number]} bytes, which dtypes[{output}], "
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
                    f"the sample of {listed.at(listed.firsts[sample])} has no component {wanted!r}; "
                    "missing_component_behavior='skip' or 'empty' allows that"
                )
        return is_kept

    def shard(self, file: File, index: str | None, may_be_partial: bool) -> Shard:
        members = tar.Members() if index else tar.scan(file)
        listed = checked_index(file, index, may_be_partial) if index else Components.among(members)
        chosen = self._choose(file, listed)
        _warn_if_scattered(file, listed, np.flatnonzero((chosen < 0).any(axis=1)))
        is_kept = self._kept(file, listed, chosen < 0, bool(members.damage))
        chosen, firsts = chosen[is_kept], listed.firsts[is_kept, None]
        starts = listed.offsets[np.where(chosen < 0, firsts, chosen)] - tar.BLOCK
        sizes = np.where(chosen < 0, 0, listed.sizes[chosen] + tar.BLOCK)
        if members.damage:
            chosen, starts, sizes = (
                np.pad(column, ((0, 1), (0, 0)), constant_values=value)
                for column, value in ((chosen, -1), (starts, members.end), (sizes, 0))
            )
        endings = np.append(_endings(listed), 0)[chosen] if index else np.zeros_like(starts)
        titles = [*(listed.names if any(listed.names) else listed.extensions), b""]
        names = Names.of(list(map(titles.__getitem__, chosen.ravel().tolist())))
        return Shard(file, starts, sizes, index or "", members.damage, names, endings)


def _warn_if_scattered(file: File, listed: Components, incomplete: np.ndarray) -> None:
    """`tar` takes a folder's files in no particular order, which parts those that belong together."""
    seen: dict[bytes, int] = {}
    for number in listed.firsts[incomplete].tolist():
        name, extension = listed.names[number], listed.extensions[number]
        earlier = seen.setdefault(name.removesuffix(extension), number)
        if name and listed.extensions[earlier] != extension:
            _log.warning(
                "%s: %s and %s are not neighbours, so they make two samples; `tar --sort=name` keeps them together",
                *(file.name, listed.at(earlier), listed.at(number)),
            )
            return


def _endings(listed: Components) -> np.ndarray:
    """Each name's last bytes, or 0 where the header may spell it otherwise."""
    codes = {each: int.from_bytes(each[-4:]) * each[-4:].isascii() for each in set(listed.extensions)}
    endings = np.fromiter(map(codes.__getitem__, listed.extensions), np.int64)
    return endings * (np.fromiter(map(len, listed.names), np.int64) < 99)
