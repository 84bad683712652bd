import numpy as np
import pytest
from PIL import Image

from feedline import fn, pipeline_def, types
from tests.support import coco

pytestmark = [pytest.mark.tf, pytest.mark.slow]


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sizes")
    for number, size in enumerate([(20, 12), (13, 31), (16, 16)]):
        Image.new("RGB", size).save(folder / f"{number}.png")
    return sorted(folder.iterdir())


def inferred(graph, batch_size=2, **options):
    from feedline.plugin.tf._recipe import Recipe

    return [form.shape for form in Recipe(pipeline_def(graph, batch_size=batch_size, **options)()).forms()]


def side():
    return fn.random.uniform(range=(4, 11))


@pytest.mark.parametrize(
    ("operation", "want"),
    [
        (lambda x: x, (None, None, 3)),
        (lambda x: fn.resize(x, resize_shorter=8), (None, None, 3)),
        (lambda x: fn.resize(x, resize_x=5, resize_y=6), (6, 5, 3)),
        (lambda x: fn.resize(x, size=(5, 6), mode="not_larger"), (None, None, 3)),
        (lambda x: fn.resize(fn.crop(x, crop=(4, 8)), resize_shorter=2), (2, 4, 3)),
        (lambda x: fn.resize(fn.crop(x, crop=(4, 8)), resize_shorter=side()), (None, None, 3)),
        (lambda x: fn.crop_mirror_normalize(x, crop=(4, 0), pad_output=True), (4, 4, None)),
        (lambda x: fn.crop(x, crop_h=side(), crop_w=5), (None, 5, 3)),
        (lambda x: fn.crop(x, crop=(14, 14), out_of_bounds_policy="trim_to_shape"), (None, None, 3)),
        (lambda x: fn.flip(fn.random_resized_crop(x, size=5)) * side(), (5, 5, 3)),
        (lambda x: fn.expand_dims(fn.transpose(x, perm=[2, 0, 1]), axes=0), (1, 3, None, None)),
        (lambda x: fn.reshape(fn.cast(x, dtype=types.FLOAT), shape=[-1, 3]), (None, 3)),
        (lambda x: fn.pad(x), (None, None, 3)),
        (lambda x: fn.normalize(fn.crop(x, crop=(4, 8))), (4, 8, 3)),
        (lambda x: fn.slice(x, start=[1], shape=[5], axis_names="W"), (None, 5, 3)),
        (lambda x: fn.hsv(fn.crop(x, crop=(4, 8)), hue=side()), (4, 8, 3)),
        (lambda x: fn.rotate(fn.crop(x, crop=(4, 8)), angle=side()), (None, None, 3)),
        (lambda x: fn.rotate(fn.crop(x, crop=(4, 8)), angle=side(), keep_size=True), (4, 8, 3)),
        (lambda x: fn.reductions.max(x, axis_names="H"), (None, 3)),
        (lambda x: fn.paste(x, ratio=2, fill_value=0), (None, None, 3)),
        (lambda x: fn.cat(x, x, axis=2), (None, None, 6)),
        (lambda x: fn.slice(x, rel_start=[0.5], axes=[0]), (None, None, 3)),
        (lambda x: fn.one_hot(fn.shapes(x)[2], num_classes=4), (4,)),
    ],
    ids=range(23),
)
def test_only_lengths_that_the_graph_fixes_are_static(paths, operation, want):
    def graph():
        return operation(fn.decoders.image(fn.readers.file(files=paths)[0]))

    assert inferred(graph) == [(2, *want)]
    pipe = pipeline_def(graph, batch_size=1, seed=1)()
    shapes = np.array([pipe.run()[0].shape()[0] for _ in range(6)])
    assert all(length is None or set(seen) == {length} for length, seen in zip(want, shapes.T, strict=True))


def test_a_detection_recipe(tmp_path):
    where = coco.write(tmp_path, coco.document())

    def graph():
        _, boxes, labels = fn.readers.coco(**where, ratio=True, ltrb=True)
        begin, _, boxes, labels = fn.random_bbox_crop(boxes, labels, bbox_layout="xyXY")
        boxes = fn.bb_flip(boxes, ltrb=True)
        return begin, boxes, labels, *fn.box_encoder(boxes, labels, anchors=[0.0, 0.0, 0.5, 0.5] * 3)

    assert inferred(graph) == [(2, 2), (2, None, 4), (2, None), (2, 3, 4), (2, 3)]


def test_branches_fix_the_lengths_on_which_they_agree(paths):
    def graph(other):
        data, labels = fn.readers.file(files=paths)
        images = fn.decoders.image(data)
        if labels[0] < 9:  # noqa: SIM108
            images = fn.crop(images, crop=(4, 8))
        else:
            images = fn.crop(images, crop=other)
        return images, labels

    assert inferred(lambda: graph((4, 6)), enable_conditionals=True) == [(2, 4, None, 3), (2, 1)]
    # This branch would fail, were it ever taken.
    assert inferred(lambda: graph((4, 600)), enable_conditionals=True) == [(2, None, None, None), (2, 1)]


def test_a_trial_leaves_out_the_users_code_and_what_follows_from_it(paths):
    from feedline.plugin.tf._recipe import Recipe

    def graph():
        weights = fn.external_source(lambda: pytest.fail("the source was called"))
        return fn.readers.file(files=paths)[1], weights * 2

    labels, weights = Recipe(pipeline_def(graph, batch_size=2)()).forms()
    assert (labels.dtype, labels.shape, weights) == (np.int32, (None, 1), None)


def test_readers_and_dropping(tmp_path):
    where = coco.write(tmp_path, coco.document())
    got = inferred(lambda: fn.readers.coco(**where, image_ids=True), on_error="drop")
    assert got == [(None, None), (None, None, 4), (None, None), (None, 1)]


def test_every_rule_is_for_an_operator_that_needs_one():
    from feedline._operators.catalogue import catalogue
    from feedline.plugin.tf._inference import _RULES

    assert [name for name in _RULES if name not in catalogue() or catalogue()[name].keeps_shape] == []
