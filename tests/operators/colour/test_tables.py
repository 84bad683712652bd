import numpy as np
import pytest

from tests.support.batches import noise
from tests.support.geometry import call
from tests.support.pipelines import assert_same_as_dali
from tests.support.pixels import assert_all_equal, empty_images, images, run


@pytest.mark.dali
@pytest.mark.parametrize(
    ("source", "target"),
    [("u1", "UINT8"), ("i1", "INT8"), ("u1", "FLOAT"), ("i2", "FLOAT16"), ("u2", "INT64"), ("i8", "UINT8")],
)
def test_lookups_are_dalis(source, target):
    keys = [*range(0, 256, 2), 3, 3, 300, 65535]
    values = np.random.default_rng(0).uniform(-200, 300, len(keys)).round(1).tolist()
    batch = [noise(size, source) for size in (999, 64, 1, 0)] + [
        np.array([-1, 3, 300, 65535, 1 << 32]).astype(source)
    ]
    operation = call("lookup_table", keys=keys, values=values, default_value=7.5, dtype=f"types.{target}")
    assert_same_as_dali(operation, batch)


def test_an_empty_table_gives_the_default():
    assert_all_equal(run(call("lookup_table"), images()), [np.zeros(each.shape, "f4") for each in images()])


@pytest.mark.dali
@pytest.mark.parametrize(
    ("layout", "channels"),
    [
        ("HW", 1),
        ("HWC", 1),
        ("HWC", 3),
        ("HWC", 2),
        ("CHW", 4),
        ("FHW", 1),
        ("FHWC", 3),
        ("FHWC", 5),
        ("FCHW", 3),
    ],
)
def test_equalize_is_dalis(layout, channels):
    first, *others = images(layout, channels=channels)
    batch = [first, first // 9 + 40, first * 0 + 255, *others]
    assert_same_as_dali(call("equalize"), batch, layout)


def test_equalize_passes_empty_images():
    assert_all_equal(run(call("equalize"), empty_images()), empty_images())


@pytest.mark.parametrize(
    ("operation", "dtype", "message"),
    [
        (call("lookup_table", keys=[1], values=[1, 2]), "u1", "keys and values must be equally many"),
        (call("lookup_table", keys=[-1], values=[1]), "u1", "keys must be from 0 to 65535, not -1"),
        (call("lookup_table"), "f4", "must hold integers"),
        (call("equalize"), "u2", "must be uint8, not uint16"),
    ],
)
def test_mistakes_are_named(operation, dtype, message):
    with pytest.raises(RuntimeError, match=message):
        run(operation, images(dtype=dtype))
