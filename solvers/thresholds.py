"""Where a solution turns unstable."""

from typing import Any

from factorgraph.ansatz import RS, Ansatz
from factorgraph.ansatz.rs_ensemble import symmetric_stability
from factorgraph.cavity.problem import Problem
from factorgraph.errors import InputError, UnsupportedError
from factorgraph.estimates import Estimate
from factorgraph.planted import PlantedModel
from factorgraph.results import Stability
from factorgraph.roots import find_zero
from factorgraph.solvers.choice import run_on_ensemble
from factorgraph.solvers.ensemble_solver import EnsembleSolver
from factorgraph.solvers.lines import Line, Parameter, converged


def find_threshold(
    model: Any,
    parameter: Parameter,
    between: tuple[float, float],
    mode: str | None = None,
    *,
    solver: EnsembleSolver | None = None,
    ansatz: Ansatz | None = None,
    start: Any = None,
    inference: Any = None,
    tolerance: float | None = None,
) -> Estimate:
    """The value of `parameter` at which a `mode` of perturbation starts to grow.

    The modes are "kesten_stigum", "ferromagnetic", "modulation" and "spin_glass"; the default is the first
    one to grow. The solution that is tested is the one that breaks no symmetry and knows nothing of a signal,
    unless `start` chooses another. Where its messages are all the same, the answer is exact and no solver runs.
    """
    line = Line(model, parameter, between)

    def stability(at: Any) -> Stability:
        if (
            start is None
            and ansatz in (None, RS())
            and (exact := symmetric_stability(Problem(at, inference)))
        ):
            return exact
        first = start if start is not None else "prior" if isinstance(at, PlantedModel) else "uniform"
        found: Stability | None = converged(
            run_on_ensemble(solver, at, ansatz, start=first, inference=inference)
        ).stability
        if found is None:
            raise UnsupportedError(f"the stability of this solution of {at} can't be tested")
        return found

    def excess(value: float) -> Estimate:
        found = stability(line(value))
        name = mode or max(found.keys() - {"modulation"}, key=found.__getitem__)
        if name not in found:
            raise InputError(f"at {value:g} this solution has the modes {list(found)}, and no {name!r}")
        return Estimate(found[name] - 1, found.errors.get(name, 1e-13))

    what = f"the growth of {repr(mode) if mode else 'the strongest mode'}, less one,"
    return find_zero(excess, line.low, line.high, line.tolerance(tolerance, 1e-12), what)
