"""Runs epoch after epoch in one process, and fails if its memory, threads or open files keep growing.

    python tools/soak_memory.py [FOLDER] [--minutes 20]

The ImageNet training recipe, on the photos of FOLDER or on generated ones, takes turns with the examples'
pipelines for detection, segmentation, video, speech, nested samples and operators of one's own.
"""

import runpy
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import psutil

from feedline import Loader
from feedline._cli.photos import training_recipe, write_photos

EXAMPLES = Path(__file__).parents[1] / "examples"
RAGGED_OUTPUTS = {
    "detection": ["boxes", "labels"],
    "segmentation": [],
    "video": [],
    "speech": ["text"],
    "nested_labels": [],
    "custom_operator": [],
}
PERIODS = 20
MOST_GROWTH = 20, 2  # MiB, and threads and files


def loaders(photos):
    sys.path.append(str(EXAMPLES))
    yield Loader(training_recipe(photos, batch_size=50))
    for name, ragged in RAGGED_OUTPUTS.items():
        yield Loader(runpy.run_path(str(EXAMPLES / f"{name}.py"))["training"](), ragged=ragged)


def epoch_of_each(all_loaders):
    return sum(1 for loader in all_loaders for _ in loader)


def footprint():
    """Pages of files are left out: the system may take them back at any time, which would hide a leak."""
    me = psutil.Process()
    memory = me.memory_info()
    return (memory.rss - getattr(memory, "shared", 0)) / 2**20, me.num_threads() + me.num_fds()


def soak(all_loaders, minutes):
    """The median footprint of each period."""
    epoch_of_each(all_loaders)  # compiles the kernels
    start, batches = time.monotonic(), 0
    for period in range(1, PERIODS + 1):
        readings = []
        while not readings or time.monotonic() - start < 60 * minutes * period / PERIODS:
            batches += epoch_of_each(all_loaders)
            readings.append(footprint())
        memory, handles = np.median(readings, axis=0)
        elapsed = (time.monotonic() - start) / 60
        print(f"{elapsed:4.1f} min: {batches:,} batches, {memory:.0f} MiB, {handles:.0f} threads and files")
        yield memory, handles


def growth(footprints):
    """By how much all of the last quarter exceeds the peak of the first."""
    quarter = len(footprints) // 4
    return np.min(footprints[-quarter:], axis=0) - np.max(footprints[:quarter], axis=0)


@click.command(help=__doc__)
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--minutes", default=20.0, show_default=True)
def main(folder, minutes):
    with tempfile.TemporaryDirectory() as scratch:
        photos = sorted(map(str, folder.iterdir())) if folder else write_photos(Path(scratch), 100)
        grown = growth(list(soak(list(loaders(photos)), minutes)))
    print("growth of {:+.1f} MiB and {:+.0f} threads and files".format(*grown))
    if np.any(grown > MOST_GROWTH):
        raise click.ClickException("the process kept growing")


if __name__ == "__main__":
    main()
