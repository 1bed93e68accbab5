"""The code in the README, the manual and the docstrings runs. A block marked `py` needs a cluster."""

import doctest
import importlib
import pkgutil
import re
import shlex
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest

import covary as cv
from covary.cli.app import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = {
    page.name: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("name", sorted(name for name, text in PAGES.items() if blocks(text, "python")))
def test_python_blocks_run(name, tmp_path, monkeypatch):
    mpl.use("agg")
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(PAGES[name], "python")), name, "exec"), {})


@pytest.mark.parametrize(
    "line", sorted(re.findall(r"^covary (.*)", "".join(blocks("".join(PAGES.values()), "sh")), re.M))
)
def test_commands_parse(line):
    command, *_ = app.parse_args(shlex.split(line), exit_on_error=False)
    assert command.__name__ == line.split()[0]


def test_docstring_examples():
    modules = (importlib.import_module(found.name) for found in pkgutil.walk_packages(cv.__path__, "covary."))
    results = [doctest.testmod(module, extraglobs={"np": np}) for module in modules]
    assert sum(result.failed for result in results) == 0 < sum(result.attempted for result in results)
