"""The three video readers, which share most of their arguments."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np

from feedline._codecs.video.clips import Look
from feedline._core.batch import Batch
from feedline._core.enums import DALIImageType
from feedline._operators.geometry.resize import resize
from feedline._operators.video.listing import Bounds, list_videos
from feedline._operators.video.sampling import PadMode, Placement, Sampling, require_positive
from feedline._operators.video.table import ClipTable, Extras
from feedline._schema.context import Context
from feedline._schema.operator import reader
from feedline._schema.table import Blocks
from feedline._tape.convert import convert

_HINTS = ("additional_decode_surfaces", "skip_vfr_check")
_RUN = 8  # neighbouring clips that a shuffle with `initial_fill` keeps near one another


def _frame_numbers(value: Any) -> Any:
    choice = value if isinstance(value, str) else "scalar" if value else "none"
    if choice not in ("none", "scalar", "sequence"):
        raise ValueError(
            f"enable_frame_num must be 'none', 'scalar', 'sequence', True or False, not {value!r}"
        )
    return choice


def _extras(given: Mapping[str, Any]) -> Extras:
    return Extras(
        given["labels"] is not None or bool(given["file_root"] or given["file_list"]),
        _frame_numbers(given["enable_frame_num"]),
        given["enable_timestamps"],
        given["audio_sample_rate"] if given["enable_audio"] else None,
    )


def _outputs(given: Mapping[str, Any]) -> int:
    extras = _extras(given)
    return 1 + extras.labels + (extras.frame_numbers != "none") + extras.timestamps + given["enable_audio"]


def _table(
    bounds: Bounds,
    pad_mode: PadMode,
    fill: tuple[int, ...],
    is_uniform: bool,
    is_experimental: bool,
    *,
    sequence_length: int,
    filenames: tuple[str, ...] | None = None,
    labels: tuple[int, ...] | None = None,
    file_root: str | None = None,
    file_list: str | None = None,
    step: int = -1,
    stride: int = 1,
    image_type: DALIImageType = DALIImageType.RGB,
    enable_frame_num: Any = "none",
    enable_timestamps: bool = False,
    initial_fill: int | None = None,
    adjust_orientation: bool = True,
    clips_per_video: int | None = None,
    clip_sampling: Placement = "even",
    segment_sampling: bool = False,
    frame_rate: float | None = None,
    enable_audio: bool = False,
    audio_sample_rate: int = 16000,
    index_cache: str | None = None,
) -> ClipTable:
    extras = _extras(locals())
    require_positive(frame_rate=frame_rate, audio_sample_rate=audio_sample_rate)
    if image_type not in (DALIImageType.RGB, DALIImageType.YCbCr):
        raise ValueError(f"image_type must be RGB or YCbCr, not {image_type.name}")
    if is_uniform and (segment_sampling or clips_per_video):
        raise ValueError("uniform_sample gives one clip per video; drop segment_sampling and clips_per_video")
    if step > 0 and (segment_sampling or clips_per_video):
        raise ValueError("clips_per_video and segment_sampling place the clips themselves; drop step")
    if segment_sampling and stride != 1:
        raise ValueError("segment_sampling spaces the frames itself; drop stride")
    reach = sequence_length * stride
    sampling = Sampling(
        sequence_length,
        stride,
        step if step > 0 else reach,
        reach if is_experimental and not clips_per_video else reach - stride + 1,
        pad_mode,
        is_experimental,
        clips_per_video,
        clip_sampling,
        "uniform" if is_uniform else "segments" if segment_sampling else None,
    )
    look = Look(image_type == DALIImageType.YCbCr, adjust_orientation, fill)
    entries = list_videos(filenames, labels, file_root, file_list)
    table = ClipTable(entries, bounds, sampling, frame_rate, look, extras, index_cache)
    if initial_fill and initial_fill > 0 and not (sampling.spread or clips_per_video):
        table.blocks = Blocks(_RUN, initial_fill)
    return table


def _passing_on_to(*others: Callable[..., Any]) -> Callable[[Any], Any]:
    """Shows the keyword arguments of `others` in place of a function's `**`."""

    def widen(function: Any) -> Any:
        parameters: dict[str, inspect.Parameter] = {}
        for each in (*others, function):
            for name, parameter in inspect.signature(each).parameters.items():
                if parameter.kind is parameter.KEYWORD_ONLY and name != "save_attrs":
                    parameters[name] = parameter
        function.__signature__ = inspect.Signature(list(parameters.values()))
        return function

    return widen


