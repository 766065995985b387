"""Every `python` and `sh` block of the manual runs, page by page, on a small simulated survey."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from oddlight.simulate import simulate

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text(page):
    return page.read_text(encoding="utf-8")


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(text(page))], ids=name)
def test_the_examples_run(page, tmp_path, monkeypatch, cli):
    survey = simulate(200, mix={"SNIa": 0.4, "SNII": 0.3, "SNIbc": 0.3}, planted={"TDE": 2})
    survey.detections.write_parquet(tmp_path / "survey.parquet")
    survey.labels.write_csv(tmp_path / "labels.csv")
    monkeypatch.chdir(tmp_path)
    variables = {}
    for language, code in BLOCK.findall(text(page)):
        if language == "python":
            exec(compile(code, name(page), "exec"), variables)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line, comments=True) or ["true"]
            if program == "oddlight":
                result = cli(*arguments)
                assert result.code == 0, f"{line}\n{result.err}"
            else:
                subprocess.run(line, shell=True, check=True)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []
