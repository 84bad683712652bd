"""CPU time of `decoders.image` for each format but baseline JPEG, beside DALI's.

python benchmarks/formats.py FOLDER
"""

import io
import time
from pathlib import Path

import click
import numpy as np
from nvidia import dali
from PIL import Image

import feedline

KINDS = {
    "JPEG, progressive": ("RGB", "JPEG", {"progressive": True, "quality": 90}),
    "JPEG, progressive grey": ("L", "JPEG", {"progressive": True, "quality": 90}),
    "JPEG, CMYK": ("CMYK", "JPEG", {"quality": 90}),
    "PNG": ("RGB", "PNG", {}),
    "PNG, alpha": ("RGBA", "PNG", {}),
    "PNG, grey": ("L", "PNG", {}),
    "WebP": ("RGB", "WEBP", {}),
    "TIFF, LZW": ("RGB", "TIFF", {"compression": "tiff_lzw"}),
    "BMP": ("RGB", "BMP", {}),
    "PNM": ("RGB", "PPM", {}),
    "JPEG 2000": ("RGB", "JPEG2000", {"quality_layers": [20]}),
}


def encoded(image, mode, format, options):
    stream = io.BytesIO()
    image.convert(mode).save(stream, format, **options)
    return np.frombuffer(stream.getvalue(), np.uint8)


def seconds(library, files):
    with library.Pipeline(len(files), 1, None, prefetch_queue_depth=1) as pipe:
        pipe.set_outputs(library.fn.decoders.image(library.fn.external_source(name="files")))
    times = []
    for _ in range(5):
        start = time.process_time()
        pipe.run(files=files)
        times.append(time.process_time() - start)
    return min(times) / len(files)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder):
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png"))
    photos = [Image.open(path).convert("RGB") for path in paths[:16]]
    for name, kind in KINDS.items():
        files = [encoded(photo, *kind) for photo in photos]
        ours, theirs = seconds(feedline, files), seconds(dali, files)
        print(f"{name:24}{ours * 1e3:6.2f} ms, DALI {theirs * 1e3:6.2f} ms: {theirs / ours:.2f}x as fast")


if __name__ == "__main__":
    main()
