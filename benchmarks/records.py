"""The ImageNet training recipe from each kind of record file, beside plain files and beside DALI.

usage: python benchmarks/records.py [FOLDER] [--threads 2] [--rounds 3] [--images 1000]

The JPEG files of FOLDER (by default, generated ones) are repeated to fill a pass, each copy with bytes of its
own. All formats hold the same files, and take turns. A round has a first pass, on a new pipeline with an
empty seek index, and four later ones. Rates are by the clock; "CPU" compares the processor time of all five.
It needs DALI and lmdb.
"""

import argparse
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


def measure(library, kind, place, threads, counts):
    """Seconds by the clock for each count of images, and then of the processor for all."""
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

    pipe = recipe()
    pipe.build()
    times, processor = [time.perf_counter()], time.process_time()
    for count in counts:
        for _ in range(count // BATCH):
            assert np.asarray(pipe.run()[0].as_tensor()).shape == (BATCH, 3, 224, 224)
        times.append(time.perf_counter())
    return [*np.diff(times) / counts, (time.process_time() - processor) / sum(counts)]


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
        ours, theirs = ({kind: [] for kind in TITLES} for _ in range(2))
        for kind in TITLES:
            for library in (feedline, nvidia.dali):
                measure(library, kind, places[kind], options.threads, [2 * BATCH])
        for _ in range(options.rounds):
            for kind in TITLES:
                ours[kind].append(measure(feedline, kind, places[kind], options.threads, [count, 4 * count]))
                clock, processor = measure(nvidia.dali, kind, places[kind], options.threads, [count])
                theirs[kind].append([clock, clock, processor])  # it has no index, so its passes are alike
    print(f"{'':12}{'images/s':>16}{'of plain files':>24}{'times DALI':>24}")
    print(f"{'':12}{'first':>8}{'later':>8}" + f"{'first':>8}{'later':>8}{'CPU':>8}" * 2)
    for kind, title in TITLES.items():
        rates = 1 / np.median(ours[kind], axis=0)[:2]
        ratios = [np.median(np.divide(peer, ours[kind]), axis=0) for peer in (ours["files"], theirs[kind])]
        print(
            f"{title:12}"
            + "".join(f"{rate:8.0f}" for rate in rates)
            + "".join(f"{x:8.2f}" for x in np.ravel(ratios))
        )


if __name__ == "__main__":
    main()
