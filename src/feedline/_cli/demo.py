"""`feedline demo`."""

import os
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from PIL import Image
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from feedline._cli.photos import MEAN, STD, training_recipe, write_photos
from feedline._formats.listing import IMAGE_FILTERS, files_below

_BATCH, _COLUMNS, _ROWS = 64, 8, 4
_GENERATED, _LEAST_IMAGES = 128, 6400


def _find_images(folder: Path) -> list[str]:
    if not (found := list(files_below(str(folder), IMAGE_FILTERS))):
        raise click.ClickException(f"there are no images in {folder} or below it")
    return found


def _check_output(output: str) -> None:
    """Before the run, so that it is not for nothing."""
    if Image.registered_extensions().get(Path(output).suffix.lower()) not in Image.SAVE:
        raise click.ClickException(
            f"cannot write {output}: its name must end as an image's does, such as in .png"
        )
    if not os.access(Path(output).parent, os.W_OK):
        raise click.ClickException(f"cannot write {output}: its folder is missing or read-only")


def _contact_sheet(batch: np.ndarray) -> Image.Image:
    tiles = (
        (batch[: _ROWS * _COLUMNS].transpose(0, 2, 3, 1) * STD + MEAN).round().clip(0, 255).astype(np.uint8)
    )
    tiles = np.pad(tiles, ((0, 0), (2, 2), (2, 2), (0, 0)), constant_values=255)
    return Image.fromarray(np.vstack([np.hstack(list(row)) for row in np.split(tiles, _ROWS)]))


def _run(files: list[str], threads: int | None, console: Console) -> np.ndarray:
    pipe = training_recipe(files, batch_size=_BATCH, num_threads=threads, on_error="skip")
    with console.status("Starting. The first run on a machine compiles the kernels."):
        first = pipe.run()[0].as_array()
    steps = -(-max(len(files), _LEAST_IMAGES) // _BATCH)
    columns = TextColumn("decode, crop, resize, flip, normalise"), BarColumn(), MofNCompleteColumn()
    with Progress(*columns, TextColumn("{task.fields[rate]:,.0f} images/s"), console=console) as progress:
        task, start = progress.add_task("", total=steps * _BATCH, rate=0), time.perf_counter()
        for step in range(1, steps + 1):
            pipe.run()
            rate = step * _BATCH / (time.perf_counter() - start)
            progress.update(task, completed=step * _BATCH, rate=rate)
    passes = steps * _BATCH / len(files)
    console.print(
        f"{rate:,.0f} images/s on {pipe.num_threads} threads, in {passes:,.1f} passes over {len(files):,} files"
    )
    pipe.close()
    return first


@click.command()
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "-o",
    "--output",
    default="contact_sheet.png",
    show_default=True,
    type=click.Path(dir_okay=False),
    help="Where to save the contact sheet.",
)
@click.option("--threads", type=click.IntRange(min=1), help="By default, one per core.")
def demo(folder: Path | None, output: str, threads: int | None) -> None:
    """Run the ImageNet training recipe on the images in FOLDER, or on generated ones, and save a contact sheet."""
    _check_output(output)
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            files = _find_images(folder) if folder else write_photos(Path(scratch), _GENERATED)
            _contact_sheet(_run(files, threads, console)).save(output)
        except (OSError, RuntimeError, ValueError) as error:
            raise click.ClickException(str(error)) from None
    console.print(f"A contact sheet of the first batch is in {output}")
