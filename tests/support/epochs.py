"""Pipelines whose samples tell which they are."""

import numpy as np

import feedline
from tests.support.pipelines import build


def numbers(count, library=feedline, **options):
    """The labels 0 to `count - 1` of a reader named "Reader". Every sample is this very file."""
    options = {"name": "Reader", "labels": list(range(count)), **options}
    return library.fn.readers.file(files=[__file__] * count, **options)[1]


def numbered(count, batch_size, reader=None, library=feedline, **options):
    """Its outputs are each sample's number and a random number."""

    def graph():
        return numbers(count, library, **reader or {}), library.fn.random.uniform()

    return build(graph, batch_size, library, **options)


def flat(tensor):
    return np.asarray(tensor).reshape(-1).tolist()


def ids(batches):
    """The first output of each batch."""
    return [flat(batch[0]) for batch in batches]


def plain(batches):
    """Every output of each batch, as lists that can be compared."""
    return [[flat(output) for output in batch] for batch in batches]


def joined(lists):
    return [each for part in lists for each in part]


def counting_source(count):
    """A source of `count` samples per epoch: `[epoch, index]`."""

    def source(info):
        if info.idx_in_epoch >= count:
            raise StopIteration
        return np.int64([info.epoch_idx, info.idx_in_epoch])

    return feedline.fn.external_source(source, batch=False)
