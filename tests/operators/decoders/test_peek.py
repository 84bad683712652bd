import numpy as np
import pytest

from feedline import DataError, types
from tests.support.encoded import exif, picture, save
from tests.support.pipelines import apply, assert_same_as_dali

RGB = picture()


def peek(files, **options):
    samples = [np.frombuffer(file, np.uint8) for file in files]
    return apply(
        lambda library, x: library.fn.peek_image_shape(x, **options), samples, max_pixels=10
    ).as_array()


@pytest.mark.dali
@pytest.mark.parametrize("image_type", ["RGB", "GRAY", "ANY_DATA"])
@pytest.mark.parametrize("adjust, dtype", [(True, "INT64"), (False, "FLOAT")])
def test_shapes_are_dalis(image_type, adjust, dtype):
    files = [save(RGB, exif=exif(6)), save(RGB[..., 0]), save(np.dstack([RGB, RGB[..., 0]]), "PNG")]
    files += [save(RGB, format) for format in ("BMP", "TIFF", "WEBP", "JPEG2000", "PPM")]

    def operation(library, x):
        options = {"image_type": getattr(library.types, image_type), "dtype": getattr(library.types, dtype)}
        return library.fn.peek_image_shape(x, adjust_orientation=adjust, **options)

    assert_same_as_dali(operation, [np.frombuffer(file, np.uint8) for file in files])


def test_headers_are_enough_and_no_size_is_too_large():
    assert peek([save(RGB)[:700], save(RGB, "PNG")[:40]]).tolist() == [[45, 67, 3]] * 2


def test_bad_input_is_refused():
    with pytest.raises(DataError, match=r"peek_image_shape.*HTML"):
        peek([b"<html>"])
    with pytest.raises(ValueError, match="32 or 64 bits"):
        peek([save(RGB)], dtype=types.UINT8)
