"""What `jpeg_scaled_decoding` gains and changes on 12-megapixel files.

usage: python benchmarks/jpeg_scaled.py FOLDER

The files are 4000 x 3000 mosaics of FOLDER's photos, enlarged twice as a camera's are soft, in 4:2:0 at
quality 92. The figures are CPU time per file with one thread, and differences in levels out of 255.
"""

import importlib
import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import feedline

COUNT = 6


def write_mosaics(photos, folder):
    photos = itertools.cycle(photos)
    for number in range(COUNT):
        mosaic = Image.new("RGB", (4000, 3000))
        for corner in itertools.product(range(0, 4000, 1000), range(0, 3000, 750)):
            mosaic.paste(Image.open(next(photos)).convert("RGB").resize((1000, 750)), corner)
        mosaic.save(path := f"{folder}/{number}.jpg", quality=92, subsampling="4:2:0")
        yield path


def train(fn, jpegs):
    return fn.resize(fn.decoders.image_random_crop(jpegs, seed=1), size=(224, 224))


def validate(fn, jpegs):
    return fn.crop(fn.resize(fn.decoders.image(jpegs), resize_shorter=256), crop=(224, 224))


def measure(library, recipe, files, runs=3, **settings):
    @library.pipeline_def(batch_size=COUNT, num_threads=1, device_id=None, prefetch_queue_depth=1, **settings)
    def graph():
        return recipe(library.fn, library.fn.readers.file(files=files)[0])

    pipe, times, results = graph(), [], []
    pipe.build()
    for _ in range(1 + runs):
        start = time.process_time()
        pipe.schedule_run()
        results.append(np.array(pipe.share_outputs()[0].as_tensor(), int))
        pipe.release_outputs()
        times.append(time.process_time() - start)
    return np.mean(times[1:]) / COUNT * 1e3, np.array(results)


def main(source):
    photos = sorted(path for path in Path(source).rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    with tempfile.TemporaryDirectory() as folder:
        files = list(write_mosaics(photos, folder))
        print(f"{np.mean([Path(path).stat().st_size for path in files]) / 1e6:.1f} MB a file")
        for recipe in (train, validate):
            peer, _ = measure(importlib.import_module("nvidia.dali"), recipe, files)
            print(f"{recipe.__name__}: DALI {peer:.1f} ms")
            pixels = []
            for scaled in (False, True):
                first, _ = measure(feedline, recipe, files, jpeg_scaled_decoding=scaled, jpeg_index_budget=0)
                later, result = measure(feedline, recipe, files, jpeg_scaled_decoding=scaled)
                pixels.append(result)
                print(
                    f"  scaled={scaled}: first {first:.1f} ms ({peer / first:.1f}x),",
                    f"later {later:.1f} ms ({peer / later:.1f}x)",
                )
            errors = np.abs(pixels[0] - pixels[1])
            noise = 10 * np.log10(255**2 / np.mean(errors**2))
            print(
                f"  difference: mean {errors.mean():.2f}, 99% within {np.percentile(errors, 99):.0f},",
                f"most {errors.max()}, {noise:.1f} dB",
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
