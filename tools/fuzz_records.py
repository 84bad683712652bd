"""Fuzzes the parsers of record files and of their indexes.

usage: python tools/fuzz_records.py [--cases 2000] [--seed 0]

"kernels" and "annotations" give damaged records and COCO text to the compiled parsers, with every access to
memory checked. "examples" compares the protocol buffers' parser with Google's. The others read damaged files
and indexes through a pipeline, where the only outcomes allowed are samples and errors about the data.
"""

import argparse
import logging
import os
import random
import sys
import tarfile
import tempfile
from collections import Counter
from functools import cache, partial
from pathlib import Path

os.environ["FEEDLINE_CHECK_BOUNDS"] = "1"
sys.path.append(str(Path(__file__).parents[1]))

import numpy as np

import feedline
from feedline._core.errors import SampleErrors
from feedline._core.memory import address_of
from feedline._formats.records.kinds import write_index
from feedline._formats.records.protobuf import Messages
from feedline._kernels import framing, json_text, masks, protobuf
from feedline._kernels.bounds import watching
from feedline._pipeline.pipeline import internals
from tests.support import records
from tests.support.records import field

ODD_WORDS = [
    b"\0" * 8,
    b"\xff" * 8,
    b"\xff\xff\xff\x7f",
    b"\x80" * 11,
    records.MAGIC,
    b"-1",
    b"9" * 19,
    b"\n",
    b" ",
]
ITEMS = [b"", b"abcd" + records.MAGIC * 2 + b"e", *records.items(3, 20)]
EXAMPLE = records.example(data=b"bytes", label=[1, -2, 300], floats=[0.5, 2.0])


def mutated(rng, data):
    """Most changes fall on or near bytes that are not zero, since the padding of some formats is most of them."""
    data = bytearray(data)
    used = np.flatnonzero(np.frombuffer(bytes(data), np.uint8))
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, way = min(max(0, int(rng.choice(used)) + rng.randint(-2, 2)), len(data)), rng.randrange(12)
        if way < 4:
            data[at : at + 1] = rng.randbytes(1)
        elif way < 7 and at < len(data):
            data[at] ^= 1 << rng.randrange(8)
        elif way < 9:
            word = rng.choice(ODD_WORDS)
            data[at : at + len(word)] = word
        elif way == 9:
            other = int(rng.choice(used))
            data[at:at] = data[other : other + rng.randrange(40)]
        else:
            del data[at : at + rng.randrange(1, 9) if way == 10 else None]
    return bytes(data)


def with_tar_checksums(data, whole):
    """So that changes to headers get past the first check."""
    data = bytearray(data)
    for at in range(0, min(len(data), len(whole)) - 511, 512):
        if whole.startswith(b"ustar", at + 257):
            data[at + 148 : at + 156] = b"%06o\0 " % (
                sum(data[at : at + 148] + data[at + 156 : at + 512]) + 256
            )
    return bytes(data)


@cache
def original(folder, kind):
    """A file's bytes, and its index's."""
    path = folder / f"{kind}.original"
    if kind == "webdataset":
        members = [(f"{'é' * 25 * n}{n}.{ext}", bytes(4)) for n in range(4) for ext in ("bin", "cls")]
        joined = (
            records.write_tar(path, members, format=form) for form in (tarfile.PAX_FORMAT, tarfile.GNU_FORMAT)
        )
        path.write_bytes(b"".join(Path(each).read_bytes()[: 40 * 512] for each in joined))
    elif kind == "caffe2":
        image = field(1, field(1, 2) + field(1, 1) + field(2, 3) + field(5, b"ab"))
        tensors = image + field(1, field(2, 2) + field(4, b"\1\2")) + field(1, field(3, bytes(8)))
        records.write_lmdb(path, [tensors] * 3, subdir=False, lock=False, lib_version=1)
    else:
        records.write(kind, path, [*ITEMS, b"x" * 3000, *[b"y"] * 150] if kind == "caffe" else ITEMS)
    index = Path(write_index(str(path))[0]).read_bytes() if kind in records.INDEXED_KINDS else None
    return path.read_bytes(), index


def fuzz_kernels(rng, folder):
    out, key, values = np.zeros(4, np.int64), np.frombuffer(b"label", np.uint8), np.zeros(1024, np.int64)

    def run(kernel, whole, *arguments):
        data = mutated(rng, whole)
        if kernel is framing.check_tar_member:  # planning sees to it that there is a header
            data = with_tar_checksums(data.ljust(512), whole)
        data = np.frombuffer(data, np.uint8).copy()
        span = np.array([address_of(data), len(data)])
        first = span.tolist() if kernel in vars(framing).values() else (address_of(span), 1)
        with watching([(address_of(each), each.nbytes) for each in (data, span, out, key, values)]):
            kernel(*first, *arguments)

    run(framing.check_tfrecord, original(folder, "tfrecord")[0][:60], rng.randrange(2))
    run(framing.unpack_recordio, original(folder, "mxnet")[0][32:], address_of(out))
    run(framing.check_tar_member, original(folder, "webdataset")[0][:516], int.from_bytes(b"bin"))
    run(protobuf.find, EXAMPLE, rng.choice([8, 10]), -1, address_of(out))
    run(protobuf.find_choice, records.feature([1, 2]), 3, address_of(out))
    run(protobuf.find_entry, EXAMPLE, address_of(key), len(key), address_of(out))
    for wire in (protobuf.VARINT, protobuf.FIXED32):
        packed = field(1, b"\x81\1\2\3") + field(1, 7) * (not wire) + field(1, bytes(8))
        run(protobuf.numbers, packed, 1, wire, address_of(out), address_of(values))
    return "in bounds"


