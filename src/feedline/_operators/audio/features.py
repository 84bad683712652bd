"""From spectra to the features that models take."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import numpy as np

from feedline._core.batch import Batch, Strided
from feedline._core.errors import refuse
from feedline._kernels import signals
from feedline._kernels.variants import variant
from feedline._operators.common.checks import refuse_below
from feedline._operators.common.dtypes import FLOAT
from feedline._operators.common.limits import refuse_large
from feedline._schema.context import Context
from feedline._schema.operator import operator
from feedline._tape.elementwise import cast
from feedline._tape.steps import Computed, around
from feedline._tape.tape import Tape

_SLANEY_STEP = math.log(6.4) / 27  # above 1000 Hz, which is 15 mels
_LARGEST_MATRIX = 1 << 26  # elements


@lru_cache(32)
def _banded(make: Callable[..., np.ndarray], *arguments: object) -> tuple[np.ndarray, np.ndarray]:
    """A matrix, and the span in which each of its rows is other than 0."""
    matrix = np.ascontiguousarray(make(*arguments), FLOAT)
    used = matrix != 0
    stops = (used.shape[1] - used[:, ::-1].argmax(axis=1)) * used.any(axis=1)
    return matrix, np.stack([used.argmax(axis=1), stops], axis=1).astype(np.int64)


def _project(data: Batch, axis: int, make: Callable[..., np.ndarray], rows: int, *options: object) -> Batch:
    """Multiplies an axis by the matrix `make(its length, rows, *options)`."""
    lengths, shapes = data.shapes[:, axis].tolist(), data.shapes.copy()
    if min(rows, max(lengths) if make is _cosines else rows) * max(lengths) > _LARGEST_MATRIX:
        raise ValueError(f"{rows} filters over {max(lengths)} bins make over {_LARGEST_MATRIX} weights")
    tables = {length: _banded(make, length, rows, *options) for length in set(lengths)}
    shapes[:, axis] = [len(tables[length][0]) for length in lengths]

    def plan(tape: Tape, source: Strided, target: Strided) -> None:
        addresses = {length: list(map(tape.table, pair)) for length, pair in tables.items()}
        extents, chosen = around(data.shapes, axis, axis), np.array([addresses[each] for each in lengths])
        tape.add(signals.project, source.addresses, target.addresses, extents, shapes[:, axis], chosen)

    return Computed(cast(data, FLOAT), shapes, plan)


def _triangles(
    bins: int, count: int, rate: float, low: float, high: float, formula: str, by_area: bool
) -> np.ndarray:
    if formula == "htk":
        edges = np.geomspace(700 + low, 700 + high, count + 2) - 700
    else:
        ends = (hz * 0.015 if hz < 1000 else 15 + math.log(hz / 1000) / _SLANEY_STEP for hz in (low, high))
        mels = np.linspace(next(ends), next(ends), count + 2)
        edges = np.where(mels < 15, mels / 0.015, 1000 * np.exp((mels - 15) * _SLANEY_STEP))
    hertz = np.linspace(0, rate / 2, bins)
    left, peak, right = edges[:-2, None], edges[1:-1, None], edges[2:, None]
    weights = np.minimum((hertz - left) / (peak - left), (right - hertz) / (right - peak)).clip(0)
    return weights * 2 / (right - left) if by_area else weights


@operator("mel_filter_bank")
def mel_filter_bank(
    context: Context,
    spectrum: Batch,
    *,
    nfilter: int = 128,
    sample_rate: float = 44100.0,
    freq_low: float = 0.0,
    freq_high: float = 0.0,
    mel_formula: Literal["slaney", "htk"] = "slaney",
    normalize: bool = True,
) -> Batch:
    """Sums frequencies into `nfilter` triangular bands that are evenly spaced on the mel scale.

    It works on the axis "f", or without a layout on the last but one. `freq_high` is by default half of
    `sample_rate`. With `normalize` each triangle has an area of 1, and otherwise a height of 1.
    """
    refuse_below(1, nfilter=nfilter)
    high = freq_high if freq_high > 0 else sample_rate / 2
    if not 0 <= freq_low < high <= sample_rate / 2 < math.inf:
        raise ValueError(
            f"0 <= freq_low < freq_high <= sample_rate / 2 must hold, but they are {freq_low}, {high} "
            f"and {sample_rate / 2}"
        )
    axis = spectrum.layout.find("f") if spectrum.layout else max(spectrum.ndim - 2, 0)
    if not 0 <= axis < spectrum.ndim:
        raise ValueError(f"the input needs a frequency axis 'f', but its layout is {spectrum.layout!r}")
    refuse(spectrum.shapes[:, axis] < 2, lambda _: "the spectrum must have at least 2 bins")
    bands = _project(spectrum, axis, _triangles, nfilter, sample_rate, freq_low, high, mel_formula, normalize)
    refuse_large(context, bands.shapes, f"{nfilter} bands")
    return bands


def _cosines(length: int, count: int, kind: int, is_orthonormal: bool, lifter: float) -> np.ndarray:
    k, n = np.arange(min(count, length))[:, None], np.arange(length)
    matrix = np.cos(np.pi * (k + 0.5 * (kind > 2)) * (n + 0.5 * (kind % 2 == 0)) / (length - (kind == 1)))
    if kind == 1:
        matrix[:, [0, -1]] /= 2
    elif kind == 3:
        matrix[:, 0] /= math.sqrt(2) if is_orthonormal else 2
    elif kind == 2 and is_orthonormal:
        matrix[0] /= math.sqrt(2)
    if is_orthonormal:
        matrix *= math.sqrt(2 / length)
    return matrix * (1 + lifter / 2 * np.sin(np.pi * (k + 1) / lifter)) if lifter else matrix


@operator("mfcc", class_name="MFCC")
def mfcc(
    mel: Batch,
    *,
    n_mfcc: int = 20,
    dct_type: int = 2,
    normalize: bool = False,
    axis: int = 0,
    lifter: float = 0.0,
) -> Batch:
    """Cepstral coefficients: the first `n_mfcc` terms of a cosine transform, of type 1 to 4, along `axis`.

    `normalize` makes the basis orthonormal. With `lifter`, term i is multiplied by
    `1 + lifter / 2 * sin(pi * (i + 1) / lifter)`.
    """
    refuse_below(1, n_mfcc=n_mfcc)
    if dct_type not in (1, 2, 3, 4):
        raise ValueError(f"dct_type must be 1, 2, 3 or 4, not {dct_type}")
    if dct_type == 1 and normalize:
        raise ValueError("dct_type=1 has no orthonormal form; leave normalize out")
    if not 0 <= axis < mel.ndim:
        raise ValueError(
            f"axis must be at least 0 and less than the {mel.ndim} axes of the input, not {axis}"
        )
    least = 1 + (dct_type == 1)
    refuse(mel.shapes[:, axis] < least, lambda _: f"axis {axis} must have a length of at least {least}")
    return _project(mel, axis, _cosines, n_mfcc, dct_type, normalize, lifter)


@operator("to_decibels", keeps_shape=True)
def to_decibels(
    magnitudes: Batch, *, multiplier: float = 10.0, reference: float | None = None, cutoff_db: float = -200.0
) -> Batch:
    """`max(cutoff_db, multiplier * log10(x / reference))`. The default reference is the sample's maximum."""
    if reference == 0 or multiplier == 0:
        raise ValueError("reference and multiplier cannot be 0; leave reference out to use the maximum")
    least = 10 ** min(max(cutoff_db / multiplier, -45), 38)  # what float32 holds
    terms = np.array([multiplier / math.log(10), least, reference or 0], FLOAT)

    def plan(tape: Tape, source: Strided, target: Strided) -> None:
        kernel = variant(signals.decibels, None, 2)
        tape.add(kernel, source.addresses, target.addresses, source.shapes.prod(axis=1), tape.table(terms))

    return Computed(cast(magnitudes, FLOAT), magnitudes.shapes, plan)
