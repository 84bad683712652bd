"""Encoded images as a deferred batch of pixels: by our own JPEG decoder where it can, else by a library."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from feedline._codecs import images
from feedline._codecs.jpeg import decoder, job
from feedline._codecs.jpeg.store import IndexStore
from feedline._codecs.stills.jpeg import peculiarity
from feedline._codecs.stills.orientation import IS_FLIPPED
from feedline._core.batch import Batch, Stored, Strided
from feedline._core.enums import DALIImageType
from feedline._core.errors import DataError, SampleErrors
from feedline._operators.common.file_bytes import as_bytes
from feedline._schema.context import Context
from feedline._tape.branches import narrow
from feedline._tape.copy import copy
from feedline._tape.deferred import Coarser, Deferred
from feedline._tape.tables import row_addresses
from feedline._tape.tape import Tape

_OUTPUTS = {
    DALIImageType.RGB: job.RGB,
    DALIImageType.BGR: job.BGR,
    DALIImageType.GRAY: job.GREY,
    DALIImageType.ANY_DATA: job.OWN,
}


@dataclass(frozen=True, slots=True)
class _Request:
    context: Context
    encoded: Stored
    output_type: DALIImageType
    dtype: np.dtype
    adjust_orientation: bool
    hardware_share: float
    max_pixels: int

    def shapes(self, samples: list[int]) -> list[tuple[int, int, int]]:
        shapes, errors = [], {}
        for sample in samples:
            try:
                info = images.probe(self.encoded.sample(sample), max_pixels=self.max_pixels)
                shapes.append(images.output_shape(info, self.output_type, self.adjust_orientation))
            except DataError as error:
                errors[sample] = error
        if errors:
            raise SampleErrors(errors)
        return shapes

    def by_library(self, sample: int) -> np.ndarray:
        data = self.encoded.sample(sample)
        pixels = images.decode(
            data,
            output_type=self.output_type,
            dtype=self.dtype,
            adjust_orientation=self.adjust_orientation,
            max_pixels=self.max_pixels,
        )
        if data[:3].tobytes() == b"\xff\xd8\xff":
            self.context.shared.count("jpeg_library")
            self.context.shared.count(f"jpeg_library: {self._why_library(data)}")
        else:
            self.context.shared.count("other_images")
        return pixels

    def _why_library(self, data: np.ndarray) -> str:
        if self.context.settings.jpeg_decoder == "library":
            return "asked for by jpeg_decoder"
        if self.dtype != np.uint8:
            return "dtype other than UINT8"
        if self.output_type not in _OUTPUTS:
            return f"output_type {self.output_type.name}"
        return peculiarity(np.ascontiguousarray(data).data) or "damaged or unusual"

    def index(self) -> IndexStore:
        settings, data_set = self.context.settings, self.context.data_set
        path = settings.jpeg_index_file
        name = data_set if settings.jpeg_index_shared else ""
        return self.context.shared.resource(
            (IndexStore, "" if path else data_set),
            lambda: IndexStore.for_pipeline(settings.jpeg_index_budget, path, name),
        )


def _cut(pixels: np.ndarray, start: np.ndarray, shape: np.ndarray) -> np.ndarray:
    return pixels[tuple(map(slice, start, start + shape))]


class _ByLibrary(Deferred):
    def __init__(self, request: _Request, starts: np.ndarray, shapes: np.ndarray) -> None:
        self.request, self.starts, self.shapes = request, starts, shapes
        self.dtype, self.layout = request.dtype, "HWC"

    def _crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        return _ByLibrary(self.request, self.starts + starts, shapes).with_layout(self.layout)

    def _write(self, tape: Tape, target: Strided) -> None:
        def decode_one(sample: int, out: np.ndarray) -> None:
            out[...] = _cut(self.request.by_library(sample), self.starts[sample], self.shapes[sample])

        tape.add_python(decode_one, target)


class Decoded(Deferred):
    """A window of each image, after it has been shrunk by 2**shrink."""

    def __init__(
        self,
        request: _Request,
        jobs: np.ndarray,
        starts: np.ndarray,
        shapes: np.ndarray,
        shrink: np.ndarray | None = None,
    ) -> None:
        self.request, self.jobs, self.starts, self.shapes, self.shrink = request, jobs, starts, shapes, shrink
        self.dtype, self.layout = request.dtype, "HWC"

    def _crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        cropped = Decoded(self.request, self.jobs, self.starts + starts, shapes, self.shrink)
        cropped.layout = self.layout
        return cropped

    def take(self, indices: np.ndarray) -> Decoded:
        """Some of the samples, at full scale."""
        request = replace(self.request, encoded=narrow(self.request.encoded, indices))
        taken = Decoded(request, self.jobs[indices], self.starts[indices], self.shapes[indices])
        taken.layout, taken.operator = self.layout, self.operator
        return taken

    def check(self, tape: Tape) -> np.ndarray:
        """Adds a step that makes no pixels. Once that has run, the result says which files are flawless."""
        jobs, store, is_flawless = self.jobs.copy(), self.request.index(), np.ones(len(self), bool)
        jobs["shape"][:, :2] = 0
        work, stages = tape.scratch(decoder.lay_out_all(jobs)), decoder.stages(jobs)

        def recover(sample: int, status: int, arguments: dict[str, int]) -> None:
            is_flawless[sample] = False

        tape.keep((store, self.request))
        tape.add(decoder.decode, row_addresses(jobs, tape), work, stages, store.address, recover=recover)
        return is_flawless

    def coarser(self, axes: slice, region: np.ndarray, sizes: np.ndarray) -> Coarser | None:
        if not self.request.context.settings.jpeg_scaled_decoding or axes != slice(0, 2):
            return None
        most = (np.abs(region) / np.maximum(sizes, 1)).min(axis=1)
        shrink = np.searchsorted((2, 4, 8), most, side="right") * self.jobs["usable"]
        if not shrink.any():
            return None
        factors = 1 << shrink[:, None]
        first = self.starts[:, :2] + _missing(self.jobs, factors) * IS_FLIPPED[self.jobs["orientation"]]
        starts, shapes = self.starts.copy(), self.shapes.copy()
        starts[:, :2] = first // factors
        shapes[:, :2] = -(-(first + shapes[:, :2]) // factors) - starts[:, :2]
        shrunk = Decoded(self.request, self.jobs, starts, shapes, shrink)
        shrunk.layout, shrunk.operator = self.layout, self.operator
        return Coarser(shrunk, first % factors, factors)

    def _place(self, tape: Tape) -> Strided:
        jobs, store = self.jobs.view(np.int64).copy().view(self.jobs.dtype), self.request.index()
        jobs["start"], jobs["shape"] = self.starts, self.shapes
        if self.shrink is not None:
            jobs["shrink"] = self.shrink
        work = tape.scratch(decoder.lay_out_all(jobs))
        placed = Strided(
            jobs["origin"] + work, self.shapes, jobs["strides"], self.dtype, self.layout, None, True
        )

        def recover(sample: int, status: int, arguments: dict[str, int]) -> None:
            pixels = self.request.by_library(sample)
            if self.shrink is not None and self.shrink[sample]:
                pixels = _averaged(
                    pixels, 1 << int(self.shrink[sample]), IS_FLIPPED[jobs["orientation"][sample]]
                )
            out = placed.sample_at(sample, arguments["work"] + int(jobs["origin"][sample]))
            out[...] = _cut(pixels, self.starts[sample], self.shapes[sample])

        tape.keep((store, self.request))
        stages = decoder.stages(jobs, (8,) if self.shrink is None else (8, 4, 2, 1))
        tape.add(decoder.decode, row_addresses(jobs, tape), work, stages, store.address, recover=recover)
        return placed

    def _write(self, tape: Tape, target: Strided) -> None:
        copy(tape, self._place(tape), target)


def _missing(jobs: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """The rows and columns that the last shrunk pixel of a file lacks."""
    return -jobs["shape"][:, :2] % factors


def _averaged(pixels: np.ndarray, factor: int, is_flipped: np.ndarray) -> np.ndarray:
    """Stands in for scaled decoding, on the same grid."""
    ends = [
        (-size % factor, 0)[:: 1 if flip else -1]
        for size, flip in zip(pixels.shape, is_flipped, strict=False)
    ]
    pixels = np.pad(pixels, (*ends, (0, 0)), "edge")
    squares = pixels.reshape(len(pixels) // factor, factor, -1, factor, pixels.shape[2])
    return (squares.sum(axis=(1, 3), dtype=np.uint16) + factor**2 // 2) // factor**2


def decode(
    context: Context,
    encoded: Stored,
    output_type: DALIImageType,
    dtype: np.dtype,
    adjust_orientation: bool,
    hardware_share: float = 0.0,
    max_pixels: int | None = None,
) -> Deferred:
    """Reads the headers now. Pixels are decoded when, and as far as, they are needed.

    `max_pixels` is the pipeline's unless it is given.
    """
    encoded = as_bytes(encoded)
    if not 0 <= hardware_share <= 1:
        raise ValueError(f"hw_decoder_load must lie between 0 and 1, not {hardware_share}")
    share, settings = hardware_share * (context.device == "mixed"), context.settings
    max_pixels = settings.max_pixels if max_pixels is None else max_pixels
    request = _Request(context, encoded, output_type, dtype, adjust_orientation, share, max_pixels)
    if settings.jpeg_decoder == "auto" and dtype == np.uint8 and output_type in _OUTPUTS:
        files = encoded.strided()
        sizes = files.shapes[:, 0] * (files.strides[:, 0] == 1)  # scattered bytes are left to the library
        jobs = decoder.read_headers(
            files.addresses, sizes, max_pixels, _OUTPUTS[output_type], adjust_orientation
        )
        shapes, others = jobs["shape"], np.flatnonzero(jobs["usable"] == 0).tolist()
        if len(others) < len(jobs):
            if others:
                shapes[others] = request.shapes(others)
            return Decoded(request, jobs, np.zeros(shapes.shape, np.int64), shapes.copy())
    shapes = np.array(request.shapes(list(range(len(encoded)))), np.int64)
    return _ByLibrary(request, np.zeros_like(shapes), shapes)
