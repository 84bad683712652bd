"""Programs shaped like DALI's public clients, down to their old names, odd values and private attributes."""

import json

import numpy as np
import pytest
from PIL import Image

COUNT, HEIGHT, WIDTH = 10, 48, 64


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Ten JPEG files in two classes. File i is of the grey level 20 * (i + 1) all over."""
    root = tmp_path_factory.mktemp("photos")
    for number in range(COUNT):
        (folder := root / f"class{number // 5}").mkdir(exist_ok=True)
        Image.new("RGB", (WIDTH, HEIGHT), (20 * (number + 1),) * 3).save(folder / f"{number}.jpg")
    return root


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """The arguments of a COCO reader. Image i is black, with one white box whose left edge is at 8 + 2 * i."""
    root = tmp_path_factory.mktemp("scenes")
    images, objects = [], []
    for number in range(COUNT):
        left, pixels = 8 + 2 * number, np.zeros((HEIGHT, WIDTH, 3), np.uint8)
        pixels[12:36, left : left + 28] = 255
        Image.fromarray(pixels).save(root / f"{number}.jpg", quality=95)
        images.append({"id": 100 + number, "file_name": f"{number}.jpg", "height": HEIGHT, "width": WIDTH})
        objects.append({"id": number, "image_id": 100 + number, "category_id": 7, "bbox": [left, 12, 28, 24]})
    content = {"images": images, "annotations": objects, "categories": [{"id": 7, "name": "box"}]}
    (root / "all.json").write_text(json.dumps(content))
    return {"file_root": str(root), "annotations_file": str(root / "all.json")}
