"""The ImageNet training recipe from S3, with and without added latency on every request.

usage: python benchmarks/remote.py [FOLDER] [--latency 0.05] [--threads 2] [--rounds 2] [--seconds 4]

The server is moto, on loopback, in a process of its own; it shares the cores with the pipeline, and limits
the rate. The data set is several times as large as what is read ahead, and there is no disk cache. Timing
starts after eight batches. It needs the `dev` extra.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from training import BATCH, MEAN, STD, write_data_set

import feedline
from feedline import fn
from feedline._formats.records.kinds import write_index

sys.path.append(str(Path(__file__).parents[1]))
from tests.support import records, servers

IMAGES, OBJECTS, PER_SHARD = 4000, 1000, 50  # moto reads a whole object for every range of it


def serve(folder, connection):
    with servers.serve_s3() as server:
        servers.upload_to_s3(server.endpoint, folder, "data")
        connection.send(server.endpoint)
        while (latency := connection.recv()) is not None:
            server.traffic.latency = latency
            connection.send(latency)


def write_bucket(root, folder):
    """The readers, by title."""
    write_data_set(root, folder, IMAGES, None)
    files, shards = sorted((root / "data").iterdir()), []
    for first in range(0, IMAGES, PER_SHARD):
        items = (path.read_bytes() for path in files[first : first + PER_SHARD])
        write_index(records.write("tfrecord", root / "data" / str(first), items, first))
        shards.append(f"s3://data/{first}")
    for path in files[OBJECTS:]:
        path.unlink()
    objects, indexes = (
        [f"s3://data/{path.name}" for path in files[:OBJECTS]],
        [f"{url}.idx" for url in shards],
    )
    return {
        "an object per image": lambda: fn.readers.file(files=objects, random_shuffle=True),
        "TFRecord, block shuffle": lambda: records.read("tfrecord", shards, indexes, random_shuffle=True),
    }


def measure(reader, threads, seconds):
    @feedline.pipeline_def(batch_size=BATCH, num_threads=threads, device_id=None, seed=1, jpeg_index_budget=0)
    def recipe():
        jpegs, labels = reader()
        images = fn.resize(fn.decoders.image_random_crop(jpegs), size=[224, 224])
        return fn.crop_mirror_normalize(images, mean=MEAN, std=STD, mirror=fn.random.coin_flip()), labels

    pipe = recipe()
    for _ in range(8):
        pipe.run()
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        count += len(pipe.run()[0])
    pipe.close()
    return count / elapsed


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--latency", type=float, default=0.05, help="in seconds")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=4, help="of each measurement")
    options = parser.parse_args()
    os.environ.update(servers.OFFLINE, FEEDLINE_REMOTE_CACHE="")
    with tempfile.TemporaryDirectory() as root:
        readers, processes = write_bucket(Path(root), options.folder), multiprocessing.get_context("spawn")
        connection, theirs = processes.Pipe()
        server = processes.Process(target=serve, args=(Path(root, "data"), theirs), daemon=True)
        server.start()
        theirs.close()
        os.environ["AWS_ENDPOINT_URL"] = os.environ["AWS_ENDPOINT_URL_S3"] = connection.recv()
        for title, reader in readers.items():
            rates = {0: [], options.latency: []}
            for latency in [*rates] * options.rounds:
                connection.send(latency)
                connection.recv()
                rates[latency].append(measure(reader, options.threads, options.seconds))
            near, far = (statistics.median(rates[latency]) for latency in (0, options.latency))
            print(
                f"{title}: {near:.0f}/s, and {far:.0f}/s with {options.latency * 1000:g} ms more: {far / near:.0%}"
            )
        connection.send(None)
        server.join()


if __name__ == "__main__":
    main()
