"""From time to frequency."""

from typing import Literal

import numpy as np

from feedline._core.batch import Batch, Dense, Strided
from feedline._core.errors import DataError, refuse
from feedline._kernels import spectra
from feedline._kernels.variants import variant
from feedline._operators.common.checks import refuse_below
from feedline._operators.common.dtypes import FLOAT
from feedline._operators.common.limits import refuse_large
from feedline._schema.context import Context
from feedline._schema.operator import operator
from feedline._tape.elementwise import cast
from feedline._tape.steps import Computed
from feedline._tape.tape import Tape

_LARGEST_FFT = 1 << 24
_BINS_AT_ONCE = 1 << 19  # up to here, one call for a batch beats sharing its samples among workers


def _check(power: int, nfft: int | None) -> None:
    if power not in (1, 2):
        raise ValueError(f"power must be 1 (magnitude) or 2 (power), not {power}")
    if nfft is not None and not 0 < nfft <= _LARGEST_FFT:
        raise ValueError(f"nfft must be between 1 and {_LARGEST_FFT}, not {nfft}")


def _magnitudes(values: np.ndarray, size: int | None, axis: int, power: int) -> np.ndarray:
    # NumPy takes several rows at once only if it need not pad them, and stays in float32 only if it scales.
    length, size = values.shape[axis], size or values.shape[axis]
    if length < size:
        shape = list(values.shape)
        shape[axis] = size
        values, signal = np.zeros(shape, FLOAT), values
        values.swapaxes(axis, 0)[:length] = signal.swapaxes(axis, 0)
    magnitudes = np.abs(np.fft.rfft(values, size, axis, norm="forward"))
    magnitudes *= size
    return magnitudes if power == 1 else np.square(magnitudes, out=magnitudes)


def _suits_kernel(size: int) -> bool:
    rest = size // 2
    for radix in spectra.RADICES:
        while rest and rest % radix == 0:
            rest //= radix
    return size % 2 == 0 and rest == 1


@operator("power_spectrum")
def power_spectrum(
    context: Context, signal: Batch, *, nfft: int | None = None, axis: int = -1, power: int = 2
) -> Batch:
    """The `nfft // 2 + 1` bins of a Fourier transform along `axis`: powers, or with `power=1` magnitudes.

    The signal is cut or padded with zeros to `nfft`, which is by default its length.
    """
    _check(power, nfft)
    if not -signal.ndim <= axis < signal.ndim:
        raise ValueError(f"axis={axis} is out of range for samples with {signal.ndim} axes")
    shapes = signal.shapes.copy()
    shapes[:, axis] = (nfft or shapes[:, axis]) // 2 + 1
    refuse_large(context, shapes, "spectrum")
    if isinstance(signal, Dense) and len(signal) * shapes[0].prod() <= _BINS_AT_ONCE:
        values = signal.array.astype(FLOAT, copy=False)
        return Dense(_magnitudes(values, nfft, axis % signal.ndim + 1, power), signal.layout)

    def transform(_: int, values: np.ndarray, out: np.ndarray) -> None:
        out[...] = _magnitudes(values, nfft, axis, power)

    return Computed(cast(signal, FLOAT), shapes, lambda tape, *batches: tape.add_python(transform, *batches))


@operator("spectrogram")
def spectrogram(
    context: Context,
    signal: Batch,
    *,
    nfft: int | None = None,
    window_length: int = 512,
    window_step: int = 256,
    window_fn: tuple[float, ...] | None = None,
    power: int = 2,
    center_windows: bool = True,
    reflect_padding: bool = True,
    layout: Literal["ft", "tf"] = "ft",
) -> Batch:
    """The spectra of overlapping windows of a signal with one channel: powers, or with `power=1` magnitudes.

    There are `nfft // 2 + 1` bins, where `nfft` is by default `window_length`. `window_fn` gives the window's
    weights; the default is `sin(pi * (i + 0.5) / window_length) ** 2`. With `center_windows`, windows are
    centred on multiples of `window_step`, and the signal is extended by mirroring, or else with zeros.
    """
    size = window_length if nfft is None else nfft
    refuse_below(1, window_length=window_length, window_step=window_step)
    refuse_below(window_length, nfft=size)
    _check(power, size)
    if window_fn and len(window_fn) != window_length:
        raise ValueError(f"window_fn must hold window_length={window_length} weights, not {len(window_fn)}")
    lengths = signal.shapes.prod(axis=1)
    refuse(
        (signal.shapes > 1).sum(axis=1) > 1,
        lambda sample: (
            f"the signal must have one channel, but its shape is {signal.shapes[sample].tolist()}; "
            "decode it with downmix=True"
        ),
    )
    least, before = (1, window_length // 2) if center_windows else (window_length, 0)
    refuse(lengths < least, lambda i: f"the signal has {lengths[i]} samples, too few for a window", DataError)
    frames = (lengths - (0 if center_windows else window_length)) // window_step + 1
    bins = np.full_like(frames, size // 2 + 1)
    shapes = np.stack([bins, frames] if layout == "ft" else [frames, bins], axis=1)
    refuse_large(context, shapes, "spectrogram")
    window = np.zeros(window_length + spectra.LANES, FLOAT)
    window[:window_length] = (
        window_fn or np.sin(np.pi * (np.arange(window_length) + 0.5) / window_length) ** 2
    )

    def in_numpy(_: int, padded: np.ndarray, out: np.ndarray) -> None:
        windows = np.lib.stride_tricks.sliding_window_view(padded, window_length)[::window_step]
        values = _magnitudes(windows * window[:window_length], size, 1, power)
        out[...] = values.T if layout == "ft" else values

    def plan(tape: Tape, source: Strided, target: Strided) -> None:
        totals = (frames - 1) * window_step + window_length
        padded = tape.scratch(4 * totals.max())
        tape.add(spectra.pad_signal, source.addresses, padded, lengths, before, totals, reflect_padding)
        if not _suits_kernel(size):
            strides = np.full((len(totals), 1), 4)
            tape.add_python(
                in_numpy, source.view(np.full_like(totals, padded), totals[:, None], strides), target
            )
            return
        roots = np.exp(np.arange(size) * (-2j * np.pi / size)).astype(np.complex64)
        tape.add(
            variant(spectra.spectra, power, 3),
            *(padded, target.addresses, tape.scratch(2 * (size + spectra.LANES) * spectra.ROW)),
            *(frames, window_step, tape.table(window), window_length, size, tape.table(roots)),
            target.strides if layout == "ft" else target.strides[:, ::-1],
        )

    result = Computed(cast(signal, FLOAT), shapes, plan)
    result.layout = layout
    return result
