"""The before-and-after pictures of the operator reference.

A picture holds its code as a JPEG comment. It is stale when that differs from the code here, so staleness depends
on neither the processor nor the encoder. To draw one anew, delete it and run tools/generate.py.
"""

import io
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from feedline import Pipeline, fn, types
from feedline._cli.photos import write_photos
from feedline._trace.namespaces import public_names

FOLDER = Path(__file__).parents[1] / "docs/pictures"
HEIGHT, WIDTH, GAP = 150, 200, 16
IMAGE_FAMILIES = {"colour", "filters", "geometry", "warps"}
# These give no changed image.
NOTHING_TO_SHOW = ("transforms.", "dump_image", "optical_flow", "random_crop_generator", "roi_random_crop")

# The operator's arguments. The first one is the "before", and names an entry of `_inputs`.
CALLS = {
    "brightness": "image, brightness=1.5",
    "brightness_contrast": "image, brightness=1.2, contrast=1.6",
    "clahe": "dull, tiles_x=4, tiles_y=4, clip_limit=10.0",
    "color_space_conversion": "image, image_type=types.RGB, output_type=types.GRAY",
    "color_twist": "image, hue=40, saturation=1.5, contrast=1.2",
    "contrast": "image, contrast=1.8",
    "crop": "image, crop=(100, 120), crop_pos_x=0.1, crop_pos_y=0.9",
    "crop_mirror_normalize": 'image, crop=(120, 160), mirror=1, mean=60, std=0.7, output_layout="HWC"',
    "cut_mix": "image, labels, num_classes=2",
    "debayer": "mosaic, blue_position=(0, 0)",
    "decoders.image": "file",
    "decoders.image_crop": "file, crop=(100, 120)",
    "decoders.image_random_crop": "file, random_area=(0.3, 0.5)",
    "decoders.image_slice": "file, start=(20, 50), shape=(120, 90)",
    "equalize": "dull",
    "erase": 'image, anchor=(60, 50), shape=(50, 90), axis_names="HW", fill_value=128',
    "experimental.dilate": "image, mask_size=(5, 5)",
    "experimental.erode": "image, mask_size=(5, 5)",
    "experimental.median_blur": "speckled, window_size=3",
    "experimental.remap": "image, x + 8 * np.sin(y / 10), y",
    "experimental.resize": "image, resize_shorter=90",
    "experimental.warp_perspective": "image, matrix=[1, 0, 0, 0.2, 1.3, -25, 0.002, 0, 0.8]",
    "filter": "image, np.float32([[-2, -1, 0], [-1, 1, 1], [0, 1, 2]])",
    "flip": "image",
    "gaussian_blur": "image, sigma=3.0",
    "grid_mask": "image, tile=40, ratio=0.5, angle=0.3",
    "hsv": "image, hue=-60, saturation=0.7, value=1.2",
    "hue": "image, hue=120",
    "jitter": "image, nDegree=6",
    "jpeg_compression_distortion": "image, quality=5",
    "laplacian": "image, window_size=3",
    "lookup_table": "image, keys=list(range(128, 256)), values=[255.0] * 128",
    "mix_up": "image, labels, alpha=8.0, num_classes=2",
    "multi_paste": "image, in_ids=[0, 1], shapes=[150, 200, 70, 90], out_anchors=[0, 0, 10, 100]",
    "noise.gaussian": "image, stddev=30",
    "noise.salt_and_pepper": "image, prob=0.1",
    "noise.shot": "image, factor=10",
    "paste": "image, ratio=1.3, fill_value=128, paste_x=0.2, paste_y=0.8",
    "random_erasing": "image, probability=1.0, area=(0.1, 0.2)",
    "random_resized_crop": "image, size=(150, 150), random_area=(0.3, 0.5)",
    "resize": "image, size=(120, 100)",
    "resize_crop_mirror": "image, resize_shorter=200, crop=(150, 150), mirror=1",
    "rotate": "image, angle=20, fill_value=0",
    "saturation": "image, saturation=0.3",
    "slice": 'image, start=(50, 20), end=(140, 140), axis_names="HW"',
    "sphere": "image",
    "ssd_random_crop": "image, boxes, labels, seed=1",
    "tensor_resize": "image, scales=(1, 0.5), axes=(0, 1)",
    "warp_affine": "image, matrix=[1, 0.4, -30, -0.1, 1, 10], fill_value=0",
    "water": "image, ampl_x=6, ampl_y=4",
}


