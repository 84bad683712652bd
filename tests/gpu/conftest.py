import pytest

from tests.support.cards import card, cuda  # noqa: F401
from tests.support.jpegs import encode, picture


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """JPEG files of several sizes, whose colours are kept at full resolution."""
    root = tmp_path_factory.mktemp("photos")
    for number in range(12):
        pixels = picture(96 + 13 * (number % 5), 160 - 9 * number % 50, number, noise=4)
        (root / f"{number:02}.jpg").write_bytes(encode(pixels, "444"))
    return sorted(map(str, root.iterdir()))
