"""Conversions between colour spaces."""

from functools import cache

import numpy as np

from feedline._codecs.colour import YCBCR
from feedline._core.batch import Batch
from feedline._core.enums import DALIImageType
from feedline._operators.common.checks import require_channels, require_type
from feedline._operators.common.layouts import laid_out
from feedline._schema.operator import operator
from feedline._tape.colour import ColourMatrix

# Each acts on (R, G, B, 1) and keeps the 1.
_FROM_RGB = {
    DALIImageType.RGB: np.eye(4),
    DALIImageType.BGR: np.eye(4)[[2, 1, 0, 3]],
    DALIImageType.YCbCr: np.vstack([np.column_stack([YCBCR, [16, 128, 128]]), [0, 0, 0, 1]]),
    DALIImageType.GRAY: np.array([[9798, 19235, 3735, 0], [0, 0, 0, 32768]]) / 32768,  # sums are exact
}
_GREY_TO_RGB = np.array([[1, 0], [1, 0], [1, 0], [0, 1]])


@operator("color_space_conversion", keeps_shape=True)
def color_space_conversion(input: Batch, *, image_type: DALIImageType, output_type: DALIImageType) -> Batch:
    """Converts uint8 images from `image_type` to `output_type`: RGB, BGR, GRAY or YCbCr.

    YCbCr is that of ITU-R BT.601, with luma from 16 to 235. Grey images have one channel.
    """
    images = laid_out(input, ("HWC", "FHWC", "DHWC", "FDHWC"))
    require_type(images, "uint8")
    for name, space in (("image_type", image_type), ("output_type", output_type)):
        if space not in _FROM_RGB:
            raise ValueError(f"{name} must be RGB, BGR, GRAY or YCbCr, not {space.name}")
    require_channels(images, len(_FROM_RGB[image_type]) - 1)
    if image_type == output_type:
        return images
    return ColourMatrix(images, _matrix(image_type, output_type)[None], images.dtype)


@cache
def _matrix(source: DALIImageType, target: DALIImageType) -> np.ndarray:
    to_rgb = _GREY_TO_RGB if source == DALIImageType.GRAY else np.linalg.inv(_FROM_RGB[source])
    if (source, target) == (DALIImageType.YCbCr, DALIImageType.GRAY):
        return np.array([[1, 0, 0, -16]]) * 255 / 219
    return (_FROM_RGB[target] @ to_rgb)[:-1]
