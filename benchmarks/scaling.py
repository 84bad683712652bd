"""The training recipe on two threads and two cores, against one of each, and against two such processes.

usage: python benchmarks/scaling.py [FOLDER]

The turns are short, because the speed of a shared machine's cores drifts by more than what is measured here.
"""

import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from feedline._cli.photos import training_recipe, write_photos

BATCH, TURN, TURNS = 50, 0.35, 16


def serve(connection, files, cores):
    os.sched_setaffinity(0, cores)
    pipe = training_recipe(files, batch_size=BATCH, num_threads=len(cores))
    for _ in range(2 * len(files) // BATCH):
        pipe.run()
    connection.send(None)
    while connection.recv():
        for _ in range(3):  # those that were prefetched
            pipe.run()
        start, samples = time.perf_counter(), 0
        while time.perf_counter() - start < TURN:
            samples += len(pipe.run()[0])
        connection.send(samples / (time.perf_counter() - start))


def hire(files, cores):
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs, files, cores), daemon=True).start()
    ours.recv()
    return ours


def rate(*connections):
    time.sleep(0.05)  # for the last turn's prefetching to end
    for connection in connections:
        connection.send(True)
    return sum(connection.recv() for connection in connections)


def main(folder=None):
    with tempfile.TemporaryDirectory() as scratch:
        files = sorted(map(str, Path(folder).iterdir()))[:200] if folder else write_photos(Path(scratch), 200)
        cores = sorted(os.sched_getaffinity(0))[:2]
        singles, both = [hire(files, [core]) for core in cores], hire(files, cores)
        rows = [(rate(singles[turn % 2]), rate(both), rate(*singles)) for turn in range(TURNS)]
    for column, name in (1, "two threads"), (2, "two processes"):
        print(f"{name}: {statistics.median(row[column] / row[0] for row in rows):.2f}x one thread")


if __name__ == "__main__":
    main(*sys.argv[1:])
