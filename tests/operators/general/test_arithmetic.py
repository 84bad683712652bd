import importlib
import itertools
import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from feedline import fn, math, types
from feedline._core.batch import Ragged
from feedline._tape import elementwise
from feedline._tape.deferred import write
from feedline._tape.engine import Engine
from feedline._tape.tape import Tape
from tests.support.expressions import NUMBERS, assert_all_as_dali, counting, results, run

# Equal small samples are computed by NumPy, and all others by kernels.
BATCHES = {"small": [(3, 7)] * 2, "ragged": [(29, 31), (1, 1), (0, 4)]}
on_both_paths = pytest.mark.parametrize("shapes", BATCHES.values(), ids=BATCHES)


def math_of(library):
    return importlib.import_module(f"{library.__name__}.math")


def numbers(shapes, dtype, seed, divisor=False):
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    samples = []
    for shape in shapes:
        if dtype.kind in "iu":
            values = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
            values >>= rng.integers(0, dtype.itemsize * 8, shape, dtype)
        else:
            values = rng.random(shape) < 0.5 if dtype.kind == "b" else rng.normal(0, 50, shape).astype(dtype)
        samples.append(
            np.where((values == 0) | (values == -1), np.ones((), dtype), values) if divisor else values
        )
    return samples


def binary_results(library, left, right, divisor, kinds):
    math = math_of(library)
    outputs = [
        left * right,
        left == right,
        left != right,
        left < right,
        left <= right,
        left > right,
        left >= right,
    ]
    if kinds != "bb":
        outputs += [left + right, left - right, left / divisor, left // divisor, left % divisor]
        outputs += [math.min(left, right), math.max(left, right), math.clamp(left, right, divisor)]
    if "f" not in kinds:
        outputs += [left & right, left | right, left ^ right, ~left]
        outputs += [left << (right & (right >> right)), left >> right] if kinds == "bb" else []
    if kinds[0] != "b":
        outputs += [-left, +left, abs(left)]
    return outputs


def assert_operators_as_dali(left, right, shapes):
    kinds = np.dtype(left).kind + np.dtype(right).kind
    inputs = numbers(shapes, left, 1), numbers(shapes, right, 2), numbers(shapes, right, 3, divisor=True)
    if kinds in ("if", "fi"):  # DALI takes any negative integer to be less than any negative float
        inputs[kinds.index("f")][:] = map(np.abs, inputs[kinds.index("f")])
    assert_all_as_dali(lambda *nodes: binary_results(*nodes, kinds), *inputs)


@pytest.mark.dali
@pytest.mark.parametrize("left", ["bool", *NUMBERS])
def test_operators_on_every_pair_of_types_match_dali(left):
    for right in ["bool", *NUMBERS]:
        assert_operators_as_dali(left, right, BATCHES["small"])


@pytest.mark.dali
@pytest.mark.slow
@pytest.mark.parametrize(
    "pair",
    [
        "bool bool",
        "uint8 bool",
        "int8 uint8",
        "uint32 uint16",
        "int32 int16",
        "uint64 int64",
        "int32 float32",
        "float64 float32",
    ],
)
def test_kernels_for_each_kind_of_type_match_dali(pair):
    assert_operators_as_dali(*pair.split(), BATCHES["ragged"])


@pytest.mark.dali
@on_both_paths
@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "uint64"])
def test_shifts_and_integer_powers_match_dali(dtype, shapes):
    counts = [(each % 31).astype(dtype) for each in counting(*shapes)]
    assert_all_as_dali(
        lambda _, x, n: [x << n, x >> n, x**n, x**2, 2**n, x**-1, 1 << n], numbers(shapes, dtype, 1), counts
    )


@pytest.mark.dali
@on_both_paths
@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32", "float64"])
def test_math_functions_match_dali(dtype, shapes):
    names = [name for name in dir(math) if not name.startswith("_")]
    assert names == [
        name for name in dir(math_of(pytest.importorskip("nvidia.dali"))) if name[0] != "_" and name != "sys"
    ]

    def graph(library, x):
        functions, unit = math_of(library), x / 16
        special = {"acosh": [x], "clamp": [x, 2, 7.5], "min": [x, 3], "max": [2.5, x]}
        special |= {"pow": [x, 1.5], "fpow": [2, x], "atan2": [x, -3]}
        special |= {name: [unit] for name in ("asin", "acos", "atanh", "floor", "ceil")}
        return [getattr(functions, name)(*special.get(name, [x])) for name in names]

    samples = [np.random.default_rng(0).uniform(1, 15, shape).astype(dtype) for shape in shapes]
    assert_all_as_dali(graph, samples, rtol=2e-6)


