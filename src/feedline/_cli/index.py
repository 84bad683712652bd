"""`feedline index`."""

from __future__ import annotations

import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import click

from feedline._check.text import printable
from feedline._core.cores import usable_cores
from feedline._core.errors import DataError

if TYPE_CHECKING:
    from feedline._codecs.jpeg.store import IndexStore

_NAME = "feedline.index"
_FILTERS = ("*.jpg", "*.jpeg", "*.jpe", "*.jfif")
_AT_ONCE = 1024  # files


def _add(path: str, store: IndexStore) -> int:
    """The size of a file that the fast path takes, else 0."""
    import numpy as np

    from feedline._codecs.jpeg.soundness import sound_sizes
    from feedline._core.settings import Settings

    try:
        if not os.path.isfile(path) or os.path.getsize(path) > Settings.max_record_bytes:
            return 0
        data = np.fromfile(path, np.uint8)
    except OSError:
        return 0
    return len(data) if sound_sizes([data], Settings.max_pixels, store).all() else 0


def _index_photos(folder: str, output: str, budget: int) -> None:
    from feedline._codecs.jpeg.store import IndexStore
    from feedline._formats.listing import files_below

    paths, store = files_below(folder, _FILTERS), IndexStore(budget)
    if not (group := list(itertools.islice(paths, _AT_ONCE))):
        raise click.ClickException(printable(f"there are no JPEG files in {folder}"))
    try:
        store.open_file(output)
    except (OSError, ValueError) as error:
        cause = f"cannot write {output}: {error.strerror}" if isinstance(error, OSError) else error
        raise click.ClickException(printable(f"{cause}. --output chooses another file")) from None
    total = size = 0
    with ThreadPoolExecutor(usable_cores()) as pool:
        while group and store.is_growing:
            total, size = total + len(group), size + sum(pool.map(_add, group, itertools.repeat(store)))
            group = list(itertools.islice(paths, _AT_ONCE))
    if not store.is_growing:
        raise click.ClickException(
            printable(f"{output} is incomplete: it is read-only, or the disk or --budget is full")
        )
    counts = store.counts()
    known, new, used = counts["jpeg_indexed"], counts["jpeg_unindexed"], counts["jpeg_index_bytes"]
    click.echo(f"{total:,} files: {new:,} added, {known:,} already in the index")
    if others := total - new - known:
        click.echo(
            f"{others:,} not indexed: of another kind, or damaged. `feedline check` names the damaged ones"
        )
    click.echo(printable(f"{output}: {used:,} bytes for {size:,} bytes of files"))
    click.echo(printable(f"Use it with Pipeline(jpeg_index_file={output!r})"))


@click.command()
@click.argument("path")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help=f"By default {_NAME} in the folder, or an .idx beside the record file.",
)
@click.option(
    "--budget",
    type=click.IntRange(1024),
    default=1 << 36,
    help="The most bytes of a folder's index; by default 64 GiB.",
)
def index(path: str, output: str | None, budget: int) -> None:
    """Index a folder of JPEG files, or a record file.

    For a folder, this makes or extends the seek index that `jpeg_index_file` takes, so that even the first
    epoch decodes only what it needs. For a TFRecord, RecordIO or tar file, it writes DALI's kind of index.
    """
    if os.path.isdir(path):
        try:
            _index_photos(path, output or os.path.join(path, _NAME), budget)
        except DataError as error:
            raise click.ClickException(printable(str(error))) from None
    else:
        from feedline._cli.record_indexes import index_records

        index_records(path, output)
