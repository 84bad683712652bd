"""Operators on waveforms."""

import math
from typing import Literal

import numpy as np

from feedline._codecs.audio.resampling import lobes_for, resample, resampled_length
from feedline._core.batch import Batch, Ragged, Sample, Stored, Strided
from feedline._core.rounding import saturate
from feedline._kernels import signals
from feedline._kernels.variants import variant
from feedline._operators.common.checks import refuse_below
from feedline._operators.common.dtypes import FLOAT
from feedline._schema.arguments import Column
from feedline._schema.context import Context
from feedline._schema.operator import operator
from feedline._tape.elementwise import cast
from feedline._tape.steps import Computed
from feedline._tape.tape import Tape


@operator("preemphasis_filter", keeps_shape=True)
def preemphasis_filter(
    signal: Batch,
    *,
    preemph_coeff: Column[float] = 0.97,
    border: Literal["zero", "clamp", "reflect"] = "clamp",
    dtype: np.dtype = FLOAT,
) -> Batch:
    """`x[t] - preemph_coeff * x[t - 1]`, over the elements in order, so it is meant for one channel.

    Before the first stands 0, `x[0]` ("clamp") or `x[1]` ("reflect").
    """
    real = signal.dtype if signal.dtype == np.float64 else FLOAT
    counts, factors = signal.shapes.prod(axis=1), np.asarray(preemph_coeff, np.float64).view(np.int64)
    before = np.minimum(("zero", "clamp", "reflect").index(border), counts) - 1

    def plan(tape: Tape, source: Strided, target: Strided) -> None:
        kernel = variant(signals.emphasise, real.name, 2)
        tape.add(kernel, source.addresses, target.addresses, counts, before, factors)

    return cast(Computed(cast(signal, real), signal.shapes, plan), dtype)


@operator("nonsilent_region", outputs=2, hints=("reset_interval",))
def nonsilent_region(
    signal: Sample,
    *,
    cutoff_db: float = -60.0,
    window_length: int = 2048,
    reference_power: float | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The start and the length of what lies between leading and trailing silence.

    That is every window of `window_length` samples from the first to the last whose mean power reaches
    `cutoff_db`, relative to `reference_power` or else to the loudest window.
    """
    refuse_below(1, window_length=window_length)
    if reference_power is not None and not reference_power > 0:
        raise ValueError(f"reference_power must be above 0, not {reference_power}")
    if sum(length > 1 for length in signal.data.shape) > 1:
        raise ValueError(f"the signal must have one channel, but its shape is {signal.data.shape}")
    energies = np.square(signal.data.ravel(), dtype=np.float64).cumsum()
    width = max(min(window_length, len(energies)), 1)
    energies[width:] -= energies[:-width]
    reference = energies.max(initial=0) if reference_power is None else reference_power * width
    is_loud = energies >= reference * 10 ** min(cutoff_db / 10, 300)
    if not is_loud.any():
        return np.zeros((), np.int32), np.zeros((), np.int32)
    start = max(int(is_loud.argmax()) - width + 1, 0)
    return np.array(start, np.int32), np.array(len(is_loud) - is_loud[::-1].argmax() - start, np.int32)


def _to_unit_range(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Floats from 0 to 1 if they are to become unsigned integers, and otherwise from -1 to 1."""
    unit = values if values.dtype.kind == "f" else values * np.float32(1 / np.iinfo(values.dtype).max)
    if (values.dtype.kind == "u") == (dtype.kind == "u"):
        return unit
    return (unit + 1) / 2 if dtype.kind == "u" else unit * 2 - 1


@operator("audio_resample")
def audio_resample(
    context: Context,
    signal: Stored,
    *,
    in_rate: Column[float] | None = None,
    out_rate: Column[float] | None = None,
    scale: Column[float] | None = None,
    out_length: Column[int] | None = None,
    quality: float = 50.0,
    dtype: np.dtype | None = None,
) -> Ragged:
    """Resamples the first axis; a second holds channels. Give `in_rate` and `out_rate`, `scale` or `out_length`.

    The filter is a windowed sinc with 3, 16 and 64 lobes at a `quality` of 0, 50 and 100. A change of `dtype`
    maps full range to full range, which for floats is -1 to 1.
    """
    ways = sum(each is not None for each in (in_rate, scale, out_length))
    if ways != 1 or (in_rate is None) != (out_rate is None):
        raise ValueError("give either in_rate and out_rate, or scale, or out_length")
    if signal.ndim not in (1, 2):
        raise ValueError(
            f"the signal must have a time axis and at most a channel axis, not {signal.ndim} axes"
        )
    wanted, lobes, limit = dtype or signal.dtype, lobes_for(quality), context.settings.max_record_bytes
    if "b" in (wanted.kind, signal.dtype.kind):
        raise TypeError("a signal cannot be of type bool")
    rates = np.ones((len(signal), 2))
    if out_length is not None:
        rates[:, 0], rates[:, 1] = signal.shapes[:, 0], out_length
    else:  # as float32, or a ratio such as 1.1 would give another length than in DALI
        rates[:, 0] = np.asarray(1 if in_rate is None else in_rate, FLOAT)
        rates[:, 1] = np.asarray(scale if in_rate is None else out_rate, FLOAT)
    results = [np.empty(0)] * len(signal)

    def run(sample: int) -> None:
        values, (old, new) = signal.sample(sample), rates[sample].tolist()
        if out_length is None and not (0 < old < math.inf and 0 < new < math.inf):
            raise ValueError(f"rates and scales must be above 0, but the ratio is {new} to {old}")
        if out_length is not None and (new < 0 or (new and not old)):
            raise ValueError(f"a signal of {old:.0f} samples cannot be given out_length={new:.0f}")
        length = resampled_length(len(values), old, new) if out_length is None else int(new)
        if 4 * length * math.prod(values.shape[1:]) > limit:
            raise ValueError(f"the result, of {length} samples, would pass max_record_bytes={limit}")
        result = resample(_to_unit_range(values, wanted), old / (new or 1), length, lobes)
        if wanted.kind != "f":
            result *= np.float32(np.iinfo(wanted).max)
        results[sample] = result if wanted == FLOAT else saturate(result, wanted)

    context.map(run)
    return Ragged(results, signal.layout)
