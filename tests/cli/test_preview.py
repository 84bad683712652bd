import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from tests.support.batches import noise
from tests.support.programs import python

pytestmark = pytest.mark.slow
NAME = "<img src=x onerror=document.title='run'> & \udcff.png"
SCRIPT = """
import glob, numpy as np
from feedline import fn, pipeline_def

@pipeline_def(batch_size=2)
def make():
    data, labels = fn.readers.file(files=glob.glob("*.png"), labels=[41])
    images = fn.crop_mirror_normalize(fn.decoders.image(data), mean=[1, 90, 3], std=[40, 50, 60], scale=2, shift=1)
    return {"image": images.gpu(), "<b>label": labels}
"""


@pytest.fixture
def preview(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    Image.fromarray(noise((100, 224, 3))).save(tmp_path / NAME, "PNG")
    return lambda *arguments, **options: python(
        "-m", "feedline", "preview", "train.py:make", *arguments, cwd=tmp_path, **options
    )


def test_the_sheet_holds_the_images_with_normalisation_undone(preview, tmp_path):
    preview("-o", "sheet.PNG")
    sheet = np.asarray(Image.open(tmp_path / "sheet.PNG"))
    for left in (10, 244):
        np.testing.assert_array_equal(sheet[40:140, left : left + 224], noise((100, 224, 3)))


def test_in_a_browser_the_pictures_load_and_names_stay_text(preview, tmp_path):
    if not (browser := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    preview("-o", "page.html", "--steps")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--no-first-run",
    ]
    command = [
        browser,
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        *quiet,
        f"--user-data-dir={tmp_path}/profile",
    ]
    command += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command += ["--dump-dom", f"--screenshot={tmp_path}/shot.png", "--window-size=900,700"]
    page = subprocess.run(
        [*command, (tmp_path / "page.html").as_uri()], capture_output=True, text=True, timeout=120, check=True
    ).stdout
    assert len(re.findall("<img", page)) == 4 and "<title>train.py:make</title>" in page
    assert "&lt;img src=x onerror=document.title='run'&gt; &amp; \ufffd.png<br>&lt;b&gt;label: 41" in page
    assert "fn.decoders.image<br>uint8 100 x 224 x 3 HWC" in page
    shot = np.asarray(Image.open(tmp_path / "shot.png").convert("RGB"))
    assert shot.tobytes().count(noise((100, 224, 3))[50].tobytes()) == 4


@pytest.mark.parametrize(("colours", "error"), [("BGR", 0), ("YCbCr", 3)])
def test_other_colour_spaces_are_shown_in_rgb(preview, tmp_path, colours, error):
    decoder = f"1.0 * fn.decoders.image(data, output_type=types.{colours})"
    script = SCRIPT.replace("fn.decoders.image(data)", decoder).replace("import fn,", "import types, fn,")
    (tmp_path / "train.py").write_text(script)
    preview()
    sheet = np.asarray(Image.open(tmp_path / "preview.png"), int)
    np.testing.assert_allclose(sheet[40:140, 10:234], noise((100, 224, 3)), atol=error)


def test_captions_name_the_parts_of_nested_outputs(preview, tmp_path):
    source = "fn.external_source(lambda: {'parts': [{'a': 3}, {'b': 4}]}, batch=False)"
    outputs = f'"meta": {{"label": labels, "more": {source}}}'
    (tmp_path / "train.py").write_text(SCRIPT.replace('"<b>label": labels', outputs))
    preview("-o", "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "meta.label: 41<br>meta.more.parts[0].a: 3<br>meta.more.parts[1].b: 4" in page


def test_another_format_is_refused(preview):
    assert ".png or .html" in preview("-o", "sheet.pdf", status=2).stderr


def test_a_missing_folder_is_named_before_the_run(preview):
    assert "no folder 'gone'" in preview("-o", "gone/sheet.png", status=2).stderr
