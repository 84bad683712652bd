"""The outcome of a check, and the files that can be written from it."""

import csv
import json
import os
import re
import warnings
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TextIO

import numpy as np

from feedline._check.media import is_media
from feedline._check.records import record_kind
from feedline._check.targets import Target
from feedline._check.text import portable, printable
from feedline._check.verdicts import Verdict
from feedline._formats.listing import DEFAULT_FILE_FILTERS, FileTable, PathLike, matcher
from feedline._formats.storage import encoded, is_url

_VERSION = 1  # of the JSON form
_UNLISTABLE = re.compile(r"[\r\n\ufeff\x1a]|\s$").search
_STARTS_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]").match
_is_taken = matcher(DEFAULT_FILE_FILTERS, case_sensitive=False)  # by `readers.file`, from a folder


class BadFile(NamedTuple):
    path: str
    cause: str


def _cell(text: str) -> str:
    return "'" + printable(text) if _STARTS_FORMULA(text) else printable(text)


class Report:
    """What `feedline.check` found. `str(report)` is the summary that the command prints."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._inputs, self._targets, self._starts = paths, list[Target](), [0]
        self._causes: dict[int, str] = {}
        self._formats = Counter[str]()
        self._sizes = np.zeros((0, 3), np.int64)  # bytes, height and width of good files

    def _extend(self, targets: Sequence[Target]) -> None:
        self._targets += targets
        for target in targets:
            self._starts.append(self.checked + len(target.table))
        if self.checked > len(self._sizes):
            self._sizes = np.pad(
                self._sizes, [(0, max(self.checked - len(self._sizes), len(self._sizes))), (0, 0)]
            )

    def _record(self, verdicts: list[Verdict]) -> None:
        for verdict in verdicts:
            if verdict.cause:
                self._causes[verdict.index] = verdict.cause
            else:
                self._formats[verdict.format] += 1
                self._sizes[verdict.index] = verdict.size, verdict.height, verdict.width

    def _path(self, number: int) -> str:
        target = bisect_right(self._starts, number) - 1
        return self._targets[target].table.path(number - self._starts[target])

    @property
    def checked(self) -> int:
        """The number of files and records."""
        return self._starts[-1]

    @property
    def ok(self) -> bool:
        """Whether no file is bad."""
        return not self._causes

    @property
    def bad(self) -> list[BadFile]:
        """Path and cause of each bad file, in the order of listing."""
        return [BadFile(self._path(number), cause) for number, cause in sorted(self._causes.items())]

    @property
    def summary(self) -> dict[str, Any]:
        """Counts, formats and sizes, as in the JSON form."""
        passed_over = sum((target.passed_over for target in self._targets), Counter[str]())
        summary = {
            "checked": self.checked,
            "good": self.checked - len(self._causes),
            "bad": len(self._causes),
            "formats": dict(sorted(self._formats.items(), key=lambda item: (-item[1], item[0]))),
            "total_bytes": int(self._sizes[:, 0].sum()),
            "outside_class_folders": sum(
                int((~t.is_read).sum()) for t in self._targets if t.is_read is not None
            ),
            "passed_over": dict(passed_over.most_common()),
        }
        for name, column in zip(("bytes", "height", "width"), self._sizes.T, strict=True):
            values = np.sort(column[column > 0]).tolist() if column.any() else []
            ends = (
                {"min": values[0], "median": values[len(values) // 2], "max": values[-1]} if values else None
            )
            summary[name] = ends
        return summary

    def __str__(self) -> str:
        summary = self.summary
        lines = ["{checked:,} checked: {good:,} good, {bad:,} bad".format(**summary)]
        if summary["formats"]:
            lines.append("formats: " + ", ".join(f"{name} {n:,}" for name, n in summary["formats"].items()))
        for name in ("width", "height", "bytes"):
            if summary[name]:
                lines.append("{}: {min:,} to {max:,}, median {median:,}".format(name, **summary[name]))
        if count := summary["outside_class_folders"]:
            lines.append(f"not directly in a class folder, so not read by readers.file: {count:,}")
        if others := list(summary["passed_over"].items()):
            counts = ", ".join(f"{printable(suffix)} {n:,}" for suffix, n in others[:8])
            lines.append(f"passed over for their suffix: {counts}{', ...' * (len(others) > 8)}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Report: {self.checked} checked, {len(self._causes)} bad>"

    def _create(self, path: PathLike, encoding: str = "utf-8") -> TextIO:
        refuse_overwriting(path, self._inputs)
        return open(path, "w", encoding=encoding, errors="surrogateescape", newline="")

    def to_json(self) -> str:
        bad = [{"path": portable(path), "cause": cause} for path, cause in self.bad]
        return json.dumps({"version": _VERSION, "summary": self.summary, "bad": bad}, indent=2) + "\n"

    def write_json(self, path: PathLike) -> None:
        """The summary and the bad files."""
        with self._create(path) as file:
            file.write(self.to_json())

    def write_csv(self, path: PathLike) -> None:
        """A row per bad file. No cell can be taken for a formula."""
        with self._create(path, "utf-8-sig") as file:  # without the mark, Excel guesses another encoding
            csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
                [BadFile._fields, *((_cell(portable(path)), _cell(cause)) for path, cause in self.bad)]
            )

    def write_clean_list(self, path: PathLike) -> None:
        """The good files with their labels, for `readers.file(file_list=path)`."""
        tables = [target.table for target in self._targets if isinstance(target.table, FileTable)]
        if len(tables) < len(self._targets):
            advice = "a clean list cannot name records; leave the bad ones out with on_error='skip'"
            if not any(tables):
                raise ValueError(advice)
            warnings.warn(advice, stacklevel=2)
        if len({table.labels.shape[1] for table in tables if table}) > 1:
            raise ValueError("the lists differ in their number of labels, so one clean list cannot hold them")
        with self._create(path) as file:
            file.writelines(self._clean_lines(os.path.join(os.path.dirname(os.path.abspath(path)), "")))

    def _clean_lines(self, folder: str) -> Iterator[str]:
        here = os.getcwd()
        for start, target in zip(self._starts, self._targets, strict=False):
            if not isinstance(target.table, FileTable):
                continue
            # A stray video among images would fail the pipeline that reads the list.
            names = map(target.table.path, range(len(target.table)))
            is_by_suffix = target.is_unfiltered and any(map(_is_taken, names))
            for index, labels in enumerate(target.table.labels):
                if start + index in self._causes or not (target.is_read is None or target.is_read[index]):
                    continue
                name = target.table.path(index)
                if is_by_suffix and not _is_taken(name):
                    continue
                # Relative where it can be, so that the list can move with its files.
                name = name if is_url(name) else os.path.join(here, name).removeprefix(folder)
                name = encoded(name).decode(errors="surrogateescape")  # so the list gets the disk's bytes
                if _UNLISTABLE(name):
                    warnings.warn(f"{name!r} is left out, since a list cannot hold its name", stacklevel=3)
                    continue
                name = name if name[0].isalnum() or os.path.isabs(name) else os.path.join(os.curdir, name)
                if target.has_text and target.table.words:
                    cells = [name, *(target.table.words[label] for label in labels)]
                    yield "\t".join('"{}"'.format(cell.replace('"', '""')) for cell in cells) + "\n"
                else:
                    yield " ".join([name, *map(str, labels)]) + "\n"


def refuse_overwriting(output: PathLike, inputs: Sequence[str]) -> None:
    if os.path.exists(output) and (is_media(os.fspath(output)) or record_kind(os.fspath(output))):
        raise ValueError(f"{os.fspath(output)} is data, and a check changes no file; choose another name")
    if os.path.exists(output) and any(
        os.path.exists(each) and os.path.samefile(output, each) for each in inputs
    ):
        raise ValueError(
            f"{os.fspath(output)} is being checked, and a check changes no file; choose another name"
        )
