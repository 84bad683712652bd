"""`feedline.check`."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence

from feedline._check import targets
from feedline._check.report import Report
from feedline._check.supervisor import Job, Supervisor
from feedline._core.settings import Settings
from feedline._formats.labels import LabelType
from feedline._formats.list_layout import LabelColumns
from feedline._formats.listing import PathLike

_MOST_PER_JOB = 128
_FILES_PER_PROCESS = 100  # fewer do not pay for starting one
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

    `paths` are folders, file lists and single files. `file_root`, `file_filters`, `label_type` and
    `label_columns` are as for `readers.file`, and the limits as for `Pipeline`. Up to `processes` workers
    run, by default one per core. A file that takes over `timeout` seconds counts as bad.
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
        report, done = Report(named, found), 0
        processes = min(processes or _cores(), -(-report.checked // _FILES_PER_PROCESS))
        options = {"limits": limits, "scans": report.checked >= processes * _FILES_PER_SCANNER}
        jobs = _jobs(found, max(1, min(_MOST_PER_JOB, report.checked // (4 * processes))))
        with contextlib.closing(Supervisor(jobs, options, timeout).run(processes)) as results:
            for verdicts in results:
                report._record(verdicts)
                done += len(verdicts)
                show(done, report.checked, len(report._causes))
    return report


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _jobs(found: Sequence[targets.Target], size: int) -> Iterator[Job]:
    first = 0
    for table in (target.table for target in found):
        for start in range(0, len(table), size):
            indices = range(start, min(start + size, len(table)))
            yield [first + index for index in indices], list(map(table.path, indices))
        first += len(table)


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
