import importlib
import inspect
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from feedline import fn
from feedline.auto_aug import augmentations, auto_augment, rand_augment, trivial_augment
from feedline.auto_aug.core import Policy, augmentation, select, signed_bin
from tests.support.pipelines import apply, arrays, build, feed, ints, pull

IMAGE = np.random.default_rng(0).integers(20, 200, (24, 32, 3), np.uint8)


@augmentation(mag_range=(1, 3), randomly_negate=True)
def add(data, amount):
    return data + amount


@augmentation(mag_range=(100, 300))
def jump(data, amount, scale=1):
    return data + amount * scale


def assert_drawn(function, chances):
    """`function` of zero gives these values, this often."""
    counts = Counter(ints(pull(build(lambda: function(fn.zeros() + 0.0), 2000))[0]))
    assert counts.keys() == chances.keys()
    expected = np.array(list(chances.values())) * 2000 / sum(chances.values())
    assert chisquare([counts[value] for value in chances], expected).pvalue > 1e-3


@pytest.mark.parametrize("seed", [None, 5])
def test_the_schemes_draw_as_their_papers_say(seed):
    assert_drawn(
        lambda x: rand_augment.apply_rand_augment([add, jump], x, 2, 1, 3, seed, scale=2),
        {-4: 1, 0: 2, 4: 1, 398: 4, 402: 4, 800: 4},
    )
    assert_drawn(
        lambda x: trivial_augment.apply_trivial_augment([add, jump], x, 2, seed),
        {-3: 1, -1: 1, 1: 1, 3: 1, 100: 2, 300: 2},
    )
    policy = Policy("two", 3, [[(jump, 0.75, 0), (add, 0.5, 2)], [(jump, 1, 2)]])
    assert_drawn(
        lambda x: auto_augment.apply_auto_augment(policy, x, seed),
        {0: 2, 3: 1, -3: 1, 100: 6, 103: 3, 97: 3, 300: 16},
    )


def test_each_sample_gets_exactly_the_operation_that_was_selected():
    suite = rand_augment.get_rand_augment_suite()

    def graph(_, images):
        options = {"magnitude_bin": signed_bin(20), "num_magnitude_bins": 31}
        chosen = select(suite, feed(list(np.arange(28) % 14)), images, **options)
        return chosen, *(each(images, **options) for each in suite)

    chosen, *each_alone = map(arrays, apply(graph, [IMAGE[:, index:] for index in range(28)], "HWC"))
    for index, image in enumerate(chosen):
        np.testing.assert_array_equal(image, each_alone[index % 14][index])


@pytest.mark.parametrize("layout", ["HWC", "FHWC"])
@pytest.mark.parametrize("shape", [None, (20, 50), "node", "nodes"])
def test_warps_that_share_a_branch_give_what_each_gives_in_its_own(layout, shape):
    class Apart(type(add)):
        pass

    suite = trivial_augment.get_trivial_augment_wide_suite(shape is not None, None, shape and 0.3)[:6]
    suite.append(augmentations.rotate.augmentation((10, 40), randomly_negate=False))

    def graph(_, images):
        lengths = images.shape()[-3:]
        nodes = {"node": lengths, "nodes": (lengths[0], lengths[1])}
        given = {"shape": nodes.get(shape, shape)} if shape else {}
        return tuple(
            trivial_augment.apply_trivial_augment(each, images, seed=1, fill_value=7, **given)
            for each in (suite, [each.augmentation(augmentation_cls=Apart) for each in suite])
        )

    images = [IMAGE[:, index % 9 :] for index in range(60)]
    shared, apart = map(
        arrays, apply(graph, [np.stack([x, ~x]) for x in images] if "F" in layout else images, layout)
    )
    for ours, wanted in zip(shared, apart, strict=True):
        np.testing.assert_array_equal(ours, wanted)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
def test_solarizing_inverts_from_the_threshold_up(dtype):
    image = IMAGE.astype(dtype)
    (result,) = arrays(
        apply(lambda _, x: augmentations.solarize(x, magnitude_bin=1, num_magnitude_bins=3), [image], "HWC")
    )
    np.testing.assert_array_equal(result, np.where(image >= 128, 255 - image, image), strict=True)


@pytest.mark.parametrize(
    "scheme",
    [
        lambda x: rand_augment.rand_augment(x, 2, 9, shape=x.shape(), monotonic_mag=False, seed=1),
        lambda x: trivial_augment.trivial_augment_wide(
            x, max_translate_abs=(3, 5), excluded=["identity"], seed=1
        ),
        lambda x: auto_augment.auto_augment_image_net(x, shape=(24, 32), max_translate_rel=0.2, seed=1),
        lambda x: auto_augment.auto_augment(x, "reduced_image_net", seed=1),
    ],
)
def test_a_seed_alone_decides_a_standard_scheme(scheme):
    first, second = (
        np.array(arrays(apply(lambda _, x: scheme(x), [IMAGE] * 40, "HWC", seed=n))) for n in (1, 2)
    )
    assert first.shape == (40, *IMAGE.shape) and len({image.tobytes() for image in first}) > 10
    np.testing.assert_array_equal(first, second)


