import os
import warnings
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from feedline._core.errors import DataError
from feedline._formats.coco import preprocessed, selection
from feedline._formats.coco.selection import Choices
from feedline._operators.readers.coco_table import AnnotatedImages, Outputs
from feedline._schema.operator import reader


def _count(arguments: Mapping[str, Any]) -> int:
    has_polygons = arguments["polygon_masks"] or arguments["masks"]
    return 3 + 2 * has_polygons + arguments["pixelwise_masks"] + arguments["image_ids"]


@reader("readers.coco", outputs=_count, class_name="COCO")
def coco(
    *,
    file_root: str | None = None,
    annotations_file: str = "",
    images: tuple[str, ...] | None = None,
    ltrb: bool = False,
    ratio: bool = False,
    size_threshold: float = 0.1,
    skip_empty: bool = False,
    include_iscrowd: bool = True,
    avoid_class_remapping: bool = False,
    polygon_masks: bool = False,
    pixelwise_masks: bool = False,
    masks: bool = False,
    image_ids: bool = False,
    preprocessed_annotations: str = "",
    save_preprocessed_annotations: bool = False,
    save_preprocessed_annotations_dir: str = "",
) -> AnnotatedImages:
    """Reads images with COCO annotations, in the order of their ids.

    The outputs are the file's bytes, the float32 boxes `(M, 4)` and the int32 labels `(M,)`; then the
    polygons and vertices, or the pixel mask; then the image's id.

    Args:
        file_root: Where the `file_name`s start. The default is the folder of the annotations.
        annotations_file: The JSON file.
        images: The `file_name`s to read, in this order.
        ltrb: Boxes are left, top, right, bottom, and not x, y, width, height.
        ratio: Boxes and vertices are shares of the image's size, and not pixels.
        size_threshold: Objects that are narrower or lower than this many pixels are left out.
        skip_empty: Images without objects are left out.
        include_iscrowd: Whether objects marked `iscrowd` are kept.
        avoid_class_remapping: Labels are the `category_id`s, and not 1, 2, ... in the order of `categories`.
        polygon_masks: Adds int32 rows of (object, first vertex, end), and the float32 vertices as (x, y).
        pixelwise_masks: Adds an int32 image of labels, from polygons and RLE masks. The higher label wins.
        masks: Deprecated. As `polygon_masks`, but the rows count coordinates, two to a vertex.
        image_ids: Adds the id, of shape `(1,)`: int32, or int64 if some id needs that.
        preprocessed_annotations: A folder that was saved earlier, here or by DALI, in place of the JSON file.
        save_preprocessed_annotations: Saves such a folder, with the effect of the arguments above.
        save_preprocessed_annotations_dir: Where to save it.
    """
    if masks:
        advice = "write polygon_masks, whose starts and ends count vertices and not coordinates"
        warnings.warn(f"fn.readers.coco: the argument masks is deprecated; {advice}", DeprecationWarning, 2)
    if polygon_masks + pixelwise_masks + masks > 1:
        raise ValueError("give only one of polygon_masks, pixelwise_masks and masks")
    if bool(annotations_file) == bool(preprocessed_annotations):
        raise ValueError("give either annotations_file or preprocessed_annotations")
    if save_preprocessed_annotations and not save_preprocessed_annotations_dir:
        raise ValueError("save_preprocessed_annotations needs save_preprocessed_annotations_dir")
    outputs = Outputs(polygon_masks or masks, pixelwise_masks, image_ids, masks)
    choices = Choices(images, ltrb, ratio, size_threshold, skip_empty, include_iscrowd, avoid_class_remapping)
    if annotations_file:
        annotations = selection.load(
            annotations_file, choices, polygons=outputs.polygons, pixels=outputs.pixels
        )
        if image_ids and annotations.ids is None:
            cause = "its images' ids are not all integers; leave out image_ids and use source_info"
            raise DataError(cause, annotations_file)
    else:
        for name, _ in asdict(choices).items() - asdict(Choices()).items():
            raise ValueError(
                f"{name} takes effect when annotations are saved, not with preprocessed_annotations"
            )
        annotations = preprocessed.load(
            preprocessed_annotations, ids=image_ids, polygons=outputs.polygons, pixels=pixelwise_masks
        )
    if save_preprocessed_annotations:
        preprocessed.save(annotations, save_preprocessed_annotations_dir)
    if file_root is None:
        file_root = preprocessed_annotations or os.path.dirname(annotations_file)
    listing = annotations.files(file_root, annotations_file or preprocessed_annotations)
    return AnnotatedImages(listing, annotations, outputs)
