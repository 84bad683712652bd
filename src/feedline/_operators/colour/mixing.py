"""MixUp and CutMix. Each sample is mixed with the one before it in its batch, and the first with the last."""

from collections.abc import Callable

import numpy as np

from feedline._core.batch import Batch, Dense, Stored, Strided
from feedline._core.errors import refuse
from feedline._kernels.variates import beta_variates
from feedline._operators.common.checks import columns, probabilities, require
from feedline._operators.common.layouts import ANY_WITH_ROWS, laid_out
from feedline._schema.arguments import Column
from feedline._schema.context import Context
from feedline._schema.operator import operator
from feedline._tape.deferred import Deferred, write
from feedline._tape.elementwise import apply, cast
from feedline._tape.tape import Tape

# From samples, their partners, the share of itself that each is to keep, and two more uniform draws each, to
# the mixed samples and the shares that they did keep.
Mix = Callable[[Stored, Stored, np.ndarray, np.ndarray], tuple[Batch, np.ndarray]]


def _mixing_operator(mix: Mix) -> Mix:
    """Declares the operator that has the name and the docstring of `mix`."""

    def run(
        context: Context,
        images: Stored,
        labels: Stored,
        *,
        alpha: Column[float] = 1.0,
        num_classes: int | None = None,
        probability: Column[float] = 1.0,
    ) -> tuple[Batch, Dense]:
        if not images.is_uniform:
            raise ValueError("the samples must have one shape; resize or crop them first")
        draws, (alphas,) = context.uniform(4), columns(alpha)
        require((alphas > 0) & np.isfinite(alphas), "alpha", alphas, "positive and finite")
        shares = beta_variates(np.full((context.size, 2), alphas[:, None]), draws[:, 1])
        shares[draws[:, 0] >= probabilities(probability, "probability")] = 1
        partners = images.strided().take(np.roll(np.arange(len(images)), 1))
        mixed, shares = mix(images, partners, shares, draws[:, 2:])
        return mixed, _mixed_labels(context, labels, shares, num_classes)

    run.__doc__ = mix.__doc__
    operator(mix.__name__, outputs=2, random=True, mixes_samples=True)(run)
    return mix


def _mixed_labels(context: Context, labels: Stored, shares: np.ndarray, classes: int | None) -> Dense:
    own, shares = labels.stack(), shares.astype(np.float32)
    if classes is None:
        if own.dtype.kind != "f" and own[0].size == 1:
            raise ValueError("the labels are class numbers, so give num_classes")
        own, shares = own.astype(np.float32), shares.reshape(-1, *[1] * labels.ndim)
        return Dense(own * shares + np.roll(own, 1, axis=0) * (1 - shares), labels.layout)
    if not 0 < classes <= context.settings.max_pixels:
        raise ValueError(
            f"num_classes must be from 1 to max_pixels={context.settings.max_pixels}, not {classes}"
        )
    if own.dtype.kind not in "iu" or own[0].size != 1:
        raise TypeError(
            f"with num_classes a label must be one integer, not {own.dtype} of shape {own.shape[1:]}"
        )
    own, rows, mixed = own.reshape(-1), np.arange(len(own)), np.zeros((len(own), classes), np.float32)
    refuse(
        (own < 0) | (own >= classes),
        lambda i: f"the label {own[i]} is out of range for num_classes={classes}",
    )
    mixed[rows, own] = shares
    mixed[rows, np.roll(own, 1)] += 1 - shares
    return Dense(mixed)


@_mixing_operator
def mix_up(images: Stored, partners: Stored, shares: np.ndarray, _: np.ndarray) -> tuple[Batch, np.ndarray]:
    """MixUp: blends each sample and its label with the one before it in the batch. DALI lacks this operator.

    The samples must have one shape, and keep their type. The labels become float32.

    Args:
        alpha: Each sample keeps a share of itself that is drawn from Beta(alpha, alpha).
        num_classes: For labels that are class numbers; they become vectors of this length.
        probability: The chance that a sample is mixed at all.
    """
    real = np.float64 if images.dtype == np.float64 else np.float32
    parts = [
        apply("mul", [batch, Dense(weights.astype(real))], images.layout)
        for batch, weights in ((images, shares), (partners, 1 - shares))
    ]
    return cast(apply("add", parts, images.layout), images.dtype), shares


class _Patched(Deferred):
    def __init__(self, images: Stored, patches: Batch, starts: np.ndarray) -> None:
        self._images, self._patches, self._starts = images, patches, starts
        self.shapes, self.dtype, self.layout = images.shapes, images.dtype, images.layout

    def _write(self, tape: Tape, target: Strided) -> None:
        write(self._images, tape, target)
        write(self._patches, tape, target.crop(self._starts, self._patches.shapes))


@_mixing_operator
def cut_mix(
    images: Stored, partners: Stored, shares: np.ndarray, draws: np.ndarray
) -> tuple[Batch, np.ndarray]:
    """CutMix: gives each image a box of the one before it in the batch. DALI lacks this operator.

    The box has the image's proportions and a random centre, and is trimmed at the edges. The labels are
    blended by the area that is left. The arguments are those of `fn.mix_up`.
    """
    row = laid_out(images, ANY_WITH_ROWS).layout.index("H")
    extents = images.shapes[:, row : row + 2]
    halves = (np.sqrt(1 - shares)[:, None] * extents / 2).astype(np.int64)
    centres = (draws * extents).astype(np.int64)
    first, last = np.maximum(centres - halves, 0), np.minimum(centres + halves, extents)
    starts, shapes = np.zeros_like(images.shapes), images.shapes.copy()
    starts[:, row : row + 2], shapes[:, row : row + 2] = first, last - first
    shares = 1 - (last - first).prod(axis=1) / np.maximum(extents.prod(axis=1), 1)
    return _Patched(images, partners.crop(starts, shapes), starts), shares
