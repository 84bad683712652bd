"""Decoded frames as a deferred batch: colours are converted last, and only within the window that is kept."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from feedline._core.batch import Batch, Strided
from feedline._core.errors import DataError
from feedline._core.memory import address_of, allocate
from feedline._core.once import once
from feedline._kernels import frames as kernels
from feedline._tape.copy import copy
from feedline._tape.deferred import Deferred
from feedline._tape.tape import Tape

_BT601 = (0.299, 0.114)
# The shares of red and blue in luma, by FFmpeg's number for the matrix.
_SHARES = {1: (0.2126, 0.0722), 4: (0.30, 0.11), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}
_SHARES |= dict.fromkeys((2, 5, 6), _BT601)
_FULL_RANGE = 2
_own = threading.local()


def _from_rgb(red: float, blue: float, is_full: bool) -> np.ndarray:
    luma, matrix = np.array([red, 1 - red - blue, blue]), np.eye(4)
    matrix[:3, :3] = luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)
    matrix[:3] *= 1 if is_full else np.array([[219], [224], [224]]) / 255
    matrix[:3, 3] = 0 if is_full else 16, 128, 128
    return matrix


@once
def _matrix(shares: tuple[float, float] | None, is_full: bool, to_ycbcr: bool) -> np.ndarray:
    matrix = np.linalg.inv(_from_rgb(*shares, is_full)) if shares else np.eye(4)
    return kernels.in_fixed_point(_from_rgb(*_BT601, False) @ matrix if to_ycbcr else matrix)


class _Orientation(NamedTuple):
    transposes: bool = False
    row_step: int = 1  # after transposing
    column_step: int = 1

    @classmethod
    def of(cls, frame: Any) -> "_Orientation":
        """The nearest of the eight to the display matrix, which takes (x, y) to (ax + cy, bx + dy)."""
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
            return cls()
        a, b, _, c, d = np.frombuffer(matrix, np.int32, 5).tolist()
        transposes = abs(b) + abs(c) > abs(a) + abs(d)
        return cls(transposes, *(-1 if each < 0 else 1 for each in ((b, c) if transposes else (d, a))))

    def apply(self, plane: np.ndarray) -> np.ndarray:
        return (plane.T if self.transposes else plane)[:: self.row_step, :: self.column_step]


def _in_rgb(frame: Any, height: int, width: int) -> np.ndarray:
    import av

    if not hasattr(_own, "reformatter"):
        _own.reformatter = av.video.reformatter.VideoReformatter()
    try:
        return _own.reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray()
    except av.FFmpegError as error:
        form = f"{frame.format.name} with matrix {int(frame.colorspace)}"
        raise DataError(f"its colours cannot be converted from {form} ({error.strerror})") from None


@dataclass(frozen=True)
class Look:
    """How frames are to come out."""

    to_ycbcr: bool = False
    upright: bool = False
    fill: tuple[int, ...] = (0,)

    def __post_init__(self) -> None:
        if len(self.fill) not in (1, 3) or not all(0 <= value <= 255 for value in self.fill):
            raise ValueError(f"fill_value must be one or three values from 0 to 255, not {list(self.fill)}")


class Clip:
    """PyAV's frames as the kernel reads them. None stands for padding, and all get the size of `model`."""

    def __init__(self, frames: Sequence[Any], model: Any, look: Look) -> None:
        self._size, self._look, self._owners = (model.height, model.width), look, list(frames)
        self._orientation = _Orientation.of(model) if look.upright else _Orientation()
        self._is_as_stored = self._orientation == _Orientation()
        self.shape = (len(frames), *self._size[:: -1 if self._orientation.transposes else 1], 3)
        rows = {key: self._row(frame) for key, frame in {id(frame): frame for frame in frames}.items()}
        self.rows = np.array([rows[id(frame)] for frame in frames], np.int64).reshape(-1, kernels.FIELDS)

    def array(self) -> np.ndarray:
        """Converts it now, on this thread."""
        count, height, width, _ = self.shape
        pitch = -(-width // kernels.LANES) * kernels.LANES
        planes = np.empty((count, 3, height, pitch), np.uint8)
        target, window = (address_of(planes), 3 * height * pitch, pitch), (count, 0, 0, height, pitch)
        kernels.converter(False).without_gil(*target, address_of(self.rows), *window)
        return planes.transpose(0, 2, 3, 1)[:, :, :width]

    def _row(self, frame: Any) -> tuple[int, ...]:
        if frame is None:
            rows = [self._plane(np.full(self.shape[2], value)) for value in (self._look.fill * 3)[:3]]
            return *rows, 0, 0, 0, address_of(_matrix(None, False, False))
        (height, width), name, shares = self._size, frame.format.name, _SHARES.get(frame.colorspace)
        if name in ("yuv420p", "yuvj420p") and shares and (frame.height, frame.width) == self._size:
            planes, is_full = frame.planes, name == "yuvj420p" or frame.color_range == _FULL_RANGE
            pitches = [plane.line_size for plane in planes]
            if not ((height | width) & 1 or frame.interlaced_frame) and pitches[1] == pitches[2] > 0:
                matrix = address_of(_matrix(shares, is_full, self._look.to_ycbcr))
                if self._is_as_stored and pitches[0] >= -(-width // kernels.LANES) * kernels.LANES:
                    return *[plane.buffer_ptr for plane in planes], *pitches[:2], 1, matrix
                arrays = [
                    np.frombuffer(each, np.uint8).reshape(each.height, -1)[:, : each.width] for each in planes
                ]
                return *map(self._turned, arrays), self.shape[2], self.shape[2] // 2, 1, matrix
        rgb = _in_rgb(frame, height, width)
        matrix = address_of(_matrix(None, False, self._look.to_ycbcr))
        return *map(self._turned, rgb.transpose(2, 0, 1)), self.shape[2], self.shape[2], 0, matrix

    def _turned(self, plane: np.ndarray) -> int:
        return self._plane(self._orientation.apply(plane))

    def _plane(self, values: np.ndarray) -> int:
        self._owners.append(plane := allocate(values.size))
        plane.reshape(values.shape)[:] = values
        return address_of(plane)


class Clips(Deferred):
    dtype, layout = np.dtype(np.uint8), "FHWC"

    def __init__(self, clips: Sequence[Clip]) -> None:
        self._clips = clips
        self.shapes = np.array([clip.shape for clip in clips], np.int64).reshape(-1, 4)
        self._starts = np.zeros_like(self.shapes)

    def _crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        cropped = self.with_layout(self.layout)
        cropped._starts, cropped.shapes = self._starts + starts, shapes.copy()
        return cropped

    def _rows(self, tape: Tape) -> np.ndarray:
        tape.keep(self._clips)
        firsts = self._starts[:, 0] * 8 * kernels.FIELDS
        return np.array([address_of(clip.rows) for clip in self._clips]) + firsts

    def _place(self, tape: Tape) -> Strided:
        (_, top, left, channel), (count, height, width, _) = self._starts.T, self.shapes.T
        margin = left % kernels.LANES
        pitch = (margin + width + kernels.LANES - 1) & -kernels.LANES
        target, plane = tape.scratch(3 * (count * height * pitch).max()), height * pitch
        window = count, top, left - margin, height, pitch
        tape.add(kernels.converter(False), target, 3 * plane, pitch, self._rows(tape), *window)
        strides = np.stack([3 * plane, pitch, np.ones_like(pitch), plane], axis=1)
        return Strided(
            target + margin + channel * plane, self.shapes, strides, self.dtype, self.layout, None, True
        )

    def _write(self, tape: Tape, target: Strided) -> None:
        (_, top, left, _), (count, height, width, channels) = self._starts.T, self.shapes.T
        suits = (channels == 3) & (width >= kernels.LANES) & ((left | width) & 1 == 0)
        if suits.all() and (target.strides[:, 2:] == (3, 1)).all():
            pitches, window = target.strides[:, :2], (count, top, left, height, width)
            tape.add(kernels.converter(True), target.addresses, pitches, self._rows(tape), *window)
        else:
            copy(tape, self._place(tape), target)
