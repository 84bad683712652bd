"""What it costs to bring Python's data into a pipeline, beside DALI and the PyTorch DataLoader, taking turns.

usage: python benchmarks/sources.py [--workers 2] [--rounds 5]

No operator runs. The figures are the best round's microseconds per batch of 50: on the clock, and of CPU time
in the process and its workers together.
"""

import argparse
import importlib
import time

import numpy as np
import psutil

BATCH = 50
TINY = np.ones((100, BATCH, 32, 32, 3), np.uint8)
PHOTO = np.ones((224, 224, 3), np.uint8)


class Items:
    def __init__(self, image, steps):
        self.image, self.steps = image, steps

    def __len__(self):
        return 1_000_000

    def __getitem__(self, index):
        return self.image.copy(), np.array(sum(step * step for step in range(self.steps)))


def pipeline(name, graph, workers):
    library = importlib.import_module(name)
    options = {"batch_size": BATCH, "num_threads": 1, "device_id": None, "py_num_workers": workers}
    pipe = library.pipeline_def(lambda: graph(library.fn), **options)()
    return lambda: np.asarray(pipe.run()[0].as_tensor())


def data_loader(items, workers):
    from torch.utils.data import DataLoader

    return iter(DataLoader(items, BATCH, num_workers=workers)).__next__


def contenders(workers):
    """For each case: the batches to time, and a maker of a step for each loader."""

    def both(graph):
        libraries = {"feedline": "feedline", "DALI": "nvidia.dali"}
        return {title: lambda name=name: pipeline(name, graph, workers) for title, name in libraries.items()}

    def in_workers(items):
        def source(info):
            return items[info.idx_in_epoch]

        def dataset(fn):
            return fn.readers.dataset(items, num_workers=workers)

        return {
            **both(lambda fn: tuple(fn.external_source(source, 2, batch=False, parallel=True))),
            "readers.dataset": lambda: pipeline("feedline", dataset, workers),
            "PyTorch": lambda: data_loader(items, workers),
        }

    return {
        "dense 32 x 32 batches": (3000, both(lambda fn: fn.external_source(list(TINY), cycle=True))),
        "32 x 32 samples": (800, both(lambda fn: fn.external_source(lambda: TINY[0, 0], batch=False))),
        "workers, 32 x 32": (300, in_workers(Items(TINY[0, 0], 0))),
        "workers, 224 x 224": (60, in_workers(Items(PHOTO, 0))),
        "workers, busy Python": (30, in_workers(Items(TINY[0, 0], 5000))),
    }


def cpu_seconds():
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def measure(step, count):
    for _ in range(5):  # what was prefetched while the others had their turn
        step()
    cpu, clock = cpu_seconds(), time.perf_counter()
    for _ in range(count):
        step()
    return np.array([time.perf_counter() - clock, cpu_seconds() - cpu]) / count * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    for case, (count, makers) in contenders(options.workers).items():
        steps = {title: make() for title, make in makers.items()}
        rounds = [[measure(step, count) for step in steps.values()] for _ in range(options.rounds)]
        best = dict(zip(steps, np.min(rounds, axis=0), strict=True))
        print(case)
        for title, cost in best.items():
            clock, cpu = best["DALI"] / cost
            print(
                f"  {title:16} clock {cost[0]:7.0f} ({clock:4.2f} x DALI)   CPU {cost[1]:7.0f} ({cpu:4.2f} x DALI)"
            )


if __name__ == "__main__":
    main()
