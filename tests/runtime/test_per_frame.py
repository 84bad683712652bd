import numpy as np
import pytest

from feedline import fn
from feedline._core.batch import Sample
from feedline._schema.arguments import PerSample
from feedline._schema.operator import OPERATORS, operator
from feedline._trace.calls import call
from tests.support.pipelines import apply, arrays, feed

CLIPS = [np.random.default_rng(count).integers(0, 100, (count, 6, 8, 3), np.uint8) for count in (2, 4)]
FLAGS = [np.array([1, 0]), np.array([0, 1, 1, 0])]


def test_an_operator_on_batches():
    def operation(_, clips):
        mirror, at = fn.per_frame(feed(FLAGS)), feed([np.float32(0), np.float32(1)])
        return fn.crop_mirror_normalize(
            clips[:], mirror=mirror, crop=(4, 8), crop_pos_y=at, output_layout="CFHW"
        )

    result = apply(operation, CLIPS, "FHWC")
    assert result.layout() == "CFHW"
    for got, clip, flags, top in zip(arrays(result), CLIPS, FLAGS, (0, 2), strict=True):
        want = np.where(flags[:, None, None, None], clip[:, :, ::-1], clip)[:, top : top + 4]
        np.testing.assert_array_equal(got, want.transpose(3, 0, 1, 2))


def test_an_operator_on_samples(request):
    @operator("_raise_by")
    def raise_by(input: Sample, *, amount: PerSample[int]) -> Sample:
        return input.with_data(input.data + amount)

    request.addfinalizer(lambda: OPERATORS.pop("_raise_by"))
    result = apply(lambda _, clips: call("_raise_by", clips, amount=fn.per_frame(feed(FLAGS))), CLIPS, "FHWC")
    for got, clip, flags in zip(arrays(result), CLIPS, FLAGS, strict=True):
        np.testing.assert_array_equal(got, clip + flags[:, None, None, None])


@pytest.mark.parametrize(
    "layout, values, complaint",
    [
        ("FHWC", FLAGS[::-1], "4 frames, but there are 2"),
        ("DHWC", FLAGS, "has no F"),
        ("FHWC", FLAGS, "sizes"),
    ],
)
def test_refusals(layout, values, complaint):
    with pytest.raises(ValueError, match=complaint):
        apply(lambda _, clips: fn.resize(clips, resize_x=fn.per_frame(feed(values) + 4.0)), CLIPS, layout)
