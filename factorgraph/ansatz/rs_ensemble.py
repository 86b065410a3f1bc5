"""Replica-symmetric solutions on the ensemble: of a model or a prior, and of a posterior above it."""

from typing import Any

import numpy as np

from factorgraph.arrays import log
from factorgraph.cavity.method import Method, Remains, Solution, Tower
from factorgraph.cavity.points import Point, find_point, point_stability
from factorgraph.cavity.problem import Problem
from factorgraph.cavity.starting import polarised
from factorgraph.errors import InputError
from factorgraph.results import Result, Stability
from factorgraph.starts import Mixture, Polarised, as_mixture


def read_start(start: Any) -> Mixture | Remains:
    if not isinstance(start, Result):
        return start if isinstance(start, Remains) else as_mixture(start)
    state = start.continuation()
    if not isinstance(remains := state.get("average") or state.get("remains"), Remains):
        raise InputError("this result holds no law of messages to continue from")
    return remains


def _unless_immaterial(start: Mixture | Remains, problem: Problem) -> Mixture | Remains:
    """Where all starts lead to one solution, uniform messages have nothing to forget on the way."""
    if isinstance(start, Remains) or not problem.ensemble.has_one_state:
        return start
    for kind in start:
        if isinstance(kind, Polarised):
            polarised(kind, problem.ensemble.values)  # it refuses a foreign value
    return {"uniform": 1.0}


def _is_glass(start: Any) -> bool:
    return bool(getattr(start, "kind", "replica-symmetric") != "replica-symmetric")


def stability_of(solution: Solution) -> Stability | None:
    """Exact if the messages are points."""
    points = [point for point in solution.tower.points if point is not None]
    if len(points) == len(solution.tower.points):
        return point_stability(solution.tower.problem.ensemble, points)
    return solution.stability()


def _point_from(problem: Problem, start: Mixture | Remains) -> Point | None:
    """The point that a start flows to, if its messages are all the same."""
    ensemble, cavities = problem.ensemble, np.zeros((len(problem.ensemble.families), problem.ensemble.q))
    if ensemble.shares is not None:
        cavities += log(ensemble.shares)
    elif isinstance(start, Remains):
        if (point := start.points[0]) is None:
            return None
        for family, own in zip(ensemble.families, cavities, strict=True):
            if family.name in start.names and point.cavities.shape[1] == ensemble.q:
                own[:] = point.cavities[start.names.index(family.name)]
    elif len(start) > 1 or "random" in start:
        return None
    elif isinstance(kind := next(iter(start)), Polarised):
        cavities += polarised(kind, ensemble.values)
    return find_point(ensemble, False, cavities)


def solve_root(problem: Problem, method: Method, start: Any = None, *, final: bool = True) -> Solution:
    """The RS solution of a model, or of a planted model's prior.

    By default the messages start uniform, so that fields choose the state. If they end where only symmetry
    holds them, they are disturbed, and go on. A model with no disorder keeps one message on all edges.
    """
    first = read_start("uniform" if start is None else start)
    if not isinstance(first, Remains) and "signal" in first:
        raise InputError(
            "this model plants no signal to be informed of: start from fg.Polarised(value) or 'random'"
        )
    first = _unless_immaterial(first, problem)
    tower = Tower(problem, (point := _point_from(problem, first),))
    solution = method.solve(tower, {"uniform": 1.0} if point else first, final=final)
    if problem.ensemble.shares is not None or not (
        start is None or (point and isinstance(first, Remains) and not _is_glass(start))
    ):
        return solution
    ensemble, unstable = problem.ensemble, (stability_of(solution) or Stability({})).unstable
    if point and "ferromagnetic" in unstable:
        tilt = np.where(ensemble.values == ensemble.values.max(), 0.01, 0.0)
        if (ordered := find_point(ensemble, False, point.cavities + tilt)) is not None:
            solution = method.solve(Tower(problem, (ordered,)), {"uniform": 1.0}, final=final)
            unstable = point_stability(ensemble, [ordered]).unstable
    if "ferromagnetic" in unstable or ("spin_glass" in unstable and not ensemble.is_homogeneous):
        kick: Mixture = {"prior": 0.9, "random": 0.05, Polarised(ensemble.values.max()): 0.05}
        solution = method.solve(Tower(problem), kick, solution, final=final)
    return solution


def uninformative_point(problem: Problem, prior: Solution, uniform: bool) -> Point | None:
    """The posterior's fixed point at the prior's own message, or at the `uniform` one, if it is one."""
    ensemble, own = problem.ensemble, prior.tower.points[0]
    if own is None and not uniform:
        return None
    start = np.zeros((len(ensemble.families), ensemble.q)) if own is None or uniform else own.cavities
    return find_point(ensemble, True, start, move=False)


def symmetric_stability(problem: Problem) -> Stability | None:
    """Of the solution that uniform messages flow to, with no knowledge of a signal, if its messages are points."""
    points = [None if problem.is_dense else _point_from(problem, {"uniform": 1.0})]
    if problem.planted and points[0] is not None:
        points.append(find_point(problem.ensemble, True, points[0].cavities, move=False))
    return None if None in points else point_stability(problem.ensemble, [point for point in points if point])


def solve_posterior(
    problem: Problem, method: Method, start: Any, prior: Solution, *, final: bool = True
) -> Solution:
    """Eq. 45 of the planted paper, or eq. 93 if the prior is reweighted."""
    first = read_start("uninformed" if start is None else start)
    if isinstance(first, Remains) and len(first.points) > 1 and first.points[1] is not None:
        # Only symmetry would hold it there. A glass was put there on purpose.
        first = as_mixture("uniform" if _is_glass(start) else "uninformed")
    first = _unless_immaterial(first, problem)
    if not isinstance(first, Remains) and list(first) in (["uniform"], ["prior"]):
        point = uninformative_point(problem, prior, "uniform" in first)
        return method.solve(prior.tower.with_layer(point, observed=True), first, prior, final=final)
    solution = method.solve(prior.tower.with_layer(observed=True), first, prior, final=final)
    point = uninformative_point(problem, prior, False)
    if point is not None and solution.trouble is None:
        root, posterior = solution.mean("q")
        if posterior - root < 1e-6 and point_stability(problem.ensemble, [point, point]).stable:
            return method.solve(
                prior.tower.with_layer(point, observed=True), {"prior": 1.0}, prior, final=final
            )
    return solution
