"""Which frames make a clip."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

PadMode = Literal["none", "constant", "edge", "repeat", "reflect_1001", "symmetric", "reflect_101", "reflect"]
Placement = Literal["even", "random"]
MOST_FRAMES = 1 << 20  # of one clip


def padded(frames: np.ndarray, count: int, mode: PadMode) -> np.ndarray:
    """Brings numbers from `count` on into the video, or makes them -1 for a constant frame."""
    if mode in ("none", "constant"):
        return np.where(frames < count, frames, -1)
    if mode in ("edge", "repeat") or count == 1:
        return np.minimum(frames, count - 1)
    repeats_edge = mode in ("reflect_1001", "symmetric")
    period = 2 * count - 2 * (not repeats_edge)
    return np.minimum(frames % period, period - repeats_edge - frames % period)


def require_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not 0 < value <= MOST_FRAMES:
            raise ValueError(f"{name} must be above 0 and at most {MOST_FRAMES}, not {value}")


@dataclass(frozen=True)
class Sampling:
    """Cuts clips from a video of `count` frames."""

    length: int
    stride: int
    step: int
    span: int  # the frames that a clip needs if it is not to be padded
    pad_mode: PadMode
    pads_one: bool  # only the first incomplete clip counts
    clips_per_video: int | None
    placement: Placement
    spread: Literal["segments", "uniform"] | None  # of a clip's frames over the whole video

    def __post_init__(self) -> None:
        require_positive(
            sequence_length=self.length, stride=self.stride, clips_per_video=self.clips_per_video
        )
        if self.is_random and not (self.spread == "segments" or (self.clips_per_video and not self.spread)):
            raise ValueError("clip_sampling='random' goes with clips_per_video or segment_sampling")

    @property
    def is_random(self) -> bool:
        return self.placement == "random"

    def clips(self, count: int) -> int:
        if not count or not (self.spread or self.pad_mode != "none" or count >= self.span):
            return 0
        if self.spread or self.clips_per_video:
            return self.clips_per_video or 1
        whole = max(0, (count - self.span) // self.step + 1)
        started = math.ceil(count / self.step)
        return whole if self.pad_mode == "none" else min(started, whole + 1) if self.pads_one else started

    def frames(self, count: int, clip: int, draws: np.ndarray | None) -> np.ndarray:
        """`draws` holds a random number for each frame, if any are needed."""
        steps, clips = np.arange(self.length), self.clips_per_video or 1
        if self.spread == "uniform":
            return (np.linspace(0, count - 1, self.length) + 0.5).astype(np.int64)
        if self.spread == "segments":
            places = steps + ((clip + 0.5) / clips if draws is None else draws)
            return np.minimum((places * count / self.length).astype(np.int64), count - 1)
        room = max(0, count - self.span)
        if draws is not None:
            start = int(draws[0] * (room + 1))
        elif self.clips_per_video:
            start = round(room * clip / (clips - 1)) if clips > 1 else room // 2
        else:
            start = clip * self.step
        return padded(start + steps * self.stride, count, self.pad_mode)
