"""Decoding alone, of random crops and of whole images, beside DALI and libjpeg-turbo.

usage: python benchmarks/jpeg_decoder.py FOLDER [--sampling 4:2:0] [--progressive]

It first checks that every file gives libjpeg-turbo's pixels, with and without the index. The figures are
the CPU time per file of a one-thread pipeline that also reads the file: the best of several passes.
"""

import argparse
import importlib
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import feedline

BATCH = 50


def pipeline(library, files, decoder, **settings):
    @library.pipeline_def(batch_size=BATCH, num_threads=1, device_id=None, seed=1, **settings)
    def graph():
        return getattr(library.fn.decoders, decoder)(library.fn.readers.file(files=files)[0])

    return graph()


def check(files):
    pipe = pipeline(feedline, files, "image")
    for start in range(0, 2 * len(files), BATCH):
        for number, pixels in enumerate(pipe.run()[0], start):
            image = Image.open(path := files[number % len(files)])
            if image.getexif().get(274, 1) == 1 and image.mode != "CMYK":
                assert np.array_equal(np.array(pixels), image.convert("RGB")), path
    wait_until_idle()
    stats, size = pipe.stats(), sum(Path(path).stat().st_size for path in files)
    print(f"all equal; {stats.get('jpeg_library', 0)} decodings were the library's")
    print(f"the index has {stats['jpeg_index_bytes'] / size:.2%} of the files' bytes")


def wait_until_idle():
    before = -1.0
    while (now := time.process_time()) - before > 0.005:
        before = now
        time.sleep(0.1)


def one_pass(pipe, count):
    start = time.process_time()
    for _ in range(count // BATCH):
        pipe.run()
    wait_until_idle()  # for the batches that it prefetches, as many as it found ready
    return (time.process_time() - start) / count * 1e6


def compare(files, decoder):
    pipes = {
        "DALI": pipeline(importlib.import_module("nvidia.dali"), files, decoder),
        "libjpeg-turbo": pipeline(feedline, files, decoder, jpeg_decoder="library"),
        "first sight": pipeline(feedline, files, decoder, jpeg_index_budget=0),
        "indexed": pipeline(feedline, files, decoder),
    }
    rounds = [[one_pass(pipe, 2 * len(files)) for pipe in pipes.values()] for _ in range(3)]
    best = np.min(rounds[1:], axis=0)
    for name, spent in zip(pipes, best, strict=True):
        print(f"{decoder:18}{name:14}{spent:6.0f} µs  {best[0] / spent:4.1f}x DALI")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sampling", help="encode the files again with this, at quality 90")
    parser.add_argument("--progressive", action="store_true", help="encode them again as progressive files")
    args = parser.parse_args()
    files = sorted(str(path) for path in args.folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    if not (files := files[: len(files) // BATCH * BATCH]):
        parser.error(f"the folder must hold at least {BATCH} JPEG files")
    with tempfile.TemporaryDirectory() as folder:
        for number, path in enumerate(files if args.sampling or args.progressive else []):
            files[number] = f"{folder}/{number}.jpg"
            image, options = Image.open(path), {"quality": "keep"}
            if args.sampling:
                image, options = image.convert("RGB"), {"quality": 90, "subsampling": args.sampling}
            image.save(files[number], progressive=args.progressive, **options)
        check(files)
        for decoder in ("image_random_crop", "image"):
            compare(files, decoder)


if __name__ == "__main__":
    main()
