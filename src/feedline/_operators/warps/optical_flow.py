"""Dense optical flow, by iterated Lucas-Kanade steps from coarse to fine."""

import itertools

import numpy as np

from feedline._core.batch import Sample
from feedline._core.enums import DALIImageType
from feedline._schema.operator import operator

_GREY = {
    DALIImageType.RGB: (0.299, 0.587, 0.114),
    DALIImageType.BGR: (0.114, 0.587, 0.299),
    DALIImageType.GRAY: (1.0,),
}
_GRIDS = (1, 2, 4, 8)
_SMALLEST_LEVEL = 12  # pixels along the shorter side
_RADIUS = 3  # of the box whose square is the window
_DAMPING = 0.5  # in squared grey levels per pixel; it holds the flow still where there is no texture


@operator("optical_flow")
def optical_flow(
    frame_seq: Sample,
    hints: Sample | None = None,
    *,
    output_grid: int = 4,
    preset: float = 0.0,
    image_type: DALIImageType = DALIImageType.RGB,
    enable_temporal_hints: bool = False,
    enable_external_hints: bool = False,
    hint_grid: int = 4,
) -> Sample:
    """Estimates how far things move, as `(x, y)` in the input's pixels, from each frame to the next.

    This is a software method, pyramidal Lucas-Kanade on the CPU. Its vectors are not those of NVIDIA's hardware.

    Args:
        output_grid: The side of the block of pixels that shares one vector: 1, 2, 4 or 8.
        preset: From 0 for the best quality to 1 for the best speed.
        image_type: `RGB`, `BGR` or `GRAY`.
        enable_temporal_hints: Whether to start from the flow of the frame before.
        enable_external_hints: Whether to start from the second input, a flow for each pair of frames.
        hint_grid: The side of the block of pixels that shares one of those hints.
    """
    video = frame_seq.data
    if output_grid not in _GRIDS or hint_grid not in _GRIDS:
        raise ValueError(
            f"output_grid and hint_grid must be among {_GRIDS}, not {output_grid} and {hint_grid}"
        )
    if not 0 <= preset <= 1:
        raise ValueError(f"preset must be from 0 to 1, not {preset}")
    if image_type not in _GREY:
        raise ValueError(f"image_type must be RGB, BGR or GRAY, not {image_type.name}")
    if video.dtype != np.uint8:
        raise TypeError(f"the input must be of uint8, not {video.dtype}")
    weights = np.array(_GREY[image_type], np.float32)
    if (
        frame_seq.layout not in ("", "FHWC")
        or video.shape[3:] != weights.shape
        or len(video) < 2
        or not video.size
    ):
        raise ValueError(f"the input must be 2 or more {image_type.name} frames, as FHWC, not {video.shape}")
    if enable_external_hints != (hints is not None):
        raise ValueError("enable_external_hints and the second input go together")
    count, height, width = video.shape[:3]
    blocks = (-(-height // hint_grid), -(-width // hint_grid), 2)
    if hints is not None and (hints.data.shape[1:] != blocks or len(hints.data) < count - 1):
        raise ValueError(f"the hints must have the shape {(count - 1, *blocks)}, not {hints.data.shape}")

    flows, guess = [], np.zeros((2, height, width), np.float32)
    for index, pair in enumerate(itertools.pairwise(_pyramid(frame @ weights) for frame in video)):
        if hints is not None:
            guess = _grown(
                np.moveaxis(hints.data[index], 2, 0).astype(np.float32), hint_grid, (height, width)
            )
        flow = _flow(*pair, guess, steps=round(5 - 3 * preset))
        flows.append(np.moveaxis(_shrunk(flow, output_grid), 0, 2))
        if enable_temporal_hints:
            guess = flow
    return Sample(np.array(flows, order="C"), "FHWC")


def _shrunk(planes: np.ndarray, factor: int) -> np.ndarray:
    """The means of blocks along the last two axes."""
    margins = [(0, 0)] * (planes.ndim - 2) + [(0, -extent % factor) for extent in planes.shape[-2:]]
    planes = np.pad(planes, margins, "edge")
    blocks = [planes[..., y::factor, x::factor] for y in range(factor) for x in range(factor)]
    return sum(blocks[1:], blocks[0]) / len(blocks)


def _grown(flow: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    return flow.repeat(factor, axis=1).repeat(factor, axis=2)[:, : shape[0], : shape[1]]


def _blurred(planes: np.ndarray, radius: int) -> np.ndarray:
    """The means of squares along the last two axes."""
    height, width = planes.shape[-2:]
    planes = np.pad(planes, [(0, 0)] * (planes.ndim - 2) + [(radius, radius)] * 2, "edge")
    rows = sum((planes[..., y : y + height, :] for y in range(1, 2 * radius + 1)), planes[..., :height, :])
    total = sum((rows[..., x : x + width] for x in range(1, 2 * radius + 1)), rows[..., :width])
    return total / (2 * radius + 1) ** 2


def _pyramid(image: np.ndarray) -> list[np.ndarray]:
    levels = [_blurred(image, 1)]
    while min(levels[-1].shape) >= 2 * _SMALLEST_LEVEL:
        levels.append(_blurred(_shrunk(levels[-1], 2), 1))
    return levels


def _moved(image: np.ndarray, flow: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The image's values where the flow leads, and whether that is inside it."""
    height, width = image.shape
    x, y = (
        flow[0] + np.arange(width, dtype=np.float32),
        flow[1] + np.arange(height, dtype=np.float32)[:, None],
    )
    across, down = np.fmin(np.fmax(x, 0), width - 1), np.fmin(np.fmax(y, 0), height - 1)
    is_inside, left, top = (across == x) & (down == y), np.floor(across), np.floor(down)
    pixels, places = (
        np.pad(image, (0, 1), "edge").ravel(),
        top.astype(np.intp) * (width + 1) + left.astype(np.intp),
    )
    a, b, c, d = (pixels[offset:].take(places) for offset in (0, 1, width + 1, width + 2))
    upper, lower = a + (b - a) * (across - left), c + (d - c) * (across - left)
    return upper + (lower - upper) * (down - top), is_inside


def _flow(first: list[np.ndarray], second: list[np.ndarray], guess: np.ndarray, steps: int) -> np.ndarray:
    flow = guess
    for _ in first[1:]:
        flow = _shrunk(flow, 2) / 2
    for before, after in zip(first[::-1], second[::-1], strict=True):
        if flow.shape[1:] != before.shape:
            flow = _grown(flow, 2, before.shape) * 2
        edged = np.pad(before, 1, "edge")
        slopes = np.stack([edged[1:-1, 2:] - edged[1:-1, :-2], edged[2:, 1:-1] - edged[:-2, 1:-1]]) / 2
        for _ in range(steps):
            flow = _step(before, after, slopes, _blurred(flow, 1))
    return flow


def _step(before: np.ndarray, after: np.ndarray, slopes: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """For each window, the one vector that best explains it, with each pixel linearised about its own flow."""
    moved, is_inside = _moved(after, flow)
    dx, dy = slopes * is_inside
    change = dx * flow[0] + dy * flow[1] + before - moved
    products = np.stack([dx * dx, dx * dy, dy * dy, dx * change, dy * change])
    xx, xy, yy, bx, by = _blurred(_blurred(products, _RADIUS), _RADIUS)
    xx, yy, bx, by = xx + _DAMPING, yy + _DAMPING, bx + _DAMPING * flow[0], by + _DAMPING * flow[1]
    return np.stack([yy * bx - xy * by, xx * by - xy * bx]) / (xx * yy - xy * xy)
