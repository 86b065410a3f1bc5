"""Sweeps: their tables, their stores, and what they survive."""

import errno
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from support import run_python

import factorgraph as fg
from factorgraph import studies
from factorgraph.fingerprints import fingerprint
from factorgraph.models import Ising, PlantedSpinGlass
from factorgraph.solvers import (
    BeliefPropagation,
    DensityEvolution,
    Exact,
    PopulationDynamics,
    complexity_curve,
)
from factorgraph.studies import load_sweep, sweep
from factorgraph.studies.grids import Job

MODEL, SMALL = PlantedSpinGlass(kappa=0.4, beta=1.2), PopulationDynamics(size=1000)
GRID = {"beta": [1.1, 1.3, 1.5], "graphs.degree": [3, 4]}


def in_a_notebook(coupling):
    """A class that no other process can import."""
    namespace = {"__name__": "__main__", "fg": fg, "COUPLING": coupling}
    source = """
class Chain(fg.Model):
    field: float
    def terms(self):
        return {
            "bond": fg.Term(fg.RandomRegular(3), lambda s, t: COUPLING * s * t),
            "field": fg.Term(fg.Sites(), lambda s: self.field * s),
        }
"""
    exec(source, namespace)
    return namespace["Chain"](field=0.1)


@pytest.fixture
def runs(monkeypatch):
    jobs, run = [], Job.run
    monkeypatch.setattr(Job, "run", lambda job, previous: (jobs.append(job), run(job, previous))[1])
    return jobs


def test_a_row_is_what_the_solver_gives():
    table = sweep(MODEL, GRID, starts=["informed", "uninformed"], workers=1)
    assert len(table) == 12
    row = table[(table.beta == 1.3) & (table["graphs.degree"] == 4) & (table.start == "informed")].iloc[0]
    expected = DensityEvolution().solve(MODEL.replace(beta=1.3, graphs=fg.RandomRegular(4)), start="informed")
    assert [row.overlap, row.overlap_error] == pytest.approx([expected.overlap.value, expected.overlap.error])


def test_instances_settings_and_own_figures():
    table = sweep(
        MODEL,
        {"n": [500, 1000], "solver.damping": [0.0, 0.2]},
        solver=BeliefPropagation(),
        seeds=2,
        workers=1,
        measure=lambda result, instance: {"size": instance.graph.n, "kept": result.solver.damping},
    )
    assert table["size"].tolist() == table.n.tolist()
    assert table.kept.tolist() == table["solver.damping"].tolist()
    assert table.overlap.between(0.7, 1).all()
    assert table.groupby(["n", "seed"]).ngroups == table.free_entropy.round(6).nunique() == 4
    assert sweep(Ising(), {"coupling": [0.0]}, solver=Exact(), n=6, workers=1).free_entropy[
        0
    ] == pytest.approx(np.log(2))


@pytest.mark.parametrize(
    "options", [{}, {"n": 200}, {"solver": SMALL}], ids=["grid", "instance", "population"]
)
def test_warm_starts_show_hysteresis(options):
    fields = [-1.0, -0.1, 0.1, 1.0, 0.1, -0.1, -1.0]
    up = (
        {"measure": lambda result, _: {"magnetisation": result.magnetisations.mean()}}
        if "n" in options
        else {}
    )
    table = sweep(Ising(coupling=0.9), {"field": fields}, along="field", workers=1, **options, **up)
    assert np.sign(table.magnetisation).tolist() == [-1, -1, -1, 1, 1, 1, -1]


def test_every_executor_gives_the_same_numbers_for_a_notebooks_model():
    from distributed import Client, LocalCluster

    def run(**options):
        return sweep(
            in_a_notebook(0.2), {"field": [0.1, 0.2, 0.3]}, solver=SMALL, seeds=2, along="field", **options
        )

    expected = run(workers=1)
    pd.testing.assert_frame_equal(run(workers=2), expected, check_exact=True)
    for executor in ThreadPoolExecutor(2), ProcessPoolExecutor(1, get_context("spawn")):
        with executor:
            pd.testing.assert_frame_equal(run(executor=executor), expected, check_exact=True)
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **settings) as cluster,
        Client(cluster) as client,
    ):
        pd.testing.assert_frame_equal(run(executor=client), expected, check_exact=True)


