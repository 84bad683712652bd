import numpy as np

from feedline._core.batch import Dense, Stored
from feedline._core.enums import DALIImageType
from feedline._core.errors import refuse
from feedline._operators.common.dtypes import BYTE, INT64
from feedline._operators.decoders.decoding import decode
from feedline._schema.context import Context
from feedline._schema.operator import operator

_NO_LIMIT = 1 << 128  # nothing is decoded, and the size of an outsized image is worth knowing


@operator("peek_image_shape")
def peek_image_shape(
    context: Context,
    encoded: Stored,
    *,
    adjust_orientation: bool = True,
    dtype: np.dtype = INT64,
    image_type: DALIImageType = DALIImageType.RGB,
) -> Dense:
    """Gives the height, width and channels that decoding an image would give, from its headers alone.

    `image_type` is the decoder's `output_type`. With `ANY_DATA`, the channels are those of the file.
    """
    if dtype.itemsize < 4:
        raise ValueError(f"dtype must have 32 or 64 bits to hold a size, and {dtype} does not")
    shapes = decode(context, encoded, image_type, BYTE, adjust_orientation, max_pixels=_NO_LIMIT).shapes
    result = shapes.astype(dtype)
    refuse(result != shapes, lambda sample: f"the shape {shapes[sample].tolist()} does not fit in {dtype}")
    return Dense(result)
