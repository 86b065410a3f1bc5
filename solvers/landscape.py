"""The highest stable states of a dense glass, and the energies that its states reach at zero temperature."""

from collections.abc import Callable
from typing import Any

import numpy as np

from factorgraph.ansatz import GaussianDense, OneRSB
from factorgraph.cavity.problem import Problem
from factorgraph.dense.mixture import Mixture
from factorgraph.dense.phases import StateResult
from factorgraph.domains import Sphere
from factorgraph.errors import InputError
from factorgraph.estimates import Estimate
from factorgraph.roots import find_end_of_positive
from factorgraph.solvers.lines import converged
from factorgraph.solvers.state_evolution import StateEvolution

SOLVER = StateEvolution()


def _at(model: Any, x: float | None, start: Any = None) -> StateResult:
    result: StateResult = converged(SOLVER.run(model, GaussianDense(OneRSB(x=x)), start=start))
    return result


def find_threshold_states(model: Any) -> StateResult:
    """The 1RSB solution at the x where the replicon vanishes: the states in which a quench gets stuck.

    A model with one pure state returns that.
    """
    if not (lowest := _at(model, None)).is_glassy:
        return lowest
    if "spin_glass" in (lowest.stability.unstable if lowest.stability else ()):
        raise InputError(f"even the lowest states of {model} are unstable, so 1RSB has no threshold")

    def excess(x: float) -> Estimate | None:
        result = _at(model, x, lowest)
        return (
            Estimate(result.stability["spin_glass"] - 1, 1e-14)
            if result.is_glassy and result.stability
            else None
        )

    top = lowest.x.value
    return _at(model, find_end_of_positive(excess, top / 100, top, 1e-11 * top, "the replicon").value, lowest)


def _at_zero_temperature(model: Any, solve: Callable[[Any], StateResult]) -> Estimate:
    """Extrapolates the energy in T. The error is the change that the last of the temperatures makes."""
    problem = Problem(model.replace(beta=1.0))
    mixture, spherical = Mixture(problem), isinstance(problem.base.domain, Sphere)
    scale = np.sqrt(
        mixture.xi.deriv()(1.0)
        + (np.abs(mixture.mu.deriv().coef).sum() + np.abs(mixture.fields).max(initial=0)) ** 2
    )
    if not scale:
        return Estimate(0, 0)
    steps = np.linspace(1, 0.25, 7) * 0.08 if spherical else np.linspace(1, 0.5, 4) * 0.08
    results = [solve(model.replace(beta=1 / (step * scale))) for step in steps]
    if results[-1].ansatz.x is None:
        results[-1].warn()
    energies = [result.energy.value for result in results]
    whole, part = (
        np.polyfit(steps[first:], energies[first:], len(steps) - 1 - first)[-1] for first in (0, 1)
    )
    return Estimate(whole, abs(whole - part))


def find_ground_state_energy(model: Any) -> Estimate:
    """For a dense model whose inverse temperature is its parameter `beta`. It warns if 1RSB is not enough."""
    return _at_zero_temperature(model, lambda cooled: _at(cooled, None))


def find_threshold_energy(model: Any) -> Estimate:
    """That of `find_threshold_states` at zero temperature, above which the stationary points are saddles."""
    return _at_zero_temperature(model, find_threshold_states)
