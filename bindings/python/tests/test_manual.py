import pathlib
import re
import shutil

import pytest

ROOT = pathlib.Path(__file__).parents[3]


@pytest.mark.filterwarnings("ignore::nograd.NogradWarning")
@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks, names = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL), {}
    for block in blocks:
        exec(block, names)  # noqa: S102 - The page is ours.
    assert names["result"].loss < 0.05


@pytest.mark.filterwarnings("ignore::nograd.NogradWarning")
def test_the_tutorials_code_meets_its_own_assertions(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples", tmp_path / "examples"))
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    assert len(blocks) == 5
    exec("\n".join(blocks), {})  # noqa: S102 - The page is ours.
