"""Nested labels from a data set of your own: points, and a heatmap at each of two scales, as pose models use."""

import json
from pathlib import Path

import numpy as np
import toy_data

from feedline import Loader, fn, pipeline_def


def heatmap(point, side):
    centres = (np.arange(side, dtype=np.float32) + 0.5) / side
    return np.exp(-((centres - point[0]) ** 2 + (centres[:, None] - point[1]) ** 2) * side**2 / 4)


class Centres:
    """Anything with __len__ and __getitem__ will do, such as a PyTorch Dataset."""

    def __init__(self, path):
        content = json.loads(path.read_text())
        self.items = list(zip(content["images"], content["annotations"], strict=True))

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        image, annotation = self.items[index]
        x, y, width, height = np.float32(annotation["bbox"]) / image["width"]
        centre = np.array([x + width / 2, y + height / 2])
        target = {"centre": centre, "heatmaps": [heatmap(centre, 16), heatmap(centre, 32)]}
        return Path(image["file_name"]).read_bytes(), target  # bytes, so that feedline's threads decode


@pipeline_def(batch_size=8, seed=1)
def training():
    files, targets = fn.readers.dataset(Centres(toy_data.coco()), random_shuffle=True)
    return fn.resize(fn.decoders.image(files), size=(64, 64)), targets


if __name__ == "__main__":
    for images, targets in Loader(training()):
        print(images.shape, targets["centre"].shape, [each.shape for each in targets["heatmaps"]])
