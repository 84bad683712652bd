import re

import numpy as np
import pytest
from PIL import Image

from feedline._trace.calls import operators
from tests.support.programs import ROOT, python, run_code
from tools import pictures
from tools.generate import generated_files

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_importing_feedline_brings_in_nothing_heavy():
    code = "import sys, feedline; print(*{'numba', 'torch', 'jax', 'PIL', 'scipy'} & sys.modules.keys())"
    assert run_code(code).stdout == "\n"


def test_stubs_and_reference_are_up_to_date():
    stale = [
        path.name
        for path, text in generated_files().items()
        if not path.exists() or path.read_text("utf-8") != text
    ]
    assert not stale, "run python tools/generate.py"


def test_every_image_operator_has_a_current_picture():
    assert pictures.image_operators() == set(pictures.CALLS), "give each a call in tools/pictures.py"
    assert not pictures.stale() and not pictures.orphans(), "run python tools/generate.py"
    assert sum(pictures.path(name).stat().st_size for name in pictures.CALLS) < 1e6


def test_the_page_of_differences_lists_every_ignored_hint():
    _, _, listed = (ROOT / "docs/differences.md").read_text("utf-8").partition("## Ignored hints")
    hints = {hint for operator in operators().values() for hint in operator.hints}
    assert {hint for hint in hints if f"`{hint}`" not in listed} == set()


def examples(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE))


def with_markers(page):
    needs = {"torch": "torch|lightning", "jax": "jax", "paddle": "paddle", "tf": "tensorflow"}
    marks = [
        getattr(pytest.mark, marker) for marker, words in needs.items() if re.search(words, examples(page))
    ]
    return pytest.param(page, marks=marks[:1], id=page.name)


@pytest.mark.slow
@pytest.mark.parametrize("page", [with_markers(page) for page in PAGES if examples(page)])
def test_the_examples_in_the_docs_run(page, tmp_path):
    rng = np.random.default_rng(0)
    for number in range(24):
        (folder := tmp_path / "photos" / ("ant", "bee", "cat")[number % 3]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (6, 8, 3), np.uint8)).resize((320, 240)).save(
            folder / f"{number}.jpg"
        )
    (tmp_path / "examples.py").write_text(examples(page), "utf-8")
    assert "Traceback" not in python("examples.py", cwd=tmp_path).stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_in_the_docs_lead_somewhere(page):
    links = re.findall(
        r"\]\((?!https?:)([^)#\s]+)", re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    )
    assert [link for link in links if not (page.parent / link).exists()] == []
