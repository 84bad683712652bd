"""The eight orientations of TIFF and EXIF: a transposition or none, and then flips."""

import numpy as np

# By orientation: whether the upright image's rows, and its columns, run against the stored ones.
IS_FLIPPED = np.array([[number in (3, 4, 7, 8), number in (2, 3, 6, 7)] for number in range(9)])


def is_transposed(orientation: int) -> bool:
    return orientation >= 5


def flipped(pixels: np.ndarray, orientation: int) -> np.ndarray:
    rows, columns = IS_FLIPPED[orientation]
    return pixels[:: -1 if rows else 1, :: -1 if columns else 1]


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """A view of stored pixels as they are to be shown."""
    return flipped(pixels.swapaxes(0, 1) if is_transposed(orientation) else pixels, orientation)
