"""The training recipe on a Ray worker node, against a hand-written actor and a local Loader.

usage: python benchmarks/ray_cluster.py [FOLDER] [--threads 1] [--batch 128] [--rounds 5] [--seconds 1.5]

The cluster is on this machine: a head without CPUs, and one worker node. All three give the same float32
batches, which is checked, and take turns with a warm seek index. The hand-written actor runs a Loader and
returns its batches, with as many calls under way as the executor has. CPU times include Ray's own processes.
"""

import argparse
import itertools
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

import numpy as np
import psutil

from feedline import Loader
from feedline._cli.photos import training_recipe, write_photos

sys.path.insert(0, str(Path(__file__).parents[1]))
from tools.loopback_cluster import loopback_cluster

IN_FLIGHT = 3


def batches(files, batch, threads, executor=None):
    loader = Loader(training_recipe(files, batch_size=batch, num_threads=threads, seed=1), executor=executor)
    while True:
        for (images,) in loader:
            yield images


class ByHand:
    def __init__(self, *recipe):
        self._batches = batches(*recipe)

    def next(self):
        return next(self._batches)


def from_an_actor(ray, *recipe):
    actor = ray.remote(ByHand).options(num_cpus=recipe[-1]).remote(*recipe)
    calls = deque(actor.next.remote() for _ in range(IN_FLIGHT))
    while True:
        calls.append(actor.next.remote())
        yield ray.get(calls.popleft())


def cpu_seconds(machines):
    return np.array([sum(sum(process.cpu_times()[:2]) for process in machine) for machine in machines])


def turn(stream, seconds, machines):
    """Images per second, and each machine's CPU microseconds per image."""
    deque(itertools.islice(stream, 2 * IN_FLIGHT), 0)  # these were made during the others' turns
    count, start, before = 0, time.perf_counter(), cpu_seconds(machines)
    while time.perf_counter() < start + seconds:
        count += len(next(stream))
    figures = count / (time.perf_counter() - start), *(cpu_seconds(machines) - before) / count * 1e6
    time.sleep(0.3)  # for its queue to fill
    return figures


def compare(files, options):
    with loopback_cluster() as (add_node, _):
        import ray

        from feedline.plugin.ray import RayExecutor

        trainer = {psutil.Process(), *psutil.Process().children(recursive=True)}
        add_node(2 * options.threads)
        recipe = files, options.batch, options.threads
        streams = {
            "local": batches(*recipe),
            "hand-written actor": from_an_actor(ray, *recipe),
            "RayExecutor": batches(*recipe, RayExecutor(1, options.threads, in_flight=IN_FLIGHT)),
        }
        for _ in range(len(files) // options.batch):
            first, *others = map(next, streams.values())
            assert all(np.array_equal(first, other) for other in others)
        machines = trainer, set(psutil.Process().children(recursive=True)) - trainer
        rounds = [
            [turn(each, options.seconds, machines) for each in streams.values()]
            for _ in range(options.rounds)
        ]
    for name, figures in zip(streams, np.swapaxes(rounds, 0, 1), strict=True):
        rate, here, there = np.median(figures, axis=0)
        local, by_hand = np.median(figures[:, :1] / np.array(rounds)[:, :2, 0], axis=0)
        print(
            f"{name:18} {rate:5.0f} images/s, {local:.2f}x local, {by_hand:.2f}x the hand-written actor; "
            f"CPU per image: {here:3.0f} us on the trainer's node, {there:3.0f} us on the worker's"
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--batch", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1.5, help="of a turn")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        if options.folder:
            found = sorted(options.folder.resolve().rglob("*"))
            files = [str(path) for path in found if path.suffix.lower() in (".jpg", ".jpeg")]
        else:
            files = write_photos(Path(root), 100)
        if not files:
            sys.exit(f"there are no JPEG files in {options.folder}")
        compare(list(itertools.islice(itertools.cycle(files), 8 * options.batch)), options)


if __name__ == "__main__":
    main()
