"""Images and their annotations as a reader's table."""

from dataclasses import dataclass

import numpy as np

from feedline._core.batch import Dense, Stored, Strided, packed_strides
from feedline._core.errors import DataError, refuse
from feedline._core.memory import address_of
from feedline._formats.coco.annotations import Annotations, Spans
from feedline._formats.listing import FileTable
from feedline._kernels.masks import paint_mask
from feedline._operators.readers.file_table import Files
from feedline._schema.context import Context


@dataclass(frozen=True)
class Outputs:
    """Those that follow the image, the boxes and the labels."""

    polygons: bool
    pixels: bool
    ids: bool
    counts_coordinates: bool  # rather than vertices, in a polygon's start and end


def _split(rows: np.ndarray, counts: np.ndarray) -> Strided:
    """A batch whose samples are consecutive runs of `rows`."""
    rows = np.ascontiguousarray(rows)
    shapes = np.empty((len(counts), rows.ndim), np.int64)
    shapes[:, 0], shapes[:, 1:] = counts, rows.shape[1:]
    strides = packed_strides(shapes, rows.itemsize)
    addresses = address_of(rows) + Spans.packed(counts).starts * strides[:, 0]
    return Strided(addresses, shapes, strides, rows.dtype, "", rows, False)


class AnnotatedImages(Files):
    shuffles_before_sharding = False

    def __init__(self, listing: FileTable, annotations: Annotations, outputs: Outputs) -> None:
        super().__init__(listing)
        self._annotations, self._outputs = annotations, outputs

    def read(self, context: Context, positions: np.ndarray) -> list[Stored]:  # type: ignore[override]
        annotations, wanted = self._annotations, self._outputs
        objects = annotations.objects[positions]
        rows = objects.rows()
        labels = _split(annotations.labels[rows], objects.counts)
        outputs: list[Stored] = [_split(annotations.boxes[rows], objects.counts), labels]
        if wanted.pixels:
            outputs.append(self._paint(context, positions, labels))
        elif wanted.polygons:
            assert annotations.polygons
            polygons, counts, vertices, totals = annotations.polygons.gather(positions)
            polygons[:, 1:] *= 1 + wanted.counts_coordinates
            outputs += [_split(polygons, counts), _split(vertices, totals)]
        if wanted.ids:
            assert annotations.ids is not None
            outputs.append(Dense(annotations.ids[positions, None]))
        return [self.contents(context, positions), *outputs]

    def _paint(self, context: Context, positions: np.ndarray, labels: Strided) -> Stored:
        annotations = self._annotations
        assert annotations.polygons and annotations.run_masks and annotations.sizes is not None
        sizes = annotations.sizes[positions]
        self._check_sizes(sizes, positions, context.settings.max_pixels)
        tape, arguments = context.tape(), []
        for shapes in (annotations.polygons, annotations.run_masks):
            rows, counts, values, totals = shapes.gather(positions)
            if shapes is annotations.polygons and annotations.is_relative:
                with np.errstate(all="ignore"):
                    values *= sizes[:, ::-1].astype(np.float32).repeat(totals, axis=0)
            batches = _split(rows, counts), _split(values, totals)
            tape.keep(batches)
            arguments += [batches[0].addresses, counts, batches[1].addresses]
        masks = context.engine.allocate(
            np.pad(sizes, ((0, 0), (0, 1)), constant_values=1), labels.dtype, "HWC"
        )
        toggles = tape.scratch(((sizes[:, 0] + 1) * sizes[:, 1]).max())
        tape.keep((masks, labels))
        tape.add(paint_mask, masks.strided().addresses, sizes, toggles, labels.addresses, *arguments)
        context.run(tape)
        return masks

    def _check_sizes(self, sizes: np.ndarray, positions: np.ndarray, limit: int) -> None:
        annotations = self._annotations
        assert annotations.run_masks and annotations.run_mask_sizes is not None

        def size(sample: int) -> str:
            return f"its annotations give a height of {sizes[sample, 0]} and a width of {sizes[sample, 1]}"

        refuse(sizes.prod(axis=1) > limit, lambda i: f"{size(i)}, more than max_pixels={limit}", DataError)
        owned = annotations.run_masks.of_images[positions]
        differs = (annotations.run_mask_sizes[owned.rows()] != sizes.repeat(owned.counts, axis=0)).any(axis=1)
        wrong = Spans.packed(owned.counts).sums(differs) > 0
        refuse(wrong, lambda i: f"{size(i)}, but one of its RLE masks has another size", DataError)
