import numpy as np
import pyarrow as pa
import pytest

from feedline import DataError, fn, types
from tests.support.batches import noise
from tests.support.pipelines import apply, arrays, feed


def squeezed(array):
    return np.frombuffer(pa.compress(array.tobytes(), "lz4_raw", asbytes=True), np.uint8)


def test_single_blocks():
    planes = [noise(shape, np.int16).repeat(9, 1) for shape in [(40, 5), (1, 1), (0, 2)]]
    shapes = [np.int32(plane.shape) for plane in planes]
    options = {"dtype": types.INT16, "layout": "HW", "algorithm": "lz4", "check_output_size": True}
    got = apply(
        lambda _, x: fn.decoders.inflate(x, shape=feed(shapes), **options), list(map(squeezed, planes))
    )
    assert got.layout() == "HW"
    for result, plane in zip(arrays(got), planes, strict=True):
        np.testing.assert_array_equal(result, plane, strict=True)


@pytest.mark.parametrize("given", [["chunk_sizes"], ["chunk_offsets"], ["chunk_sizes", "chunk_offsets"]])
def test_chunks_become_frames(given):
    clips = [noise((frames, 4, 30), seed=frames) // 200 for frames in (3, 1, 0)]
    blocks = [[np.zeros(0, np.uint8), *map(squeezed, clip)] for clip in clips]
    edges = [np.cumsum(list(map(len, each))) for each in blocks]
    known = {"chunk_sizes": list(map(np.diff, edges)), "chunk_offsets": [each[:-1] for each in edges]}

    def graph(_, x):
        options = {name: feed(known[name]) for name in given}
        return fn.decoders.inflate(x, shape=[4, 30], layout="HW", sequence_axis_name="D", **options)

    got = apply(graph, list(map(np.concatenate, blocks)))
    assert got.layout() == "DHW" and [each.tolist() for each in arrays(got)] == [
        each.tolist() for each in clips
    ]


def test_the_shape_bounds_the_output():
    def inflate(*blocks, on_error="raise", **options):
        return apply(lambda _, x: fn.decoders.inflate(x, **options), blocks, on_error=on_error)

    short, bomb = squeezed(np.uint8([7, 8])), squeezed(np.zeros(1 << 20, np.uint8))
    assert inflate(bomb, short, short[:-1], shape=4, on_error="drop").as_array().tolist() == [[7, 8, 0, 0]]
    with pytest.raises(DataError, match="more than the 4 bytes"):
        inflate(bomb, shape=4)
    with pytest.raises(DataError, match="max_record_bytes"):
        inflate(short, shape=[1 << 40, 1 << 40])
    with pytest.raises(DataError, match="chunk from byte 0 to 99"):
        inflate(short, shape=2, chunk_sizes=[99])
