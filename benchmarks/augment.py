"""Recipes with conditionals on feedline and DALI, taking turns: images per second of CPU time.

usage: python benchmarks/augment.py [FOLDER] [--rounds 3]

Each recipe reads JPEG files, by default generated ones, and takes a random crop of 224 x 224 pixels. The figures
are for the second pass over the files, with one thread, in batches of 50.
"""

import argparse
import importlib
import statistics
import tempfile
import time
from pathlib import Path

from training import BATCH, MEAN, STD, write_data_set

COUNT = 500


def recipes(library):
    fn, aug = library.fn, f"{library.__name__}.auto_aug"
    rand, trivial, auto = (
        importlib.import_module(f"{aug}.{name}_augment") for name in ("rand", "trivial", "auto")
    )

    def by_coins(images):
        if fn.random.coin_flip(probability=0.8):
            images = fn.color_twist(images, saturation=fn.random.uniform(range=(0.6, 1.4)))
        if fn.random.coin_flip(probability=0.2):
            images = fn.saturation(images, saturation=0)
        if fn.random.coin_flip():
            images = fn.gaussian_blur(images, window_size=23, sigma=fn.random.uniform(range=(0.1, 2)))
        return images

    return {
        "none": lambda images: images,
        "RandAugment": lambda images: rand.rand_augment(images, n=2, m=9, shape=(224, 224)),
        "TrivialAugment": trivial.trivial_augment_wide,
        "AutoAugment": auto.auto_augment,
        "jitter, grey and blur by coins": by_coins,
    }


def rate(library, augment, files):
    fn = library.fn

    @library.pipeline_def(batch_size=BATCH, num_threads=1, device_id=None, seed=1, enable_conditionals=True)
    def recipe():
        images = fn.resize(fn.decoders.image_random_crop(fn.readers.file(files=files)[0]), size=[224, 224])
        return fn.crop_mirror_normalize(augment(images), mean=MEAN, std=STD)

    pipe = recipe()
    for _ in range(2):
        start = time.process_time()
        for _ in range(COUNT // BATCH):
            pipe.run()
    return COUNT / (time.process_time() - start)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    libraries = [importlib.import_module(name) for name in ("feedline", "nvidia.dali")]
    with tempfile.TemporaryDirectory() as root:
        write_data_set(Path(root), options.folder, COUNT, None)
        files = sorted(map(str, Path(root, "data").iterdir()))
        for name in recipes(libraries[0]):
            rounds = [
                [rate(each, recipes(each)[name], files) for each in libraries] for _ in range(options.rounds)
            ]
            ours, theirs = map(statistics.median, zip(*rounds, strict=True))
            ratio = statistics.median(a / b for a, b in rounds)
            print(f"{name:32} feedline {ours:5.0f}/s, DALI {theirs:5.0f}/s: {ratio:.1f}x", flush=True)


if __name__ == "__main__":
    main()
