"""Each rule against the CPU plan, which other tests compare with DALI."""

from functools import reduce

import numpy as np
import pytest

from feedline import fn, types
from tests.support.cards import assert_plans_agree, differences, on_both
from tests.support.jpegs import picture
from tests.support.pipelines import feed

MEAN, STD = [124.0, 116.0, 104.0], [58.0, 57.0, 59.0]
STEP = 1.01 / 57  # one level of a byte, once it is normalised
SIZES = [(23, 31), (40, 17), (9, 52), (1, 1)]


def images(channels=3, dtype=np.uint8, sizes=SIZES):
    samples = [np.tile(picture(*size, seed), 3)[..., :channels] for seed, size in enumerate(sizes)]
    return feed([sample.astype(dtype) for sample in samples], "HWC")


def clips():
    shapes = [(3, 12, 15), (1, 20, 9), (5, 7, 7), (2, 16, 16)]
    return feed([np.stack([picture(*size, n) for n in range(count)]) for count, *size in shapes], "FHWC")


def normalised(node, **options):
    return fn.crop_mirror_normalize(node, mean=MEAN, std=STD, mirror=fn.random.coin_flip(), **options)


def test_resize_crop_flip_normalisation_and_layout_are_one_launch_after_one_copy(card):
    def graph():
        resized = fn.flip(fn.resize(images(), resize_shorter=16), vertical=fn.random.coin_flip())
        return (normalised(resized, crop=(12, 14), crop_pos_x=fn.random.uniform(range=(0, 1))),)

    assert_plans_agree(graph, atol=STEP)
    assert (card.launched, len(card.uploads)) == (["resize"], 1)


@pytest.mark.parametrize("antialias", [True, False])
def test_every_filter_gives_the_cpus_values(card, antialias):
    filters = [each for each in types.DALIInterpType for _ in range(2)]

    def graph():
        data, kinds = images(sizes=SIZES[:3] * 4), feed([np.int32(each) for each in filters])
        options = {"size": (19, 24), "interp_type": kinds, "antialias": antialias, "dtype": types.FLOAT}
        backwards = {"roi_start": (0.9, 0.1), "roi_end": (0.2, 1.1), "roi_relative": True}
        return fn.resize(data, **options), fn.resize(data, **options, **backwards)

    assert_plans_agree(graph, len(filters), atol=0.01)
    assert card.launched == ["resize"] * 2


def test_masks_keep_exactly_the_cpus_pixels(card):
    def graph():
        data, nearest = images(1, sizes=[(30, 30), (70, 14), (21, 49), (10, 20)]), types.INTERP_NN
        return fn.resize(data, size=(35, 21), interp_type=nearest)[5:], fn.resize(
            data, size=7, interp_type=nearest
        )

    assert_plans_agree(graph)
    assert card.launched == ["resize"] * 2


def test_any_type_layout_and_number_of_channels_is_resized(card):
    def graph():
        planar = feed([picture(*size).transpose(2, 0, 1) for size in SIZES], "CHW")
        flat = feed([picture(*size)[..., 0] for size in SIZES], "HW")
        mixed = feed([np.tile(picture(8, 9), 2)[..., :count] for count in (1, 6, 3, 4)], "HWC")
        inputs = images(7, np.int16), images(2, np.float32), planar, flat, mixed, clips()
        return tuple(fn.resize(each, size=(11, 13)) for each in inputs)

    assert_plans_agree(graph, atol=1)
    assert card.launched == ["resize"] * 6


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "float16"])
def test_casts_round_and_saturate_as_on_the_cpu(card, dtype):
    edges = [0.5, -0.5, 1.5, 2.5, 0.49999997, -128.5, 127.5, 255.5, -4e4, 6e4]
    edges += [] if dtype == "float16" else [np.inf, -np.inf, np.nan, 1e20]
    samples = [np.tile(np.float32(edges), 40 + extra) for extra in range(4)]
    assert_plans_agree(lambda: (fn.cast(feed(samples), dtype=getattr(types, dtype.upper())),))
    assert card.launched == ["copy"]


def test_padding_is_filled_as_on_the_cpu(card):
    def graph():
        window = {"crop": (20, 24), "out_of_bounds_policy": "pad"}
        return (
            fn.pad(images(), fill_value=7),
            fn.crop(images(), fill_values=[1, 2, 3], **window),
            normalised(fn.crop(images(), fill_values=200, **window)),
            normalised(images(), fill_values=[0.5, 1, 2], **window),
            normalised(images(), pad_output=True, output_layout="HWC"),
            fn.crop(images(sizes=[(0, 4), (3, 3), (0, 0), (30, 30)]), fill_values=9, **window),
        )

    assert_plans_agree(graph, atol=1e-6)
    assert card.launched == ["copy"] * 12


def test_a_second_conversion_sees_the_first_ones_rounding(card):
    def graph():
        coarse = fn.crop_mirror_normalize(images(), std=50.0, dtype=types.UINT8, output_layout="HWC")
        return (fn.expand_dims(normalised(fn.transpose(coarse, perm=[2, 0, 1])), axes=[0]),)

    assert_plans_agree(graph, atol=1e-6)
    assert card.launched == ["copy"] * 2


