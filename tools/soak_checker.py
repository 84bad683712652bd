"""Soaks a home-made image checker: daemon processes feed files, one at a time, to a decoding pipeline.

    python tools/soak_checker.py [--images 100000] [--processes 4]

A fifth of the images are damaged. All are checked twice: once rebuilding the pipeline after each bad
image, and once reusing it. The soak fails on a hang, a wrong verdict, wrong pixels, or growth in memory,
threads or open files.
"""

import gc
import io
import multiprocessing
import queue
import random
import time
from typing import NamedTuple

import click
import numpy as np
import psutil
from PIL import Image

from feedline import Pipeline, fn

PATIENCE = 120  # seconds without a word from a process, which may have kernels to compile
MOST_GROWTH = 20e6  # bytes, after the first quarter
REPORTS = 20
ENCODINGS = [
    ("JPEG", {}),
    ("JPEG", {"subsampling": 0, "quality": 95}),
    ("JPEG", {"restart_marker_blocks": 2}),
    ("JPEG", {"progressive": True}),
    ("PNG", {"compress_level": 1}),
    ("WEBP", {"method": 0}),
]
DAMAGES = {
    "empty": lambda data, rng: b"",
    "error page": lambda data, rng: b"<!DOCTYPE html><h1>404 Not Found</h1>",
    "noise": lambda data, rng: b"\0" + rng.randbytes(len(data)),
    "cut in the header": lambda data, rng: data[: rng.randrange(1, 24)],
    "cut": lambda data, rng: data[: rng.randrange(len(data) // 4, len(data) * 9 // 10)],
    "zero tail": lambda data, rng: data[: len(data) // 2].ljust(len(data), b"\0"),
    "lost start": lambda data, rng: data[rng.randrange(1, 10) :],
    "saved as text": lambda data, rng: data.decode(errors="replace").encode(),
    "huge": lambda data, rng: b"\xff\xd8\xff\xc0\0\x0b\x08\xea\x60\xea\x60\1\1\x11\0\xff\xda\0\x02" + data,
}


class Progress(NamedTuple):
    process: int
    done: int
    bad: int
    wrong: list[str]
    memory: int
    handles: int  # threads, open files and child processes


def download(number):
    """Image `number`, and the damage done to it, if any."""
    rng = random.Random(number)
    pixels = np.random.default_rng(number).integers(
        0, 256, (rng.randint(24, 64), rng.randint(24, 64), 3), np.uint8
    )
    format, options = rng.choice(ENCODINGS)
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, format, **options)
    damage = rng.choice(list(DAMAGES)) if rng.random() < 0.2 else None
    return DAMAGES[damage](stream.getvalue(), rng) if damage else stream.getvalue(), damage


def checker(process, numbers, rebuild, reports):
    pipe, bad, wrong, me = None, 0, [], psutil.Process()
    for done, number in enumerate(numbers, 1):
        data, damage = download(number)
        if pipe is None:
            with Pipeline(batch_size=1, num_threads=2, device_id=None, prefetch_queue_depth=1) as pipe:
                node = fn.external_source()
                pipe.set_outputs(fn.decoders.image(node, device="cpu"))
            pipe.build()
        try:
            pipe.feed_input(node, [np.frombuffer(data, np.uint8)])
            image = pipe.run()[0].at(0)
        except RuntimeError as error:
            bad += 1
            pipe = None if rebuild else pipe
            if not damage:
                wrong.append(f"image {number} is sound, but: {error}")
        else:
            if damage or not np.array_equal(image, Image.open(io.BytesIO(data)).convert("RGB")):
                wrong.append(
                    f"image {number} ({damage or 'sound'}) passed, with pixels that it does not have"
                )
        if done % -(-len(numbers) // REPORTS) == 0 or done == len(numbers):
            gc.collect()
            handles = me.num_threads() + me.num_fds() + len(me.children())
            reports.put(Progress(process, done, bad, wrong[:5], me.memory_info().rss, handles))


def soak(images, processes, rebuild):
    context = multiprocessing.get_context("spawn")
    reports, shares = context.Queue(), [range(first, images, processes) for first in range(processes)]
    workers = [
        context.Process(target=checker, args=(process, share, rebuild, reports), daemon=True)
        for process, share in enumerate(shares)
    ]
    histories, heard = [[] for _ in workers], [time.monotonic()] * processes
    for worker in workers:
        worker.start()
    while busy := [
        n for n, history in enumerate(histories) if not history or history[-1].done < len(shares[n])
    ]:
        try:
            report = reports.get(timeout=1)
            histories[report.process].append(report)
            heard[report.process] = time.monotonic()
        except queue.Empty:
            pass
        for n in busy:
            if workers[n].exitcode or time.monotonic() - heard[n] > PATIENCE:
                raise click.ClickException(
                    f"process {n} has hung or died (exit status {workers[n].exitcode})"
                )
    for worker in workers:
        worker.join(20)
        if worker.exitcode != 0:
            raise click.ClickException(f"a process did not end cleanly (exit status {worker.exitcode})")
    return histories


def growth(histories, field):
    """The most by which a process's last quarter exceeds the peak of its first."""
    series = [[getattr(report, field) for report in history] for history in histories]
    return max(min(each[-(len(each) // 4 + 1) :]) - max(each[: len(each) // 4 + 1]) for each in series)


@click.command(help=__doc__)
@click.option("--images", default=100_000, show_default=True)
@click.option("--processes", default=4, show_default=True)
def main(images, processes):
    for rebuild in (True, False):
        start = time.monotonic()
        histories = soak(images, processes, rebuild)
        last = [history[-1] for history in histories]
        memory, handles = growth(histories, "memory"), growth(histories, "handles")
        print(
            f"{'rebuilding' if rebuild else 'reusing'}: {sum(each.done for each in last):,} images, "
            f"{sum(each.bad for each in last):,} bad, {time.monotonic() - start:.0f} s; "
            f"growth of {memory / 1e6:+.1f} MB and {handles:+} threads and files at most",
            flush=True,
        )
        if wrong := [line for each in last for line in each.wrong]:
            raise click.ClickException("\n".join(["wrong verdicts:", *wrong]))
        if memory > MOST_GROWTH or handles > 2:
            raise click.ClickException("the processes kept growing")


if __name__ == "__main__":
    main()
