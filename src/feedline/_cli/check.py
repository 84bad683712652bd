"""`feedline check`."""

import os
import re
import sys
import typing
from typing import Any

import click

from feedline._check import run
from feedline._check.report import refuse_overwriting
from feedline._check.text import portable, printable
from feedline._core.settings import Settings
from feedline._formats.labels import LabelType
from feedline._formats.storage import is_url

_OUTPUT = click.Path(dir_okay=False, writable=True)


class _PathOrUrl(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if is_url(os.fspath(value)) else super().convert(value, param, ctx)


class _Failure(click.ClickException):
    exit_code = 2  # 1 says that the check ran and found bad files

    def __init__(self, error: Exception) -> None:
        """Advice names the options, and not the function's arguments."""
        super().__init__(printable(re.sub(r"(?<= )label_(columns|type)\b", r"--label-\1", str(error))))


def _columns(_context: object, _parameter: object, text: str | None) -> int | list[int | str] | None:
    if text is None or text.isdecimal():
        return None if text is None else int(text)
    return [int(part) if part.isdecimal() else part for part in text.split(",") if part]


def _check_outputs(outputs: list[str], paths: tuple[str, ...]) -> None:
    """Before the work, which may take an hour."""
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise ValueError("two outputs have the same name")
    for output in outputs:
        refuse_overwriting(output, paths)
        if not os.access(os.path.dirname(output) or os.curdir, os.W_OK):
            raise ValueError(f"cannot write {output}: its folder is missing or read-only")


@click.command()
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=_PathOrUrl(exists=True, readable=False)
)
@click.option(
    "--json", "json_file", type=_OUTPUT, help="Write the summary and the bad files; - is standard output."
)
@click.option("--csv", "csv_file", type=_OUTPUT, help="Write a row per bad file.")
@click.option("--clean-list", type=_OUTPUT, help="Write the good files with their labels, for readers.file.")
@click.option(
    "--file-root",
    type=_PathOrUrl(exists=True, file_okay=False),
    help="Where listed paths start; by default at the list's folder.",
)
@click.option(
    "--filter",
    "file_filters",
    metavar="GLOB",
    multiple=True,
    help="Files to take from folders, such as '*.png'. Repeatable.",
)
@click.option("--label-type", type=click.Choice(typing.get_args(LabelType)), help="What a list's labels are.")
@click.option(
    "--label-columns",
    callback=_columns,
    metavar="COLUMNS",
    help="How many labels end each line, or which columns: age,height or 1,4 (from 0; a lone one is '3,').",
)
@click.option("-j", "--processes", type=click.IntRange(min=1), help="Workers; by default one per core.")
@click.option("--timeout", default=60.0, show_default=True, help="Seconds that one file may take.")
@click.option(
    "--max-pixels", default=Settings.max_pixels, show_default=True, help="The most pixels of one image."
)
@click.option(
    "--max-record-bytes",
    default=Settings.max_record_bytes,
    show_default=True,
    help="The most bytes of one file or record.",
)
def check(
    paths: tuple[str, ...],
    json_file: str | None,
    csv_file: str | None,
    clean_list: str | None,
    **options: Any,
) -> None:
    """Find the files that a pipeline could not read or decode: images, audio, videos, arrays and records.

    A PATH is a folder, a file list, COCO annotations, a NeMo manifest, a record or Parquet file, or any single
    file. It may be a URL, with a final / for a folder.

    Changes none of them. Exits with 1 if any is bad, and with 2 if the check could not be done.
    """
    try:
        if "-" in (csv_file, clean_list):
            raise ValueError("only --json can go to standard output")
        _check_outputs([each for each in (json_file, csv_file, clean_list) if each and each != "-"], paths)
        report = run.check(paths, progress=sys.stderr.isatty(), **options)
        lines = [printable(f"{portable(path)}: {cause}") for path, cause in report.bad]
        stream = sys.stderr if json_file == "-" else sys.stdout
        text = "\n".join([*lines, *[""] * bool(lines), str(report)])
        click.echo(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding), stream)
        if len(lines) == report.checked > 0 and all("No such file" in line for line in lines):
            click.echo("None of the files exists. --file-root says where listed paths start.", err=True)
        if json_file == "-":
            click.echo(report.to_json(), nl=False)
        elif json_file:
            report.write_json(json_file)
        if csv_file:
            report.write_csv(csv_file)
        if clean_list:
            report.write_clean_list(clean_list)
    except BrokenPipeError:
        raise
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        raise _Failure(error) from None
    sys.exit(0 if report.ok else 1)
