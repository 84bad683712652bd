"""From the bytes of audio files to waveforms."""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feedline._codecs.audio import files, flac
from feedline._codecs.audio.resampling import lobes_for, resample, resampled_length
from feedline._core.batch import Dense, Ragged, Stored
from feedline._core.extras import require
from feedline._core.memory import address_of
from feedline._core.rounding import saturate
from feedline._operators.common.dtypes import FLOAT
from feedline._operators.common.file_bytes import as_bytes
from feedline._schema.arguments import Column
from feedline._schema.context import Context
from feedline._schema.operator import operator


class Decoded(NamedTuple):
    waves: Stored
    rates: Dense
    file_rates: Dense


@dataclass(frozen=True)
class Decoding:
    dtype: np.dtype
    downmix: bool
    quality: float

    def __post_init__(self) -> None:
        require("soundfile", "audio")
        lobes_for(self.quality)
        if self.dtype.name not in ("float32", "int16", "int32"):
            raise TypeError(f"dtype must be FLOAT, INT16 or INT32, not {self.dtype}")

    def wanted(self, context: Context, offset: float = 0.0, duration: float | None = None) -> files.Wanted:
        return files.Wanted(context.settings.max_record_bytes, offset, duration, self.dtype != FLOAT)

    def from_bytes(
        self, context: Context, encoded: Stored, rates: Column[float], wanted: Sequence[files.Wanted]
    ) -> Decoded:
        contents = [np.ascontiguousarray(each) for each in encoded.samples()]
        known = self._native(context, contents) if self.dtype == FLOAT else {}

        def sound_of(sample: int) -> files.Sound:
            if (sound := known.get(sample)) is None:
                return files.decode(io.BytesIO(contents[sample].data), wanted[sample])
            start, count = wanted[sample].span(len(sound.samples), sound.rate)
            return sound._replace(samples=sound.samples[start : start + count])

        is_light = len(known) == len(contents) and not np.any(np.greater(rates, 0))
        return self.from_sounds(context, sound_of, rates, is_light)

    def _native(self, context: Context, contents: list[np.ndarray]) -> dict[int, files.Sound]:
        """The files that the FLAC kernel can decode."""
        headers, limit = list(map(flac.read_header, contents)), context.settings.max_record_bytes
        headers = [each if each and 4 * each.length * each.channels <= limit else None for each in headers]
        if not any(headers):
            return {}
        starts, lengths, channels, depths, blocks, _ = np.array([each or flac.Header() for each in headers]).T
        sizes = (np.array(list(map(len, contents))) - starts) * (lengths > 0)
        shapes = np.stack([lengths, np.minimum(channels, 1) if self.downmix else channels], axis=1)
        decoded, tape = context.engine.allocate(shapes, FLOAT), context.tape()
        tape.add(
            flac.decode,
            np.array(list(map(address_of, contents))) + starts,
            decoded.strided().addresses,
            tape.scratch(flac.work_size(sizes, channels, blocks).max()),
            *(sizes, lengths, channels, depths, blocks, self.downmix, tape.table(flac.checksum_table())),
            recover=lambda sample, *_: headers.__setitem__(sample, None),
        )
        context.run(tape)
        return {
            i: files.Sound(decoded.sample(i), each.rate, "FLAC") for i, each in enumerate(headers) if each
        }

    def from_sounds(
        self,
        context: Context,
        sound_of: Callable[[int], files.Sound],
        rates: Column[float],
        is_light: bool = False,
    ) -> Decoded:
        """A rate that is not above 0 keeps the file's. Light work is not worth waking the workers for."""
        results, rates = [np.empty(0)] * context.size, np.full(context.size, rates, FLOAT)
        file_rates = np.empty_like(rates)

        def finish(sample: int) -> None:
            sound = sound_of(sample)
            file_rates[sample] = sound.rate
            if rates[sample] <= 0:
                rates[sample] = sound.rate
            results[sample] = self._converted(sound, float(rates[sample]), self.wanted(context))

        if is_light:
            for sample in range(context.size):
                finish(sample)
        else:
            context.map(finish)
        return Decoded(Ragged(results), Dense(rates), Dense(file_rates))

    def _converted(self, sound: files.Sound, rate: float, wanted: files.Wanted) -> np.ndarray:
        samples, mixes = sound.samples, self.downmix and sound.samples.shape[1] > 1
        if not math.isfinite(rate):
            raise ValueError(f"sample_rate must be finite, not {rate}")
        if samples.dtype.kind == self.dtype.kind == "i" and not mixes and rate == sound.rate:
            shift = 8 * (self.dtype.itemsize - samples.itemsize)
            samples = (
                samples.astype(self.dtype) << shift if shift >= 0 else (samples >> -shift).astype(self.dtype)
            )
            return samples[:, 0] if self.downmix else samples
        gain = 2.0 ** (1 - 8 * samples.itemsize) if samples.dtype.kind == "i" else 1.0
        if mixes:  # NumPy's own sums are slow along a short last axis
            total = samples[:, 0].astype(FLOAT)
            for channel in samples.T[1:]:
                total += channel
            samples, gain = total, gain / samples.shape[1]
        elif self.downmix:
            samples = samples[:, 0]
        if gain != 1 or not samples.flags.writeable:
            samples = np.multiply(samples, gain, dtype=FLOAT)
        if rate != sound.rate:
            length = resampled_length(len(samples), sound.rate, rate)
            wanted.allow(length * math.prod(samples.shape[1:]))
            samples = resample(samples, sound.rate / rate, length, lobes_for(self.quality))
        return (
            samples
            if self.dtype == FLOAT
            else saturate(samples * np.float32(np.iinfo(self.dtype).max), self.dtype)
        )


@operator("decoders.audio", outputs=2, work="decoding")
def audio(
    context: Context,
    encoded: Stored,
    *,
    dtype: np.dtype = FLOAT,
    downmix: bool = False,
    sample_rate: Column[float] = 0.0,
    quality: float = 50.0,
) -> tuple[Stored, Dense]:
    """Decodes WAV, FLAC, Ogg Vorbis, Opus, MP3 and M4A files. Gives the waveform and its rate in hertz.

    The waveform's axes are time and channel, or with `downmix`, which averages the channels, time alone.
    `dtype` is FLOAT, from -1 to 1, INT16 or INT32. With `sample_rate` it is resampled, as by `audio_resample`.
    """
    encoded = as_bytes(encoded)
    decoding = Decoding(dtype, downmix, quality)
    return decoding.from_bytes(context, encoded, sample_rate, [decoding.wanted(context)] * len(encoded))[:2]
