"""Moving samples within their batch."""

import numpy as np

from feedline._core.batch import Dense, Stored
from feedline._schema.arguments import Column
from feedline._schema.context import Context
from feedline._schema.operator import operator


@operator("batch_permutation", random=True, mixes_samples=True)
def batch_permutation(
    context: Context, *, allow_repetitions: bool = False, no_fixed_points: bool = False
) -> Dense:
    """For each sample, the index of a random sample of the batch; each index once, unless `allow_repetitions`.

    With `no_fixed_points` no sample gets its own index, unless it is the only one.
    """
    count, draws = context.size, context.uniform(1)[:, 0]
    own, avoids_own = np.arange(count), no_fixed_points and count > 1
    if allow_repetitions:
        indices = (own + avoids_own + (draws * (count - avoids_own)).astype(np.int64)) % count
    else:
        indices = draws.argsort()
        if avoids_own:  # more than a third of all permutations will do, and each is as likely
            generator = np.random.default_rng(int(draws[0] * 2**53))
            while (indices == own).any():
                indices = generator.permutation(count)
    return Dense(indices.astype(np.int32))


@operator("permute_batch", keeps_shape=True, mixes_samples=True)
def permute_batch(data: Stored, *, indices: Column[tuple[int, ...]]) -> Stored:
    """Sample i of the result is sample `indices[i]` of the input. Indices may repeat."""
    chosen = np.ravel(indices).astype(np.int64)
    if len(chosen) != len(data):
        raise ValueError(
            f"indices must hold one number for each of the {len(data)} samples, not {len(chosen)}"
        )
    if (outside := chosen[(chosen < 0) | (chosen >= len(data))]).size:
        raise ValueError(f"indices has {outside[0]}, which is out of range for a batch of {len(data)}")
    view = data.strided()  # so that nothing is copied yet
    view.sources = data.sources
    return view.take(chosen)
