"""The replica-symmetric ansatz: one categorical message per half-edge."""

from typing import Any

import numpy as np

from factorgraph.ansatz.base import Ansatz, Sweeper
from factorgraph.ansatz.bethe import BeliefResult, bethe_log_partition
from factorgraph.ansatz.cavities import CavitySweeper
from factorgraph.ansatz.mean_field import MeanFieldSweeper, with_site_fields
from factorgraph.ansatz.ratios import RatioSweeper
from factorgraph.ansatz.rs_ensemble import solve_posterior, solve_root, stability_of
from factorgraph.ansatz.tile_sweeps import TileSweeper
from factorgraph.cavity.method import Method, Solution
from factorgraph.cavity.problem import Problem
from factorgraph.cavity.results import EnsembleResult, figures, first_trouble
from factorgraph.errors import InputError
from factorgraph.graph import FactorGraph
from factorgraph.kernels.semiring import Linear
from factorgraph.messages import Categorical
from factorgraph.pairs import suits_pairs
from factorgraph.results import MarginalResult
from factorgraph.rings import fastest_ring
from factorgraph.starts import Informed, Polarised
from factorgraph.tiles import tile_layout


class RS(Ansatz):
    """Replica symmetry: the measure is one pure state, in which distant variables are independent."""

    def on_graph(
        self,
        graph: FactorGraph,
        start: Any,
        rng: np.random.Generator,
        *,
        maximise: bool = False,
        threads: int = 1,
    ) -> Sweeper:
        """`start` is "uniform", "random", `Informed`, an earlier result, or its messages."""
        sparse = graph if maximise else graph.without_mean_fields
        layout, uniform = sparse.layout, isinstance(start, str) and start == "uniform"
        messages = None if uniform else starting_messages(sparse, start, rng)
        if sparse is not graph:
            return MeanFieldSweeper(graph, messages)
        if not maximise and not layout.is_forest:
            if suits_pairs(layout):
                return RatioSweeper(graph, messages, threads)
            if isinstance(ring := fastest_ring(layout, messages), Linear) and (tiled := tile_layout(layout)):
                return TileSweeper(graph, tiled, ring, messages, threads)
        return CavitySweeper(graph, messages, threads, maximise)

    def on_ensemble(
        self, problem: Problem, method: Method, start: Any, prior: Solution | None
    ) -> EnsembleResult:
        solution = (
            solve_root(problem, method, start)
            if prior is None
            else solve_posterior(problem, method, start, prior)
        )
        trouble = first_trouble([prior, solution])
        stability = None if trouble or problem.brief else stability_of(solution)
        return EnsembleResult(ansatz=self, stability=stability, trouble=trouble, **figures(solution))


def log_partition_near(graph: FactorGraph, result: BeliefResult) -> float:
    """Bethe's ln Z at the messages of a `result` on a graph with nearly the same weights: right to first order."""
    if graph.mean_fields:
        graph = with_site_fields(graph, np.asarray(result.marginals).mean(axis=0))
    return bethe_log_partition(graph.layout, _continued(graph, result))


def _continued(graph: FactorGraph, result: MarginalResult) -> Categorical:
    """Its messages if the half-edges are the same, and else its marginals."""
    senders = graph.layout.wiring.variables
    if isinstance(result, BeliefResult) and np.array_equal(result.graph.layout.wiring.variables, senders):
        return result.messages
    return result.beliefs.take(senders)


def starting_messages(graph: FactorGraph, start: Any, rng: np.random.Generator) -> Categorical:
    layout = graph.layout
    rows, senders = layout.messages, layout.wiring.variables
    match start:
        case str("uniform"):
            return Categorical(np.zeros(rows.total), rows)
        case str("random"):
            return Categorical(np.log(rng.standard_exponential(rows.total)), rows)
        case Polarised():
            return Categorical.certain(graph.to_states(np.full(graph.n, start.value))[senders], rows)
        case Informed(signal=None):
            raise InputError("an informed start on a graph needs the signal: use instance.informed_start()")
        case Informed():
            told = Categorical.certain(graph.to_states(start.signal)[senders], rows)
            keep = rng.random(len(senders)) < start.fraction
            return told.where(keep, starting_messages(graph, start.otherwise, rng))
        case Categorical() if np.array_equal(start.rows.sizes, rows.sizes):
            return start
        case MarginalResult() if np.array_equal(start.graph.cardinalities, graph.cardinalities):
            return _continued(graph, start)
        case Categorical() | MarginalResult():
            raise InputError("this warm start comes from a graph with other variables or factors")
    raise InputError(
        f'a start is "uniform", "random", fg.Informed, fg.Polarised, a result or its messages, not {start!r:.60}'
    )