@reader("experimental.readers.video", outputs=_outputs, work="decoding")
@_passing_on_to(_table)
def experimental_video(
    *,
    file_list_format: Literal["frames", "timestamps"] = "timestamps",
    file_list_rounding: Literal[
        "start_down_end_up", "start_up_end_down", "all_up", "all_down"
    ] = "start_down_end_up",
    file_list_include_end: bool = True,
    pad_mode: PadMode = "none",
    fill_value: tuple[int, ...] = (0,),
    uniform_sample: bool = False,
    adjust_orientation: bool = False,
    **common: Any,
) -> ClipTable:
    """Reads clips as `fn.readers.video` does, with more ways to pad them. A clip needs all of its last stride.

    Args:
        file_list_format: The unit of a list's start and end.
        file_list_rounding: Which way each goes when it falls between frames.
        file_list_include_end: Either way the frame at the end is left out, as DALI does.
        pad_mode: Keeps one incomplete clip: "constant" adds `fill_value`, "edge" repeats the last frame, and
            "symmetric" and "reflect" play backwards, with and without it.
        fill_value: One value, or one per channel.
        uniform_sample: One clip per video, spread evenly from its first frame to its last.
        adjust_orientation: Turns and mirrors frames as the file's metadata says. Off by default here alone.
    """
    start_up = file_list_rounding in ("start_up_end_down", "all_up")
    end_up = file_list_rounding in ("start_down_end_up", "all_up")
    bounds = Bounds(file_list_format == "frames", start_up, end_up)
    return _table(
        bounds, pad_mode, fill_value, uniform_sample, True, adjust_orientation=adjust_orientation, **common
    )


@reader("readers.video", outputs=_outputs, hints=_HINTS, work="decoding")
@_passing_on_to(_table)
def video(
    *,
    file_list_frame_num: bool = False,
    file_list_include_preceding_frame: bool = False,
    pad_sequences: bool = False,
    dtype: np.dtype | None = None,
    normalized: bool = False,
    channels: int = 3,
    **common: Any,
) -> ClipTable:
    """Reads clips from video files, as FHWC. Labels, frame numbers, timestamps and audio follow, if asked for.

    Args:
        sequence_length: The frames in a clip.
        filenames: The videos. There are no labels unless `labels` is given; an empty list numbers the files.
        file_root: A folder with a subfolder of videos for each class.
        file_list: A text file with lines of `file label [start [end]]`, in seconds. Negative ones count back.
        step: From one clip's first frame to the next one's; by default `sequence_length * stride`.
        stride: From one frame of a clip to the next.
        image_type: `RGB` or `YCbCr`.
        enable_frame_num: "scalar" or True gives the first frame's number, "sequence" each one's. Padding is -1.
        enable_timestamps: Gives each frame's time in seconds. Padding is -1.
        initial_fill: Makes a shuffle mix this many runs of 8 neighbouring clips at a time, which is faster.
        adjust_orientation: Turns and mirrors frames as the file's metadata says.
        clips_per_video: This many clips of each video in an epoch, in place of one at every `step`.
        clip_sampling: Whether those clips, or the frames within segments, lie evenly or at random.
        segment_sampling: Splits the video into `sequence_length` segments, and takes a frame of each.
        frame_rate: Drops or repeats frames to reach this rate, at which `step` and `stride` then count.
        enable_audio: Gives the clip's sound as mono float32, at `audio_sample_rate`.
        index_cache: A file in which to keep the videos' lengths for the next start.
        file_list_frame_num: Whether a list's start and end are frame numbers.
        file_list_include_preceding_frame: Rounds a list's times outwards rather than inwards.
        pad_sequences: Keeps incomplete clips, filled with zeros.
        dtype: `UINT8` or `FLOAT`.
        normalized: Whether floats go from 0 to 1.
        channels: Must be 3.
    """
    if channels != 3:
        raise ValueError(f"channels must be 3, not {channels}; use fn.color_space_conversion for grey")
    if dtype is not None and dtype not in (np.uint8, np.float32):
        raise ValueError(f"dtype must be UINT8 or FLOAT, not {dtype}")
    if normalized and dtype != np.float32:
        raise ValueError("normalized=True needs dtype=types.FLOAT")
    outwards = file_list_include_preceding_frame and not file_list_frame_num
    bounds = Bounds(file_list_frame_num, not outwards, outwards)
    table = _table(bounds, "constant" if pad_sequences else "none", (0,), False, False, **common)
    if dtype == np.float32:
        table.finish = lambda _, clips: convert(clips, dtype=dtype, scale=1 / 255 if normalized else 1.0)
    return table


@reader(
    "readers.video_resize",
    outputs=_outputs,
    hints=(*_HINTS, "minibatch_size", "temp_buffer_hint"),
    work="decoding",
)
@_passing_on_to(resize, video)
def video_resize(**arguments: Any) -> ClipTable:
    """Does `fn.readers.video` and `fn.resize`, and takes the arguments of both."""
    own = inspect.signature(video).parameters
    table = video(**{name: value for name, value in arguments.items() if name in own})
    sizes, to_float = {name: value for name, value in arguments.items() if name not in own}, table.finish

    def finish(context: Context, clips: Batch, **columns: Any) -> Batch:
        resized: Any = resize(context, clips, dtype=arguments.get("dtype"), **sizes, **columns)
        return to_float(context, resized) if to_float else resized

    table.finish = finish
    return table