def test_a_rerun_computes_only_what_is_missing_or_damaged(tmp_path, runs):
    first = sweep(MODEL, GRID, store=tmp_path, workers=1)
    damaged = sorted(tmp_path.iterdir())[0]
    damaged.write_bytes(damaged.read_bytes()[:100])
    assert (load_sweep(tmp_path).error != "").sum() == 1
    runs.clear()
    again = sweep(MODEL, GRID | {"beta": [*GRID["beta"], 1.7]}, store=tmp_path, workers=1)
    assert len(runs) == 3
    pd.testing.assert_frame_equal(again[:6], first, check_exact=True)
    assert sorted(load_sweep(tmp_path).overlap) == sorted(again.overlap)


def test_other_settings_or_an_edited_model_are_never_reused(tmp_path, runs):
    def run(model, **options):
        return sweep(model, {"field": [0.1]}, store=tmp_path, workers=1, **options).free_entropy[0]

    assert run(in_a_notebook(0.2)) == run(in_a_notebook(0.2)) != run(in_a_notebook(0.3))
    run(in_a_notebook(0.2), solver=DensityEvolution(spacing=0.2))
    run(in_a_notebook(0.2), seeds=[5])
    assert len(runs) == 4


def test_a_fingerprint_follows_code_and_is_the_same_in_another_process():
    def scaled(factor):
        return lambda s: factor * s

    assert fingerprint(scaled(2)) == fingerprint(scaled(2.0)) != fingerprint(scaled(3))
    assert fingerprint(lambda s: np.sin(s)) != fingerprint(lambda s: np.cos(s))
    code = "Ising(coupling=stats.norm(0, 1), field=fg.Choice([1, 2]), graphs=fg.FixedGraph([[0, 1]]))"
    imports = "import factorgraph as fg; from scipy import stats; from factorgraph.models import Ising\n"
    imports += "from factorgraph.fingerprints import fingerprint\n"
    edits = [
        code,
        code,
        code.replace("0, 1),", "0, 2),"),
        code.replace("[1, 2]", "[1, 3]"),
        code.replace("0, 1]", "1, 0]"),
    ]
    printed = run_python(imports + "".join(f"print(fingerprint({each}))\n" for each in edits)).split()
    assert len(set(printed)) == 4
    exec(imports, namespace := {})
    assert fingerprint(eval(code, namespace)) == printed[0]


def test_a_failed_point_is_recorded_and_the_rest_go_on(tmp_path):
    with pytest.warns(UserWarning, match="2 of 3 points failed"):
        table = sweep(Ising(coupling=0.1), {"graphs.degree": [3, -1, 4]}, n=7, store=tmp_path, workers=1)
    assert "multiple of 2" in table.error[0]
    assert "degree must be" in table.error[1]
    assert table.converged.tolist() == [False, False, True]
    assert sorted(load_sweep(tmp_path).converged) == [False, True]
    with pytest.raises(fg.InputError, match="no parameter 'gamma'"):
        sweep(MODEL, {"gamma": [1]})


def test_a_full_disk_loses_nothing_else(tmp_path, monkeypatch):
    expected = sweep(MODEL, GRID, workers=1)
    sweep(MODEL, GRID | {"beta": [1.1]}, store=tmp_path, workers=1)

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.warns(
        UserWarning, match="4 of 6 points are in the table, but could not be stored: .*No space"
    ):
        pd.testing.assert_frame_equal(
            sweep(MODEL, GRID, store=tmp_path, workers=1), expected, check_exact=True
        )
    assert len(list(tmp_path.iterdir())) == len(load_sweep(tmp_path)) == 2


def test_a_lost_worker_changes_nothing_and_a_deadly_point_fails_alone(tmp_path):
    mark = str(tmp_path / "died")

    def die_once(result):
        if result.model.beta == 1.3 and not os.path.exists(mark):
            open(mark, "w").close()
            os.kill(os.getpid(), signal.SIGKILL)
        return {}

    grid = {"beta": GRID["beta"]}
    table = sweep(MODEL, grid, measure=die_once, workers=2)
    assert os.path.exists(mark)
    pd.testing.assert_frame_equal(table, sweep(MODEL, grid, workers=1), check_exact=True)
    with pytest.warns(UserWarning, match="1 of 3 points failed.*worker died"):
        sweep(MODEL, grid, measure=lambda result: os._exit(1) if result.model.beta == 1.3 else {}, workers=2)


