"""Stacks of affine matrices, each of n rows and n + 1 columns. A stack of one goes with any other."""

import numpy as np

_STILL, _QUARTER_TURN = np.eye(2), np.array([[0.0, -1.0], [1.0, 0.0]])


def affine(linear: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    count, rows, columns = linear.shape
    matrices = np.empty((len(offsets) if count == 1 else count, rows, columns + 1), np.float32)
    matrices[..., :-1], matrices[..., -1] = linear, offsets
    return matrices


def moving(linear: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The transforms with these linear parts that take the points `start` to `end`."""
    return affine(linear, end - np.vecdot(linear, start[:, None]))


def diagonal(factors: np.ndarray) -> np.ndarray:
    return np.where(np.eye(factors.shape[1], dtype=bool), factors[..., None], np.float32(0))


def composed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The transforms that do `first`, then `second`."""
    product = second[..., :-1] @ first
    product[..., -1] += second[..., -1]
    return product


def inverse(square: np.ndarray) -> np.ndarray:
    try:
        return np.linalg.inv(square.astype(np.float64))
    except np.linalg.LinAlgError:
        raise ValueError("matrix is singular, and so has no inverse; inverse_map=False needs one") from None


def radians(degrees: np.ndarray) -> np.ndarray:
    """Rounded to float32 as in DALI, which decides on which side of 45 degrees that angle falls."""
    return (degrees.astype(np.float32) * np.float32(np.pi / 180)).astype(np.float64)


def turning(degrees: np.ndarray, axes: np.ndarray | None = None) -> np.ndarray:
    """The linear parts of rotations from x towards y, or right-handed ones about `axes`."""
    if not np.isfinite(degrees).all():
        raise ValueError(f"angle must be finite, not {degrees[~np.isfinite(degrees)][0]}")
    angles = radians(degrees).reshape(-1, 1, 1)
    cosine, sine = np.cos(angles), np.sin(angles)
    if axes is None:
        return cosine * _STILL + sine * _QUARTER_TURN
    lengths = np.linalg.norm(axes.astype(np.float64), axis=1, keepdims=True)
    if not (np.isfinite(lengths) & (lengths > 0)).all():
        raise ValueError("axis must be finite, and of a length other than 0")
    unit = (axes / lengths)[:, None]
    return cosine * np.eye(3) + sine * np.cross(np.eye(3), unit) + (1 - cosine) * unit.mT * unit
