"""`.npy` files as a reader's table."""

from dataclasses import dataclass

import numpy as np

from feedline._core.batch import Batch
from feedline._core.errors import DataError, SampleErrors
from feedline._core.rounding import saturate
from feedline._core.settings import Settings
from feedline._core.shared import Shared
from feedline._formats import npy, storage
from feedline._formats.listing import FileTable
from feedline._kernels import files
from feedline._kernels.array_files import read_head
from feedline._operators.common.limits import refuse_oversized
from feedline._operators.geometry.slice import Corners, slice_window
from feedline._operators.geometry.windows import Numbers, cut, refuse_outside
from feedline._operators.readers.array_listing import refuse_mixed
from feedline._operators.readers.array_windows import ArrayFiles, ArrayWindows
from feedline._operators.readers.read_ahead import MOST_SINGLE_SAMPLES, ReadAhead
from feedline._schema.context import Context
from feedline._schema.table import Table
from feedline._tape.pad import pad

_HEAD = 256  # bytes, which hold nearly every header
_ARGUMENTS = {
    f"{rel}{part}": f"{rel}roi_{part}" for rel in ("", "rel_") for part in ("start", "end", "shape")
}
Found = tuple[npy.Header, int]  # with the file's size


@dataclass(frozen=True)
class Region:
    bounds: dict[str, Numbers]  # by the reader's argument
    axes: tuple[int, ...]
    policy: str
    fill_value: float


class NpyFiles(Table):
    shuffles_before_sharding = True

    def __init__(self, listing: FileTable, region: Region, keeps_headers: bool) -> None:
        self._listing, self._region = listing, region
        self.is_slow = listing.has_urls
        self._is_local = files.IS_AVAILABLE and not self.is_slow
        self._keeps_headers = keeps_headers or not self._is_local
        self._found: dict[int, Found] = {}

    def __len__(self) -> int:
        return len(self._listing)

    def source(self, position: int) -> str:
        return self._listing.path(position)

    def look_ahead(self, in_runs: bool) -> int:
        return min(len(self), MOST_SINGLE_SAMPLES)

    def expect(self, shared: Shared, settings: Settings, positions: np.ndarray, in_runs: bool) -> None:
        """Only the headers: which of the data is needed, later operators decide."""
        if unknown := [place for place in positions.tolist() if place not in self._found]:
            ReadAhead.of(shared, self, _HEAD).expect(self._head_requests(unknown), self.look_ahead(in_runs))

    def read(self, context: Context, positions: np.ndarray, **bounds: np.ndarray) -> tuple[Batch]:  # type: ignore[override]
        headers, sizes = map(list, zip(*self._headers(context, positions), strict=True))
        refuse_mixed(context, headers)
        shapes = np.array([header.shape for header in headers], np.int64).reshape(
            len(headers), len(headers[0].shape)
        )
        found = ArrayFiles(
            self._listing, positions, headers, sizes, self._is_local, context.settings.max_record_bytes
        )
        return (
            self._cut(
                context, ArrayWindows(found, np.zeros_like(shapes), shapes), self._region.bounds | bounds
            ),
        )

    def _cut(self, context: Context, arrays: Batch, bounds: dict[str, Numbers]) -> Batch:
        if not bounds:
            return arrays
        region = self._region
        corners = Corners(*(bounds.get(_ARGUMENTS[name]) for name in Corners._fields))
        window = slice_window(arrays.shapes, "", region.axes, None, corners, None, None)
        if region.policy == "error":
            refuse_outside(arrays.shapes, window, 'Pass out_of_bounds_policy="pad" or "trim_to_shape".')
        if region.policy != "pad":
            return cut(context, arrays, window, region.policy)
        refuse_oversized(context, window.shapes, arrays.shapes, "")
        return pad(
            arrays,
            window.starts,
            window.shapes,
            saturate(np.array([region.fill_value], np.float32), arrays.dtype),
        )

    def _headers(self, context: Context, positions: np.ndarray) -> list[Found]:
        places = positions.tolist()
        if self._keeps_headers and all(place in self._found for place in places):
            return [self._found[place] for place in places]
        heads = (
            self._local_heads(context, positions) if self._is_local else self._remote_heads(context, places)
        )
        found, errors = [], {}
        for sample, (place, (text, size)) in enumerate(zip(places, heads, strict=True)):
            try:
                if len(text) < (wanted := min(npy.header_size(text), size)):
                    text = storage.read(self.source(place), 0, wanted).tobytes()
                found.append((npy.parse_header(text, size), size))
            except DataError as error:
                errors[sample] = error
        if errors:
            raise SampleErrors(errors)
        if self._keeps_headers:
            self._found.update(zip(places, found, strict=True))
        return found

    def _local_heads(self, context: Context, positions: np.ndarray) -> list[tuple[bytes, int]]:
        count, tape = len(positions), context.tape()
        heads, sizes = np.zeros((count, _HEAD), np.uint8), np.zeros(count, np.int64)

        def read_in_python(sample: int, *_: object) -> None:
            path = self.source(int(positions[sample]))
            head, sizes[sample] = storage.read(path, 0, _HEAD), storage.stat(path).size
            heads[sample, : len(head)] = head

        paths, samples = self._listing.addresses(positions), np.arange(count)
        places = tape.table(heads) + _HEAD * samples, _HEAD, tape.table(sizes) + 8 * samples
        tape.add(read_head, paths, *places, recover=read_in_python)
        context.run(tape)
        return [(head[:size].tobytes(), size) for head, size in zip(heads, sizes.tolist(), strict=True)]

    def _remote_heads(self, context: Context, places: list[int]) -> list[tuple[bytes, int]]:
        """A file's size would take another request, so a cut is noticed only when the data is read."""
        heads = ReadAhead.of(context.shared, self, _HEAD).collect(context, self._head_requests(places))
        return [(head.tobytes(), storage.NO_LIMIT) for head in heads]

    def _head_requests(self, places: list[int]) -> list[storage.Request]:
        return [storage.Request(self.source(place), 0, _HEAD) for place in places]
