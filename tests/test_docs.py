"""Runs what the manual shows. What needs a robot or a long time is fenced as `console` or `py`."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from typer.main import get_command

from khepera_lab.cli import app

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *kinds):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    return [(kind, text) for kind, text in found if kind in kinds]


def commands(text):
    lines = text.replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line.removeprefix("$ "), comments=True))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python", "sh")], ids=lambda page: page.name
)
def test_the_code_and_commands_of_a_page_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    names = {"__name__": "__main__"}
    for kind, text in blocks(page, "python", "sh"):
        if kind == "python":
            exec(compile(text, page.name, "exec"), names)
        elif sys.platform == "win32":
            pytest.skip("the commands are written for a POSIX shell")
        else:
            result = subprocess.run(["bash", "-euo", "pipefail", "-c", text], capture_output=True, text=True)
            assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere_and_its_other_commands_have_real_options(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
    known = get_command(app).commands
    for _, text in blocks(page, "console"):
        for program, *arguments in commands("\n".join(re.findall(r"^\$ .*", text, re.MULTILINE))):
            if Path(program).name == "khepera":
                options = {
                    name for each in known[arguments[0]].params for name in each.opts + each.secondary_opts
                }
                assert {word for word in arguments if word.startswith("--")} <= options
