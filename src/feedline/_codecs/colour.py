"""Turns decoded pixels into the colour space and element type that a decoder was asked for."""

import numpy as np

from feedline._core.enums import DALIImageType

_LUMA = np.array([0.299, 0.587, 0.114])
# ITU-R BT.601 with its headroom: luma spans 219 and chroma 224 of 255 steps.
YCBCR = np.stack(
    [
        _LUMA * 219 / 255,
        (np.eye(3)[2] - _LUMA) / (1 - _LUMA[2]) * 112 / 255,
        (np.eye(3)[0] - _LUMA) / (1 - _LUMA[0]) * 112 / 255,
    ]
)
_YCBCR_BIAS = np.array([1 / 16, 1 / 2, 1 / 2])
_BAND = 1 << 16  # pixels converted at a time, so that the floats stay in cache


def channels_of(output_type: DALIImageType, stored: int) -> int:
    if output_type == DALIImageType.ANY_DATA:
        return stored
    return 1 if output_type == DALIImageType.GRAY else 3


def _white_of(dtype: np.dtype) -> int:
    return 1 if dtype.kind in "fb" else int(np.iinfo(dtype).max)


def convert(
    pixels: np.ndarray, output_type: DALIImageType, dtype: np.dtype, white: int | None = None
) -> np.ndarray:
    """`pixels` is HWC grey or RGB, perhaps with more channels after those. The result may be a view.

    `white` is the value of full intensity, if that is not the largest of the type (1 for floats).
    """
    white = _white_of(pixels.dtype) if white is None else white
    if output_type == DALIImageType.ANY_DATA:
        return _rescaled(pixels, white, dtype)
    is_grey = pixels.shape[2] < 3
    pixels = pixels[..., :1] if is_grey else pixels[..., :3]
    if output_type == DALIImageType.YCbCr:
        matrix = YCBCR.sum(axis=1, keepdims=True) if is_grey else YCBCR
        bias = _YCBCR_BIAS * (1 if dtype.kind == "f" else _white_of(dtype) + 1)
        return _mixed(pixels, white, dtype, matrix, bias)
    if output_type == DALIImageType.GRAY:
        return _rescaled(pixels, white, dtype) if is_grey else _mixed(pixels, white, dtype, _LUMA[None])
    pixels = _rescaled(pixels, white, dtype)
    if is_grey:
        return _packed(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
    return _packed(pixels[..., ::-1] if output_type == DALIImageType.BGR else pixels)


def _packed(pixels: np.ndarray) -> np.ndarray:
    """NumPy copies an image whose pixels are not packed three elements at a time. This is much faster."""
    if pixels.strides[1:] == (3 * pixels.itemsize, pixels.itemsize):
        return pixels
    result = np.empty(pixels.shape, pixels.dtype)
    for channel in range(3):
        result[..., channel] = pixels[..., channel]
    return result


def _rescaled(pixels: np.ndarray, white: int, dtype: np.dtype) -> np.ndarray:
    if pixels.dtype == dtype and white == _white_of(dtype):
        return pixels
    return _mixed(pixels, white, dtype, None)


def _mixed(
    pixels: np.ndarray, white: int, dtype: np.dtype, matrix: np.ndarray | None, bias: np.ndarray | None = None
) -> np.ndarray:
    height, width, channels = pixels.shape
    result = np.empty((height, width, channels if matrix is None else len(matrix)), dtype)
    is_narrow = pixels.itemsize == 1 and (dtype.itemsize == 1 or dtype == np.float32)
    working = np.dtype(np.float32 if is_narrow else np.float64)
    rows = max(1, _BAND // max(1, width))
    with np.errstate(all="ignore"):  # a float image may hold infinities and NaN
        for top in range(0, height, rows):
            band = pixels[top : top + rows].astype(working) * (_white_of(dtype) / white)
            if matrix is not None:  # not a matrix product, for which BLAS would start threads
                band = np.stack([_weighted(band, row.astype(working)) for row in matrix], axis=2)
            if bias is not None:
                band += bias.astype(working)
            result[top : top + rows] = band if dtype.kind == "f" else _rounded(band, dtype)
    return result


def _weighted(band: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total = band[..., 0] * weights[0]
    for channel in range(1, len(weights)):
        total += band[..., channel] * weights[channel]
    return total


def _rounded(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    ceiling = np.nextafter(float(high), 0) if dtype.itemsize == 8 else high  # 2**63 - 1 is no float
    return np.clip(np.rint(np.nan_to_num(values, copy=False)), low, ceiling)