@pytest.mark.parametrize("kills", [3, pytest.param(20, marks=pytest.mark.slow)])
def test_a_sweep_that_is_killed_at_random_ends_with_the_same_table(tmp_path, kills):
    def command(name):
        model = [
            "PlantedSpinGlass",
            "-p",
            "kappa=0.4",
            "--over",
            f"beta=1.1:2:{3 * kills}",
            "--along",
            "beta",
        ]
        solver = ["--seeds", "2", "--solver", "population", "-s", "size=2000", "--workers", "2"]
        files = ["--store", tmp_path / name, "-o", tmp_path / f"{name}.csv"]
        return [
            sys.executable,
            "-c",
            "from factorgraph.cli import main; main()",
            "sweep",
            *model,
            *solver,
            *files,
        ]

    subprocess.run(command("calm"), check=True)
    rng = np.random.default_rng(0)
    for _ in range(kills):
        stored = len(list((tmp_path / "killed").glob("*.npz")))
        with subprocess.Popen(command("killed"), start_new_session=True) as process:
            while len(list((tmp_path / "killed").glob("*.npz"))) == stored and process.poll() is None:
                time.sleep(0.002)
            time.sleep(rng.uniform(0, 0.1))
            os.killpg(process.pid, signal.SIGKILL)
    assert not (tmp_path / "killed.csv").exists()
    subprocess.run(command("killed"), check=True)
    assert (tmp_path / "killed.csv").read_text() == (tmp_path / "calm.csv").read_text()


def test_plots_show_their_data():
    table = sweep(MODEL, GRID, starts={r"$\broken{$": "informed", "plain": "uninformed"}, workers=1)
    axes = studies.plot_sweep(table, "beta", "overlap")
    axes.figure.canvas.draw()
    assert len(axes.containers) == 4
    assert axes.containers[0].lines[0].get_ydata().tolist() == table.overlap[::4].tolist()
    result = BeliefPropagation(seed=0).solve(Ising(coupling=0.3, field=0.2).draw(100, 0))
    assert len(studies.plot_convergence(result).lines[0].get_xdata()) == result.sweeps
    population = SMALL.replace(seed=0).solve(MODEL)
    assert studies.plot_convergence(population).lines[0].get_ydata()[-1] == pytest.approx(
        population.q.value, abs=0.05
    )
    assert all(studies.plot_result(each).patches for each in (result, population))
    assert (
        len(
            studies.plot_complexity(complexity_curve(Ising(coupling=-1.2), [0.05, 0.1, 0.2]))
            .lines[0]
            .get_xdata()
        )
        == 2
    )
    pyplot.close("all")


def test_a_point_that_started_cold_after_a_failure_is_not_kept(tmp_path):
    mark = str(tmp_path / "failed")

    def fail_once(result):
        if not os.path.exists(mark):
            open(mark, "w").close()
            raise OSError("a passing fault")
        return {}

    options = {"along": "field", "measure": fail_once, "store": tmp_path / "points", "workers": 1}
    with pytest.warns(UserWarning, match="a passing fault"):
        assert sweep(Ising(coupling=0.9), {"field": [0.5, -0.02]}, **options).magnetisation[1] < 0
    assert sweep(Ising(coupling=0.9), {"field": [0.5, -0.02]}, **options).magnetisation[1] > 0


def test_a_fingerprint_follows_a_users_own_modules(tmp_path, monkeypatch):
    (tmp_path / "own_constants.py").write_text("J = 0.3")
    monkeypatch.syspath_prepend(tmp_path)
    exec("import own_constants\ndef outer(): return own_constants.J", first := {})
    exec("def inner():\n from own_constants import J\n return J", second := {})
    before = fingerprint(first["outer"]), fingerprint(second["inner"])
    first["own_constants"].J = 0.1
    assert not {fingerprint(first["outer"]), fingerprint(second["inner"])} & set(before)
