import numpy as np
import pytest

from feedline import fn, types
from tests.support.batches import noise
from tests.support.geometry import call, describe, samples
from tests.support.pipelines import apply, arrays, build, numbered
from tests.support.warps import Node, assert_as_dali, assert_close, floats, ints, run

RNG = np.random.default_rng(0)
IDS = [[2, 0], [1], [0, 1, 2, 2]]


def images(layout="HWC", dtype=np.uint8):
    return Node(
        [
            noise([{"F": 2, "H": 20 + at, "W": 30 - at, "C": 3}[axis] for axis in layout], dtype, at)
            for at in range(3)
        ],
        layout,
    )


def pairs(most, *frames):
    """A (y, x) for each of `IDS`: in pixels if `most` is an integer, else as shares."""
    values = [RNG.uniform(0, most, (*frames, len(ids), 2)) for ids in IDS]
    return (ints if isinstance(most, int) else floats)(values, "F**" if frames else None)


@pytest.mark.dali
@pytest.mark.parametrize(
    "arguments",
    [
        {"ratio": 1, "fill_value": 0},
        {"ratio": 2.3, "fill_value": [1, 2, 3], "paste_x": 0, "paste_y": 1},
        {"ratio": floats([1.1, 3, 1.7]), "fill_value": 9, "paste_x": floats([0.1, 0.7, 1]), "paste_y": 0.3},
        {"ratio": 1.5, "fill_value": 9, "min_canvas_size": floats([70.9, 0, 40]), "n_channels": 3},
    ],
    ids=describe,
)
def test_paste_is_dalis(arguments):
    assert_as_dali("paste", Node([*samples()[:2], noise((1, 1, 3))], "HWC"), **arguments)


@pytest.mark.dali
@pytest.mark.parametrize(
    "layout, dtype, arguments",
    [
        ("HWC", np.uint8, {}),
        ("HWC", np.int16, {"in_anchors": pairs(9), "out_anchors": pairs(9), "dtype": "types.UINT8"}),
        ("HWC", np.float32, {"in_anchors": pairs(9), "shapes": pairs(12), "out_anchors": pairs(25)}),
        (
            "HWC",
            np.uint8,
            {"in_anchors_rel": pairs(0.4), "shapes_rel": pairs(0.5), "out_anchors_rel": pairs(0.5)},
        ),
    ],
    ids=describe,
)
def test_regions_of_a_batch_are_pasted_as_in_dali(layout, dtype, arguments):
    sizes = ints([[40, 50], [41, 40], [45, 45]])
    assert_as_dali("multi_paste", images(layout, dtype), in_ids=ints(IDS), output_size=sizes, **arguments)


def test_regions_can_be_pasted_as_doubles():
    data = noise((3, 9, 8, 2))
    assert_close(run("multi_paste", Node(data, "HWC"), dtype="types.FLOAT64"), data.astype(np.float64))


def test_each_frame_is_pasted_as_an_image_is():
    video, shapes, places, starts = images("FHWC"), pairs(12, 2), pairs(0.5, 1), pairs(9)
    options = {"in_ids": ints(IDS), "output_size": [40, 50], "in_anchors": starts, "dtype": "types.FLOAT"}

    def frame(node, number):
        return Node([sample[number] for sample in node.samples])

    frames = [
        run(
            "multi_paste",
            frame(video, at),
            shapes=frame(shapes, at),
            out_anchors_rel=frame(places, 0),
            **options,
        )
        for at in range(2)
    ]
    assert_close(
        run("multi_paste", video, shapes=shapes, out_anchors_rel=places, **options), np.stack(frames, 1)
    )


@pytest.mark.dali
def test_regions_of_several_inputs_are_pasted_as_in_dali():
    first, second = (Node(noise((3, 9, 8, 2), seed=seed), "HWC") for seed in range(2))
    assert_as_dali("multi_paste", first, second, shapes=np.int32([[9, 8], [4, 3]]))
    assert_as_dali("multi_paste", first, in_ids=[1], output_size=[10, 12, 2])
    assert_as_dali("multi_paste", first, in_ids=[2, 0], in_anchors=np.int32([[0, 0], [4, 3]]))
    assert_as_dali(
        "multi_paste", images(), images(), output_size=[30, 40], out_anchors=ints([[[0, 0], [7, 9]]] * 3)
    )


