import gzip
import sys

import numpy as np
import pytest

import feedline
from feedline import DataError, types
from feedline._formats.fits import read_images
from tests.support.reading import assert_equal, epoch, mutants

IMAGES = [np.arange(24).reshape(2, 3, 4).astype(kind) for kind in ("f4", "u2", "i1", "i4")]


def write(path):
    from astropy.io import fits

    units = [fits.PrimaryHDU(IMAGES[0]), *map(fits.ImageHDU, IMAGES[1:3]), fits.CompImageHDU(IMAGES[3])]
    fits.HDUList([*units, fits.BinTableHDU.from_columns([fits.Column("a", "J", array=[1])])]).writeto(path)
    return path


def read(**arguments):
    return epoch("experimental.readers.fits", **arguments)


@pytest.mark.parametrize("name", ["a.fits", "a.fits.gz"])
def test_images_as_astropy_wrote_them(tmp_path, name):
    path = write(tmp_path / name)
    assert_equal(read(files=[path], hdu_indices=[4, 3, 2, 1]), [[image] for image in IMAGES[::-1]])
    assert_equal(read(file_root=tmp_path, file_filter="a.*", dtypes=[types.FLOAT]), [[IMAGES[0]]])


def test_a_check_decodes_every_image(tmp_path):
    from astropy.io import fits

    whole = write(tmp_path / "good.fits").read_bytes()
    write(tmp_path / "good.fits.gz")
    with fits.open(tmp_path / "good.fits", disable_image_compression=True) as units:
        tiles = units[3].fileinfo()["datLoc"]
    (tmp_path / "cut.fits").write_bytes(whole[: tiles + 8])
    (tmp_path / "tiles.fits").write_bytes(whole[:tiles] + b"\x7f" * 16 + whole[tiles + 16 :])
    fits.PrimaryHDU().writeto(tmp_path / "none.fits")
    report = feedline.check(tmp_path)
    assert report.summary["formats"] == {"FITS": 2}
    for bad, cause in zip(report.bad, ["cut short", "no image", "damaged"], strict=True):
        assert cause in bad.cause


def test_scaled_and_blank_pixels_behind_random_groups_in_two_gzip_members(tmp_path):
    from astropy.io import fits

    groups = fits.GroupData(np.zeros((50, 1, 40), "f4"), parnames=["a"], pardata=[np.zeros(50)], bitpix=-32)
    image = fits.ImageHDU(np.int16([[1, 2, -5]]))
    image.header.update(BSCALE=0.5, BZERO=10, BLANK=-5)
    fits.HDUList([fits.GroupsHDU(groups), image]).writeto(path := tmp_path / "a.fits")
    data = path.read_bytes()
    path.write_bytes(gzip.compress(data[:2880]) + gzip.compress(data[2880:]))
    assert_equal(read(files=[path]), [[np.float32([[10.5, 11, np.nan]])]])
    with pytest.raises(DataError, match="unpacks to more"):
        read_images(path.read_bytes(), [2], len(data) - 1)


@pytest.mark.parametrize(
    ("size", "index", "message"),
    [
        (None, 5, "holds no image"),
        (None, 6, "no HDU 6"),
        (2900, 1, "cut short"),
        (100, 1, "no end"),
        (0, 1, "empty"),
    ],
)
def test_faults_are_named(tmp_path, size, index, message):
    path = write(tmp_path / "a.fits")
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(DataError, match=f"a.fits: .*{message}"):
        read(files=[path], hdu_indices=[index])


def test_a_compressed_image_over_the_limit_is_refused(tmp_path):
    with pytest.raises(DataError, match="max_record_bytes=95"):
        read_images(write(tmp_path / "a.fits").read_bytes(), [4], 95)


@pytest.mark.filterwarnings("ignore")
def test_damaged_headers_give_an_image_or_a_data_error(tmp_path):
    data, outcomes = write(tmp_path / "a.fits").read_bytes(), set()
    for head in mutants(data[:560], 200, letters=b"0123456789-= "):
        try:
            outcomes.add(len(read_images(head.ljust(560)[:560] + data[560:], [1, 2], 1 << 20)))
        except DataError:
            outcomes.add("refused")
    assert outcomes == {2, "refused"}


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "astropy.io.fits", None)
    with pytest.raises(ModuleNotFoundError, match=r"feedline\[fits\]"):
        read(files=["a.fits"])