@pytest.mark.dali
@on_both_paths
def test_nan_goes_where_dali_puts_it(shapes):
    left, right = numbers(shapes, "float32", 1), numbers(shapes, "float32", 2)
    left[0][0, ::2] = right[0][0, ::3] = np.nan

    def graph(library, a, b):
        math = math_of(library)
        return [
            math.min(a, b),
            math.max(a, b),
            math.clamp(a, b, 9),
            math.clamp(a, 0, b),
            a != b,
            a == b,
            a <= b,
        ]

    assert_all_as_dali(graph, left, right)


@pytest.mark.dali
@on_both_paths
def test_constants_have_dalis_types(shapes):
    def graph(library, x):
        constant = library.types.Constant
        others = [3, 2.5, True, np.uint8(3), np.int64(3), np.float32(2), np.array(2), [2], [2.0], [True]]
        others += [np.array([2]), np.array([2], np.uint64), np.array([[2.0]]), constant(3).int8()]
        others += [constant(2, library.types.UINT16), constant(np.int64(3)), constant(2.0).float64()]
        return [x * other for other in others] + [3 - x, 2.5 / (x + 1), 200 > x]  # noqa: SIM300

    assert_all_as_dali(graph, counting(*shapes))


@pytest.mark.dali
@pytest.mark.parametrize(
    ("left", "right", "layouts"),
    [
        ([(20, 30, 3), (9, 40, 3)], [(3,), (3,)], ["HWC", "C"]),
        ([(20, 30, 3), (9, 40, 3)], [(20, 30, 1), (9, 40, 1)], ["HWC", "HWC"]),
        ([(3, 20, 30)] * 2, [(3, 1, 1)] * 2, ["CHW", None]),
        ([(20, 1), (1, 7)], [(1, 30), (5, 1)], [None, "HW"]),
        ([(4, 5)] * 2, [(5,)] * 2, [None, "W"]),
        ([(400, 5)] * 2, [(5,)] * 2, [None, None]),
        ([(400, 4), (0, 1)], [(1, 1, 4)] * 2, [None, None]),
        ([(40, 40), (2, 2)], [(), ()], ["HW", None]),
        ([(), ()], [(), ()], [None, None]),
    ],
)
def test_broadcasting_and_layouts_match_dali(left, right, layouts):
    assert_all_as_dali(
        lambda _, a, b: [a * b, b * a, b - a, (a + 1) * (b > 7) + b * 0.5, a % (b + 1)],
        counting(*left),
        counting(*right, dtype=np.float32),
        layouts=layouts,
    )


@given(
    st.lists(
        mutually_broadcastable_shapes(num_shapes=3, min_dims=3, max_dims=3, min_side=0, max_side=17),
        min_size=1,
        max_size=3,
    )
)
def test_a_cropped_chain_equals_numpy(drawn):
    inputs = [
        counting(*shapes, dtype=np.int32)
        for shapes in zip(*(each.input_shapes for each in drawn), strict=True)
    ]
    got = results(lambda a, b, c: ((a * 3 - b) ** 2 + (c ^ 5))[1:, :-1, ::-2], *inputs)
    for result, a, b, c in zip(got, *inputs, strict=True):
        np.testing.assert_array_equal(result, ((a * 3 - b) ** 2 + (c ^ 5))[1:, :-1, ::-2], strict=True)


@pytest.mark.parametrize("repeats", [1, 200])
def test_negative_integers_and_floats_compare_by_value(repeats):
    (less,) = results(lambda x: x < -20.5, [np.int8([-6, -30] * repeats)])
    assert less.tolist() == [False, True] * repeats


