"""`feedline check` beside a checker that feeds files one at a time to a DALI pipeline, on one core.

    python benchmarks/check.py FOLDER [--files 10000] [--damaged 0.01]

The folder's images are repeated to make up the count, and a share is cut short or replaced by an HTML
page. feedline's time is that of the whole command, start-up included; DALI's leaves out its import.
"""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np


def dali_checker(paths, rebuild):
    from nvidia.dali import Pipeline, fn

    start, bad, pipe = time.process_time(), [], None
    for path in paths:
        if pipe is None:
            with Pipeline(batch_size=1, num_threads=2, device_id=None, prefetch_queue_depth=1) as pipe:
                node = fn.external_source()
                pipe.set_outputs(fn.decoders.image(node, device="cpu"))
            pipe.build()
        try:
            pipe.feed_input(node, [np.fromfile(path, np.uint8)])
            pipe.run()
        except (RuntimeError, ValueError):
            bad.append(path)
            pipe = None if rebuild else pipe
    return time.process_time() - start, bad


def feedline_checker(listing):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = used()
    command = [sys.executable, "-m", "feedline", "check", listing, "-j", "1", "--json", "-"]
    printed = subprocess.run(command, capture_output=True, check=False).stdout
    return used() - start, [each["path"] for each in json.loads(printed)["bad"]]


def prepare(images, scratch, count, share):
    rng, paths, bad = random.Random(0), [], []
    for number in range(count):
        path = images[number % len(images)]
        if rng.random() < share:
            data, path = path.read_bytes(), scratch / f"{number}.jpg"
            path.write_bytes(data[: len(data) * 3 // 4] if len(bad) % 2 else b"<html>Not found</html>")
            bad.append(str(path))
        paths.append(str(path))
    (scratch / "list.txt").write_text("".join(f"{path} 0\n" for path in paths))
    return paths, bad


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--files", default=10_000, show_default=True)
@click.option("--damaged", default=0.01, show_default=True)
@click.option(
    "--rounds", default=2, show_default=True, help="The contenders take turns; the best round counts."
)
def main(folder, files, damaged, rounds):
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    images = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png"))
    with tempfile.TemporaryDirectory() as scratch:
        paths, bad = prepare(images, Path(scratch), files, damaged)
        contenders = {
            "feedline check": lambda: feedline_checker(os.path.join(scratch, "list.txt")),
            "DALI, reusing": lambda: dali_checker(paths, rebuild=False),
            "DALI, rebuilding": lambda: dali_checker(paths, rebuild=True),
        }
        best = dict.fromkeys(contenders, float("inf"))
        for _ in range(rounds):
            for name, contender in contenders.items():
                seconds, found = contender()
                if found != bad:
                    raise click.ClickException(f"{name} disagrees on {sorted(set(found) ^ set(bad))[:5]}")
                best[name] = min(best[name], seconds)
    print(f"{files:,} files, {len(bad):,} of them damaged")
    for name, seconds in best.items():
        print(
            f"{name:18}{files / seconds:8,.0f} files per CPU second, {seconds / best['feedline check']:.2f}x the time"
        )


if __name__ == "__main__":
    main()
