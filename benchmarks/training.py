"""The ImageNet training recipe on feedline, DALI and the PyTorch DataLoader, taking turns.

usage: python benchmarks/training.py [FOLDER] [--threads 1 2] [--rounds 3] [--sampling 4:2:0]

Each measurement is a process of its own, after a warm-up on other files. The images of FOLDER (by default,
generated ones) are repeated to fill a pass, each copy with bytes of its own, so that nothing is shared.
A "busy" consumer runs pure Python between batches, and so holds the GIL, for 90% of the time that a batch
takes with a free one. It needs a core of its own; the last line of each block says how much speed was kept.
"""

import argparse
import importlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]
LOADERS = {"feedline": "feedline", "DALI": "nvidia.dali", "PyTorch": "torch"}
BATCH = 50


def dali_batches(library, files, threads):
    fn = library.fn

    @library.pipeline_def(batch_size=BATCH, num_threads=threads, device_id=None, seed=1)
    def recipe():
        jpegs, labels = fn.readers.file(files=files, random_shuffle=True, initial_fill=BATCH)
        images = fn.resize(fn.decoders.image_random_crop(jpegs), size=[224, 224])
        return fn.crop_mirror_normalize(images, mean=MEAN, std=STD, mirror=fn.random.coin_flip()), labels

    pipe = recipe()
    while True:
        yield np.asarray(pipe.run()[0].as_tensor())


class Photos:
    """What torchvision's RandomResizedCrop, RandomHorizontalFlip, ToTensor and Normalize do, on Pillow."""

    def __init__(self, files):
        self.files, self.rng = files, np.random.default_rng(1)

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        import torch

        image, rng = Image.open(self.files[index]).convert("RGB"), self.rng
        for _ in range(10):
            area, ratio = (
                image.width * image.height * rng.uniform(0.08, 1),
                np.exp(rng.uniform(-0.2877, 0.2877)),
            )
            width, height = round((area * ratio) ** 0.5), round((area / ratio) ** 0.5)
            if 0 < width <= image.width and 0 < height <= image.height:
                x, y = rng.integers(image.width - width + 1), rng.integers(image.height - height + 1)
                image = image.crop((x, y, x + width, y + height))
                break
        image = image.resize((224, 224), Image.Resampling.BILINEAR)
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if rng.random() < 0.5 else image
        tensor = torch.from_numpy(np.array(image)).permute(2, 0, 1).contiguous().float()
        return tensor.sub_(torch.tensor(MEAN)[:, None, None]).div_(torch.tensor(STD)[:, None, None]), index


def torch_batches(torch, files, threads):
    loader = torch.utils.data.DataLoader(
        Photos(files), BATCH, True, num_workers=threads, persistent_workers=True
    )
    while True:
        for images, _ in loader:
            yield images.numpy()


def measure(loader, root, threads, busy_seconds):
    """Images per second on the first pass and on two later ones."""

    def rate(batches, count):
        start = time.perf_counter()
        for _ in range(count // BATCH):
            assert next(batches).shape == (BATCH, 3, 224, 224)
            until = time.perf_counter() + busy_seconds
            while time.perf_counter() < until:
                pass
        return count / (time.perf_counter() - start)

    library, make = importlib.import_module(loader), torch_batches if loader == "torch" else dali_batches
    warm, files = (sorted(map(str, Path(root, name).iterdir())) for name in ("warm", "data"))
    rate(make(library, warm, threads), len(warm))
    batches = make(library, files, threads)
    print(json.dumps([rate(batches, len(files)), rate(batches, 2 * len(files))]))


def write_data_set(root, folder, count, sampling):
    if folder is None:
        from feedline._cli.photos import write_photos

        originals = list(map(Path, write_photos(root, 100)))
    else:
        suffixes = {".jpg", ".jpeg", ".png", ".webp"}
        originals = sorted(path for path in folder.rglob("*") if path.suffix.lower() in suffixes)[:count]
        if not originals:
            sys.exit(f"there are no images in {folder}")
    if sampling:
        for number, path in enumerate(originals):
            originals[number] = root / f"resampled{number}.jpg"
            Image.open(path).convert("RGB").save(originals[number], quality=92, subsampling=sampling)
    for name, copies in (("warm", 4 * BATCH), ("data", count)):
        (root / name).mkdir()
        for number in range(copies):
            data = originals[number % len(originals)].read_bytes()
            if data.startswith(b"\xff\xd8"):
                data = data[:2] + b"\xff\xfe\x00\x0e" + f"{name}{number:08}".encode() + data[2:]
            (root / name / f"{number:08}.jpg").write_bytes(data)


def compare(root, threads, rounds):
    def run(loader, busy_seconds):
        command = [sys.executable, "-Wignore", __file__, "--one", loader, root, threads, busy_seconds]
        return json.loads(subprocess.check_output(list(map(str, command))).splitlines()[-1])

    free, busy = ({name: [] for name in LOADERS} for _ in range(2))
    for _ in range(rounds):
        for name, loader in LOADERS.items():
            free[name].append(run(loader, 0))
        for name, loader in LOADERS.items():
            busy[name].append(run(loader, 0.9 * BATCH / free[name][-1][1]))
    for consumer, runs in (("free", free), ("busy", busy)):
        for name, rates in runs.items():
            first, later = np.median(rates, axis=0)
            ratios = np.median(np.divide(rates, runs["DALI"]), axis=0)
            print(
                f"{threads} threads, {consumer} consumer: {name:9}",
                f"first {first:6.0f}/s {ratios[0]:5.2f}x DALI, later {later:6.0f}/s {ratios[1]:5.2f}x",
            )
    kept = {
        name: statistics.median(b[1] / f[1] for b, f in zip(busy[name], free[name], strict=True))
        for name in LOADERS
    }
    print(
        f"{threads} threads, kept beside the busy consumer:",
        ", ".join(f"{name} {share:.0%}" for name, share in kept.items()),
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--images", type=int, default=1500, help="in a pass")
    parser.add_argument(
        "--sampling", choices=["4:4:4", "4:2:2", "4:2:0"], help="encode the images anew, at quality 92"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        write_data_set(Path(root), options.folder, max(1, options.images // BATCH) * BATCH, options.sampling)
        for threads in options.threads:
            compare(root, threads, options.rounds)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        measure(sys.argv[2], sys.argv[3], int(sys.argv[4]), float(sys.argv[5]))
    else:
        main()
