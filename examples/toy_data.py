"""Tiny generated data sets for the examples. Each is written to a temporary folder that goes at exit."""

import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from PIL import Image, ImageDraw

SHAPES = ("cross", "disc", "triangle")
_ROOT = TemporaryDirectory(prefix="feedline-example-")


def _folder(name):
    (path := Path(_ROOT.name, name)).mkdir(parents=True, exist_ok=True)
    return path


def _outline(shape):
    """Corners within the unit square."""
    if shape == "disc":
        angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        return (np.c_[np.cos(angles), np.sin(angles)] + 1) / 2
    if shape == "triangle":
        return np.array([[0.5, 0], [1, 1], [0, 1]])
    return np.c_[[2, 3, 3, 5, 5, 3, 3, 2, 2, 0, 0, 2], [0, 0, 2, 2, 3, 3, 5, 5, 3, 3, 2, 2]] / 5


def _picture(rng, shape, side):
    """A bright shape on a dark, grainy ground, and the shape's corners."""
    size = rng.uniform(0.4, 0.6) * side
    corners = _outline(shape) * size + rng.uniform(0.1 * side, 0.9 * side - size, 2)
    image = Image.fromarray(rng.integers(0, 40, (side, side, 3), np.uint8) + rng.integers(0, 40, 3, np.uint8))
    ImageDraw.Draw(image).polygon(corners.ravel().tolist(), tuple(rng.integers(170, 256, 3).tolist()))
    return image, corners


@cache
def class_folders(split):
    """JPEG files in a folder for each shape: 480 for "train", and 75 others for "val"."""
    rng = np.random.default_rng(list(split.encode()))
    for shape in SHAPES:
        folder = _folder(f"{split}/{shape}")
        for number in range(160 if split == "train" else 25):
            _picture(rng, shape, 48)[0].save(folder / f"{number}.jpg", quality=90)
    return _folder(split)


@cache
def coco():
    """A COCO file with the box and the outline of one shape in each of 24 images."""
    rng, folder, images, annotations = np.random.default_rng(0), _folder("coco"), [], []
    for number in range(24):
        image, corners = _picture(rng, SHAPES[number % 3], 160)
        image.save(path := folder / f"{number}.jpg", quality=90)
        images.append({"id": number, "file_name": str(path), "width": 160, "height": 160})
        annotations.append(
            {
                "image_id": number,
                "category_id": number % 3,
                "bbox": [*corners.min(axis=0), *np.ptp(corners, axis=0)],
                "segmentation": [corners.ravel().tolist()],
            }
        )
    categories = [{"id": number, "name": shape} for number, shape in enumerate(SHAPES)]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "objects.json").write_text(json.dumps(content))
    return folder / "objects.json"


@cache
def videos():
    """MP4 files of a bar that moves, in the class folders "left" and "right"."""
    for direction in ("left", "right"):
        for number in range(2):
            with av.open(_folder(f"videos/{direction}") / f"{number}.mp4", "w") as file:
                stream = file.add_stream("libx264", 25, width=96, height=64)
                for step in range(24):
                    frame = np.zeros((64, 96, 3), np.uint8)
                    x = 20 + 2 * (step if direction == "right" else 23 - step)
                    frame[:, x : x + 8] = 200 + 50 * number
                    file.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
                file.mux(stream.encode())
    return _folder("videos")


@cache
def speech():
    """A NeMo manifest of 12 recordings. Each letter of a text is a fifth of a second of one note."""
    import soundfile

    rng, folder, lines = np.random.default_rng(0), _folder("speech"), []
    hertz, seconds = {"a": 440, "b": 1320, "c": 3960}, np.arange(4410) / 22050
    for number in range(12):
        text = "".join(rng.choice(list(hertz), rng.integers(3, 8)))
        wave = np.concatenate([np.sin(2 * np.pi * hertz[letter] * seconds) / 2 for letter in text])
        soundfile.write(path := folder / f"{number}.flac", wave, 22050)
        lines.append(json.dumps({"audio_filepath": str(path), "text": text}))
    (folder / "manifest.json").write_text("\n".join(lines))
    return folder / "manifest.json"


@cache
def damaged_folders():
    """12 files in class folders, of which one is cut short, one is empty and one is a web page."""
    rng = np.random.default_rng(0)
    for number in range(12):
        shape = SHAPES[number % 3]
        _picture(rng, shape, 96)[0].save(_folder(f"damaged/{shape}") / f"{number}.jpg")
    folder = _folder("damaged")
    (folder / "cross/3.jpg").write_bytes((folder / "cross/3.jpg").read_bytes()[:-300])
    (folder / "disc/7.jpg").write_bytes(b"")
    (folder / "triangle/8.jpg").write_text("<html>404</html>")
    return folder
