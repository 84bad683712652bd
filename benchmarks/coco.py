"""Loading a COCO file of train2017's size on feedline and on DALI.

usage: python benchmarks/coco.py [--images 118000] [--boxes 860000] [--rounds 1]

Each measurement is a process of its own that builds a pipeline, after a warm-up on a small file. Time is CPU
time, and memory is the peak's growth over that after the warm-up.
"""

import argparse
import importlib
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

CASES = {
    "boxes, from a file with outlines": ("outlined", {}),
    "boxes and polygons": ("outlined", {"polygon_masks": True}),
    "boxes, from a file of boxes": ("plain", {}),
}


def write(path, images, boxes, has_outlines):
    """Fields, order and sizes are those of instances_train2017.json: about 27 vertices to an object."""
    rng = np.random.default_rng(0)
    ids = rng.permutation(5 * images)[:images]
    outlines = [rng.uniform(0, 480, 2 * rng.integers(5, 50)).round(2).tolist() for _ in range(1000)]
    starts = [f'"segmentation": [{each}],' * has_outlines for each in outlines]
    extents = [str(each) for each in rng.uniform(1, 240, (4999, 4)).round(2).tolist()]
    with open(path, "w") as file:
        rows = (
            f'{{"license": 3,"file_name": "{i:012}.jpg","coco_url": "http://example.org/train2017/{i:012}.jpg",'
            f'"height": 480,"width": 640,"date_captured": "2013-11-14 11:18:45","id": {i}}}'
            for i in ids.tolist()
        )
        file.write(f'{{"images": [{",".join(rows)}],"annotations": [')
        file.writelines(
            f'{"," * bool(n)}{{{starts[n % 1000]}"area": 2765.1486500000005,"iscrowd": 0,"image_id": {i},'
            f'"bbox": {extents[n % 4999]},"category_id": {n % 80 + 1},"id": {n}}}'
            for n, i in enumerate(rng.choice(ids, boxes).tolist())
        )
        file.write(f'],"categories": {json.dumps([{"id": n + 1, "name": str(n)} for n in range(80)])}}}')
    for i in ids.tolist() if images < 100 else ():
        (path.parent / f"{i:012}.jpg").touch()


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1024 if sys.platform == "linux" else 1024**2)


def measure(module, folder, case):
    library, (name, options) = importlib.import_module(module), CASES[case]

    def load(name):
        where = {"file_root": folder, "annotations_file": f"{folder}/{name}.json", "name": "Reader"}
        define = library.pipeline_def(lambda: tuple(library.fn.readers.coco(**where, **options)))
        return define(batch_size=1, num_threads=1, device_id=None).epoch_size("Reader")

    load("small")
    before, start = peak_megabytes(), time.process_time()
    size = load(name)
    print(json.dumps([time.process_time() - start, peak_megabytes() - before, size]))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--images", type=int, default=118_000)
    parser.add_argument("--boxes", type=int, default=860_000)
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "small.json"), 10, 50, True)
        for name in ("outlined", "plain"):
            write(Path(folder, f"{name}.json"), options.images, options.boxes, name == "outlined")

        def run(module, case):
            command = [sys.executable, "-Wignore", __file__, "--one", module, folder, case]
            seconds, memory, size = json.loads(subprocess.check_output(command).splitlines()[-1])
            assert size == options.images
            return seconds, memory

        for case, (name, _) in CASES.items():
            rounds = [
                [run(module, case) for module in ("feedline", "nvidia.dali")] for _ in range(options.rounds)
            ]
            ours, theirs = np.median(rounds, axis=0)
            print(
                f"{case} ({Path(folder, f'{name}.json').stat().st_size >> 20} MB):",
                f"feedline {ours[0]:.2f} s, {ours[1]:.0f} MB; DALI {theirs[0]:.2f} s, {theirs[1]:.0f} MB;",
                f"{ours[0] / theirs[0]:.2f}x DALI's time",
                flush=True,
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        measure(*sys.argv[2:])
    else:
        main()
