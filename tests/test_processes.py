"""How the library behaves as a process: caches, forks, signals and installs."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
from support import ROOT, run_python
from threadpoolctl import threadpool_info, threadpool_limits

import factorgraph as fg
from factorgraph.models import Ising
from factorgraph.solvers import PopulationDynamics

SOLVE = """
import factorgraph as fg
from factorgraph.models import Ising
from factorgraph.solvers import *
graph = Ising(coupling=0.3, field=0.1).draw(20, 0)
"""
COUNT_COMPILES = """
from numba.core import event
with event.install_recorder("numba:compile") as compiles:
{}
print(len(compiles.buffer))
"""


def compiles(code, **options):
    return int(
        run_python(COUNT_COMPILES.format("\n".join(f"    {line}" for line in code.splitlines())), **options)
    )


def installed_copy(folder):
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "factorgraph", folder / "factorgraph", ignore=ignore)
    for name in "models", "solvers":
        shutil.copytree(ROOT / name, folder / "factorgraph" / name, ignore=ignore)
    return folder / "factorgraph"


def test_a_second_process_compiles_nothing():
    code = (
        SOLVE + "for solver in BeliefPropagation, DecimationSampler, MonteCarlo: solver(seed=0).solve(graph)"
    )
    compiles(code)
    assert compiles(code) == 0


def test_an_edit_to_an_inlined_function_is_noticed(tmp_path):
    source, code = installed_copy(tmp_path) / "kernels" / "random.py", SOLVE
    assert compiles(code + "graph.layout", cwd=tmp_path) > 0
    assert compiles(code + "graph.layout", cwd=tmp_path) == 0
    source.write_text(source.read_text().replace("(31, 1)", "(32, 1)"))
    assert compiles(code + "graph.layout", cwd=tmp_path) > 0


def test_an_install_with_nowhere_to_cache_works(tmp_path):
    """Files stand where the cache folders would go, which stops even the superuser."""
    for folder in {path.parent for path in installed_copy(tmp_path).rglob("*.py")}:
        (folder / "__pycache__").touch()
    (blocked := tmp_path / "blocked").touch()
    code = SOLVE + "print(fg.__file__, BeliefPropagation().solve(graph).converged)"
    output = run_python(code, cwd=tmp_path, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert output.split() == [str(tmp_path / "factorgraph" / "__init__.py"), "True"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_solving_again_in_a_forked_pool():
    code = """
import multiprocessing
graph = Ising(coupling=0.3, field=0.1).draw(300_000, 0)
def solve(_):
    return BeliefPropagation(seed=0, threads=2).solve(graph).free_entropy
first = solve(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(solve, [0, 1]) == [first, first])
"""
    assert run_python(SOLVE + code, timeout=120).strip() == "True"


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGINT")
@pytest.mark.parametrize(
    "solver", ["BeliefPropagation(max_sweeps=10**7)", "MonteCarlo(max_burn_in=10**9)", "DecimationSampler()"]
)
def test_ctrl_c_stops_a_long_run(solver):
    code = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
{solver}.solve(graph)
graph = Ising(coupling=-1.2).draw(20_000, 0)
print(flush=True)
{solver}.solve(graph)
"""
    command = [sys.executable, "-c", SOLVE + code]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            time.sleep(1)
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=5)[1]
        finally:
            process.kill()


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_beside_a_users_own_models_py(tmp_path, source):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    run("git", "clone", ROOT, "clone")
    run(sys.executable, "-m", "venv", "env")
    if source == "wheel":
        run("env/bin/pip", "wheel", "--no-deps", "./clone")
    run("env/bin/pip", "install", next(tmp_path.glob("*.whl"), f"git+{(tmp_path / 'clone').as_uri()}"))
    shutil.rmtree(tmp_path / "clone")
    (tmp_path / "models.py").write_text("mine = True")
    assert "overlap       0.8" in run("env/bin/factorgraph", "demo")
    assert run("env/bin/python", "-c", "import factorgraph.models, models; print(models.mine)") == "True\n"


def test_a_population_leaves_the_threads_of_blas_as_it_found_them():
    def counts():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    model, inside = Ising(coupling=fg.Normal(), beta=0.3, field=1.0), []
    watch = {"m": lambda law: inside.append(counts()) or law.weights}
    PopulationDynamics(size=300, sweeps=8, seed=0).run(model)  # it loads all the libraries
    with threadpool_limits(2, "blas"):
        before = counts()
        PopulationDynamics(size=300, sweeps=8, seed=0).run(model, observables=watch)
        assert {1} in inside
        assert counts() == before == {2}
