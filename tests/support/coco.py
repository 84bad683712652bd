"""Small COCO data sets, with masks that pycocotools encoded."""

import json

import numpy as np

HEIGHT, WIDTH = 30, 40
CATEGORIES = (9, 3, 70, 1)


def random_object(rng, image_id):
    from pycocotools import mask

    box = [*rng.uniform(0, 20, 2).round(2), *rng.uniform(0, 15, 2).round(2)]
    found = {"image_id": image_id, "category_id": int(rng.choice(CATEGORIES)), "bbox": box, "iscrowd": 0}
    if (kind := rng.integers(4)) < 2:
        outlines = [
            rng.uniform(-8, 48, 2 * rng.integers(3, 8)).round(kind * 2) for _ in range(rng.integers(1, 3))
        ]
        return found | {"segmentation": [each.tolist() for each in outlines]}
    pixels = np.kron(rng.random((HEIGHT // 5, WIDTH // 4)) < 0.2, np.ones((5, 4))).astype(np.uint8, order="F")
    edges = np.flatnonzero(np.diff(pixels.ravel("F"), prepend=0))
    runs = np.diff([0, *edges, pixels.size]).tolist()
    counts = runs if kind == 2 else mask.encode(pixels)["counts"].decode()
    return found | {"iscrowd": 1, "segmentation": {"size": [HEIGHT, WIDTH], "counts": counts}}


def document(count=8, seed=0):
    """Ids and objects are out of order, and the last image has none."""
    rng = np.random.default_rng(seed)
    ids = (rng.permutation(count) * 7 + 2).tolist()
    objects = [random_object(rng, int(rng.choice(ids[:-1]))) | {"id": n} for n in range(4 * count)]
    return {
        "info": {"description": 'brackets ]} and "quotes", \\', "tags": [[], {}]},
        "images": [{"id": i, "file_name": f"{i}.jpg", "height": HEIGHT, "width": WIDTH} for i in ids],
        "annotations": objects,
        "categories": [{"id": i, "name": f"class {i}, [é]"} for i in CATEGORIES],
    }


def write(folder, content):
    """Each image's file holds its name. Returns the reader's arguments."""
    for image in content["images"]:
        (folder / image["file_name"]).write_text(image["file_name"], encoding="utf-8")
    (folder / "all.json").write_text(json.dumps(content), encoding="utf-8")
    return {"file_root": str(folder), "annotations_file": str(folder / "all.json")}
