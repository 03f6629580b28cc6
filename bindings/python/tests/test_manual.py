import pathlib
import re

import pytest

import nograd

ROOT = pathlib.Path(__file__).parents[3]


@pytest.mark.filterwarnings("ignore::nograd.NogradWarning")
@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks, names = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL), {}
    for block in blocks:
        exec(block, names)  # noqa: S102 - The page is ours.
    assert names["result"].loss < 0.05


def test_the_tutorials_policy_swings_up_in_onnx_runtime(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    section = (ROOT / "docs/tutorial.md").read_text().split("## A policy")[1]
    model, code = (re.search(rf"```{kind}\n(.*?)```", section, re.DOTALL)[1] for kind in ("yaml", "python"))
    problem = nograd.Problem(model)
    problem.export(nograd.search(problem).best, "policy.onnx")
    exec(code, {})  # noqa: S102 - The page is ours.
