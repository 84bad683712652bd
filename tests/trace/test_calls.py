import inspect

import numpy as np
import pytest

from feedline import fn, ops, types
from tests.support.pipelines import build, feed, pull

IMAGES = [np.arange(24 * 30, dtype=np.uint8).reshape(24, 30, 1)] * 4


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda x: fn.flip(x, horizontl=1),
            TypeError,
            "fn.flip: there is no argument 'horizontl'; did you mean 'horizontal'",
        ),
        (lambda x: fn.flip(x, 1), TypeError, "got 2 positional inputs.*arguments go by keyword"),
        (lambda x: fn.flip(), TypeError, "got 0 positional inputs"),
        (lambda x: fn.flip(x, horizontal="yes"), TypeError, "horizontal must be an integer, not 'yes'"),
        (lambda x: fn.flip(x, device="cuda"), ValueError, "device must be 'cpu', 'gpu' or 'mixed'"),
        (lambda x: fn.flip("cat.jpg"), TypeError, "expected a DataNode.*'cat.jpg'"),
        (lambda x: fn.cast(x), TypeError, "dtype is missing"),
        (lambda x: fn.cast(x, dtype=x), TypeError, "dtype cannot differ from sample to sample"),
        (lambda x: fn.cast(x, dtype=types.RGB), TypeError, "dtype must be a types.DALIDataType"),
        (lambda x: fn.resize(x, size=8, mode="biggest"), ValueError, "mode must be one of 'default'"),
        (lambda x: fn.slice([x, x], [x, x, x]), ValueError, "lists of inputs must have one length"),
        (lambda x: ops.Flip(horizontl=1), TypeError, "ops.Flip: there is no argument"),
    ],
)
def test_a_wrong_call_says_what_to_change_and_where(call, error, message):
    with pytest.raises(error, match=message) as caught:
        call(feed(IMAGES))
    assert f"{__file__}:{call.__code__.co_firstlineno}" in str(caught.value)


def test_a_wrong_operator_name_gets_a_suggestion():
    with pytest.raises(AttributeError, match=r"fn.decoders.imag; did you mean 'image'"):
        fn.decoders.imag  # noqa: B018


def test_a_list_of_inputs_shares_its_draws_and_a_reused_object_does_not():
    def graph():
        images, crop = feed(IMAGES, "HWC"), ops.RandomResizedCrop(size=4)
        return *crop([images, images]), crop(images)

    first, twin, other = pull(build(graph))
    assert np.array_equal(first, twin) and not np.array_equal(first, other)


def test_old_names_work_with_a_warning_at_the_users_line():
    with pytest.warns(DeprecationWarning) as caught:
        node = fn.crop_mirror_normalize(
            feed(IMAGES, "HWC"), output_dtype=types.FLOAT16, mirror=ops.CoinFlip()()
        )
    assert [
        "write ops.random.CoinFlip" in str(caught[0].message),
        "write dtype" in str(caught[1].message),
    ] == [True] * 2
    assert {warning.filename for warning in caught} == {__file__}
    assert build(lambda: node).run()[0].dtype == types.FLOAT16


def test_functions_show_their_arguments():
    assert inspect.signature(fn.flip).parameters["horizontal"].default == 1
    assert {"file_root", "shard_id", "initial_fill"} <= inspect.signature(fn.readers.file).parameters.keys()
    assert "resize" in dir(fn) and "Image" in dir(ops.decoders)