def test_a_result_names_the_files_of_its_regions(numbered_files):
    def graph():
        image = fn.decoders.image(numbered(numbered_files, 2)[0])
        swapped = fn.permute_batch(image, indices=[1, 0])
        return (
            image,
            fn.multi_paste(image, in_ids=[1, 0, 1], dtype=types.FLOAT),
            fn.multi_paste(image, swapped),
        )

    (first, second), picked, paired = (
        [each.source_info() for each in batch] for batch in build(graph, 2).run()
    )
    assert picked == [f"{second};{first};{second}"] * 2
    assert paired == [f"{first};{second}", f"{second};{first}"]


def test_a_fill_value_saturates():
    assert run("paste", images(), ratio=2, fill_value=[-5, 300, 10**30])[0][0, 0].tolist() == [0, 255, 255]


def test_four_axes_without_a_layout_are_not_taken_for_frames():
    with pytest.raises(ValueError, match="4 axes"):
        run("paste", Node(images("FHWC").samples), ratio=2, fill_value=0)


def test_views_and_results_without_regions_can_be_pasted():
    def graph(_, node):
        ids = fn.external_source(lambda: [np.int32([1]), np.int32([])])
        return fn.flip(fn.multi_paste(node[1:, 2:], in_ids=ids))

    data = list(noise((2, 5, 6, 3)))
    assert_close(arrays(apply(graph, data, "HWC")), [data[1][1:, :1:-1], np.zeros((4, 4, 3), np.uint8)])


@pytest.mark.parametrize(
    "name, arguments, message",
    [
        ("paste", {"ratio": 0.5, "fill_value": 0}, "ratio at least 1"),
        ("paste", {"ratio": 2, "fill_value": 0, "paste_x": np.nan}, "paste_x must be from 0 to 1"),
        ("paste", {"ratio": 2, "fill_value": [0, 1]}, "fill_value must hold"),
        ("paste", {"ratio": 1e6, "fill_value": 0}, "max_pixels"),
        ("multi_paste", {}, "output_size must be given"),
        ("multi_paste", {"output_size": [9]}, "output_size must be a"),
        ("multi_paste", {"output_size": [99, 99, 4]}, "output_size must be a"),
        ("multi_paste", {"output_size": [9, 9]}, "out_anchors.*within the output"),
        ("multi_paste", {"output_size": [99, 99], "shapes": [50, 5]}, "in_anchors.*within its input"),
        ("multi_paste", {"output_size": [99, 99], "in_anchors": [-1, 5]}, "in_anchors.*within its input"),
        ("multi_paste", {"output_size": [99, 99], "in_ids": [3]}, "in_ids must be"),
        ("multi_paste", {"output_size": [99, 99], "shapes": [1, 2, 3, 4]}, "shapes must hold"),
        ("multi_paste", {"output_size": [99, 99], "shapes_rel": [1, 2]}, "shapes_rel must be from 0 to 1"),
        ("multi_paste", {"output_size": [99, 99], "shapes": [1, 2], "shapes_rel": [1, 1]}, "not both"),
    ],
)
def test_bad_arguments_are_named(name, arguments, message):
    with pytest.raises(RuntimeError, match=f"fn.{name}.*{message}"):
        run(name, images(), **arguments)


def test_regions_that_overlap_on_a_canvas_larger_than_the_cache_are_pasted_in_turn():
    clips = [noise((2, 150, 200, 3), seed=seed) for seed in range(2)]
    places = [[0, 0], [90, 110], [151, 7]]
    operation = call(
        "multi_paste", in_ids=[0, 1, 0], out_anchors=np.int32([places] * 2), output_size=[301, 333]
    )
    wanted = np.zeros((2, 301, 333, 3), np.uint8)
    for (y, x), clip in zip(places, [*clips, clips[0]], strict=True):
        wanted[:, y : y + 150, x : x + 200] = clip
    np.testing.assert_array_equal(apply(operation, clips, "FHWC").as_array(), [wanted] * 2)