def described(each):
    parameters = None if each.mag_range is None else each._map_mags_to_params(each._get_magnitudes(11))
    rounded = None if parameters is None else np.round(parameters.astype(float), 5).tolist()
    return each.name, each.op.__name__, each.randomly_negate, each.param_device, rounded


@pytest.mark.dali
@pytest.mark.parametrize("ours", [augmentations, auto_augment, rand_augment, trivial_augment])
def test_names_signatures_suites_and_policies_are_dalis(ours):
    theirs = importlib.import_module(ours.__name__.replace("feedline", "nvidia.dali"))

    def signature(function):
        return [(each.name, each.default) for each in inspect.signature(function).parameters.values()]

    def contents(made):
        if isinstance(made, list):
            return list(map(described, made))
        return made.name, [[(described(each), *rest) for each, *rest in steps] for steps in made.sub_policies]

    for name, wanted in vars(theirs).items():
        if type(wanted).__name__ == "Augmentation":
            got = getattr(ours, name)
            assert (described(got), signature(got.op)) == (described(wanted), signature(wanted.op))
        elif inspect.isfunction(wanted) and wanted.__module__ == theirs.__name__ and name[0] != "_":
            assert signature(getattr(ours, name)) == signature(wanted)
            if name.startswith("get_"):
                for options in (
                    [(), (True,), (False, (7, 9)), (True, None, 0.3)] if signature(wanted) else [()]
                ):
                    assert contents(getattr(ours, name)(*options)) == contents(wanted(*options))


def test_an_augmentation_may_use_conditionals_and_be_varied():
    @augmentation(mag_range=np.array([5, 7]), mag_to_param=lambda magnitude: magnitude * 2)
    def lift(data, amount):
        return data + amount if data > 0 else data

    def graph(_, x):
        return lift(x, magnitude_bin=1), lift.augmentation(mag_to_param=None, name="other")(
            x, magnitude_bin=1
        )

    assert list(map(ints, apply(graph, list(np.int32([0, 1]))))) == [[0, 15], [0, 8]]
    twins = Policy("twins", 3, [[(add, 1, 0), (add.augmentation(), 1, 0)]])
    assert list(twins.augmentations) == ["0__add", "1__add"] and "('1__add', 1, 0)" in repr(twins)


@pytest.mark.parametrize(
    "mistake, message",
    [
        (lambda x: rand_augment.rand_augment(x, -1, 3), "n must be an integer of at least 0"),
        (lambda x: rand_augment.rand_augment(x, 1, 31), "m must be an integer from 0 to 30"),
        (lambda x: rand_augment.rand_augment(x, 1, 3, excluded=["blur"]), "excluded has 'blur'"),
        (lambda x: rand_augment.rand_augment(x, 1, 3, max_translate_rel=0.1), "needs a shape"),
        (lambda x: rand_augment.apply_rand_augment([jump], x, 1, 3, scal=2), "did you mean 'scale'"),
        (lambda x: trivial_augment.apply_trivial_augment([augmentations.translate_x], x), "not given: shape"),
        (lambda x: trivial_augment.apply_trivial_augment([], x), "at least one"),
        (lambda x: auto_augment.auto_augment(x, "cifar"), "policy_name must be one of"),
        (lambda x: auto_augment.auto_augment(x, "reduced_image_net", shape=(2, 2)), "has no translations"),
        (lambda x: Policy("p", 3, [[(add, 1.5, 0)]]), "probability of add in the policy p"),
        (lambda x: Policy("p", 3, [[(add, 1, None)]]), "magnitude bin of add"),
        (lambda x: Policy("p", 3, [[(len, 1, 0)]]), "decorate it with @augmentation"),
        (lambda x: jump(x, num_magnitude_bins=3), "needs a magnitude_bin"),
        (lambda x: jump(x, magnitude_bin=3, num_magnitude_bins=3), "there is no bin 3"),
        (lambda x: augmentation(lambda data: data), "at least two positional"),
        (lambda x: jump(x, magnitude_bin=x, num_magnitude_bins=2), "less than num_magnitude_bins"),
        (lambda x: augmentation(add), "already"),
        (lambda x: select([abs, abs], x, x), "index of a branch must be from 0 to 1, not 2"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        apply(lambda _, x: mistake(x), [np.int32(2)])
