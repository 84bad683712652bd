import numpy as np
import pytest

from feedline import DataError, fn, types
from feedline.plugin.numba.experimental import NumbaFunction
from feedline.plugin.numba.fn.experimental import numba_function
from tests.support.batches import noise
from tests.support.pipelines import apply, arrays, build

PLANES = [noise(shape, seed=seed) for seed, shape in enumerate([(4, 5), (1, 1), (0, 3), (6, 2)])]
BYTES = {"in_types": [types.UINT8], "out_types": [types.UINT8], "ins_ndim": [2], "outs_ndim": [2]}


def invert(out, plane):
    if len(plane) == 7:
        raise DataError("seven rows")
    for index in np.ndindex(plane.shape):
        out[index] = 255 - plane[index]


def test_it_fuses_with_its_neighbours():
    def graph(_, x):
        return fn.transpose(numba_function(x[:, ::-1], run_fn=invert, **BYTES), perm=[1, 0])

    for got, plane in zip(arrays(apply(graph, PLANES)), PLANES, strict=True):
        np.testing.assert_array_equal(got, 255 - plane[:, ::-1].T, strict=True)


def test_the_number_of_channels_may_change_from_batch_to_batch():
    batches = [[noise((5, width)), noise((2, other))] for width, other in [(3, 3), (2, 2), (2, 3), (3, 3)]]
    pipe = build(lambda: numba_function(fn.external_source(batches), run_fn=invert, **BYTES), 2)
    for batch in batches:
        for got, plane in zip(arrays(pipe.run()[0]), batch, strict=True):
            np.testing.assert_array_equal(got, 255 - plane, strict=True)


def test_exceptions_come_through_and_obey_on_error():
    step, planes = NumbaFunction(invert, **BYTES), [*PLANES, noise((7, 1))]
    with pytest.raises(DataError, match=r"numba_function.*seven rows"):
        apply(lambda _, x: step(x), planes)
    assert apply(lambda _, x: step(x), planes, on_error="drop").shape() == [each.shape for each in PLANES]


def sum_rows(sums, count, plane, scale):
    count[()] = plane.size
    for row, column in np.ndindex(plane.shape):
        sums[row] = (sums[row] if column else 0) + plane[row, column] * scale[()]


def sum_batch(sums, counts, planes, scales):
    for index, plane in enumerate(planes):
        counts[index][()] = plane.size
        for row, column in np.ndindex(plane.shape):
            sums[index][row] = (sums[index][row] if column else 0) + plane[row, column] * scales[index][()]


@pytest.mark.parametrize("function", [sum_rows, sum_batch])
def test_several_inputs_and_outputs_with_shapes_of_their_own(function):
    def setup(outs, ins):
        for sample in range(len(ins[0])):
            outs[0][sample][0] = ins[0][sample][0]

    kinds = [types.FLOAT, types.INT64], [types.UINT8, types.FLOAT], [1, 0], [2, 0]
    step = NumbaFunction(function, *kinds, setup, batch_processing=function is sum_batch)
    sums, counts = apply(lambda _, x: tuple(step(x, 0.5)), PLANES)
    for plane, total, count in zip(PLANES, arrays(sums), arrays(counts), strict=True):
        assert total.tolist() == (plane.sum(axis=1) / 2).tolist() and count == plane.size


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"in_types": [types.INT8]}, "input 0 is 2-D uint8"),
        ({"ins_ndim": [2, 2]}, "must have the same length"),
        ({"outs_ndim": [1]}, "without setup_fn"),
        ({"out_types": [types.FLOAT16]}, "FLOAT16"),
        ({"setup_fn": lambda outs, _: outs[0].fill(-1)}, "negative shape"),
        ({"setup_fn": lambda outs, _: outs[0].fill(1 << 20)}, "max_pixels"),
        ({"blocks": [1, 1, 1], "device": "gpu"}, "CUDA kernel"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises((TypeError, ValueError), match=f"numba_function.*{message}"):
        apply(lambda _, x: numba_function(x, run_fn=invert, **BYTES | changes), PLANES)
