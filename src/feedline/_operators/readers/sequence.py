import numpy as np

from feedline._codecs import images
from feedline._core.batch import Ragged, Stored
from feedline._core.enums import DALIImageType
from feedline._core.errors import DataError, SampleErrors
from feedline._formats.listing import IMAGE_FILTERS, from_paths
from feedline._operators.readers.array_listing import folders_of_files
from feedline._operators.readers.file_table import Files
from feedline._schema.context import Context
from feedline._schema.operator import reader
from feedline._schema.table import Table


class Sequences(Table):
    def __init__(self, frames: Files, firsts: np.ndarray, offsets: range, image_type: DALIImageType) -> None:
        self._frames, self._firsts, self._offsets, self._image_type = frames, firsts, offsets, image_type

    def __len__(self) -> int:
        return len(self._firsts)

    def source(self, position: int) -> str:
        return self._frames.source(int(self._firsts[position]))

    def read(self, context: Context, positions: np.ndarray) -> tuple[Stored]:
        firsts = self._firsts[positions]
        encoded = [self._contents(context, firsts + offset) for offset in self._offsets]
        clips = [np.empty(0)] * len(positions)

        def decode(sample: int) -> None:
            for number, offset in enumerate(self._offsets):
                try:
                    frame = images.decode(
                        encoded[number].sample(sample),
                        output_type=self._image_type,
                        dtype=np.dtype(np.uint8),
                        adjust_orientation=True,
                        max_pixels=context.settings.max_pixels,
                    )
                    if not number:
                        clips[sample] = np.empty((len(encoded), *frame.shape), np.uint8)
                    if frame.shape != (first := clips[sample].shape[1:]):
                        raise DataError(f"its shape is {frame.shape}, but the sequence starts with {first}")
                except DataError as error:
                    raise DataError(error.cause, self._frames.source(int(firsts[sample] + offset))) from None
                clips[sample][number] = frame

        context.map(decode)
        return (Ragged(clips, "FHWC"),)

    def _contents(self, context: Context, frames: np.ndarray) -> Stored:
        try:
            return self._frames.contents(context, frames)
        except SampleErrors as failed:
            for sample, error in failed.errors.items():
                if isinstance(error, DataError):
                    error.source = self._frames.source(int(frames[sample]))
            raise


@reader("readers.sequence")
def sequence(
    *,
    file_root: str,
    sequence_length: int,
    step: int = 1,
    stride: int = 1,
    image_type: DALIImageType = DALIImageType.RGB,
) -> Sequences:
    """Reads and decodes sequences of frames, as FHWC. Each folder in `file_root` holds the frames of one video.

    Frames are sorted by name. A sequence takes every `stride`-th, and the next one starts `step` frames later.
    Only whole sequences count.
    """
    for name, value in (("sequence_length", sequence_length), ("step", step), ("stride", stride)):
        if value < 1:
            raise ValueError(f"{name} must be at least 1, not {value}")
    videos = folders_of_files(file_root, IMAGE_FILTERS, case_sensitive=False)
    del videos[""]
    offsets, names, firsts = range(0, sequence_length * stride, stride), list[str](), list[int]()
    for frames in videos.values():
        firsts += range(len(names), len(names) + len(frames) - offsets[-1], step)
        names += frames
    if not firsts:
        raise DataError(f"no folder in it has the {offsets[-1] + 1} images that a sequence spans", file_root)
    return Sequences(Files(from_paths(names, root=file_root)), np.array(firsts), offsets, image_type)
