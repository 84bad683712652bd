import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import feedline
from feedline import fn, types
from tests.support.jpegs import SAMPLINGS, by_pillow, encode, picture
from tests.support.pipelines import apply, arrays, build, pull
from tests.support.progressive import SCRIPTS, scripted

PHOTO = picture(150, 200)


def saved(pixels, format="JPEG", **options):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, format, **options)
    return stream.getvalue()


FAST = [
    encode(PHOTO, each, restart=n % 2 * 9, orientation=2 * n % 8 + n % 2 or 1)
    for n, each in enumerate(SAMPLINGS)
]
# The last has no end marker, which shows only when it is decoded.
MIXED = [
    *FAST,
    saved(PHOTO, "PNG"),
    encode(PHOTO, progressive=True, orientation=7),
    encode(PHOTO, orientation=6)[:-2],
]


def run(operation, files, **settings):
    samples = [np.frombuffer(data, np.uint8) for data in files]
    return arrays(apply(lambda _, node: operation(node), samples, **settings))


def stored(folder, files):
    paths = [folder / f"{number}.jpg" for number in range(len(files))]
    for path, data in zip(paths, files, strict=True):
        path.write_bytes(data)
    return [str(path) for path in paths]


RECIPES = {
    "rgb": fn.decoders.image,
    "bgr": lambda files: fn.decoders.image(files, output_type=types.BGR),
    "grey": lambda files: fn.decoders.image(files, output_type=types.GRAY),
    "any": lambda files: fn.decoders.image(files, output_type=types.ANY_DATA),
    "as stored": lambda files: fn.decoders.image(files, adjust_orientation=False),
    "channels": lambda files: fn.decoders.image(files, output_type=types.BGR)[5:40, 7:, 1:],
    "empty": lambda files: fn.decoders.image(files)[5:5],
    "train": lambda files: fn.resize(fn.decoders.image_random_crop(files), size=(48, 48)),
    "validate": lambda files: fn.crop(fn.resize(fn.decoders.image(files), resize_shorter=64), crop=(40, 40)),
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_choice_of_decoder_never_shows(recipe):
    ours, theirs = (run(RECIPES[recipe], MIXED, jpeg_decoder=choice) for choice in ("auto", "library"))
    for got, expected in zip(ours, theirs, strict=True):
        assert_array_equal(got, expected, strict=True)


def test_bytes_that_are_not_contiguous_are_decoded_too():
    data = FAST[0]
    doubled = bytes(np.frombuffer(data, np.uint8).repeat(2))
    assert_array_equal(run(lambda files: fn.decoders.image(files[::2]), [doubled])[0], by_pillow(data))


@pytest.mark.parametrize(
    ("settings", "paths"),
    [
        ({}, {"jpeg_unindexed", "jpeg_indexed"}),
        ({"jpeg_index_budget": 0}, {"jpeg_unindexed"}),
        ({"jpeg_decoder": "library"}, set()),
    ],
)
def test_statistics_say_which_path_was_taken(tmp_path, settings, paths):
    files = stored(tmp_path, MIXED)
    pipe = build(lambda: fn.decoders.image(fn.readers.file(files=files)[0]), 8, **settings)
    pull(pipe, 6)
    stats = pipe.stats()
    taken = {
        name for name in ("jpeg_indexed", "jpeg_unindexed", "jpeg_library", "other_images") if stats.get(name)
    }
    assert taken == paths | {"jpeg_library", "other_images"}


@pytest.mark.parametrize(
    ("data", "arguments", "reason"),
    [
        (scripted(SCRIPTS["bands only"][:-1], 16, 16), {}, "unusual progression"),
        (MIXED[-1], {}, "damaged or unusual"),
        (encode(PHOTO, "411"), {}, "unusual sampling"),
        (FAST[1], {"dtype": types.FLOAT}, "dtype other than UINT8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_statistics_say_why_the_library_was_used(tmp_path, data, arguments, reason):
    files = stored(tmp_path, [data])
    pipe = build(lambda: fn.decoders.image(fn.readers.file(files=files)[0], **arguments), 1)
    pull(pipe, 2)
    assert reason in str(pipe.stats())


@pytest.mark.parametrize("how", ["memory", "file", "private"])
def test_a_second_pipeline_finds_the_index_of_the_first(tmp_path, how):
    files = stored(tmp_path, FAST)
    settings = {
        "jpeg_index_shared": how == "memory",
        "jpeg_index_file": tmp_path / "index" if how == "file" else None,
    }
    pipes = []
    for _ in range(2):
        pipes.append(build(lambda: fn.decoders.image(fn.readers.file(files=files)[0]), 5, **settings))
        pipes[-1].run()
    assert (pipes[1].stats()["jpeg_unindexed"] == 0) == (how != "private")


def test_a_file_that_changes_between_epochs_gives_its_new_pixels(tmp_path):
    files, new = stored(tmp_path, FAST[:1]), encode(PHOTO[::-1], "grey")
    pipe = build(lambda: fn.decoders.image(fn.readers.file(files=files)[0]), 1)
    pull(pipe, 4)
    (tmp_path / "new").write_bytes(new)
    (tmp_path / "new").replace(files[0])
    assert_array_equal(pull(pipe, 8)[0][-1], by_pillow(new))


@pytest.mark.parametrize("tail", [b"", bytes(2000), b"\xff\xd9"])
def test_a_missing_tail_is_an_error_even_where_the_window_avoids_it(tail):
    with pytest.raises(feedline.DataError, match="JPEG"):
        run(lambda files: fn.decoders.image(files)[:8, :8], [encode(PHOTO)[:-2000] + tail])


@pytest.mark.parametrize("size", [20, 50, 90])
def test_scaled_decoding_moves_nothing(size):
    y, x = np.mgrid[:299, :403]
    waves = (128 + 100 * np.dstack([np.sin(y / 25), np.sin(x / 25), np.sin((x + y) / 40)])).astype(np.uint8)
    files = [encode(waves, SAMPLINGS[number % 5], 95, orientation=number) for number in range(1, 9)]
    files += [files[2][:-2], files[5][:-2], saved(waves, progressive=True), saved(waves, "PNG")]

    def recipe(files):
        return fn.resize(fn.decoders.image(files)[11:-5, 6:-9], size=(size, size))

    exact, scaled = (np.array(run(recipe, files, jpeg_scaled_decoding=on), int) for on in (False, True))
    errors = np.abs(exact - scaled)[:, 1:-1, 1:-1].mean(axis=(1, 2, 3))
    assert (errors[:-1] > 0).all() and errors.max() < 1.2 and errors[-1] == 0
