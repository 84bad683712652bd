"""Time and peak memory of listing a large data set, beside DALI's reader if that is installed.

    python benchmarks/listing.py [--files 1300000] [--classes 1000]

It makes that many empty files, named as ImageNet's are, in a temporary folder. Memory is the growth of the
peak resident size while a pipeline with only the reader is built, in a fresh process. Needs Linux.
"""

import importlib
import importlib.util
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click


def peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def measure(module, argument, path):
    library = importlib.import_module(module)

    def build(**where):
        with library.Pipeline(1, 1, None) as pipe:
            pipe.set_outputs(*library.fn.readers.file(name="files", initial_fill=1, **where))
        pipe.build()
        return pipe.epoch_size("files")

    build(files=[__file__])  # imports and kernels are not the listing's cost
    Path("/proc/self/clear_refs").write_text("5")
    before, start = peak_megabytes(), time.process_time()
    count = build(**{argument: path})
    print(
        f"{count:,} files, {time.process_time() - start:5.1f} CPU seconds, {peak_megabytes() - before:4.0f} MB"
    )


def prepare(scratch, files, classes):
    with open(scratch / "train.txt", "w") as plain, open(scratch / "train.csv", "w") as table:
        table.write("file,class\n")
        for label in range(classes):
            name = f"n{label:08}"
            (scratch / "train" / name).mkdir(parents=True)
            for number in range(label, files, classes):
                path = f"train/{name}/{name}_{number // classes}.JPEG"
                os.mknod(f"{scratch}/{path}")
                plain.write(f"{path} {label}\n")
                table.write(f"{path},{name}\n")


@click.command(help=__doc__)
@click.option("--files", default=1_300_000, show_default=True)
@click.option("--classes", default=1000, show_default=True)
def main(files, classes):
    cases = [("file_root", "train"), ("file_list", "train.txt")]
    runs = [("feedline", *case) for case in [*cases, ("file_list", "train.csv")]]
    if importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.dali"):
        runs += [("nvidia.dali", *case) for case in cases]
    with tempfile.TemporaryDirectory() as scratch:
        prepare(Path(scratch), files, classes)
        for module, argument, name in runs:
            print(f"{module:12} {argument}={name:10}", end=" ", flush=True)
            subprocess.run(
                [sys.executable, __file__, "measure", module, argument, f"{scratch}/{name}"], check=True
            )


if __name__ == "__main__":
    measure(*sys.argv[2:]) if sys.argv[1:2] == ["measure"] else main()
