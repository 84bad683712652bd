"""What a sample looks like: an image, a strip of frames, a spectrogram, or a few words."""

import numpy as np
from PIL import Image

from feedline._core.enums import DALIImageType

SIDE = 224  # of a tile, in pixels
_FRAMES = 8  # of a clip or a volume, evenly spaced
_SEAM, _SEAM_COLOUR = 2, (90, 160, 255)
_SHORTEST_SOUND = 512
_LETTERS = 60  # of a text
_WINDOW, _DECIBELS = 512, 80
_BLACK, _FROM_YCBCR = (
    (16, 128, 128),
    np.array([(1.164,) * 3, (0, -0.392, 2.017), (1.596, -0.813, 0)]),
)  # BT.601
_HEAT = np.array([(0, 0, 20), (70, 15, 110), (185, 55, 90), (250, 140, 20), (252, 252, 190)])


def picture_layout(array: np.ndarray, layout: str) -> str:
    """The layout, guessed where there is none, if the sample is an image or a stack of them. Else ""."""
    if not array.size:
        return ""
    if layout:
        return layout if {"H", "W"} <= set(layout) <= set("FDHWC") and len(set(layout)) == len(layout) else ""
    if array.ndim == 2:
        return "HW" if min(array.shape) > 8 else ""
    if array.ndim not in (3, 4):
        return ""
    stack = "F" * (array.ndim - 3)
    return stack + "HWC" if array.shape[-1] <= 4 else stack + "CHW" if array.shape[-3] <= 4 else ""


def frames_of(array: np.ndarray, layout: str) -> np.ndarray:
    """A few frames or slices, as FHWC."""
    for name in "FDC":
        if name not in layout:
            array, layout = array[None], name + layout
    array = array.transpose([layout.index(name) for name in "FDHWC"])
    array = array[0] if len(array) == 1 else array[:, array.shape[1] // 2]
    return array[np.linspace(0, len(array) - 1, min(len(array), _FRAMES)).round().astype(int)]


def _as_bytes(values: np.ndarray) -> np.ndarray:
    """Values that look like 0 to 1 or 0 to 255 keep their meaning, and others are stretched."""
    if values.dtype == np.uint8:
        return values
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    if low >= -0.01 and high <= 1.01:
        low, high = 0, 1
    elif low >= -2 and 32 < high <= 257:
        low, high = 0, 255
    return ((values - low) * (255 / (high - low or 1))).round().clip(0, 255).astype(np.uint8)


def fitted_size(height: int, width: int) -> tuple[int, int]:
    """The width and height at which it fills a tile."""
    scale = SIDE / max(height, width)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def _as_rgb(pixels: np.ndarray, colours: DALIImageType) -> np.ndarray:
    if colours == DALIImageType.YCbCr:
        return (np.subtract(pixels, _BLACK) @ _FROM_YCBCR).round().clip(0, 255).astype(np.uint8)
    return pixels[..., ::-1] if colours == DALIImageType.BGR else pixels


def frame_pictures(frames: np.ndarray, colours: DALIImageType) -> list[Image.Image]:
    has_colour = frames.shape[3] >= 3
    pixels = _as_rgb(_as_bytes(frames[..., :3]), colours) if has_colour else _as_bytes(frames[..., 0])
    size = fitted_size(*frames.shape[1:3])
    # Small images keep their blocks, which say how small they are.
    method = Image.Resampling.NEAREST if size[0] >= frames.shape[2] else Image.Resampling.LANCZOS
    return [
        Image.fromarray(np.ascontiguousarray(frame)).convert("RGB").resize(size, method) for frame in pixels
    ]


def strip(pictures: list[Image.Image]) -> Image.Image:
    """Side by side, with a line between them that is not mistaken for a part of one."""
    line = np.full((pictures[0].height, _SEAM, 3), _SEAM_COLOUR, np.uint8)
    return Image.fromarray(np.hstack([part for each in pictures for part in (line, np.asarray(each))][1:]))


def _heat_map(levels: np.ndarray) -> Image.Image:
    """Low frequencies at the bottom."""
    levels = np.nan_to_num(levels[::-1].astype(np.float64), posinf=0, neginf=0)
    shades = (levels - levels.min()) / (np.ptp(levels) or 1) * (len(_HEAT) - 1)
    pixels = np.stack([np.interp(shades, range(len(_HEAT)), channel) for channel in _HEAT.T], axis=-1)
    return Image.fromarray(pixels.astype(np.uint8)).resize((2 * SIDE, SIDE // 2), Image.Resampling.BOX)


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power, power.max() * 10 ** (-_DECIBELS / 10) + 1e-30))


def sound_picture(array: np.ndarray, layout: str) -> Image.Image | None:
    """A spectrogram, of a waveform or of what already is one."""
    if layout in ("ft", "tf") and array.size:
        levels = array if layout == "ft" else array.T
        return _heat_map(_decibels(levels) if levels.min() >= 0 else levels)
    is_wave = array.ndim == 1 or (array.ndim == 2 and array.shape[1] <= 2)
    if not is_wave or not array.size or len(array) < _SHORTEST_SOUND or array.dtype.kind in "ub":
        return None
    starts = np.linspace(0, len(array) - _WINDOW, 2 * SIDE).astype(int)
    windows = array.reshape(len(array), -1)[starts[:, None] + np.arange(_WINDOW)].mean(axis=2)
    return _heat_map(_decibels(np.abs(np.fft.rfft(np.nan_to_num(windows) * np.hanning(_WINDOW))).T ** 2))


def in_words(array: np.ndarray) -> str:
    if array.dtype == np.uint8 and array.ndim == 1 and array.size > 4:  # fewer bytes may well be a colour
        text = array.tobytes().decode(errors="surrogateescape")
        if text.isprintable():
            return f'"{text[:_LETTERS]}{"..." * (len(text) > _LETTERS)}"'
    if array.size > 8:
        return f"{array.dtype} {' x '.join(map(str, array.shape))}"
    return ", ".join(
        f"{each:.6g}" if isinstance(each, float) else str(each) for each in array.ravel().tolist()
    )
