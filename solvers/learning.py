"""Learns a planted model's parameters from one instance, by maximising the Bethe likelihood."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from factorgraph.ansatz.rs import log_partition_near
from factorgraph.arrays import Array
from factorgraph.errors import ContradictionError, InputError, SolverError
from factorgraph.estimates import Estimate
from factorgraph.frozen import check_number, number
from factorgraph.graph import FactorGraph
from factorgraph.planted import Parts, PlantedModel
from factorgraph.results import Result
from factorgraph.solver import Solver, seeded
from factorgraph.solvers.belief_propagation import BeliefPropagation

NUDGE = 1e-5
FLAT = 0.02
"""A search ends when a step gains less than this in the log-likelihood. One standard error is 0.5."""


class LearningResult(Result, by_value=False):
    """The learned `model`, its `parameters` with their errors, and belief propagation on its `posterior`."""

    model: Any
    parameters: dict[str, Estimate]
    log_evidence: float
    """ln P(observations) / N. For observed edges it leaves out their number times ln N."""
    posterior: Any
    shown = ("parameters", "log_evidence")

    def doubts(self) -> list[str]:
        loose = [name for name, value in self.parameters.items() if value.error == np.inf]
        return [f"the data don't fix {' and '.join(loose)}, as when the signal is too weak to detect"] * bool(
            loose
        )


class _Point(NamedTuple):
    values: Array
    log_likelihood: float
    results: list[Any]  # on the prior and on the posterior


class _Likelihood:
    """ln Z of the posterior less that of the prior, as a function of some parameters."""

    def __init__(
        self, model: PlantedModel, names: Sequence[str], data: Any, n: int | None, bp: BeliefPropagation
    ):
        self.model, self.names, self.data, self.n, self.bp = model, names, data, n, bp

    def model_at(self, values: Array) -> PlantedModel:
        return self.model.replace(**dict(zip(self.names, values.tolist(), strict=True)))

    def _graphs(self, values: Array, near: _Point | None) -> tuple[FactorGraph | None, FactorGraph, float]:
        """The prior, unless it is that of the point `near`; the posterior; and what its ln Z leaves out."""
        parts = Parts(self.model_at(values))
        groups, posterior = parts.graphs(self.data, self.n)
        left_out = sum(
            len(posterior.groups[name]) * observe.channel.left_out(posterior.domain, parts.places[name].arity)
            for name, observe in parts.observed.items()
            if name in posterior.groups
        )
        same = near is not None and self.model_at(near.values).prior() == parts.prior
        return None if same else FactorGraph(posterior.n, posterior.domain, groups), posterior, left_out

    def at(self, values: Array, near: _Point | None = None, seed: int = 0) -> _Point:
        """Messages continue from those of a point `near`, unless symmetry alone could hold them there."""
        *graphs, left_out = self._graphs(values, near if near and near.results[0].converged else None)
        results: list[Any] = [
            self.bp.replace(seed=seed).run(graph, start=old if old and _varies(old.marginals) else None)
            if graph
            else old
            for graph, old in zip(graphs, near.results if near else [None] * 2, strict=True)
        ]
        return _Point(values, results[1].log_partition - results[0].log_partition - left_out, results)

    def gradient(self, point: _Point) -> Array:
        """Bethe's ln Z is stationary in the messages, so they need not move with the parameters."""

        def nearby(values: Array) -> float:
            *graphs, left_out = self._graphs(values, point)
            prior, posterior = (
                log_partition_near(graph, result) if graph else result.log_partition
                for graph, result in zip(graphs, point.results, strict=True)
            )
            return float(posterior - prior - left_out)

        steps = NUDGE * (np.abs(point.values) + 0.1)
        return np.asarray(
            [nearby(point.values + step) - point.log_likelihood for step in np.diag(steps)] / steps
        )


def _varies(marginals: Array) -> bool:
    """Whether they differ clearly between the variables."""
    return any(np.ptp(column) > 0.1 for column in marginals.T)