def fuzz_annotations(rng, folder):
    """The buffers have the sizes that the COCO reader gives them."""

    def run(kernel, *arguments):
        buffers = [each for each in arguments if isinstance(each, np.ndarray)]
        with watching([(address_of(each), each.nbytes) for each in buffers]):
            return kernel(*(address_of(each) if isinstance(each, np.ndarray) else each for each in arguments))

    def damaged(whole):
        return np.frombuffer(mutated(rng, whole), np.uint8).copy()

    text, state, at = damaged(rb'{"a": [{"b": "]\"\\"}, [1]], "c": []}'), np.zeros(5, np.int64), 0
    while at < len(text):
        at = run(json_text.next_array_bracket, text, at, len(text), state) + 1

    text = damaged(b"[[1,2,9,1,7,8,0,9],[-3.5,0,40,2.25,1,99999999999],[]]")
    lengths, vertices = np.zeros(len(text) // 2, np.int64), np.zeros(len(text) // 2, np.float32)
    ends, counts = np.array([len(text)]), np.zeros(1, np.int64)
    points = run(json_text.read_polygons, text, ends, 1, counts, lengths, vertices) // 2
    if points and rng.randrange(2):  # preprocessed annotations may hold any bits
        vertices[rng.randrange(2 * points)] = np.frombuffer(rng.randbytes(4), np.float32)[0]

    text = damaged(b"5220003Q1oN0")
    runs = np.zeros(len(text), np.uint32)
    run_count = max(0, run(masks.expand_runs, text, len(text), runs))

    height, width, labels = rng.randint(1, 12), rng.randint(1, 12), np.ones(1, np.int32)
    mask, toggles = np.zeros(height * width, np.int32), np.zeros((height + 1) * width, np.uint8)
    shapes = np.int32([0, 0, points]), 1, vertices, np.int32([0, 0, run_count]), 1, runs
    run(masks.paint_mask, mask, height, width, toggles, labels, *shapes)
    return "painted" if mask.any() else "blank"


@cache
def googles_example():
    """tf.train.Example, as far as its integers go."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="example", syntax="proto3")
    for name, fields in {
        "Example": [("features", 1, 11, 1, "Features")],
        "Features": [("entries", 1, 11, 3, "Entry")],
        "Entry": [("key", 1, 12, 1, None), ("value", 2, 11, 1, "Feature")],
        "Feature": [("integers", 3, 11, 1, "Integers")],
        "Integers": [("values", 1, 3, 3, None)],
    }.items():
        message = file.message_type.add(name=name)
        for title, number, kind, label, type_name in fields:
            message.field.add(name=title, number=number, type=kind, label=label, type_name=type_name)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


def fuzz_examples(rng, folder):
    from google.protobuf.message import DecodeError

    data = np.frombuffer(mutated(rng, EXAMPLE), np.uint8)
    try:
        messages = Messages.single(data, "Example")
        values, kinds = messages.entry(b"label").choice(3)
        ours = values.numbers(1, np.int64)[0].tolist() if kinds[0] == 3 else []
        entries = googles_example().FromString(data.tobytes()).features.entries
    except (SampleErrors, DecodeError):
        return "refused"
    theirs = [[], *(list(entry.value.integers.values) for entry in entries if entry.key == b"label")][-1]
    assert ours == theirs, (data.tobytes(), ours, theirs)
    return "the same"


def fuzz_files(kind, rng, folder):
    (whole, index), path, index_path = original(folder, kind), folder / "file", folder / "index"
    way = rng.choice(["file", "indexed file", "index"] if index else ["file"])
    data = whole if way == "index" else mutated(rng, whole)
    path.write_bytes(with_tar_checksums(data, whole) if kind == "webdataset" and rng.randrange(3) else data)
    index_path.write_bytes(mutated(rng, index) if way == "index" else index or b"")

    @feedline.pipeline_def(
        batch_size=8, num_threads=1, prefetch_queue_depth=1, on_error="drop", max_errors=10**6
    )
    def graph():
        if kind == "caffe2":
            return tuple(feedline.fn.readers.caffe2(path=path, label_type=3, num_labels=3, name="Reader"))
        return records.read(kind, path, None if way == "file" else index_path)

    pipe = graph(device_id=None)
    try:
        pipe.build()
    except (feedline.DataError, ValueError) as error:
        assert isinstance(error, feedline.DataError) or "no sample" in str(error), error
        return "refused"
    outcome = "read"
    for result in epoch(pipe):
        outcome = "in part" if result.errors else outcome
        for sample in result.outputs[0].samples():
            is_checked = kind == "tfrecord" or (kind == "mxnet" and way == "index")
            assert not is_checked or sample.tobytes() in ITEMS, sample.tobytes()
    pipe.close()
    return outcome


def epoch(pipe):
    """`run` would pass over batches that have no good sample."""
    for _ in range(0, pipe.epoch_size("Reader"), pipe.max_batch_size):
        yield internals(pipe).take(lambda result: result, skip_empty=False)


TARGETS = {"kernels": fuzz_kernels, "annotations": fuzz_annotations, "examples": fuzz_examples}
TARGETS |= {kind: partial(fuzz_files, kind) for kind in (*records.KINDS, "caffe2")}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cases", type=int, default=2000, help="for each target")
    parser.add_argument("--seed", type=int, default=0, help="of the first case")
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    options = parser.parse_args()
    logging.getLogger("feedline").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        for target in options.targets:
            outcomes = Counter()
            for seed in range(options.seed, options.seed + options.cases):
                try:
                    outcomes[TARGETS[target](random.Random(seed), Path(folder))] += 1
                except Exception as error:
                    error.add_note(f"To repeat it: --targets {target} --seed {seed} --cases 1")
                    raise
            print(f"{target}: {dict(sorted(outcomes.items()))}", flush=True)


if __name__ == "__main__":
    main()
