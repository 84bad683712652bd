"""The axes, borders and anchors of filters' windows."""

import numpy as np

from feedline._core.batch import Batch
from feedline._operators.common.checks import fail

LARGEST_WINDOW = 8191  # the kernel keeps as many rows

_BORDERS = {
    "reflect_101": ("reflect_101", "reflect101", "101"),
    "reflect_1001": ("reflect_1001", "reflect1001", "1001", "reflect"),
    "wrap": ("wrap",),
    "edge": ("clamp", "edge", "replicate"),
    "constant": ("constant", "const", "fill"),
}


def border_named(name: str, argument: str) -> str:
    for border, spellings in _BORDERS.items():
        if name.lower() in spellings:
            return border
    known = ", ".join(repr(spellings[0]) for spellings in _BORDERS.values())
    raise ValueError(f"{argument} must be one of {known}, not {name!r}")


def spatial_axes(data: Batch) -> slice:
    """All axes but frames, which come before them, and channels, which come before or last."""
    layout = data.layout
    first = len(layout) - len(layout.lstrip("FC"))
    axes = slice(first, data.ndim - layout[first:].endswith("C"))
    if set(layout[axes]) & {"F", "C"} or layout.count("C") > 1 or layout.count("F") > 1:
        raise ValueError(
            f"frames must come before the spatial axes, and channels before them or last, unlike in {layout!r}"
        )
    if not 1 <= axes.stop - axes.start <= 3:
        raise ValueError(
            f"the input must have 1 to 3 axes besides frames and channels, not {axes.stop - axes.start}. "
            "Use fn.reshape(layout=...) to name its axes."
        )
    return axes


def anchored(anchors: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Places in windows, of which -1 is the middle. Both have a row per sample, or one for all."""
    anchors, windows = np.broadcast_arrays(anchors, windows)
    fail(
        (anchors < -1) | (anchors >= windows),
        lambda sample: (
            f"anchor must lie in the window, of shape {tuple(windows[sample].tolist())}, or be -1 for its "
            f"middle, not {anchors[sample].tolist()}"
        ),
    )
    return np.where(anchors < 0, windows // 2, anchors)
