"""Belief propagation on one graph."""

from collections.abc import Callable
from functools import partial
from typing import Any

import attrs
import numpy as np

from factorgraph.ansatz import RS, Ansatz, GaussianDense, Sweeper
from factorgraph.ansatz.base import SweptResult, checked_ansatz
from factorgraph.arrays import Array, Ragged
from factorgraph.domains import Sphere
from factorgraph.errors import InputError, UnsupportedError
from factorgraph.frozen import number, switch
from factorgraph.graph import FactorGraph
from factorgraph.messages import Message
from factorgraph.results import Stability, Stored
from factorgraph.solver import Solver, seeded
from factorgraph.threads import thread_count

STABILITY_STEPS = 60
NUDGE = 1e-7
"""The size of the perturbation that a stability check follows."""


class Progress:
    """What a callback sees: the number of `sweeps` so far, the last `change`, and the `marginals`."""

    def __init__(self, sweeps: int, change: float, sweeper: Sweeper) -> None:
        self.sweeps, self.change = sweeps, change
        self._sweeper: Sweeper | None = sweeper

    @property
    def marginals(self) -> Array | Ragged:
        if self._sweeper is None:
            raise InputError("the marginals of a sweep can be read only inside the callback")
        return self._sweeper.marginals()

    def _show_to(self, callback: Callable[["Progress"], Any]) -> bool:
        stop, self._sweeper = callback(self), None
        return isinstance(stop, bool | np.bool_) and bool(stop)


class BeliefPropagation(Solver):
    """Iterates an ansatz's messages on one graph, in place, until none changes by more than `tolerance`.

    The change is relative: |new - old| / (new + old), before damping. `damping` is the share of the old
    message that an update keeps. `max_product` seeks the likeliest configuration in place of marginals.
    `check_stability` tests the fixed point. The result is the same for any number of `threads`.
    """

    tolerance: float = attrs.field(default=1e-6, validator=number(0, 1))
    max_sweeps: int = attrs.field(default=1000, validator=number(1, whole=True))
    damping: float = attrs.field(default=0.0, validator=number(0, 0.999))
    max_product: bool = attrs.field(default=False, validator=switch)
    check_stability: bool = attrs.field(default=False, validator=switch)
    threads: int | None = attrs.field(default=None, validator=number(1, 256, whole=True), eq=False)

    def solve(
        self,
        graph: FactorGraph,
        ansatz: Ansatz | None = None,
        *,
        start: Any = None,
        callback: Callable[[Progress], Any] | None = None,
    ) -> Any:
        """Run under `ansatz`, by default `RS()` or on a sphere `GaussianDense()`, and return its result.

        By default it converges from uniform messages, so that fields choose the state, then kicks the
        messages and converges again, so that it can't end where only symmetry holds it. A `start`
        ("uniform", "random", `Informed`, an earlier result) is used as it is, with no kick.
        `callback(progress)` runs after every sweep, and stops the run by returning True.
        """
        return self.run(graph, ansatz, start=start, callback=callback).warn()

    def run(
        self,
        graph: FactorGraph,
        ansatz: Ansatz | None = None,
        *,
        start: Any = None,
        callback: Callable[[Progress], Any] | None = None,
    ) -> Any:
        """`solve` without its warnings, for a caller that looks at `converged` itself."""
        self._require_graph(graph)
        ansatz = checked_ansatz(self._default_ansatz(graph) if ansatz is None else ansatz)
        if isinstance(start, Stored) and (start := start.state.get("messages")) is None:
            raise InputError("this stored result holds no messages to continue from")
        seed, rng = seeded(self.seed)
        return ansatz.tuned(partial(self._iterate, graph, rng, callback), start).replace(seed=seed)

    def _default_ansatz(self, graph: FactorGraph) -> Ansatz:
        return GaussianDense() if isinstance(graph.domain, Sphere) else RS()

    def _start(self, graph: FactorGraph, ansatz: Ansatz, rng: np.random.Generator, start: Any) -> Sweeper:
        return ansatz.on_graph(
            graph, start, rng, maximise=self.max_product, threads=thread_count(self.threads)
        )

    def _iterate(
        self,
        graph: FactorGraph,
        rng: np.random.Generator,
        callback: Callable[[Progress], Any] | None,
        ansatz: Ansatz,
        start: Any,
    ) -> SweptResult:
        started = partial(self._start, graph, ansatz, rng)
        sweeper = started("uniform" if start is None else start)
        kicked, trouble, changes = start is not None or sweeper.exact, None, []
        for sweeps in range(1, self.max_sweeps + 1):
            changes.append(change := sweeper.sweep(float(self.damping)))
            stopped = callback is not None and Progress(sweeps, change, sweeper)._show_to(callback)
            if change <= self.tolerance and kicked:
                break
            if stopped or sweeps == self.max_sweeps:
                trouble = self._trouble(sweeps, change, stopped)
                break
            if change <= self.tolerance:
                sweeper.kick(min(0.5, max(0.01, 1000 * self.tolerance)), rng)
                kicked = True
        stability = None
        if self.check_stability and trouble is None:
            stability = _stability(sweeper, started, rng)
        report = {"sweeps": sweeps, "change": change, "trouble": trouble, "stability": stability}
        return sweeper.result(solver=self, ansatz=ansatz, changes=tuple(changes), **report)

    def _trouble(self, sweeps: int, change: float, stopped: bool) -> str:
        if stopped:
            return (
                f"the callback stopped belief propagation after {sweeps} sweeps, at a change of {change:.2g}"
            )
        if change <= self.tolerance:
            return f"after {sweeps} sweeps, no sweep was left to see if the fixed point attracts: raise max_sweeps"
        return (
            f"messages still changed by {change:.2g} after {sweeps} sweeps. Raise max_sweeps, or set damping "
            "(try 0.5); if neither helps, the graph is too loopy or glassy for this ansatz: use MonteCarlo or Exact"
        )