def test_long_chains_with_many_inputs():
    def chain(x):
        for number in range(60):
            x = number - (x * 3 + 1) if number % 2 else (x ^ number) & 0xFFFF
        return x

    samples = counting((50, 50), (3, 3), dtype=np.int32)
    for got, sample in zip(results(chain, samples), samples, strict=True):
        np.testing.assert_array_equal(got, chain(sample), strict=True)


def test_a_chain_is_one_step_without_scratch_for_its_samples():
    engine = Engine(1)
    first, second = (Ragged(counting((600, 500, 3))) for _ in range(2))
    chain = elementwise.apply("mul", [elementwise.apply("sub", [first, second], ""), first], "")
    chain = elementwise.cast(chain, np.dtype(np.float32))
    tape = engine.tape(1)
    write(chain, tape, engine.allocate(chain.shapes, chain.dtype).strided())
    assert len(tape.steps) == 1 and tape.scratch_size < first.sample(0).nbytes / 4


def test_scaling_a_patch_and_choosing_by_a_mask_need_no_python_per_sample(monkeypatch):
    monkeypatch.delattr(Tape, "add_python")
    volumes = counting((2, 20, 21, 22), (2, 23, 20, 30), dtype=np.float32)
    factors, masks = list(np.float32([0.7, 1.3])), [np.array(True), np.array(False)]

    def graph(volume, factor, mask):
        patch = fn.flip(volume[:, 1:19, 2:, :20], horizontal=1) * factor
        return mask * patch + (mask ^ True) * -patch

    got = results(graph, volumes, factors, masks, layouts=["CDHW", None, None])
    for result, volume, factor in zip(got, volumes, np.float32([0.7, -1.3]), strict=True):
        np.testing.assert_array_equal(result, volume[:, 1:19, 2:, 19::-1] * factor, strict=True)


def test_results_can_go_into_padded_and_transposed_batches():
    samples = counting((20, 30), (25, 17), dtype=np.float32)
    got = results(lambda x: fn.pad(fn.transpose(x, perm=[1, 0]) * 2 + 1), samples)
    for result, sample in zip(got, samples, strict=True):
        want = np.zeros((30, 25), np.float32)
        want[: sample.shape[1], : sample.shape[0]] = sample.T * 2 + 1
        np.testing.assert_array_equal(result, want)


@pytest.mark.parametrize("repeats", [1, 100])
@pytest.mark.parametrize("dtype", ["int8", "int32", "int64"])
def test_integer_division_never_traps(dtype, repeats):
    least = np.iinfo(dtype).min
    left, right = ([np.tile(np.array(each, dtype), repeats)] for each in ([7, least, -7], [0, -1, 2]))
    assert results(operator.floordiv, left, right)[0].tolist() == [0, least, -3] * repeats
    assert results(operator.mod, left, right)[0].tolist() == [0, 0, -1] * repeats


@pytest.mark.parametrize(
    "left", [np.float32(2), np.float64(2), np.array([2.0]), np.array(2.0), types.Constant(2.0)]
)
def test_numpy_on_the_left_defers_to_the_node(left):
    outputs = run(lambda _, x: [left - x, left < x, left == x], [np.float32([5])])
    assert [output.as_array().item() for output in outputs] == [-3, True, False]


def test_nodes_are_hashable_and_unequal_to_other_things():
    node = fn.random.uniform()
    assert node in {node} and (node == None) is False and (node != "x") is True  # noqa: E711
    with pytest.raises(TypeError, match="unsupported operand"):
        node + "1"


@pytest.mark.parametrize(
    ("graph", "dtype", "message"),
    [
        *itertools.product([lambda x: x + x, lambda x: -x, math.sqrt], ["bool"], ["cannot be booleans"]),
        (lambda x: x & 1, "float32", "integral type"),
        (lambda x: x + 1, "float16", "fn.cast"),
        (lambda x: x + np.zeros(4), "uint8", r"sample 0.*broadcast the shapes \(2, 3\) and \(4,\)"),
        (lambda x: fn.reshape(x, layout="HW") + fn.reshape(x, layout="WH"), "uint8", "'HW' and 'WH'"),
    ],
)
def test_bad_operands_are_explained(graph, dtype, message):
    with pytest.raises(RuntimeError, match=message):
        results(graph, counting((2, 3), dtype=dtype))
