"""Encoded images as a deferred batch of pixels."""

import numpy as np

from feedline._codecs import images
from feedline._core.batch import Batch, Stored, Strided
from feedline._core.enums import DALIImageType
from feedline._schema.context import Context
from feedline._tape.deferred import Deferred
from feedline._tape.tape import Tape


class _Decoded(Deferred):
    def __init__(self, encoded: Stored, options: dict, starts: np.ndarray, shapes: np.ndarray) -> None:
        self.encoded, self.options, self.starts, self.shapes = encoded, options, starts, shapes
        self.dtype, self.layout = options["dtype"], "HWC"

    def _crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        return _Decoded(self.encoded, self.options, self.starts + starts, shapes)

    def _write(self, tape: Tape, target: Strided) -> None:
        def decode_one(sample: int, out: np.ndarray) -> None:
            window = map(slice, self.starts[sample], self.starts[sample] + self.shapes[sample])
            out[...] = images.decode(self.encoded.sample(sample), **self.options)[tuple(window)]

        tape.add_python(decode_one, target)


def decode(
    context: Context, encoded: Stored, output_type: DALIImageType, dtype: np.dtype, adjust_orientation: bool
) -> Deferred:
    """Reads the headers now. Pixels are decoded when, and as far as, they are needed."""
    if encoded.dtype != np.uint8 or encoded.ndim != 1:
        raise TypeError(
            f"the input must be the bytes of files (1-D uint8), not {encoded.ndim}-D {encoded.dtype}"
        )
    shapes, limit = np.empty((len(encoded), 3), np.int64), context.settings.max_pixels

    def probe(sample: int) -> None:
        info = images.probe(encoded.sample(sample), max_pixels=limit)
        shapes[sample] = images.output_shape(info, output_type, adjust_orientation)

    context.map(probe)
    options = {"output_type": output_type, "dtype": dtype, "adjust_orientation": adjust_orientation}
    return _Decoded(encoded, {**options, "max_pixels": limit}, np.zeros_like(shapes), shapes)
