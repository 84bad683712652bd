"""Sources that spawned workers can import, and ways to watch a pipeline."""

import os
import time

import numpy as np

from feedline import DataError
from tests.support.pipelines import arrays


def drain(pipe, limit=20):
    """The first output's batches as lists, up to StopIteration or the limit."""
    batches = []
    try:
        while len(batches) < limit:
            batches.append([sample.tolist() for sample in arrays(pipe.run()[0])])
    except StopIteration:
        pass
    return batches


def soon(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def by_sample(info):
    if info.idx_in_epoch >= 7:
        raise StopIteration
    return np.int32([info.epoch_idx, info.iteration, info.idx_in_batch, info.idx_in_epoch])


def by_batch(info):
    if info.iteration >= 3:
        raise StopIteration
    return [np.int32([info.epoch_idx, info.iteration])] * (1 + info.iteration % 2)


def own_pid(info):
    return os.getpid()


class Counter:
    """An iterator that rewinds in `__iter__`, and can tell its place."""

    def __init__(self, count):
        self.count, self.place = count, 0

    def __iter__(self):
        self.place = 0
        return self

    def __next__(self):
        if self.place == self.count:
            raise StopIteration
        self.place += 1
        return [np.int32(self.place)]

    def state_dict(self):
        return {"place": self.place}

    def load_state_dict(self, state):
        self.place = state["place"]


class Squares:
    def __init__(self, count, bad=()):
        self.count, self.bad = count, bad

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        if index in self.bad:
            raise DataError("unreadable")
        return np.full((2, index % 3 + 1), index * index, np.int32), index
