"""The ImageNet training recipe on feedline, DALI and the PyTorch DataLoader, taking turns.

usage: python benchmarks/training.py [FOLDER] [--threads 1 2] [--rounds 3] [--sampling 4:2:0]

Each measurement is a process of its own, after a warm-up on other files. The images of FOLDER (by default,
generated ones) are repeated to fill a pass, each copy with bytes of its own, so that nothing is shared.
A "busy" consumer runs pure Python between batches, and so holds the GIL, for 90% of the time that a batch
takes on the other cores. It needs a core of its own, so it is left out where the threads take them all.
"""

import argparse
import importlib
import json
import math
import os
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
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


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


def rate(batches, count, busy_seconds=0):
    start = time.perf_counter()
    for _ in range(count // BATCH):
        assert next(batches).shape == (BATCH, 3, 224, 224)
        until = time.perf_counter() + busy_seconds
        while time.perf_counter() < until:
            pass
    return count / (time.perf_counter() - start)


def kept_beside_the_gil(batches, count):
    """A fair yardstick loses a core too, to another process. Short turns even out the machine's moods."""
    with subprocess.Popen([sys.executable, "-Sc", "while True: pass"]) as neighbour:
        try:
            rate(batches, 2 * BATCH)
            yardstick = rate(batches, count)
        finally:
            neighbour.kill()
    return rate(batches, count, 0.9 * BATCH / yardstick) / yardstick


def measure(loader, root, threads):
    """Images per second on the first pass and on later ones, and the share kept beside a busy consumer."""
    library, make = importlib.import_module(loader), torch_batches if loader == "torch" else dali_batches
    warm, files = (sorted(map(str, Path(root, name).iterdir())) for name in ("warm", "data"))
    rate(make(library, warm, threads), len(warm))
    batches = make(library, files, threads)
    first = rate(batches, len(files))
    later, kept = rate(batches, len(files) * math.ceil(2 * first / len(files))), math.nan
    if threads < CORES:
        turn = max(6, round(later / BATCH / 4)) * BATCH
        turns = max(3, round(3 * later / turn))
        kept = np.median([kept_beside_the_gil(batches, turn) for _ in range(turns)])
    print(json.dumps([first, later, kept]))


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


def compare(root, loaders, thread_counts, rounds):
    runs = {(name, threads): [] for threads in thread_counts for name in loaders}
    for _ in range(rounds):
        for (name, threads), rows in runs.items():
            command = [sys.executable, "-Wignore", __file__, "--one", LOADERS[name], root, str(threads)]
            rows.append(json.loads(subprocess.check_output(command).splitlines()[-1]))
    for (name, threads), rows in runs.items():
        first, later, kept = np.median(rows, axis=0)
        parts = [f"{threads} threads, {name:8} first {first:5.0f}/s, later {later:5.0f}/s"]
        for peer, words in (
            (("DALI", threads), "DALI"),
            ((name, thread_counts[0]), f"{thread_counts[0]} threads"),
        ):
            if peer in runs and peer != (name, threads):
                ratios = np.median(np.divide(rows, runs[peer]), axis=0)
                parts.append(f"{ratios[0]:.2f}x and {ratios[1]:.2f}x {words}")
        if threads < CORES:
            parts.append(f"keeps {kept:.0%} beside a busy consumer")
        print(*parts, sep="; ")
    return {name: np.median(runs[name, thread_counts[-1]], axis=0) for name in loaders}


def chart(rates, threads):
    """An SVG picture with a bar for each loader's first pass, and one for its later passes."""
    scale, parts = 400 / max(max(first, later) for first, later, _ in rates.values()), []
    for row, (name, (first, later, _)) in enumerate(rates.items()):
        top, colour = 40 + 54 * row, "#1f6fd0" if name == "feedline" else "#777"
        parts.append(f'<text x="12" y="{top + 25}" font-weight="bold">{name}</text>')
        for y, value, words, opacity in (top, first, "first pass", 0.55), (top + 22, later, "later", 1):
            parts += (
                f'<rect x="96" y="{y}" width="{value * scale:.0f}" height="20" fill="{colour}" opacity="{opacity}"/>',
                f'<text x="{102 + value * scale:.0f}" y="{y + 15}">{value:,.0f} {words}</text>',
            )
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="640" height="{44 + 54 * len(rates)}" '
            'font-family="sans-serif" font-size="14"><rect width="100%" height="100%" fill="white"/>',
            f'<text x="12" y="24">Images per second in the ImageNet training recipe, on {threads} CPU cores</text>',
            *parts,
            "</svg>\n",
        ]
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--loaders", nargs="+", choices=LOADERS, default=list(LOADERS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--images", type=int, default=1500, help="in a pass")
    parser.add_argument(
        "--sampling", choices=["4:4:4", "4:2:2", "4:2:0"], help="encode the images anew, at quality 92"
    )
    parser.add_argument("--chart", type=Path, help="draw the last thread count's rates in this SVG file")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        write_data_set(Path(root), options.folder, max(1, options.images // BATCH) * BATCH, options.sampling)
        rates = compare(root, options.loaders, options.threads, options.rounds)
    if options.chart:
        options.chart.write_text(chart(rates, options.threads[-1]), "utf-8")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        measure(sys.argv[2], sys.argv[3], int(sys.argv[4]))
    else:
        main()
