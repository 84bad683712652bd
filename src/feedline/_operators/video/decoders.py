"""Videos that are in memory."""

from contextlib import closing
from typing import Any, Literal

import numpy as np

from feedline._codecs.video.clips import Clip, Clips, Look
from feedline._codecs.video.cursor import Cursor
from feedline._core.batch import Batch, Stored
from feedline._core.errors import DataError
from feedline._operators.common.file_bytes import as_bytes
from feedline._operators.video.sampling import MOST_FRAMES, PadMode, padded, require_positive
from feedline._schema.arguments import Column, RaggedColumn
from feedline._schema.context import Context
from feedline._schema.operator import Kind, operator

_MOST_IMAGES = 16  # a decoded video may hold this many times max_pixels


def _chosen(
    count: int, mode: PadMode, frames: Any, start: Any, end: Any, length: Any, stride: Any
) -> np.ndarray:
    if frames is not None:
        chosen = np.array(frames, np.int64)
        if (chosen < 0).any():
            raise ValueError(f"frames cannot be negative, as {chosen.min()} is")
        if mode == "none" and (chosen >= count).any():
            raise ValueError(f"frames has {chosen.max()}, but the video has only {count}; choose a pad_mode")
        return padded(chosen, count, mode)
    require_positive(stride=stride, sequence_length=length)
    start, stride = start or 0, stride or 1
    if not 0 <= start < count:
        raise ValueError(f"start_frame must be at least 0 and below the video's {count} frames, not {start}")
    if end is not None and not start < end <= count + MOST_FRAMES:
        raise ValueError(f"end_frame must lie after start_frame={start} and near the video, not at {end}")
    end = start + length * stride if length else end or count
    return padded(np.arange(start, min(end, count) if mode == "none" else end, stride), count, mode)


@operator("decoders.video", hints=("affine", "build_index"), work="decoding")
def video(
    context: Context,
    encoded: Stored,
    *,
    frames: RaggedColumn[tuple[int, ...]] | None = None,
    start_frame: Column[int] | None = None,
    end_frame: Column[int] | None = None,
    sequence_length: Column[int] | None = None,
    stride: Column[int] | None = None,
    pad_mode: PadMode = "constant",
    fill_value: tuple[int, ...] = (0,),
    adjust_orientation: bool = True,
) -> Batch:
    """Decodes the bytes of video files to FHWC: all frames, or those that the arguments choose.

    Args:
        frames: The numbers of the frames, in any order.
        start_frame: The first frame, in place of `frames`.
        end_frame: The frame before which to stop.
        sequence_length: The number of frames, in place of `end_frame`.
        stride: From one frame to the next.
        pad_mode: For frames past the end, as in `fn.experimental.readers.video`. "none" gives fewer.
        fill_value: One value, or one per channel.
        adjust_orientation: Turns and mirrors frames as the file's metadata says.
    """
    choice = frames, start_frame, end_frame, sequence_length, stride
    if frames is not None and any(each is not None for each in choice[1:]):
        raise ValueError("frames cannot go with start_frame, end_frame, sequence_length or stride")
    if end_frame is not None and sequence_length is not None:
        raise ValueError("give either end_frame or sequence_length, not both")
    encoded = as_bytes(encoded)
    look, limit = Look(False, adjust_orientation, fill_value), context.settings.max_pixels
    clips: list[Any] = [None] * len(encoded)

    def decode(sample: int) -> None:
        with closing(Cursor(encoded.sample(sample).tobytes(), None, limit)) as cursor:
            clips[sample] = clip_of(cursor, sample)

    def clip_of(cursor: Cursor, sample: int) -> Clip:
        index = cursor.index
        own = (each[sample] if isinstance(each, np.ndarray) else each for each in choice)
        numbers = _chosen(len(index), pad_mode, *own).tolist()
        if len(numbers) * index.summary.height * index.summary.width > _MOST_IMAGES * limit:
            raise DataError(
                f"its {len(numbers)} frames hold over {_MOST_IMAGES} times max_pixels={limit}; choose fewer, "
                "or use fn.experimental.inputs.video"
            )
        found = dict(cursor.read(set(numbers) - {-1} or {0}))
        return Clip([found.get(number) for number in numbers], next(iter(found.values())), look)

    context.map(decode)
    return Clips(clips)


@operator("experimental.inputs.video", hints=("affine", "bytes_per_sample_hint"), kind=Kind.FEED)
def video_input(
    *,
    sequence_length: int,
    last_sequence_policy: Literal["partial", "pad"] = "partial",
    blocking: bool = False,
    no_copy: bool = False,
    adjust_orientation: bool = True,
) -> None:
    """Decodes the videos that `Pipeline.feed_input` is given, one per call, in batches of consecutive clips.

    A video's last batch may be smaller, and its last clip is shorter or, with "pad", filled with zeros.
    `blocking` and `no_copy` are as for `fn.external_source`.
    """
