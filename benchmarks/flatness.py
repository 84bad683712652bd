"""Whether CPU time per sample stays flat at ten times the data set, the batch size and the graph's length.

usage: python benchmarks/flatness.py [FOLDER]

The data sets are made as in training.py: 1,000 and 10,000 files, each with bytes of its own. The small and the
large case take short turns, because the speed of a shared machine's cores drifts by more than what is measured here.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from training import write_data_set

from feedline import fn, pipeline_def
from feedline._cli.photos import training_recipe

SMALL, TURN = 1000, 1000


@pipeline_def(batch_size=50)
def chain(files, operators):
    images = fn.resize(fn.decoders.image_random_crop(fn.readers.file(files=files)[0]), size=(224, 224))
    for _ in range(operators // 2):
        images = fn.brightness(fn.flip(images), brightness=fn.random.uniform(range=(0.99, 1.01)))
    return images


def turn(pipe):
    """The process's CPU microseconds per sample."""
    start = time.process_time()
    for _ in range(TURN // pipe.max_batch_size):
        pipe.run()
    time.sleep(0.05 + pipe.max_batch_size / 200)  # prefetching must not spill into the other's turn
    return (time.process_time() - start) / TURN * 1e6


def turns(*pipes, warm_up=1, count=7):
    return [[turn(pipe) for pipe in pipes] for _ in range(warm_up + count)][warm_up:]


def report(what, pairs):
    small, large = (statistics.median(column) for column in zip(*pairs, strict=True))
    ratio = statistics.median(large / small for small, large in pairs)
    print(f"{what}: {small:.0f} µs, and {large:.0f} µs at ten times that; {ratio:.2f}x", flush=True)


def main(folder=None):
    with tempfile.TemporaryDirectory() as root:
        write_data_set(Path(root), folder and Path(folder), 10 * SMALL, None)
        many = sorted(map(str, Path(root, "data").iterdir()))
        few = many[:SMALL]
        turn(training_recipe(few, batch_size=50))  # compiles the kernels

        large = training_recipe(many, batch_size=50)
        first = [(turn(training_recipe(few, batch_size=50)), turn(large)) for _ in range(len(many) // TURN)]
        report(f"{SMALL:,} files, first pass", first)
        small = training_recipe(few, batch_size=50)
        report(f"{SMALL:,} files, later passes", turns(small, large))
        report("batches of 50", turns(small, training_recipe(few, batch_size=500)))
        rows = turns(chain(few, 0), chain(few, 10), chain(few, 100), count=3)
        report("each of 10 operators", [((ten - none) / 10, (all_ - none) / 100) for none, ten, all_ in rows])


if __name__ == "__main__":
    main(*sys.argv[1:])
