import numpy as np

from feedline._codecs import images
from feedline._core.batch import Dense, Stored
from feedline._core.enums import DALIImageType
from feedline._core.errors import refuse
from feedline._operators.file_bytes import as_bytes
from feedline._schema.context import Context
from feedline._schema.operator import operator

_INT64 = np.dtype(np.int64)
_NO_LIMIT = 1 << 128  # nothing is decoded, and the size of an outsized image is worth knowing


@operator("peek_image_shape")
def peek_image_shape(
    context: Context,
    encoded: Stored,
    *,
    adjust_orientation: bool = True,
    dtype: np.dtype = _INT64,
    image_type: DALIImageType = DALIImageType.RGB,
) -> Dense:
    """Gives the height, width and channels that decoding an image would give, from its headers alone.

    `image_type` is the decoder's `output_type`. With `ANY_DATA`, the channels are those of the file.
    """
    encoded = as_bytes(encoded)
    if dtype.itemsize < 4:
        raise ValueError(f"dtype must have 32 or 64 bits to hold a size, and {dtype} does not")
    shapes = np.empty((len(encoded), 3), np.int64)

    def peek(sample: int) -> None:
        info = images.probe(encoded.sample(sample), max_pixels=_NO_LIMIT)
        shapes[sample] = images.output_shape(info, image_type, adjust_orientation)

    context.map(peek)
    result = shapes.astype(dtype)
    refuse(result != shapes, lambda sample: f"the shape {shapes[sample].tolist()} does not fit in {dtype}")
    return Dense(result)
