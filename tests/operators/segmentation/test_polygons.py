import numpy as np
import pytest

from feedline import fn
from tests.support.batches import noise
from tests.support.pipelines import apply, assert_same_as_dali, feed


@pytest.mark.dali
@pytest.mark.parametrize(("dtype", "reindex"), [(np.float32, False), (np.uint8, True), (np.int64, True)])
def test_same_as_dali(dtype, reindex):
    rng, ids, polygons, vertices = np.random.default_rng(0), [], [], []
    for count, chosen in [(5, 3), (1, 1), (4, 0), (0, 0), (9, 9)]:
        edges = np.cumsum([0, *rng.integers(3, 9, count)])
        polygons.append(np.int32(np.column_stack([rng.permutation(count), edges[:-1], edges[1:]])))
        ids.append(np.int32(rng.permutation(count)[:chosen]))
        vertices.append(noise((edges[-1], 3), dtype, count))

    def graph(library, x):
        others = (feed(each, None, library) for each in (polygons, vertices))
        return tuple(library.fn.segmentation.select_masks(x, *others, reindex_masks=reindex))

    assert_same_as_dali(graph, ids)


def select(ids, polygons):
    points = np.arange(20).reshape(10, 2)
    return apply(
        lambda _, x: tuple(fn.segmentation.select_masks(x, np.int32(polygons), points)), [np.int32(ids)]
    )


def test_a_mask_keeps_all_its_polygons():
    polygons, vertices = select([4], [[4, 7, 10], [1, 3, 7], [4, 0, 3]])
    assert polygons.at(0).tolist() == [[4, 0, 3], [4, 3, 6]]
    assert vertices.at(0)[:, 0].tolist() == [14, 16, 18, 0, 2, 4]


@pytest.mark.parametrize(
    ("ids", "polygon", "message"),
    [
        ([1, 1], [1, 0, 3], "twice"),
        ([2], [1, 0, 3], "holds 2"),
        ([1], [1, 8, 11], "out of range"),
        ([1], [1, 0], "3 columns"),
    ],
)
def test_mistakes_are_named(ids, polygon, message):
    with pytest.raises(ValueError, match=f"select_masks.*{message}"):
        select(ids, [polygon])