def test_formulas_that_scale_and_shift_join_the_kernel_before_them(card):
    def graph():
        mean, gain = np.float32(MEAN) / 255, fn.random.uniform(range=(1, 2))
        return (gain * (1 - (fn.resize(images(dtype=np.float32), size=20) / 255 - mean) / 0.25),)

    assert_plans_agree(graph, atol=1e-4)
    assert card.launched == ["resize"]


def test_colours_change_as_on_the_cpu(card):
    def graph():
        hue, gain = fn.random.uniform(range=(-90, 90)), fn.random.uniform(range=(0.5, 2))
        return (
            fn.color_twist(images(), hue=hue, saturation=gain, contrast=1.2),
            fn.transpose(fn.hsv(clips(), hue=hue, dtype=types.FLOAT), perm=[3, 0, 1, 2]),
            fn.brightness_contrast(images(5), brightness=gain, contrast=0.7),
        )

    assert_plans_agree(graph)
    assert card.launched == ["mix"] * 3


@pytest.mark.parametrize("fill", [None, 77.0])
@pytest.mark.parametrize("interpolation", [types.INTERP_LINEAR, types.INTERP_NN])
def test_warps_sample_where_the_cpu_does(card, fill, interpolation):
    def graph():
        options = {"fill_value": fill, "interp_type": interpolation}
        turned = fn.rotate(images(), angle=fn.random.uniform(range=(-60, 60)), **options)
        angles = feed([np.float32(np.arange(count) * 21.7 + 3) for count in (3, 1, 5, 2)], "F")
        return (
            fn.flip(turned),
            fn.warp_affine(images(), matrix=[0.93, 0.21, -2.3, -0.11, 1.07, 1.9], size=(30, 30), **options)[
                3:, 5:
            ],
            fn.rotate(clips(), angle=angles, keep_size=True, **options),
        )

    for on_cpu, on_gpu in zip(*on_both(graph), strict=True):
        errors = differences(on_cpu, on_gpu)
        assert errors.max() <= 1 and errors.mean() < 0.01
    assert card.launched == ["warp"] * 3


def test_branches_each_get_their_kernels(card):
    def graph():
        data = images(sizes=SIZES * 2)
        if feed([np.bool_(number % 3 == 0) for number in range(8)]):
            data = fn.color_twist(data, hue=40.0)
        return (normalised(data),)

    assert_plans_agree(graph, 8, atol=1e-6, enable_conditionals=True)
    assert sorted(card.launched) == ["copy", "mix"]


@pytest.mark.parametrize(
    ("operation", "launched"),
    [
        (lambda data: normalised(fn.cat(fn.flip(data), fn.flip(data, vertical=1))), ["copy"]),
        (lambda data: fn.resize(data, size=20) ** 2, []),
        (lambda data: fn.cast(fn.flip(data), dtype=types.INT64), []),
        (lambda data: fn.cast(fn.flip(data), dtype=types.INT32) * 0.5, []),
        (lambda data: fn.resize(data, size=1), []),
        (lambda data: fn.resize(fn.reshape(data, shape=[2, 40, 80, 3], layout="DHWC"), size=[3, 9, 9]), []),
    ],
)
def test_what_has_no_kernel_moves_the_cut_later(card, operation, launched):
    assert_plans_agree(lambda: (operation(images(sizes=[(80, 80)] * 4)),), atol=1e-6)
    assert card.launched == launched


def random_step(rng):
    """One whose rounding errors are not magnified, and that leaves the layout HWC."""
    size, start = rng.integers(2, 20, 2).tolist(), rng.integers(-4, 5, 2).tolist()
    number, dtype = float(rng.uniform(0.3, 1)), rng.choice([types.UINT8, types.INT16, types.FLOAT])
    dtype, window = types.DALIDataType(dtype), {"axes": [0, 1], "start": start, "shape": size}
    steps = [
        lambda data: fn.resize(data, size=size),
        lambda data: fn.flip(data, horizontal=fn.random.coin_flip(), vertical=fn.random.coin_flip()),
        lambda data: fn.slice(data, out_of_bounds_policy="pad", fill_values=[9, 80, 200], **window),
        lambda data: fn.rotate(data, angle=100 * number, fill_value=30),
        lambda data: fn.brightness(data, brightness=number),
        lambda data: fn.saturation(data, saturation=number),
        lambda data: fn.cast(data, dtype=dtype),
        lambda data: data * number + 1,
        lambda data: fn.reshape(fn.transpose(data, perm=[1, 0, 2]), layout="HWC"),
        lambda data: fn.crop_mirror_normalize(data, mean=[1, 2, 3], dtype=dtype, output_layout="HWC"),
        lambda data: data[::-1, ::2],
        lambda data: fn.expand_dims(data, axes=[0], new_axis_names="F")[0],
    ]
    return steps[rng.integers(len(steps))]


@pytest.mark.parametrize("seed", range(8))
def test_random_chains_agree_within_rounding(card, seed):
    rng = np.random.default_rng(seed)
    steps = [random_step(rng) for _ in range(4)]
    assert_plans_agree(lambda: (reduce(lambda data, step: step(data), steps, images()),), atol=3)
