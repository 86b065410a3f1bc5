"""Independent heat-bath chains on one graph, and the test that they are in equilibrium."""

from collections.abc import Iterator
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np

from factorgraph.arrays import Array, log
from factorgraph.graph import FactorGraph
from factorgraph.messages import Categorical
from factorgraph.solvers.heat_bath import Chain, start_chain
from factorgraph.threads import in_threads

RECORDS = 32
"""Measurements per chain in one test of equilibrium."""

SPACING = 8
"""Samples are this many strides apart. The test lets a correlation of 1/2 survive one stride."""

WORK_PER_CALL = 4_000_000
"""Chains return to Python after about this many reads of a state, so that Ctrl-C is heard."""

FEW_VARIABLES, STRONG_SPAN = 200, 4.0
"""On a graph this small, factors this strong may trap all chains in the same configuration by chance."""


class Chains:
    """Some chains on one graph. `stride` is the number of sweeps between two measurements."""

    def __init__(self, graph: FactorGraph, count: int, threads: int, rng: np.random.Generator) -> None:
        self.graph, self.rng, self.stride, self.is_allowed = graph, rng, 2, True
        self.chains = [start_chain(graph, rng) for _ in range(count)]
        self._states = int(graph.cardinalities.max())
        reads = graph.n + sum(block.scopes.size * sum(block.bank.shape) // 2 for block in graph.layout.blocks)
        self._sweeps_per_call = max(1, WORK_PER_CALL // reads)
        self._threads, self._observers = (threads if reads > least else 1 for least in (2000, 200_000))

    @property
    def sweeps(self) -> int:
        return self.chains[0].sweeps

    def measure(self, sweeps: int) -> tuple[Array, dict[str, Any]]:
        """Of the first chain: each term's log-weight (records, terms), and the other fields of a result."""
        chain, records = self.chains[0], []
        for length in np.diff(np.linspace(0, sweeps, min(sweeps, 256) + 1).round().astype(int)).tolist():
            self.advance([chain], length, tally=True)
            records.append(self.relabel([chain], between_equals=False)[0][1])
        beliefs = Categorical(log(chain.counts(sweeps)), self.graph.states)
        return np.array(records), {
            "beliefs": beliefs,
            "configuration": self.graph.domain.to_values(chain.states),
        }

    def samples(self, stride: int) -> Iterator[list[Array]]:
        """For ever: the states of all chains."""
        while True:
            self.advance(self.chains, SPACING * stride)
            yield [states for states, _ in self.relabel(self.chains, between_equals=True)]

    def advance(self, chains: list[Chain], sweeps: int, tally: bool = False) -> None:
        for done in range(0, sweeps, self._sweeps_per_call):
            step = min(self._sweeps_per_call, sweeps - done)
            in_threads(methodcaller("advance", step, tally), chains, self._threads)

    def relabel(self, chains: list[Chain], between_equals: bool) -> list[tuple[Array, list[float]]]:
        """Offer each chain a relabelling, and return its states and their terms' log-weights."""
        found = in_threads(
            lambda chain: (states := chain.states, self._terms(states)), chains, self._observers
        )
        return [
            self._relabelled(chain, *own, between_equals) for chain, own in zip(chains, found, strict=True)
        ]

    def _relabelled(
        self, chain: Chain, states: Array, terms: list[float], between_equals: bool
    ) -> tuple[Array, list[float]]:
        """A Metropolis move that permutes the states of all variables at once, as single updates never could.

        It lets a weak field choose between ordered states.
        """
        permutation = self.rng.permutation(self._states).astype(np.int32)
        if self.graph.states.width and (np.diff(permutation) < 0).any() and sum(terms) > -np.inf:
            gain = sum(proposed := self._terms(moved := permutation.take(states))) - sum(terms)
            is_equal = abs(gain) <= 1e-12 * (1 + np.abs(terms).sum())
            if between_equals if is_equal else gain > -self.rng.standard_exponential():
                states, terms = moved, proposed
                chain.move_to(states)
        return states, terms

    def _terms(self, states: Array) -> list[float]:
        return [block.log_weight(states) for block in self.graph.blocks.values()]

    def equilibrate(self, most_sweeps: int) -> str | None:
        """Burn in. The answer is None, or why the chains are not in equilibrium."""
        self.advance(self.chains, RECORDS * self.stride)
        is_small = self.graph.n <= FEW_VARIABLES
        while True:
            reference = self.chains[0].states
            records, moves = [], np.zeros(self.graph.n, int)
            for _ in range(RECORDS):
                before = self.chains[0].states if is_small else None
                self.advance(self.chains, self.stride)
                if is_small:
                    moves += before != self.chains[0].states
                found = self.relabel(self.chains, between_equals=False)
                records.append(in_threads(partial(self._observe, reference), found, self._observers))
            series = dict(
                zip(("log-weight", "order", "memory of the past"), np.array(records).T, strict=True)
            )
            allowed = np.isfinite(series["log-weight"])
            unsettled = [
                name for name, values in series.items() if not (allowed.all() and _is_settled(values))
            ]
            if not unsettled:
                return self._doubt(moves) if is_small else None
            if 2 * self.sweeps > most_sweeps:
                break
            self.stride *= 2
        self.is_allowed = bool(allowed[0, -1])
        if not self.is_allowed:
            return (
                f"Monte Carlo found no configuration that the constraints allow in {self.sweeps} sweeps. "
                "There may still be one: raise max_burn_in, or use DecimationSampler or Exact"
            )
        return (
            f"Monte Carlo has not equilibrated in {self.sweeps} sweeps: the chains' {unsettled[0]} still drifts or "
            "differs. Raise max_burn_in, or use Exact on a smaller graph"
        )

    def _doubt(self, moves: Array) -> str | None:
        """Chains that agree prove little if they are stuck. `moves` counts each variable's changes."""
        layout, stuck = self.graph.layout, (moves < 2) & (self.graph.cardinalities > 1)
        strong = layout.span > STRONG_SPAN or layout.has_constraints
        if not (strong and (count := (stuck & (layout.degrees > 0)).sum())):
            return None
        return (
            f"{count} variables don't move under heat-bath Monte Carlo, and on so small a graph the chains "
            "may agree by chance. Use Exact, or tempering"
        )

    def _observe(self, reference: Array, found: tuple[Array, list[float]]) -> tuple[float, float, float]:
        """The log-weight, and two figures that no relabelling changes: order, and likeness to `reference`."""
        (states, terms), q = found, self._states
        pairs = reference * np.int64(q)
        pairs += states
        if q**2 <= 4 * len(pairs):
            counts = (joint := np.bincount(pairs, minlength=q**2)).reshape(q, q).sum(axis=0)
        else:
            counts, joint = np.bincount(states), np.unique(pairs, return_counts=True)[1]
        return sum(terms), float(np.linalg.norm(counts)), float(np.linalg.norm(joint))


def _is_settled(series: Array) -> bool:
    """Whether measurements (chains, records) look like nearly independent draws from one law."""
    centred = series - series.mean()
    variance = float((centred**2).mean())
    if variance <= (1e-12 * np.abs(series).max()) ** 2:
        return True
    correlation = (centred[:, 1:] * centred[:, :-1]).mean() / variance
    halves = centred.reshape(2 * len(series), -1).mean(axis=1)
    return bool(correlation < 0.5 and (halves**2).mean() < variance / 4)
