import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from feedline._cli.main import main


@pytest.mark.slow
def test_the_demo_shows_the_users_photos_and_leaves_out_bad_ones(tmp_path):
    (tmp_path / "[red]/deep").mkdir(parents=True)
    for number in range(4):
        Image.new("RGB", (40, 30), (200, 40, 90)).save(tmp_path / f"[red]/deep/{number}.JPG", quality=95)
    (tmp_path / "[red]/bad.jpg").write_text("nothing")
    sheet = tmp_path / "[red].png"
    result = CliRunner().invoke(main, ["demo", str(tmp_path / "[red]"), "-o", str(sheet)])
    assert result.exit_code == 0 and "images/s" in result.output and "[red].png" in result.output
    pixels = np.asarray(Image.open(sheet), int)
    assert (
        pixels.shape == (4 * 228, 8 * 228, 3)
        and np.abs(pixels[100::228, 100::228] - (200, 40, 90)).max() <= 2
    )


def test_a_folder_without_images_is_named(tmp_path):
    result = CliRunner().invoke(main, ["demo", str(tmp_path)])
    assert result.exit_code == 1 and f"no images in {tmp_path}" in result.output


@pytest.mark.parametrize("name", ["nowhere/sheet.png", "sheet.txt"])
def test_a_sheet_that_cannot_be_saved_is_refused_before_the_run(tmp_path, name):
    result = CliRunner().invoke(main, ["demo", "-o", str(tmp_path / name)])
    assert result.exit_code == 1 and "cannot write" in result.output and "images/s" not in result.output
