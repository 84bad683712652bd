"""Checks of inputs and arguments."""

from collections.abc import Callable, Sequence

import numpy as np

from feedline._core.batch import Batch
from feedline._core.errors import refuse
from feedline._schema.arguments import Column


def require_type(data: Batch, *names: str) -> None:
    if data.dtype not in names:
        raise TypeError(f"the input must be {' or '.join(names)}, not {data.dtype}; convert it with fn.cast")


def require_numbers(dtype: np.dtype, name: str = "the input") -> np.dtype:
    if dtype.kind == "b":
        raise TypeError(f"{name} must be of an integer or float type, not bool")
    return dtype


def require_channels(images: Batch, *counts: int) -> None:
    channels = images.shapes[:, -1]
    if set(channels.tolist()).issubset(counts):
        return
    refuse(
        np.not_equal.outer(channels, counts).all(axis=1),
        lambda sample: (
            f"the number of channels must be {' or '.join(map(str, counts))}, but is {channels[sample]}"
        ),
    )


def require(is_valid: np.ndarray | bool, name: str, values: np.ndarray | float, wanted: str) -> None:
    """Both arrays have a row per sample, or one for all."""
    wrong, rows = ~np.atleast_1d(is_valid), np.atleast_1d(values)

    def reason(sample: int) -> str:
        return f"{name} must be {wanted}, not {np.asarray(rows[sample if len(rows) > 1 else 0]).tolist()}"

    fail(wrong, reason)


def fail(wrong: np.ndarray, reason: Callable[[int], str]) -> None:
    """As `refuse`, but a lone row stands for the whole batch."""
    if len(wrong) == 1 and wrong.any():
        raise ValueError(reason(0))
    refuse(wrong, reason)


def columns(*arguments: Column[float]) -> Sequence[np.ndarray]:
    """Arrays of one length: a value per sample, or one for all."""
    table = np.empty((len(arguments), max(np.size(each) for each in arguments)))
    for row, argument in zip(table, arguments, strict=True):
        row[:] = argument
    return list(table)


def probabilities(argument: Column[float], name: str) -> np.ndarray:
    """A value per sample, or one for all."""
    (chances,) = columns(argument)
    require((chances >= 0) & (chances <= 1), name, chances, "from 0 to 1")
    return chances


def refuse_below(least: float, **arguments: float | None) -> None:
    for name, value in arguments.items():
        if value is not None and not value >= least:
            raise ValueError(f"{name} must be at least {least}, not {value}")
