"""The ImageNet training recipe, ending on a GPU: feedline beside DALI's mixed pipeline, or else torchvision.

usage: python benchmarks/gpu.py [FOLDER] [--cores 4 16] [--loads 0 0.65 1] [--rounds 3]

Each library runs in a process of its own, which is tied to that many cores, after a warm-up on other files.
The images of FOLDER (by default, generated ones) are repeated to fill a pass, each copy with bytes of its own.
Every batch is read once on the GPU, as a model would. `--loads` are feedline's values of `hw_decoder_load`.
"""

import argparse
import functools
import importlib
import importlib.util
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from training import MEAN, STD, write_data_set

BATCH = 250


def dali_batches(name, files, cores, **decoding):
    library, plugin = map(importlib.import_module, (name, f"{name}.plugin.pytorch"))
    fn, options = library.fn, {"jpeg_index_shared": False} if name == "feedline" else {}

    @library.pipeline_def(batch_size=BATCH, num_threads=cores, device_id=0, seed=1, **options)
    def recipe():
        jpegs, labels = fn.readers.file(files=files, random_shuffle=True, initial_fill=BATCH)
        images = fn.resize(fn.decoders.image_random_crop(jpegs, device="mixed", **decoding), size=[224, 224])
        mirror = fn.random.coin_flip()
        return fn.crop_mirror_normalize(images, mean=MEAN, std=STD, mirror=mirror), labels.gpu()

    for (step,) in plugin.DALIGenericIterator(recipe(), ["images", "labels"]):
        yield step["images"]


def read_files(paths):
    """As one tensor, which leaves a worker process sooner than many."""
    import torch

    contents = [np.fromfile(path, np.uint8) for path in paths]
    return torch.from_numpy(np.concatenate(contents)), [len(each) for each in contents]


def torchvision_batches(files, cores):
    """Workers read, nvJPEG decodes whole batches, and what can be done to a whole batch is."""
    import torch
    from torchvision import io
    from torchvision.transforms import v2

    order = itertools.cycle(np.random.default_rng(1).permutation(len(files)).tolist())
    workers = min(max(cores - 1, 1), 4)
    loader = torch.utils.data.DataLoader(
        files, BATCH, sampler=order, num_workers=workers, collate_fn=read_files
    )
    crop = v2.RandomResizedCrop(224)
    mean, std = (torch.tensor(each, device="cuda")[:, None, None] for each in (MEAN, STD))
    for contents, sizes in loader:
        decoded = io.decode_jpeg(list(contents.split(sizes)), io.ImageReadMode.RGB, "cuda")
        images = torch.stack([crop.transform(each, crop.make_params([each])) for each in decoded])
        mirror = torch.rand(BATCH, 1, 1, 1, device="cuda") < 0.5
        yield (torch.where(mirror, images.flip(3), images) - mean) / std


def rate(batches, count, seconds):
    """Images per second, over `count` of them or for so long."""

    start, done = time.perf_counter(), 0
    while done < count and time.perf_counter() < start + seconds:
        images = next(batches)
        assert images.is_cuda and images.shape == (BATCH, 3, 224, 224)
        total, done = images.sum(), done + BATCH
    assert total.isfinite()
    return done / (time.perf_counter() - start)


def measure(library, root, cores, seconds, *loads):
    """Prints the images per second on the first pass and on later ones, for each configuration."""
    cores, seconds = int(cores), float(seconds)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    makers = {library: functools.partial(dali_batches, library)}
    if library == "torchvision":
        makers = {library: torchvision_batches}
    elif library == "feedline":
        makers = {
            f"feedline, load {load}": functools.partial(dali_batches, library, hw_decoder_load=float(load))
            for load in loads
        }
    warm, files = (sorted(map(str, Path(root, name).iterdir())) for name in ("warm", "data"))
    rates = {}
    for name, make in makers.items():
        rate(make(warm, cores), 2 * BATCH, np.inf)
        batches = make(files, cores)
        rate(batches, 4 * BATCH, np.inf)  # each pipeline starts its decoder, and takes its memory
        rates[name] = [rate(batches, len(files) - 6 * BATCH, np.inf if library == "feedline" else seconds)]
        rate(batches, 4 * BATCH, np.inf)
        rates[name].append(rate(batches, np.inf, seconds))
        batches.close()
    print(json.dumps(rates))


def compare(root, peer, cores, options):
    runs = {}
    for _, library in itertools.product(range(options.rounds), (peer, "feedline")):
        command = [sys.executable, "-Wignore", __file__, "--one", library, root, cores, options.seconds]
        printed = subprocess.check_output(list(map(str, [*command, *options.loads])))
        for name, rates in json.loads(printed.splitlines()[-1]).items():
            runs.setdefault(name, []).append(rates)
    for name, rates in runs.items():
        (first, later), ratios = np.median(rates, axis=0), np.median(np.divide(rates, runs[peer]), axis=0)
        print(
            f"{cores:2} cores: {name:20} first {first:6.0f}/s {ratios[0]:5.2f}x {peer},",
            f"later {later:6.0f}/s {ratios[1]:5.2f}x",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--cores", type=int, nargs="+", default=[len(os.sched_getaffinity(0))])
    parser.add_argument("--loads", type=float, nargs="+", default=[0, 0.65])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--images", type=int, default=10000, help="in a pass")
    parser.add_argument("--seconds", type=float, default=3, help="of later passes")
    options = parser.parse_args()
    import torch

    if not torch.cuda.is_available():
        sys.exit("this benchmark needs a CUDA device")
    print(torch.cuda.get_device_name(0))
    peer = "nvidia.dali" if importlib.util.find_spec("nvidia.dali") else "torchvision"
    with tempfile.TemporaryDirectory() as root:
        write_data_set(Path(root), options.folder, max(8, options.images // BATCH) * BATCH, None)
        for cores in options.cores:
            compare(root, peer, cores, options)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        measure(*sys.argv[2:])
    else:
        main()
