"""`fn.readers.dataset` and `ops.readers.Dataset`, whose outputs take the form of the data set's items."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

from feedline._core.errors import explained
from feedline._trace.calls import call, check_arguments, operators
from feedline._trace.scope import users_line


def dataset(
    dataset: Any, *, keys: Any = None, num_workers: int = 0, start_method: str = "fork", **common: Any
) -> Any:
    """Reads any object that has `__len__` and `__getitem__`, with the arguments that every reader has.

    Items that are tuples give a list of nodes, dicts a dict of nodes, and anything else one node. `keys`
    chooses among the parts. `num_workers` processes, started by `start_method`, fetch the items.
    """
    arguments = {"num_workers": num_workers, "start_method": start_method, **common}
    try:
        arguments = check_arguments(operators()["readers.dataset"], arguments)
        _check(dataset, keys, arguments.get("num_workers", 0))
    except (TypeError, ValueError) as error:
        raise explained(error, "fn.readers.dataset", f"The call is at {users_line()}.") from None
    chosen = _probe(dataset, arguments) if keys is None else tuple(keys)
    nodes = call("readers.dataset", dataset=dataset, keys=chosen, **arguments)
    if chosen is None:
        return nodes
    nodes = [nodes] if len(chosen) == 1 else nodes
    is_sequence = isinstance(chosen, range) or (
        keys is not None and all(isinstance(key, int) for key in keys)
    )
    return nodes if is_sequence else dict(zip(chosen, nodes, strict=True))


class Dataset:
    """`fn.readers.dataset` with some of its arguments. Each call adds a node, and may give the others."""

    def __init__(self, dataset: Any = None, **arguments: Any) -> None:
        self._arguments = {"dataset": dataset, **arguments}

    def __call__(self, **arguments: Any) -> Any:
        return dataset(**(self._arguments | arguments))


def _check(dataset: Any, keys: Any, workers: int) -> None:
    kind = type(dataset)
    if not (hasattr(kind, "__len__") and hasattr(kind, "__getitem__")) or isinstance(dataset, str | bytes):
        raise TypeError(
            f"a data set is an object with __len__ and __getitem__, not {dataset!r:.80}; "
            "for an iterable, use fn.external_source"
        )
    if not len(dataset):
        raise ValueError("the data set has no samples to read")
    if keys is not None and not (isinstance(keys, list | tuple | range) and keys):
        raise TypeError(f"keys must be a list of the items' keys or indices, not {keys!r:.80}")
    if workers < 0:
        raise ValueError(f"num_workers must be at least 0, not {workers}")


def _probe(dataset: Any, arguments: dict[str, Any]) -> Sequence[Any] | None:
    from feedline._sources.items import Prober
    from feedline._sources.workers.processes import start_team

    if not arguments.get("num_workers"):
        return Prober(dataset)()
    # Data sets open their files on first use so that each worker has its own, which reading here would undo.
    with closing(start_team(Prober(dataset), 1, arguments.get("start_method", "fork"))) as team:
        return team.map([()])[0]
