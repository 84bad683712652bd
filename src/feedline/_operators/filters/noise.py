"""Random noise, and that of JPEG compression."""

from collections.abc import Callable

import numpy as np

from feedline._core.batch import Batch, Strided
from feedline._core.rounding import saturate
from feedline._operators.common.checks import (
    columns,
    probabilities,
    require,
    require_channels,
    require_numbers,
    require_type,
)
from feedline._operators.common.generators import generator_from
from feedline._operators.common.layouts import laid_out
from feedline._schema.arguments import Column
from feedline._schema.context import Context
from feedline._schema.operator import operator
from feedline._tape.elementwise import cast
from feedline._tape.steps import Computed
from feedline._tape.tape import Tape

_MOST_EVENTS = 1e18  # NumPy's limit for a Poisson distribution
_LARGEST_JPEG_SIDE = 65500


def _spoilt(
    context: Context, data: Batch, dtype: np.dtype, spoil: Callable[..., None], *arguments: Column[float]
) -> Batch:
    """`spoil(generator, sample, result, *its arguments)` fills each result, of `dtype`, on a worker."""
    seeds = context.uniform(1)[:, 0]
    rows = np.stack(columns(seeds, *arguments)[1:], axis=1).tolist()

    def run(sample: int, source: np.ndarray, target: np.ndarray) -> None:
        if source.size:
            spoil(generator_from(seeds[sample]), source, target, *rows[sample])

    def plan(tape: Tape, source: Strided, target: Strided) -> None:
        tape.add_python(run, source, target)

    return cast(Computed(data, data.shapes, plan, dtype), data.dtype)


def _real_type(data: Batch) -> np.dtype:
    return np.promote_types(require_numbers(data.dtype), np.float32)


@operator("noise.gaussian", random=True, keeps_shape=True)
def gaussian(
    context: Context, input: Batch, *, mean: Column[float] = 0.0, stddev: Column[float] = 1.0
) -> Batch:
    """Adds normally distributed noise to each element, and rounds and saturates the sum to the input's type."""

    def spoil(
        generator: np.random.Generator, sample: np.ndarray, result: np.ndarray, mean: float, stddev: float
    ) -> None:
        generator.standard_normal(dtype=result.dtype, out=result)
        result *= stddev
        result += mean
        result += sample

    return _spoilt(context, input, _real_type(input), spoil, mean, stddev)


@operator("noise.shot", random=True, keeps_shape=True)
def shot(context: Context, input: Batch, *, factor: Column[float] = 20.0) -> Batch:
    """Replaces each element with `factor` times a Poisson count whose mean is `max(0, element / factor)`.

    A larger `factor` is thus noisier, and 0 changes nothing.
    """

    def spoil(generator: np.random.Generator, sample: np.ndarray, result: np.ndarray, factor: float) -> None:
        if factor:
            means = np.fmin(np.fmax(np.divide(sample, factor, dtype=np.float64), 0), _MOST_EVENTS)
            result[...] = generator.poisson(means) * factor
        else:
            result[...] = sample

    return _spoilt(context, input, _real_type(input), spoil, factor)


@operator("noise.salt_and_pepper", random=True, keeps_shape=True)
def salt_and_pepper(
    context: Context,
    input: Batch,
    *,
    prob: Column[float] = 0.05,
    salt_vs_pepper: Column[float] = 0.5,
    salt_val: Column[float] | None = None,
    pepper_val: Column[float] | None = None,
    per_channel: bool = False,
) -> Batch:
    """Replaces random pixels with one of two values.

    Args:
        prob: The probability that a pixel is replaced.
        salt_vs_pepper: The probability that a replaced one becomes salt.
        salt_val: By default the largest integer of the type, or 1 for floats.
        pepper_val: By default the smallest, or -1.
        per_channel: Whether to draw for each channel by itself. Without a layout, the channels are last.
    """
    dtype = require_numbers(input.dtype)
    chances = probabilities(prob, "prob"), probabilities(salt_vs_pepper, "salt_vs_pepper")
    white = 1.0 if dtype.kind == "f" else np.inf
    axis = -1 if per_channel else input.layout.find("C") if input.layout else input.ndim - 1

    def spoil(
        generator: np.random.Generator,
        sample: np.ndarray,
        result: np.ndarray,
        chance: float,
        salt_chance: float,
        *values: float,
    ) -> None:
        result[...] = sample
        before, channels = (1, 1) if axis < 0 else (int(np.prod(sample.shape[:axis])), sample.shape[axis])
        pixels = result.reshape(before, channels, -1)
        draws = generator.random(sample.size // channels, np.float32)
        hits = np.flatnonzero(draws < chance)
        grains = saturate(np.array(values), dtype)[(draws[hits] < chance * salt_chance).view(np.uint8)]
        outer, inner = np.divmod(hits, pixels.shape[2])
        pixels[outer, :, inner] = grains[:, None]

    pepper, salt = -white if pepper_val is None else pepper_val, white if salt_val is None else salt_val
    return _spoilt(context, input, dtype, spoil, *chances, pepper, salt)


@operator("jpeg_compression_distortion", keeps_shape=True)
def jpeg_compression_distortion(input: Batch, *, quality: Column[int] = 50) -> Batch:
    """Compresses uint8 RGB images or frames as JPEG, with halved colour resolution, and decodes them again.

    Args:
        quality: From 1, the worst, to 100. Other numbers count as the nearest of these.
    """
    import imagecodecs  # simplejpeg would encode with the inexact DCT

    images = laid_out(input, ("HWC", "FHWC"))
    require_type(images, "uint8")
    require_channels(images, 3)
    sides = images.shapes[:, -3:-1]
    require(sides <= _LARGEST_JPEG_SIDE, "the height and width", sides, f"at most {_LARGEST_JPEG_SIDE}")
    qualities = np.broadcast_to(np.clip(quality, 1, 100), len(images)).tolist()

    def distort(sample: int, source: np.ndarray, target: np.ndarray) -> None:
        # The codec is strict about the strides even of axes of length 1.
        source, target = (each.reshape(-1).reshape(each.shape) for each in (source, target))
        for frame in np.ndindex(source.shape[:-3] if source.size else (0,)):
            encoded = imagecodecs.jpeg8_encode(
                source[frame], qualities[sample], subsampling="420", optimize=False
            )
            imagecodecs.jpeg8_decode(encoded, out=target[frame])

    return Computed(
        images, images.shapes, lambda tape, source, target: tape.add_python(distort, source, target)
    )
