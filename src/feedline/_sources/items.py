"""Fetches the items of a data set, in the pipeline's process or in a worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from feedline._core.errors import DataError
from feedline._sources.values import NUMBERS, Importer
from feedline._sources.workers.desk import Desk

_MOST_PROBES = 100


@dataclass(frozen=True)
class Fetcher:
    """`keys` are the parts to take, or None for the whole. A range must be all that an item has."""

    dataset: Any
    keys: Sequence[Any] | None

    def __call__(
        self, desk: Desk, positions: list[int], max_nesting: int, seeds: Sequence[int] = ()
    ) -> list[Any]:
        """The trees or the error of each item, up to one that cannot be skipped."""
        importer = Importer(max_nesting, desk.keep)
        results: list[Any] = []
        for index, position in enumerate(positions):
            if seeds:
                desk.seed(seeds[index])
            try:
                results.append(self._parts(_item(self.dataset, position), importer))
            except Exception as error:
                results.append(desk.carry(error))
                if not isinstance(error, DataError):
                    break
        return results

    def _parts(self, item: Any, importer: Importer) -> list[Any]:
        if self.keys is None:
            return [importer.sample(item, "the item")]
        if isinstance(self.keys, range) and not (
            isinstance(item, list | tuple) and len(item) == len(self.keys)
        ):
            raise ValueError(f"the item is not a sequence of {len(self.keys)} parts, as the first item was")
        trees = []
        for key in self.keys:
            try:
                part = item[key]
            except (LookupError, TypeError):
                raise ValueError(f"the item has no part {key!r}") from None
            trees.append(importer.sample(part, "the item", (key,)))
        return trees


def _item(dataset: Any, position: int) -> Any:
    try:
        return dataset[position]
    except StopIteration as error:  # it would pass for the end of the epoch
        raise RuntimeError("__getitem__ raised StopIteration") from error


@dataclass(frozen=True)
class Prober:
    dataset: Any

    def __call__(self, *_: object) -> Sequence[Any] | None:
        """The keys of the first item that can be read, as `Fetcher` wants them."""
        errors = []
        for position in range(min(len(self.dataset), _MOST_PROBES)):
            try:
                item = _item(self.dataset, position)
            except DataError as error:
                errors.append(error)
                continue
            if isinstance(item, Mapping):
                return tuple(item) or None
            is_structure = isinstance(item, tuple) or (isinstance(item, list) and not _is_numbers(item))
            return range(len(item)) if is_structure and item else None
        raise RuntimeError(
            f"fn.readers.dataset: none of the first {len(errors)} items can be read, so their parts are not "
            f"known; name them with keys=. The first error: {errors[0]}"
        )


def _is_numbers(item: list[Any]) -> bool:
    """Whether a list is a vector or matrix, rather than a list of parts."""
    rows = item if all(isinstance(row, list | tuple) for row in item) else [item]
    return all(isinstance(each, NUMBERS) for row in rows for each in row)
