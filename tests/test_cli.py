import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from references import PLANTED_RS

import factorgraph as fg
from factorgraph.cli import main
from factorgraph.models import Ising
from factorgraph.solvers import Exact


def test_the_demo_recovers_the_signal():
    run, row = CliRunner().invoke(main, ["demo"]), PLANTED_RS[2]
    assert run.exit_code == 0
    assert float(re.search(r"overlap +(\S+)", run.stdout)[1]) == pytest.approx(row.overlap, abs=0.02)
    assert float(re.search(r"free entropy +(\S+)", run.stdout)[1]) == pytest.approx(
        row.free_entropy, abs=0.02
    )


def test_a_mistake_gets_a_message_and_no_traceback():
    run = CliRunner().invoke(main, ["demo", "--spins", "7"])
    assert run.exit_code == 1
    assert "multiple of 2" in run.stderr
    assert isinstance(run.exception, SystemExit)


def run(line, code=0):
    done = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_generate_solve_and_sample_agree_with_the_library(scratch):
    run("generate Ising -p 'coupling=Choice([-0.3, 0.3])' -p field=0.2 -p graphs.degree=4 -n 12 -o a.uai")
    exact = Exact().solve(
        Ising(coupling=fg.Choice([-0.3, 0.3]), field=0.2, graphs=fg.RandomRegular(4)).draw(12, 0)
    )
    answer = json.loads(run("solve a.uai --solver exact --json").stdout)
    assert answer["log_partition"] == pytest.approx(exact.log_partition)
    assert np.array(answer["marginals"]) == pytest.approx(exact.marginals)
    assert (
        json.loads(run("solve a.uai --solver exact --task map --json").stdout)["map"]
        == (exact.map > 0).tolist()
    )
    run("solve a.uai --task partition -o a.PR")
    assert fg.read("a.PR") == pytest.approx(exact.log_partition, abs=0.2)
    assert "variable,P(0),P(1)" in run("solve a.uai --solver monte-carlo").stdout
    samples = np.array(json.loads(run("sample a.uai -n 2000 --sampler exact --json").stdout)["samples"])
    assert samples.mean(axis=0) == pytest.approx(exact.marginals[:, 1], abs=0.05)
    assert "raise max_sweeps" in run("solve a.uai -s max_sweeps=2", code=3).stderr.lower()


@pytest.mark.parametrize("known", ["", "--kappa 0.4 --beta 1.2"])
def test_infer_recovers_the_groups_and_names_them_after_the_labels(scratch, known):
    run("generate planted-spin-glass -p kappa=0.4 -p beta=1.2 -n 3000 -o edges.csv --signal truth.csv")
    truth = pd.read_csv("truth.csv").assign(label=lambda table: table.label.map({1: "=left", -1: "right"}))
    truth[:100].to_csv("labels.csv", index=False, sep=";")
    answer = json.loads(run(f"infer edges.csv --labels labels.csv -o groups.csv --json {known}").stdout)
    assert answer["beta"]["value"] == pytest.approx(1.2, abs=0.15)
    groups = pd.read_csv("groups.csv").group
    assert set(groups) == {"'=left", "right"}
    assert (groups.str.lstrip("'") == truth.label).mean() == pytest.approx(
        answer["expected_accuracy"], abs=0.03
    )


OWN = """
import factorgraph as fg

class Own(fg.Model):
    field: float

    def terms(self):
        return {"field": fg.Term(fg.Sites(), lambda s: self.field * s + 0 // self.field)}
"""


def test_cavity_and_sweep_take_a_users_model(scratch):
    (scratch / "own.py").write_text(OWN)
    answer = json.loads(run("cavity own.py:Own -p field=0.5 --json -o saved.npz").stdout)
    assert answer["free_entropy"]["value"] == pytest.approx(np.log(2 * np.cosh(0.5)))
    run("cavity own.py:Own -p field=0.6 --start saved.npz")
    rows = json.loads(run("sweep own.py:Own --over field=0.5:1.5:3 --workers 2 --json").stdout)
    assert [row["magnetisation"] for row in rows] == pytest.approx(np.tanh([0.5, 1, 1.5]))
    assert "own.py, line 8: ZeroDivisionError" in run("cavity own.py:Own -p field=0", code=1).stderr
    assert "FAILED" in run("check own.py:Own -p field=0", code=1).stdout


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("solve missing.uai", 2, "does not exist"),
        ("solve a.csv -o a.csv", 1, "choose another output"),
        ("solve a.csv -o link.csv", 1, "choose another output"),
        ("infer a.csv -o ./a.csv", 1, "choose another output"),
        ("solve a.csv -o a.xlsx", 1, "none of those"),
        ("solve a.csv -s speed=9", 1, "no parameter 'speed'"),
        ("solve a.csv --solver search --task map", 2, "needs --solver"),
        ("infer a.csv", 1, "the weight 0.5"),
        ("cavity Isng", 1, "no model 'Isng'"),
        ("cavity PlantedSpinGlass -p kappa=1", 1, "needs -p beta="),
        ("cavity Ising -p beta=hot", 1, "beta must be a number"),
        ("cavity Ising -p graphs=3", 1, "graphs"),
        ("cavity Ising -p 'field=open(1)'", 1, "calls open"),
        ("cavity nowhere.py:Model", 1, "no Python file"),
        ("generate Ising -o b.uai", 1, "give n"),
        ("sweep Ising --over beta=1:2:x", 2, "FIRST:LAST:COUNT"),
        ("reproduce figure-99", 2, "no 'figure-99'"),
        ("phase-diagram --degree 2", 1, "degree must be"),
    ],
)
def test_a_mistake_gets_a_message_and_harms_no_input(scratch, line, code, words):
    (scratch / "a.csv").write_text("1,2,0.5\n")
    (scratch / "link.csv").symlink_to("a.csv")
    assert words in run(line, code).stderr
    assert (scratch / "a.csv").read_text() == "1,2,0.5\n"


@pytest.mark.slow
def test_the_phase_diagram_holds_the_known_lines(scratch):
    run("phase-diagram")
    lines = dict(tuple(pd.read_csv("figures/phase-diagram-3.csv").groupby("line")))
    assert np.interp(0.0, lines["kesten_stigum"].kappa, lines["kesten_stigum"].beta) == pytest.approx(
        0.88137, abs=1e-3
    )
    crossing = lines["crossing_at_x_one"][::-1]
    assert np.interp(-1.2, crossing.kappa, crossing.beta) == pytest.approx(0.40396, abs=0.005)
    assert (lines["branches"].gap > 0).all()
    assert (scratch / "figures/phase-diagram-3.png").stat().st_size > 10_000
