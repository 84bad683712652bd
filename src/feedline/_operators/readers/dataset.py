import threading
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from feedline._core.batch import Stored
from feedline._core.errors import DataError, SampleErrors
from feedline._core.nested import Nested, leaves
from feedline._schema.context import Context
from feedline._schema.operator import reader
from feedline._schema.table import Table
from feedline._sources.collation import Collator, Form
from feedline._sources.items import Fetcher
from feedline._sources.workers.desk import IN_THIS_PROCESS
from feedline._sources.workers.processes import start_team
from feedline._sources.workers.team import split


class Items(Table):
    shuffles_before_sharding = True

    def __init__(self, fetch: Fetcher, workers: int, start_method: str) -> None:
        self._fetch, self._size, self._start_method = fetch, len(fetch.dataset), start_method
        self._name = type(fetch.dataset).__name__
        self.identity = f"{self._name}:{self._size}"
        self._team = start_team(fetch, workers, start_method) if workers else None

    def __len__(self) -> int:
        return self._size

    def source(self, position: int) -> str:
        return f"{self._name}[{position}]"

    def read(self, context: Context, positions: np.ndarray) -> Sequence[Stored | Nested]:
        places = positions.tolist()
        results, errors = self._fetch_all(context, places), {}
        for index, result in enumerate(results):
            if isinstance(result, Exception):
                errors[index] = result
                if not isinstance(result, DataError):
                    break  # its worker gave up here, so later results are out of place
        if errors:
            raise SampleErrors(errors)
        collate = Collator(Form(), context.engine.pool, is_steady=False)
        paths = [()] if self._fetch.keys is None else [(key,) for key in self._fetch.keys]
        batches = [
            collate(list(trees), copies=False, path=path, names=lambda index: self.source(places[index]))
            for path, trees in zip(paths, zip(*results, strict=True), strict=True)
        ]
        for part in leaves([batch.tree for batch in batches if isinstance(batch, Nested)]):
            part.sources = context.sources
        return batches

    def _fetch_all(self, context: Context, places: list[int]) -> list[Any]:
        nesting, working = context.settings.max_nesting, context.engine.meter.working(context.operator)
        with context.shared.resource(("dataset", id(self._fetch.dataset)), threading.Lock):
            if self._team is None:  # few data sets are written for several threads
                with working:
                    return self._fetch(IN_THIS_PROCESS, places, nesting)
            if not self._team.is_usable:
                self._team = start_team(self._fetch, self._team.size, self._start_method)
            team = self._team
        seeds = (context.uniform(1)[:, 0] * 2**53).astype(np.int64).tolist()
        cuts = [slice(share.start, share.stop) for share in split(len(places), team.size)]
        with working:
            shares = team.map((places[cut], nesting, seeds[cut]) for cut in cuts)
        return [result for share in shares for result in share]

    def close(self) -> None:
        if self._team is not None:
            self._team.close()


@reader("readers.dataset", outputs=lambda arguments: len(arguments["keys"] or [None]), work="user's code")
def dataset(
    *,
    dataset: Any,
    keys: Any = None,
    num_workers: int = 0,
    start_method: Literal["fork", "forkserver", "spawn", "thread"] = "fork",
) -> Items:
    """Reads any object that has `__len__` and `__getitem__`, given as the first argument.

    Items that are tuples give a list of nodes, dicts a dict of nodes, and anything else one node. The first
    item is read to find out, unless `keys` names the parts to take. A `DataError` from `__getitem__` marks a
    bad sample. `num_workers` processes, started by `start_method`, fetch the items; without any, one thread
    at a time does.
    """
    return Items(Fetcher(dataset, keys), num_workers, start_method)