def code(name):
    return f"fn.{name}({CALLS[name]})"


def path(name):
    return FOLDER / f"{name}.jpg"


def image_operators():
    def changes_images(name, operator):
        family = operator.function.__module__.split(".")[2]
        is_image = family in IMAGE_FAMILIES or name.startswith("decoders.image") or name == "ssd_random_crop"
        return is_image and not name.startswith(NOTHING_TO_SHOW)

    return {
        name for name, (each, new) in public_names("fn").items() if not new and changes_images(name, each)
    }


def stale():
    def is_current(name):
        with Image.open(path(name)) as picture:
            return picture.info.get("comment") == code(name).encode()

    return [name for name in CALLS if not path(name).exists() or not is_current(name)]


def orphans():
    return sorted(set(FOLDER.glob("*.jpg")) - set(map(path, CALLS)))


def _photos():
    """Two landscapes. The first has a house, whose edges and colours show what an operator did."""
    with tempfile.TemporaryDirectory() as folder:
        photos = [Image.open(each).resize((500, 375)) for each in write_photos(Path(folder), 2)]
    draw = ImageDraw.Draw(photos[0])
    draw.rectangle((110, 200, 270, 310), "#f2e8d0")
    draw.polygon([(90, 200), (190, 125), (290, 200)], "#c0392b")
    draw.rectangle((130, 240, 165, 310), "#1f4e9c")
    for left, top in [(195, 225), (223, 225), (195, 253), (223, 253)]:
        draw.rectangle((left, top, left + 23, top + 23), "#30404a")
    draw.rectangle((385, 230, 399, 320), "#5a3a1e")
    draw.ellipse((345, 140, 440, 250), "#1e7a34")
    return [np.asarray(each.resize((WIDTH, HEIGHT), Image.Resampling.LANCZOS)) for each in photos]


def _inputs(photos):
    """The batches that the calls may start from."""
    rows, columns = np.indices((HEIGHT, WIDTH))
    specks = np.random.default_rng(0).random((HEIGHT, WIDTH, 1)) < 0.06
    return {
        "image": photos,
        "file": photos,
        "dull": [each // 4 + 90 for each in photos],
        "speckled": [np.where(specks, np.uint8(255), each) for each in photos],
        "mosaic": [each[rows, columns, rows % 2 + columns % 2, None] for each in photos],
    }


def _encoded(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _after(name, source, before):
    y, x = np.indices((HEIGHT, WIDTH), np.float32) + 0.5
    with Pipeline(batch_size=2, num_threads=1, seed=3) as pipe:
        if source == "file":
            node = fn.external_source(lambda: list(map(_encoded, before)))
        else:
            node = fn.external_source(lambda: before, layout="HWC")
        others = {"x": x, "y": y, "boxes": np.float32([[0.18, 0.33, 0.58, 0.83]]), "labels": np.int32([1])}
        result = eval(code(name), {"fn": fn, "types": types, "np": np, source: node, **others})
        pipe.set_outputs(result[0] if isinstance(result, list | tuple) else result)
    return pipe.run()[0].at(0)


def _side_by_side(*images):
    height = max(len(each) for each in images)
    sheet, left = np.full((height, sum(each.shape[1] for each in images) + GAP, 3), 255, np.uint8), 0
    for each in images:
        top = (height - len(each)) // 2
        sheet[top : top + len(each), left : left + each.shape[1]] = each.clip(0, 255)
        left += each.shape[1] + GAP
    return Image.fromarray(sheet)


def draw_stale():
    FOLDER.mkdir(exist_ok=True)
    for each in orphans():
        each.unlink()
    inputs = _inputs(_photos())
    for name in stale():
        source = CALLS[name].partition(",")[0]
        sheet = _side_by_side(inputs[source][0], _after(name, source, inputs[source]))
        sheet.save(path(name), quality=80, subsampling="4:4:4", optimize=True, comment=code(name))
