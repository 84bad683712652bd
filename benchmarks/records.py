"""The ImageNet training recipe from each kind of record file, beside plain files and beside DALI.

usage: python benchmarks/records.py [FOLDER] [--threads 2] [--rounds 3] [--images 1000]

The JPEG files of FOLDER (by default, generated ones) are repeated to fill a pass, each copy with bytes of its
own. All formats hold the same files, and take turns pass by pass. A round has a first pass, on a new pipeline
with an empty seek index, and four later ones. Last, archives without an index are scanned. It needs DALI and lmdb.
"""

import argparse
import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import nvidia.dali
from training import BATCH, MEAN, STD, write_data_set

import feedline
from feedline._formats.records.kinds import write_index

sys.path.append(str(Path(__file__).parents[1]))
from tests.support import records

PREFETCHED = 6  # more batches than a pipeline makes between two turns; they are not timed
TITLES = {
    "files": "plain files",
    "tfrecord": "TFRecord",
    "caffe": "LMDB",
    "mxnet": "RecordIO",
    "webdataset": "tar",
}


def write_formats(root):
    """For each kind, its paths and their indexes."""
    files = sorted((root / "data").iterdir())
    places, items = {"files": (list(map(str, files)), None)}, [path.read_bytes() for path in files]
    for kind in records.KINDS:
        (root / kind).mkdir()
        path = records.write(kind, root / kind / ("data.mdb" if kind == "caffe" else "data"), items)
        places[kind] = ([str(root / kind)], None) if kind == "caffe" else ([path], [write_index(path)[0]])
    return places


def passes(library, kind, place, threads, count):
    """Runs a pass each time, and gives its seconds per image."""
    fn, settings = library.fn, {"jpeg_index_shared": False} if library is feedline else {}

    @library.pipeline_def(batch_size=BATCH, num_threads=threads, device_id=None, seed=1, **settings)
    def recipe():
        order = {"random_shuffle": True, "initial_fill": BATCH}
        if kind == "files":
            jpegs, labels = fn.readers.file(files=place[0], **order)
        else:
            jpegs, labels = records.read(kind, *place, library, **order)
        images = fn.resize(fn.decoders.image_random_crop(jpegs), size=[224, 224])
        return fn.crop_mirror_normalize(images, mean=MEAN, std=STD, mirror=fn.random.coin_flip()), labels

    pipe, ready = recipe(), 0
    pipe.build()
    while True:
        for _ in range(ready):
            pipe.run()
        start = time.perf_counter()
        for _ in range(count // BATCH):
            assert np.asarray(pipe.run()[0].as_tensor()).shape == (BATCH, 3, 224, 224)
        yield (time.perf_counter() - start) / count
        ready = PREFETCHED


def take_turns(library, places, threads, count, turns):
    """Seconds per image, by pass and kind."""
    running = [passes(library, kind, places[kind], threads, count) for kind in TITLES]
    seconds = np.zeros((turns, len(running)))
    for turn, kind in np.ndindex(seconds.shape):
        seconds[turn, kind] = next(running[kind])
        time.sleep(PREFETCHED * BATCH * seconds[turn, kind])  # until its prefetching has stopped
    return seconds


def seconds_to_scan(library, path):
    @library.pipeline_def(batch_size=1, num_threads=1, device_id=None)
    def graph():
        return records.read("webdataset", [path], None, library, initial_fill=1)

    pipe, start = graph(), time.perf_counter()
    pipe.build()
    return time.perf_counter() - start


def compare_scans(root):
    for count, size in ((2000, 110_000), (20_000, 3000)):
        path = records.write("webdataset", root / "scanned", [bytes(size)] * count)
        pairs = [[seconds_to_scan(library, path) for library in (feedline, nvidia.dali)] for _ in range(5)]
        ours, theirs = np.min(pairs, axis=0) / (2 * count) * 1e6
        print(
            f"scanning a tar of {size:,}-byte samples: {ours:.1f} µs a file, {ours / theirs:.2f} of DALI's time"
        )


def report(ours, theirs):
    """Of seconds by round, pass and kind."""
    figures = 1 / ours, ours[..., :1] / ours, theirs / ours
    medians = [np.median(part, axis=(0, 1)) for each in figures for part in np.split(each, [1], axis=1)]
    print(f"{'':12}{'images/s':>16}{'of plain files':>16}{'times DALI':>16}")
    print(f"{'':12}" + f"{'first':>8}{'later':>8}" * 3)
    for title, row in zip(TITLES.values(), np.transpose(medians), strict=True):
        print(f"{title:12}{row[0]:8.0f}{row[1]:8.0f}" + "".join(f"{ratio:8.2f}" for ratio in row[2:]))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--images", type=int, default=1000, help="in a pass")
    options = parser.parse_args()
    count = max(1, options.images // BATCH) * BATCH
    with tempfile.TemporaryDirectory() as root:
        write_data_set(Path(root), options.folder, count, None)
        places = write_formats(Path(root))
        for library, kind in itertools.product((feedline, nvidia.dali), TITLES):
            next(passes(library, kind, places[kind], options.threads, BATCH))
        ours, theirs = [], []
        for _ in range(options.rounds):
            ours.append(take_turns(feedline, places, options.threads, count, 5))
            theirs.append(take_turns(nvidia.dali, places, options.threads, count, 1))  # its passes are alike
        report(np.array(ours), np.array(theirs))
        compare_scans(Path(root))


if __name__ == "__main__":
    main()
