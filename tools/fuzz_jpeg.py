"""Runs damaged JPEG files through a build of the decoder in which every load and store is checked.

usage: python tools/fuzz_jpeg.py [FILES [SEED]]

It fails on an access out of range, on a hang, and where the decoder accepts a file but the library refuses
it or gives other pixels. Accepted files are decoded again with their index entry, with a damaged index,
and with made-up checkpoints.
"""

import faulthandler
import os
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

os.environ["FEEDLINE_CHECK_BOUNDS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np

from feedline._codecs import images
from feedline._codecs.jpeg import blocks, decoder, job, workspace
from feedline._codecs.jpeg.huffman import state_fields
from feedline._codecs.jpeg.idct import POSITIONS
from feedline._codecs.jpeg.progressive import rows
from feedline._codecs.jpeg.progressive.entropy import BY_MASK
from feedline._core.enums import DALIImageType
from feedline._core.memory import View, address_of, allocate
from feedline._kernels.bounds import watching
from tests.support.jpegs import SAMPLINGS, encode, new_store, picture
from tests.support.progressive import SCRIPTS, scripted, segment

MAX_PIXELS = 1 << 22
EMPTY_BLOCKS = np.frombuffer(b"\x28\xa2\x8a", np.uint8)  # four of them, in the standard codes for luma
REGIONS = (
    "segments",
    "lists",
    "masks",
    "coefficients",
    "checkpoints",
    "entry",
    "sums",
    "planes",
    "chroma",
    "need",
)
OUTPUTS = {job.RGB: DALIImageType.RGB, job.BGR: DALIImageType.BGR, job.GREY: DALIImageType.GRAY}


def originals(rng):
    for number in range(120):
        longest = 130 if number % 4 == 0 else 48
        pixels = picture(rng.randint(1, longest), rng.randint(1, longest), number, rng.choice([0, 20, 60]))
        quality, restart = rng.choice([5, 50, 90, 100]), rng.choice([0, 0, 1, 5])
        options = quality, rng.random() < 0.5, restart, rng.randint(1, 8)
        yield encode(pixels, SAMPLINGS[number % 5], *options, progressive=number % 3 == 0)
        if number % 3 == 0:
            luma = rng.choice([None, (1, 1), (2, 1), (1, 2), (2, 2)])
            yield scripted(rng.choice(list(SCRIPTS.values())), *pixels.shape[:2], luma, restart, number)


def mutate(rng, original, other):
    data = bytearray(original)
    markers = [found.start() for found in re.finditer(rb"\xff[^\0]", original)]
    scan = original.index(b"\xff\xda")
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        places = (
            rng.choice(markers) + rng.randrange(22),
            rng.randrange(scan),
            rng.randrange(scan, len(original)),
        )
        at, length = min(rng.choice(places), len(data) - 1), rng.choice([1, 2, 3, 17, 200])
        match rng.randrange(12):
            case 0 | 1 | 2 | 3:
                data[at] ^= 1 << rng.randrange(8)
            case 4 | 5:
                data[at] = rng.choice([0, 1, 0x11, 0x12, 0x21, 0x22, 0xFF, rng.randrange(256)])
            case 6:
                data[at : at + 2] = data[at : at + 2][::-1]
            case 7:
                data[at : at + length] = rng.choice([b"\0", b"\xff", b"\xff\0", rng.randbytes(1)]) * length
            case 8:
                data[at:at] = rng.choice([rng.randbytes(length), bytes([0xFF, rng.randrange(0xC0, 0x100)])])
            case 9:
                del data[at + 1 : at + 1 + length]
            case 10:
                data[at + 1 :] = rng.choice([b"", b"\xff\xd9", bytes(len(data) - at)])
            case 11:
                data[at + 1 :] = other[rng.choice([other.index(b"\xff\xda"), rng.randrange(len(other))]) :]
    return np.frombuffer(bytes(data), np.uint8)


def overlong(rng):
    """A sound scan under a header that claims a far larger image, so that decoding would run on past its end."""
    pixels, progressive = picture(96, 160, rng.randrange(99), 60), rng.random() < 0.5
    data = bytearray(encode(pixels, "grey", 100, progressive=progressive))
    at = data.index(b"\xff\xc2" if progressive else b"\xff\xc0") + rng.choice([5, 7])
    data[at : at + 2] = rng.randrange(97, 22000).to_bytes(2)
    return np.frombuffer(bytes(data), np.uint8)


def runaway(rng):
    """A wide progressive file, one of whose scans has no data, and codes for which nearly any bytes will do."""
    blocks, empty = 4000, rng.choice([1, 2])
    data = b"\xff\xd8" + segment(0xDB, [0, *[1] * 64])
    data += segment(0xC2, [8, 0, 8, *(8 * blocks).to_bytes(2), 1, 1, 0x11, 0])
    for number, band in enumerate([(0, 0, 0x00), (1, 63, 0x01), (1, 63, 0x10)]):
        symbol = 1 if number == empty else 0  # a coefficient, or else the end of a block
        data += segment(0xC4, [0x10 * (number > 0), *[0] * 7, 255, *[0] * 8, *[symbol] * 255])
        data += segment(0xDA, [1, 1, 0, *band]) + bytes(blocks * (number != empty))
    return np.frombuffer(data + b"\xff\xd9", np.uint8)


def extent(array):
    return address_of(array), array.nbytes


def damage_index(rng, store):
    descriptor = int(store._record["descriptor"][0])
    size = os.fstat(descriptor).st_size
    for _ in range(3):
        near_the_end = max(48, size - rng.randrange(1, 300))
        link = rng.randrange(size // 16 + 2).to_bytes(4, "little")
        os.pwrite(
            descriptor,
            rng.choice([link, rng.randbytes(1)]),
            rng.choice([near_the_end & -4, rng.randrange(48, size)]),
        )


def try_file(rng, file, store):
    output, jobs = rng.choice(list(OUTPUTS)), job.Job.zeros(1)
    jobs["data"], jobs["size"] = extent(file)
    address, (record,) = address_of(jobs), jobs
    with watching([extent(file), extent(jobs)]):
        decoder.read_header(address, MAX_PIXELS, output, True)
    if not record["usable"]:
        return "declined by the header"

    record["shrink"] = shrink = rng.choice([0, 0, 0, 0, 0, 1, 2, 3])
    for axis in range(2):
        size = -(-int(record["shape"][axis]) >> shrink)
        record["start"][axis] = start = rng.choice([0, rng.randrange(size)])
        record["shape"][axis] = rng.choice([size - start, rng.randint(1, size - start)])
    work, stages = allocate(decoder.lay_out_all(jobs)), decoder.stages(jobs, (8, 4, 2, 1))
    base, ends = address_of(work), [int(record[name]) for name in REGIONS]
    regions = [
        (start, end - start - workspace.GAP)
        for start, end in zip([workspace.STREAM, *ends], ends, strict=False)
    ]
    ranges = [(base + start, size) for start, size in [*reversed(workspace.REGIONS), *regions]]
    ranges += map(extent, (jobs, file, POSITIONS, BY_MASK, state_fields(int(record["blocks"]))))
    ranges += (stages, job.Stages.dtype.itemsize), extent(store._record)
    shape, strides = tuple(record["shape"].tolist()), tuple(record["strides"].tolist())
    pixels = np.asarray(View(base + int(record["origin"]), shape, "|u1", strides, work))

    def decode():
        work[workspace.STREAM :] = work[: workspace.TABLES] = rng.randrange(256)
        if rng.random() < 0.5:  # what an earlier file left behind is often valid
            stream = work[workspace.STREAM : ends[0]]
            stream[:] = np.tile(EMPTY_BLOCKS, len(stream) // 3 + 1)[: len(stream)]
        mapping, descriptor = store._record[["base", "descriptor"]][0].tolist()
        with watching([*ranges, (mapping, os.fstat(descriptor).st_size + len(file) // 32)]):
            declined = decoder.decode(address, base, stages, store.address)
        return None if declined else pixels.copy()

    if (first := decode()) is None:
        assert decode() is None, "the index changed the verdict"
        return "declined later"
    expected = images.decode(
        file, output_type=OUTPUTS[output], dtype=np.uint8, adjust_orientation=True, max_pixels=MAX_PIXELS
    )
    window = tuple(map(slice, record["start"], record["start"] + record["shape"]))
    assert shrink or np.array_equal(first, expected[window]), "the pixels are not the library's"
    assert np.array_equal(decode(), first), "the index changed the pixels"
    damage_index(rng, store)
    assert np.array_equal(decode(), first), "a damaged index changed the pixels"
    record["step"] = rng.choice([1, 2, 9, 1 << 31])
    made_up = np.frombuffer(rng.randbytes(8 * int(record["places"] * record["scans"])), np.uint64)
    made_up = made_up >> rng.choice([0, 14])
    from_checkpoints = rows.decode_rows if record["is_progressive"] else blocks.decode_blocks
    with watching([*ranges, extent(made_up)]):
        from_checkpoints(address, base, stages, address_of(made_up))
    return "accepted progressive" if record["is_progressive"] else "accepted"


def main(count=200_000, seed=0):
    rng, outcomes = random.Random(seed), Counter()
    pool = list(originals(rng))
    for number in range(count):
        if number % 200 == 0:
            store = new_store(1 << 20)
            faulthandler.dump_traceback_later(300, exit=True)
        file = (
            mutate(rng, rng.choice(pool), rng.choice(pool))
            if number % 100
            else rng.choice([overlong, runaway])(rng)
        )
        try:
            outcomes[try_file(rng, file, store)] += 1
        except Exception as error:
            with tempfile.NamedTemporaryFile(prefix="fuzz-", suffix=".jpg", delete=False) as kept:
                kept.write(file.tobytes())
            error.add_note(f"file {number} of seed {seed}, kept as {kept.name}")
            raise
    faulthandler.cancel_dump_traceback_later()
    print(f"{count} files, no fault: {dict(outcomes)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
