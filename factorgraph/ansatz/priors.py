"""Solves a planted model's prior under the ansatz that it needs."""

from contextlib import suppress
from typing import Any, NamedTuple

from factorgraph.ansatz.base import Ansatz
from factorgraph.ansatz.glass import Glasses, OneRSBResult
from factorgraph.ansatz.one_rsb import OneRSB
from factorgraph.ansatz.rs import RS
from factorgraph.ansatz.rs_ensemble import solve_root
from factorgraph.cavity.method import Method, Solution
from factorgraph.cavity.problem import Problem
from factorgraph.cavity.results import EnsembleResult
from factorgraph.errors import InputError, UnsupportedError


class Prior(NamedTuple):
    solution: Solution
    ansatz: Ansatz
    """`RS()`, or `OneRSB` with its x."""
    doubts: tuple[str, ...] = ()


def solve_prior(problem: Problem, method: Method, given: Any) -> Prior:
    """`given` is None, an ansatz, or an earlier result: of the prior, or of a planted model with that prior."""
    ansatz, start = _read(given)
    average = solve_root(problem, method, start, final=False)
    if problem.ensemble.shares is not None:  # its factors on observed edges are no part of the prior
        return Prior(average, RS())
    glasses = Glasses(method, average, None, final=False)
    if isinstance(ansatz, RS) or (ansatz is None and not (glasses.is_unstable or _may_condense(glasses))):
        return Prior(average, RS(), ("its prior is unstable towards a spin glass",) * glasses.is_unstable)
    x = ansatz.x if ansatz and ansatz.x else _parisi_x(glasses)
    if x == 1:
        return Prior(average, RS())
    _require_factorised(glasses)
    return Prior(glasses.at(x).solution, OneRSB(x=x))


def _read(given: Any) -> tuple[RS | OneRSB | None, Any]:
    """An ansatz, and a start that chooses among the prior's ordered states."""
    if given is None or isinstance(given, RS | OneRSB):
        return given, None
    if not isinstance(given, EnsembleResult):
        raise InputError(
            f"prior takes fg.RS(), fg.OneRSB() or an earlier result on the ensemble, not {given!r:.60}"
        )
    start = given if given.solution is not None and given.solution.tower.points[0] is not None else None
    if given.prior_ansatz is not None:
        return given.prior_ansatz, start
    return (
        (OneRSB(x=given.x.value), None)
        if isinstance(given, OneRSBResult) and given.is_glassy
        else (RS(), start)
    )


def _may_condense(glasses: Glasses) -> bool:
    """Whether a glass may appear while RS is still stable. Soft pairs of spins are taken not to do that."""
    ensemble = glasses.problem.ensemble
    couplings = [
        family for family in ensemble.families if family.arity > 1 and family.truth.log_weights.any()
    ]
    return any(
        ensemble.q > 2 or each.arity > 2 or each.truth.log_weights.min() < -1e300 for each in couplings
    )


def _parisi_x(glasses: Glasses) -> float:
    """From a grid if the prior fits one, because near its threshold the complexity drowns in any noise."""
    if not glasses.factorised:
        if glasses.is_condensed:
            _require_factorised(glasses)
        return 1.0

    def found_by(method: Method) -> float:
        return Glasses(method, solve_root(glasses.problem, method), None).physical()[0].value

    with suppress(UnsupportedError):
        return found_by(glasses.method.noise_free())
    return found_by(glasses.method)


def _require_factorised(glasses: Glasses) -> None:
    if not glasses.factorised:
        raise UnsupportedError(
            "the prior is a glass whose messages differ from edge to edge, and a signal can be planted only in a "
            "factorised glass. Use BeliefPropagation on instances, or prior=fg.RS() for the RS approximation"
        )
