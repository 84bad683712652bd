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
        (lambda x: fn.pad(x), (None, None, None)),
        (lambda x: fn.one_hot(fn.shapes(x)[2], num_classes=4), (4,)),
    ],
    ids=range(14),
)
def test_only_lengths_that_the_graph_fixes_are_static(paths, operation, want):
    def graph():
        return operation(fn.decoders.image(fn.readers.file(files=paths)[0]))

    assert inferred(graph) == [(2, *want)]
    pipe = pipeline_def(graph, batch_size=1, seed=1)()
    shapes = np.array([pipe.run()[0].shape()[0] for _ in range(6)])
    assert all(length is None or set(seen) == {length} for length, seen in zip(want, shapes.T, strict=True))


def test_readers_and_dropping(tmp_path):
    where = coco.write(tmp_path, coco.document())
    got = inferred(lambda: fn.readers.coco(**where, image_ids=True), on_error="drop")
    assert got == [(None, None), (None, None, 4), (None, None), (None, 1)]
