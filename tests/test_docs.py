"""Every code block of the manual runs, and so does every example."""

import re
import runpy
import shlex
import sys

import pytest
from click.testing import CliRunner
from support import ROOT

from factorgraph.cli import main
from factorgraph.studies.papers import STUDIES

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def check_command(line):
    """The library's own commands are run. Those that set it up or time it must name something that exists."""
    match shlex.split(line, comments=True):
        case ["factorgraph", name, *arguments] if "--full" in arguments:  # run by the slow test below
            main.commands[name].make_context(name, arguments)
        case ["factorgraph", *arguments]:
            run = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert run.exit_code == 0, run.output
        case ["make", target]:
            assert f"\n{target}:" in (ROOT / "Makefile").read_text()
        case [".venv/bin/python", "-m", name, *_] | [".venv/bin/python", name, *_]:
            assert (ROOT / name).exists()
        case words:
            assert not words or words[0].endswith("pip") or words[0] in ("python3", "micromamba")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_blocks_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": __name__}
    for language, code in BLOCK.findall(page.read_text()):
        assert language in ("python", "sh", "text")
        if language == "python":
            exec(compile(code, page, "exec"), namespace)
        for line in code.splitlines() * (language == "sh"):
            check_command(line)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda script: script.name)
@pytest.mark.filterwarnings("ignore::factorgraph.ConvergenceWarning")  # small instances may not settle
def test_an_example_ends_in_a_table_or_a_plot(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script), "--quick"])
    runpy.run_path(str(script), run_name="__main__")
    output = capsys.readouterr().out
    assert "nan" not in output.split()
    assert len(output.splitlines()) > 2 or list(tmp_path.rglob("*.png"))


@pytest.mark.slow
@pytest.mark.parametrize("name", STUDIES)
def test_a_study_runs_in_its_quick_setting(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_command(f"factorgraph reproduce {name}")
    assert len((tmp_path / "figures" / f"{name}.csv").read_text().splitlines()) > 3


def test_the_api_reference_is_current():
    generated = runpy.run_path(str(ROOT / "docs" / "make_api.py"))["reference"]()
    assert generated == (ROOT / "docs" / "api.md").read_text(encoding="utf-8"), "run `make api`"
