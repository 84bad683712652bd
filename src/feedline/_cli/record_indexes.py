"""DALI's commands that write index files."""

import click

from feedline._check.text import printable
from feedline._core.errors import DataError
from feedline._formats.records.kinds import write_index
from feedline._formats.storage import RemoteError


def index_records(path: str, index: str | None = None, kind: str | None = None) -> None:
    try:
        written, count = write_index(path, index, kind)
    except (DataError, RemoteError, ImportError) as error:
        raise click.ClickException(printable(str(error))) from None
    click.echo(printable(f"{written}: {count:,} samples"), err=True)


def _command(name: str, kind: str, default: str) -> click.Command:
    @click.command(
        name,
        help=f"Writes the index of a {kind} FILE to INDEX, by default {default}.",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    @click.argument("file")
    @click.argument("index", required=False)
    def command(file: str, index: str | None) -> None:
        index_records(file, index, kind)

    return command


tfrecord2idx = _command("tfrecord2idx", "TFRecord", "its name with .idx added")
wds2idx = _command("wds2idx", "tar", "its name with .idx in place of .tar")
rec2idx = _command("rec2idx", "RecordIO", "its name with .idx in place of .rec")
