"""`feedline.check`."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence

from feedline._check import targets
from feedline._check.records import RecordListing
from feedline._check.report import Report
from feedline._check.rows import RowListing
from feedline._check.supervisor import Job, Supervisor
from feedline._codecs.video.container import is_video
from feedline._core.cores import usable_cores
from feedline._core.settings import Settings
from feedline._formats.labels import LabelType
from feedline._formats.list_layout import LabelColumns
from feedline._formats.listing import PathLike

_MOST_PER_JOB = 128
_FILES_PER_PROCESS = 100  # fewer do not pay for starting one
_MOST_UNPACKED = 1 << 30  # bytes of compressed record files that wait for their turn
_FILES_PER_SCANNER = 800  # nor for loading the compiled JPEG scan into one


def check(
    paths: PathLike | Sequence[PathLike],
    *,
    file_root: PathLike | None = None,
    file_filters: Sequence[str] | None = None,
    label_type: LabelType | None = None,
    label_columns: LabelColumns = None,
    processes: int | None = None,
    timeout: float = 60,
    max_pixels: int = Settings.max_pixels,
    max_record_bytes: int = Settings.max_record_bytes,
    progress: bool = False,
) -> Report:
    """Finds the files that a pipeline could not read or decode. Changes none.

    `paths` are folders, file lists, record files, Parquet files and single files, here or at URLs. `file_root`,
    `file_filters`, `label_type` and `label_columns` are as for `readers.file`, and the limits as for
    `Pipeline`. Up to `processes` workers run, by default one per core.
    A file that takes over `timeout` seconds counts as bad.
    """
    named = [os.fsdecode(each) for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    limits = {"max_pixels": max_pixels, "max_record_bytes": max_record_bytes}
    Settings(**limits)  # type: ignore[arg-type]
    if not named:
        raise ValueError("paths is empty; name a folder, a file list or a file")
    if not timeout > 0 or (processes is not None and processes < 1):
        raise ValueError(f"timeout and processes must be above 0, not {timeout} and {processes}")
    with _progress_bar(progress) as show:
        root = None if file_root is None else os.fspath(file_root)
        found = targets.find(named, file_filters, root, label_type=label_type, label_columns=label_columns)
        report, done = Report(named), 0
        for group in _groups(found):
            report._extend(group)
            count = report.checked - done
            workers = min(
                processes or usable_cores(), max(-(-count // _FILES_PER_PROCESS), _long_jobs(group))
            )
            options = {"limits": limits, "scans": count >= workers * _FILES_PER_SCANNER}
            jobs = _jobs(group, done, max(1, min(_MOST_PER_JOB, count // (4 * max(workers, 1)))))
            with contextlib.closing(Supervisor(jobs, options, timeout).run(workers)) as results:
                for verdicts in results:
                    report._record(verdicts)
                    done += len(verdicts)
                    show(done, report.checked, len(report._causes))
    return report


def _groups(found: Iterable[targets.Target]) -> Iterator[list[targets.Target]]:
    """As many targets at a time as there is room for. A group's unpacked files go when the next is asked for."""
    group, unpacked = [], 0
    with contextlib.ExitStack() as opened:
        for target in found:
            group.append(target)
            if isinstance(target.table, RecordListing):
                opened.callback(target.table.close)
                unpacked += target.table.unpacked_bytes
            if unpacked > _MOST_UNPACKED:
                yield group
                opened.close()
                group, unpacked = [], 0
        yield group


def _long_jobs(group: Sequence[targets.Target]) -> int:
    """Videos and row groups, among the first items of each target. One is worth a process of its own."""
    return sum(
        is_video(table.path(n)) or (isinstance(table, RowListing) and table.item(n).row == 0)
        for table in (target.table for target in group)
        for n in range(min(len(table), 64))
    )


def _jobs(found: Sequence[targets.Target], first: int, size: int) -> Iterator[Job]:
    for target in found:
        for indices in target.jobs(size):
            yield [first + index for index in indices], list(map(target.item, indices))
        first += len(target.table)


@contextlib.contextmanager
def _progress_bar(is_wanted: bool) -> Iterator[Callable[[int, int, int], None]]:
    if not is_wanted:
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("listing", total=None)
        yield lambda done, total, bad: bar.update(
            task, completed=done, total=total, description=f"{bad:,} bad"
        )
