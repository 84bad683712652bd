"""`feedline index`."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from feedline._codecs.jpeg.store import IndexStore

_NAME = "feedline.index"
_AT_ONCE = 1024  # files


def _jpeg_files(folder: str) -> Iterator[str]:
    from feedline._formats.listing import is_clutter

    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        is_new = (real := os.path.realpath(parent)) not in seen  # links may form a loop
        seen.add(real)
        folders[:] = sorted(name for name in folders if is_new and not is_clutter(name))
        paths = (os.path.join(parent, name) for name in sorted(names) if is_new and not name.startswith("._"))
        yield from (path for path in paths if path.lower().endswith((".jpg", ".jpeg", ".jpe", ".jfif")))


def _add(path: str, store: IndexStore) -> int:
    """The size of a file that the fast path takes, else 0."""
    import numpy as np

    from feedline._codecs.jpeg.soundness import sound
    from feedline._core.settings import Settings

    try:
        if not os.path.isfile(path) or os.path.getsize(path) > Settings.max_record_bytes:
            return 0
        data = np.fromfile(path, np.uint8)
    except OSError:
        return 0
    return len(data) if sound([data], Settings.max_pixels, store)[0] else 0


def _index_photos(folder: str, output: str, budget: int) -> None:
    from feedline._check.report import printable
    from feedline._codecs.jpeg.store import IndexStore

    paths, store = _jpeg_files(folder), IndexStore(budget)
    if not (group := list(itertools.islice(paths, _AT_ONCE))):
        raise click.ClickException(printable(f"there are no JPEG files in {folder}"))
    try:
        store.open_file(output)
    except (OSError, ValueError) as error:
        raise click.ClickException(printable(f"{error}. --output chooses another file")) from None
    total = size = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        while group and store.is_growing:
            total, size = total + len(group), size + sum(pool.map(_add, group, itertools.repeat(store)))
            group = list(itertools.islice(paths, _AT_ONCE))
    if not store.is_growing:
        raise click.ClickException(
            printable(f"{output} is incomplete: it is read-only, or the disk or --budget is full")
        )
    counts = store.counts()
    known, new, used = counts["jpeg_indexed"], counts["jpeg_unindexed"], counts["jpeg_index_bytes"]
    click.echo(
        f"{total:,} files: {new:,} scanned, {known:,} known, {total - new - known:,} left to the library"
    )
    click.echo(printable(f"{output}: {used:,} bytes for {size:,} bytes of files"))
    click.echo(printable(f"Use it with Pipeline(jpeg_index_file={output!r})"))


@click.command()
@click.argument("path")
@click.option("-o", "--output", metavar="FILE", help=f"By default {_NAME} in the folder, or DALI's name.")
@click.option("--budget", type=click.IntRange(1024), default=1 << 36, help="The most bytes of a seek index.")
def index(path: str, output: str | None, budget: int) -> None:
    """Index a folder of JPEG files, or a record file.

    For a folder, this makes or extends the seek index that `jpeg_index_file` takes, so that even the first
    epoch decodes only what it needs. For a TFRecord, RecordIO or tar file, it writes DALI's kind of index.
    """
    if os.path.isdir(path):
        _index_photos(path, output or os.path.join(path, _NAME), budget)
    else:
        from feedline._cli.record_indexes import index_records

        index_records(path, output)