class AMP(BeliefPropagation):
    """Approximate message passing on a dense graph: the TAP equations, with a few numbers per variable as its state.

    It takes the settings and the starts of `BeliefPropagation`. Undamped, it follows state evolution step by step.
    """

    def _default_ansatz(self, graph: FactorGraph) -> Ansatz:
        return GaussianDense()

    def _start(self, graph: FactorGraph, ansatz: Ansatz, rng: np.random.Generator, start: Any) -> Sweeper:
        if self.max_product:
            raise UnsupportedError("AMP has no max-product form: for spins use BeliefPropagation")
        return ansatz.on_sites(graph, start, rng, threads=thread_count(self.threads))


def _stability(
    sweeper: Sweeper, started: Callable[[Message], Sweeper], rng: np.random.Generator
) -> Stability:
    """Two modes. "iteration" is the growth of a perturbation under undamped sweeps in place.

    "spin_glass" is the growth of its variance under synchronous sweeps, with signs made incoherent.
    """
    if sweeper.exact:
        return Stability({"iteration": 0.0, "spin_glass": 0.0})
    point = sweeper.messages()
    iteration, spin_glass = (_growth(point, started, rng, incoherent) for incoherent in (False, True))
    return Stability({"iteration": iteration, "spin_glass": spin_glass**2})


def _growth(
    point: Message, started: Callable[[Message], Sweeper], rng: np.random.Generator, incoherent: bool
) -> float:
    """The leading growth factor of the sweep linearised at `point`, by power iteration."""

    def swept(messages: Message) -> Message:
        sweeper = started(messages)
        sweeper.sweep(synchronous=incoherent)
        return sweeper.messages()

    image, direction, logs = swept(point), point.random_direction(rng), []
    for _ in range(STABILITY_STEPS):
        signs = rng.choice([-1.0, 1.0], len(point)) if incoherent else np.ones(len(point))
        direction = point.scaled(direction, signs * NUDGE / np.abs(direction).max())
        before = point.length(direction)
        direction = image.direction_to(swept(point.moved(direction)))
        if not before or not (after := point.length(direction)):
            return 0.0
        logs.append(np.log(after / before))
    return float(np.exp(np.mean(logs[STABILITY_STEPS // 2 :])))
