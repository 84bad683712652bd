"""The sizes and anchors of filters' windows."""

import numpy as np

from feedline._operators.common.checks import fail

LARGEST_WINDOW = 8191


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