class MaximumLikelihood(Solver):
    """Climbs the Bethe approximation of ln P(observations), by quasi-Newton steps from the model's own values.

    Where the signal is undetectable the likelihood is flat, so it climbs from up to `starts` points, the later ones
    with larger or smaller parameters, until two agree on a summit. Each climb has `max_steps` steps.
    """

    starts: int = attrs.field(default=6, validator=number(1, whole=True))
    max_steps: int = attrs.field(default=60, validator=number(1, whole=True))
    propagation: BeliefPropagation = BeliefPropagation(tolerance=1e-5, max_sweeps=300)

    def solve(
        self,
        model: PlantedModel,
        data: Mapping[str, Any] | None = None,
        names: Sequence[str] | None = None,
        n: int | None = None,
    ) -> LearningResult:
        """`data` and `n` are as in `model.posterior`. `names` are the parameters to learn: by default all floats."""
        if not isinstance(model, PlantedModel) or data is None:
            raise InputError(
                "learning takes a fg.PlantedModel that holds the first guess, and the observations"
            )
        floats = [field.name for field in attrs.fields(type(model)) if field.type in (float, "float")]  # type: ignore[arg-type]
        names = floats if names is None else [names] if isinstance(names, str) else list(names)
        if not names:
            raise InputError(f"{model} has no parameter to learn: name some, or annotate them as float")
        for name in names:
            check_number(name, model.parameter(name))
        seed, rng = seeded(self.seed)
        likelihood = _Likelihood(model, names, data, n, self.propagation)
        first, summits = np.array([model.parameter(name) for name in names], float), []
        for attempt, values in zip(range(self.starts), _guesses(first, rng), strict=False):
            if (
                point := _valid(likelihood, values, None, seed + attempt)
                if attempt
                else likelihood.at(values, None, seed)
            ):
                summits.append(self._climb(likelihood, point))
            summits.sort(key=lambda each: (not each[0].results[1].converged, -each[0].log_likelihood))
            best = summits[0][0]
            informed = _varies(best.results[1].marginals - best.results[0].marginals)
            if informed and len(summits) > 1 and abs(best.log_likelihood - summits[1][0].log_likelihood) < 1:
                break
        best, arrived = summits[0]
        posterior = best.results[1]
        return LearningResult(
            solver=self,
            seed=seed,
            model=likelihood.model_at(best.values),
            parameters=dict(zip(names, map(Estimate, best.values, _errors(likelihood, best)), strict=True)),
            log_evidence=best.log_likelihood / posterior.graph.n,
            posterior=posterior,
            trouble=best.results[0].trouble
            or posterior.trouble
            or (
                None
                if arrived
                else f"the likelihood still rose after {self.max_steps} steps: raise max_steps"
            ),
        ).warn()

    def _climb(self, likelihood: _Likelihood, point: _Point) -> tuple[_Point, bool]:
        """BFGS, with steps that change no parameter by much, and that halve where the model or BP gives out."""
        gradient, scales = likelihood.gradient(point), np.abs(point.values) + 0.3
        inverse = np.diag(scales**2) / point.results[1].graph.n
        for _ in range(self.max_steps):
            step = inverse @ gradient
            step /= max(1.0, 2 * np.abs(step / (np.abs(point.values) + 0.3)).max())
            for _ in range(8):
                if (trial := _valid(likelihood, point.values + step, point)) and _is_better(trial, point):
                    break
                step /= 2
            else:
                return point, True
            new = likelihood.gradient(trial)
            if (curvature := step @ (gradient - new)) > 0:
                turn = np.eye(len(step)) - np.outer(step, gradient - new) / curvature
                inverse = turn @ inverse @ turn.T + np.outer(step, step) / curvature
            else:
                inverse *= 4
            gain, point, gradient = trial.log_likelihood - point.log_likelihood, trial, new
            if abs(gain) < FLAT and gradient @ inverse @ gradient < FLAT:
                return point, True
        return point, False


def _is_better(trial: _Point, point: _Point) -> bool:
    """Unconverged messages give no likelihood, though their gradient still leads the way out."""
    settled = [all(result.converged for result in each.results) for each in (trial, point)]
    return not settled[1] or (settled[0] and trial.log_likelihood > point.log_likelihood)


def _valid(likelihood: _Likelihood, values: Array, near: _Point | None, seed: int = 0) -> _Point | None:
    try:
        return likelihood.at(values, near, seed)
    except (InputError, ContradictionError, SolverError):
        return None


def _guesses(first: Array, rng: np.random.Generator) -> Iterator[Array]:
    yield first
    for axis in range(len(first))[::-1]:
        yield np.where(np.arange(len(first)) == axis, 2 * first + np.where(first < 0, -1, 1), first)
    while True:
        yield first * np.exp(rng.normal(size=len(first)))


def _errors(likelihood: _Likelihood, summit: _Point) -> Array:
    """From the curvature. A direction along which doubling the parameters would go unnoticed has no finite error."""
    scales, here, rows = np.abs(summit.values) + 0.1, likelihood.gradient(summit), []
    for step in np.diag(0.01 * scales):
        moved = _valid(likelihood, summit.values + step, summit)
        rows.append((here - likelihood.gradient(moved)) * scales / 0.01 if moved else 0 * here)
    curvatures, directions = np.linalg.eigh((np.array(rows) + np.transpose(rows)) / 2)
    flat = curvatures < max(1.0, 2e-3 * curvatures.max())
    errors = scales * np.sqrt(directions[:, ~flat] ** 2 @ (1 / curvatures[~flat]))
    return np.where((directions[:, flat] ** 2).sum(axis=1) > 0.01, np.inf, errors)
