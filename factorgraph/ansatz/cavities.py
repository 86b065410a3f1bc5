"""Replica-symmetric sweeps on any finite graph."""

from typing import Any

import numpy as np

from factorgraph.ansatz.base import CategoricalSweeper
from factorgraph.ansatz.bethe import BeliefResult
from factorgraph.ansatz.decoding import MaxProductResult
from factorgraph.arrays import Array, Segments
from factorgraph.errors import ContradictionError
from factorgraph.graph import FactorGraph
from factorgraph.kernels.jit import kernel
from factorgraph.kernels.local import (
    AHEAD,
    CACHED,
    CONTRADICTION,
    FINE,
    Scratch,
    Weights,
    fetch_factors,
    fetch_slots,
    gather,
    gathered_belief,
    scatter,
    store,
)
from factorgraph.kernels.semiring import Linear, Ring
from factorgraph.kernels.wiring import Known, Wiring, states_of
from factorgraph.messages import Categorical
from factorgraph.rings import fastest_ring, from_ring, log_ring, messages_in, weights_in
from factorgraph.threads import in_parallel, share_out

GRAIN = 10_000
"""The number of messages that pays for waking a thread."""


@kernel
def sweep_variables(
    ring: Ring,
    known: Known,
    wiring: Wiring,
    weights: Weights,
    variables: Array,
    count: int,
    damping: float,
    seen: Array,
    messages: Array,
    beliefs: Array,
    scratch: Scratch,
) -> tuple[float, bool, int]:
    """Update the first `count` of `variables` in turn, reading messages from `seen` and writing them to `messages`.

    The others are only fetched ahead. It returns the largest change, whether a variable was skipped as out of the
    ring's range, and the first one that met a contradiction, or -1.
    """
    change, skipped, contradiction = 0.0, False, -1
    for place, variable in enumerate(variables[:count]):
        if len(seen) > CACHED and place + 2 * AHEAD < len(variables):
            fetch_slots(wiring, variables[place + 2 * AHEAD])
            fetch_factors(known, wiring, weights.factors, variables[place + AHEAD], seen)
        status = gather(ring, known, wiring, weights, variable, seen, scratch)
        if status == FINE:
            belief = gathered_belief(known, wiring, variable, scratch)
            change = store(ring, known, belief, 0.0, states_of(wiring, variable, beliefs), change)
            change = scatter(ring, known, wiring, variable, damping, messages, scratch, change)
        elif status != CONTRADICTION:
            skipped = True
        elif contradiction < 0:
            contradiction = variable
    return change, skipped, contradiction


def kick_factors(size: float, rows: Segments, rng: np.random.Generator) -> Array:
    """A factor just below one for each entry of the messages: a random part, and a part that all of them share."""
    tilt = rng.permutation(np.linspace(0, 0.5, rows.width or int(rows.sizes.max()), dtype=np.float32))
    factors = rng.random(rows.total, np.float32)
    factors += np.tile(tilt, len(rows.sizes)) if rows.width else tilt[rows.columns()]
    factors *= -size
    return np.asarray(np.exp(factors, out=factors))


class CavitySweeper(CategoricalSweeper):
    """It works on weights while they stay in range, and on log-weights from then on.

    A forest is swept from the leaves to the roots and back, which is exact.
    """

    exact_on_forests = True

    def __init__(
        self, graph: FactorGraph, messages: Categorical | None, threads: int, maximise: bool
    ) -> None:
        self.graph, self.maximise = graph, maximise
        layout = graph.layout
        self.exact = self.exact_on_forests and layout.is_forest
        self.from_scratch = messages is None or self.exact
        if messages is None or self.exact:
            messages = Categorical(np.zeros(layout.messages.total), layout.messages)
        self.ring = log_ring(layout, maximise) if maximise or self.exact else fastest_ring(layout, messages)
        self._messages = messages_in(self.ring, messages)
        self._beliefs = np.full(layout.states.total, self.ring.one)
        if self.exact:
            order = np.concatenate([layout.outward_order[::-1], layout.outward_order])
            rounds = [[(0, len(order))]]
        else:
            order = layout.sweep_order
            stages, cost = (
                Segments(np.bincount(layout.colours)).starts,
                Segments(layout.degrees[order]).starts,
            )
            rounds = share_out(stages, cost, threads, GRAIN)
        scratch = [layout.scratch() for _ in range(max(map(len, rounds)))]
        self._rounds = [
            [(order[first:last], scratch[thread]) for thread, (first, last) in enumerate(ranges)]
            for ranges in rounds
        ]

    def _pass(self, damping: float, seen: Array) -> list[tuple[float, bool, int]]:
        """What the kernel returns for each part of the variables."""
        layout = self.graph.layout
        fixed = self.ring, layout.known, layout.wiring, weights_in(self.ring, layout)

        def work(job: tuple[Array, Scratch]) -> tuple[float, bool, int]:
            moving = seen, self._messages, self._beliefs, job[1]
            return sweep_variables(*fixed, job[0], len(job[0]), damping, *moving)

        return [outcome for jobs in self._rounds for outcome in in_parallel(work, jobs)]

    def sweep(self, damping: float = 0.0, synchronous: bool = False) -> float:
        before = self._messages.copy() if synchronous else self._messages
        outcomes = self._pass(0.0 if self.exact else damping, before)
        changes, skipped, stuck = zip(*outcomes, strict=True)
        if max(stuck) >= 0:
            raise ContradictionError(
                f"the constraints and evidence leave no value for variable {next(i for i in stuck if i >= 0)}"
                + ("" if self.from_scratch else ", or else the start contradicts them")
            )
        if any(skipped):
            self._messages = before
            self._leave_linear_ring()
            return self.sweep(damping, synchronous)
        return 0.0 if self.exact else float(max(changes))

    def _leave_linear_ring(self) -> None:
        self._messages, self._beliefs = (
            from_ring(self.ring, self._messages),
            from_ring(self.ring, self._beliefs),
        )
        self.ring = log_ring(self.graph.layout)

    def kick(self, size: float, rng: np.random.Generator) -> None:
        factors = kick_factors(size, self.graph.layout.messages, rng)
        if isinstance(self.ring, Linear):
            self._messages *= factors
        else:
            self._messages += np.log(factors)

    def messages(self) -> Categorical:
        return Categorical(from_ring(self.ring, self._messages), self.graph.layout.messages)

    def beliefs(self) -> Categorical:
        return Categorical(from_ring(self.ring, self._beliefs), self.graph.states)

    def result(self, **report: Any) -> BeliefResult | MaxProductResult:
        kind = MaxProductResult if self.maximise else BeliefResult
        return kind(graph=self.graph, beliefs=self.beliefs(), sweeper=self, **report)
