"""The text of DALI's index of a tar archive: a version and a count, and then a line per sample."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from feedline._core.errors import DataError
from feedline._formats.records import index_text, tar
from feedline._formats.records.components import STEM, Component, Components, Sample
from feedline._formats.records.shards import LARGEST_OFFSET

_WANTED = "a list of components, each an extension, an offset, a size and, from v1.2 on, a name"
_NAMED = re.compile(
    r"""[\s,;"]*([^\s,;"][^/]*?)[\s,;"]+(\d+)[\s,;"]+(\d+)[\s,;"]+((?:.*?[./])??\1)(?![^\s,;"])"""
)
_PLAIN_INDEX = re.compile(rb"v1\.2 (\d{1,18})\n((?:[\w.-]++ \d{1,18}+ \d{1,18}+ [!-~]++[ \n])++)(?<=\n)")
_HIDDEN = re.compile(rb"\.(?<=[ /]\.)(?!\.?/)")
_LONGEST_LINE = 1 << 16  # that is searched for names with spaces in them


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


def read(path: str) -> Components:
    """Without hidden files, which another program's index may list."""
    data = index_text.contents(path)
    return _read_plain_index(data) or Components.of(
        sample for sample in _read_index(data, path) if not sample[0].name or STEM.match(sample[0].name)
    )


def line_of(sample: Sample) -> str | None:
    """None if the names would not be read back as they are."""
    line = b" ".join(b"%s %d %d %s" % each for each in sample).decode(errors="surrogateescape")
    return line if len(line.splitlines()) == 1 and _parse_line(line, 4) == sample else None
