"""Random picks from a list, and the beta distribution."""

import numpy as np

from feedline._core.batch import Batch, Dense, Ragged, Stored
from feedline._core.errors import refuse
from feedline._kernels.variates import beta_variates
from feedline._operators.common.dtypes import FLOAT
from feedline._operators.common.generators import generator_from
from feedline._operators.general.random import asked_shapes
from feedline._schema.arguments import Column, RaggedColumn
from feedline._schema.context import Context
from feedline._schema.operator import Outline, operator

_FEW = 1024  # numbers per sample; more come from a generator of the sample's own


def _running_totals(p: RaggedColumn[tuple[float, ...]], counts: np.ndarray) -> list[np.ndarray]:
    """Each sample's cumulative probabilities, which end at exactly 1."""
    is_shared = not isinstance(p, np.ndarray)
    rows = [np.asarray(row, np.float64) for row in ([p] if is_shared else p)]
    lengths = np.broadcast_to([len(row) for row in rows], counts.shape)
    refuse(
        lengths != counts,
        lambda sample: (
            f"p must hold a probability for each of {counts[sample]} choices, not {lengths[sample]}"
        ),
    )
    refuse(
        np.array([not (row.min() >= 0 and abs(row.sum() - 1) < 1e-4) for row in rows]),
        lambda sample: f"p must hold numbers from 0 to 1 that add up to 1, not {rows[sample].tolist()!s:.80}",
    )
    totals = [running / running[-1] for running in map(np.cumsum, rows)]
    return totals * len(counts) if is_shared else totals


@operator("random.choice", random=True)
def choice(
    context: Context,
    a: Stored,
    shape_like: Outline | None = None,
    *,
    p: RaggedColumn[tuple[float, ...]] | None = None,
    shape: Column[tuple[int, ...]] | None = None,
) -> Batch:
    """Picks along the first axis of `a`, or from 0 to `a` - 1 if it is one integer, with the probabilities `p`.

    There is one pick per sample, unless `shape` or the second input asks for more.
    """
    if not a.ndim and a.dtype.kind not in "iu":
        raise TypeError(f"a scalar input counts the choices, so it must be an integer, not {a.dtype}")
    counts = a.shapes[:, 0] if a.ndim else a.stack()
    refuse(counts <= 0, lambda sample: f"there must be something to pick from, not {counts[sample]} choices")
    shapes = asked_shapes(context, shape_like, shape)
    layout = {0: a.layout[1:], 1: a.layout}.get(shapes.shape[1], "")
    totals = None if p is None else _running_totals(p, counts)
    sizes = shapes.prod(axis=1)
    draws = context.uniform(int(np.clip(sizes.max(), 1, _FEW)))

    def picked(own: np.ndarray, which: int | slice) -> np.ndarray:
        running = None if totals is None else totals[which if isinstance(which, int) else 0]
        picks = own * counts[which] if running is None else running.searchsorted(own, "right")
        return picks.astype(np.int64 if a.ndim else a.dtype)

    if not shapes.shape[1] and not isinstance(p, np.ndarray) and isinstance(a, Dense):
        picks = picked(draws[:, 0], slice(None))
        return Dense(a.array[np.arange(len(a)), picks] if a.ndim else picks, layout)
    results = [np.empty(0)] * len(a)

    def pick(index: int) -> None:
        size = int(sizes[index])
        own = draws[index, :size] if size <= _FEW else generator_from(draws[index, 0]).random(size)
        picks = picked(own, index).reshape(shapes[index])
        results[index] = np.asarray(a.sample(index).take(picks, axis=0)) if a.ndim else picks

    if sizes.max() > _FEW:
        context.map(pick)
    else:
        for index in range(len(a)):
            pick(index)
    return Ragged(results, layout)


@operator("random.beta", random=True)
def beta(
    context: Context,
    shape_like: Outline | None = None,
    *,
    alpha: Column[float] = 1.0,
    beta: Column[float] = 1.0,
    shape: Column[tuple[int, ...]] | None = None,
    dtype: np.dtype = FLOAT,
) -> Batch:
    """Draws numbers from 0 to 1 whose density goes with `x ** (alpha - 1) * (1 - x) ** (beta - 1)`.

    A sample is one number, unless `shape` or the input gives it a shape.
    """
    if dtype.kind != "f":
        raise TypeError(f"dtype must be a floating-point type, not {dtype}")
    both = np.empty((context.size, 2))
    both[:, 0], both[:, 1] = alpha, beta
    refuse(
        ~((both > 0) & np.isfinite(both)),
        lambda sample: f"alpha and beta must be positive and finite, not {both[sample].tolist()}",
    )
    shapes = asked_shapes(context, shape_like, shape)
    if not shapes.shape[1]:
        return Dense(beta_variates(both, context.uniform(1)[:, 0]).astype(dtype))
    draws, results = context.uniform(1)[:, 0], [np.empty(0)] * context.size

    def draw(index: int) -> None:
        results[index] = (
            generator_from(draws[index])
            .beta(both[index, 0], both[index, 1], shapes[index].tolist())
            .astype(dtype)
        )

    context.map(draw)
    return Ragged(results)
