"""What the sweeps on one dense graph share: the whole field at each variable, and the result that it gives."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from factorgraph.ansatz.base import Sweeper, SweptResult
from factorgraph.arrays import Array, numbers
from factorgraph.complete import contract
from factorgraph.couplings import Couplings
from factorgraph.dense.sites import Moments, require_weak, site_of, solve_sites
from factorgraph.dense.starts import frozen, read_start
from factorgraph.errors import InputError, SolverError
from factorgraph.graph import FactorGraph
from factorgraph.results import Energetics
from factorgraph.starts import Informed


class Links(NamedTuple):
    """Sums over one term's factors, with the moments of their variables' cavities."""

    aligned: float  # Σ J Π h
    within: float  # Σ J² (Π ⟨s²⟩ - Π (h² + Δ⁽⁰⁾))
    between: float  # Σ J² (Π (h² + Δ⁽⁰⁾) - Π h²)


class DenseResult(SweptResult, Energetics, by_value=False):
    """A run on a dense graph. Variable i has the mean `magnetisations[i]`, and the figures are per variable."""

    x: float
    magnetisations: Array
    between: Array
    """Δ⁽⁰⁾: the variance of each variable's mean over the pure states."""
    within: Array
    """Δ⁽¹⁾: its variance inside one."""
    multiplier: float | None
    """λ of the spherical constraint."""
    free_entropy: float
    complexity: float
    term_means: dict[str, float]
    fields: Array
    noise: float = 0.0
    shown = ("sweeps", "x", "q0", "q1", "complexity", "free_entropy")

    @property
    def variances(self) -> Array:
        return np.asarray(self.between + self.within)

    @property
    def marginals(self) -> Array:
        """(n, 2): on a sphere each Gaussian's mean and variance, and for spins the probabilities of -1 and +1."""
        return np.asarray(self.sweeper.marginals())

    @property
    def q0(self) -> float:
        return float((self.magnetisations**2).mean())

    @property
    def q1(self) -> float:
        return self.q0 + float(self.between.mean())

    q = q1

    @property
    def is_glassy(self) -> bool:
        return self.q1 - self.q0 > 1e-4

    @property
    def log_partition(self) -> float:
        return self.free_entropy * self.graph.n

    @property
    def internal_free_entropy(self) -> float:
        return self.free_entropy - self.complexity / self.x


class FieldSweeper(Sweeper):
    """`fields` (3, n) holds A, B and D of `dense.sites`. With `x` None, D stays zero."""

    fields: Array
    moments: Moments

    def __init__(self, graph: FactorGraph, x: float | None, threads: int) -> None:
        self.graph, self.threads, self.breaks = graph, threads, x is not None
        self.site = site_of(graph.domain, x or 1.0)
        terms = {name: Couplings.of(name, group) for name, group in graph.groups.items() if len(group)}
        self.terms = {name: term for name, term in terms.items() if term.arity > 1}
        self.own = {
            name: term.scale * contract(term.scopes, term.values, np.ones(graph.n))
            for name, term in terms.items()
            if term.arity == 1
        }
        self.external = np.zeros((3, graph.n))
        self.external[0] = sum(self.own.values())
        for name, term in self.terms.items():
            squares = (term.scale * term.values[:: len(term.values) // 2**16 + 1]) ** 2
            require_weak(name, (squares**2).sum() / (3 * squares.sum() or 1))

    def begin(self, start: Any, rng: np.random.Generator) -> None:
        n, self.fields = self.graph.n, np.zeros((3, self.graph.n))
        if isinstance(start, DenseResult):
            if start.fields.shape != self.fields.shape:
                raise InputError("this warm start comes from a graph with other variables")
            self.fields[:] = start.fields
            self.fields[2] = (
                start.fields[2] if start.is_glassy else frozen(read_start("uniform"))
            ) * self.breaks
        else:
            signal = (
                start.signal if isinstance(start, Informed) else None if "informed" in str(start) else 1.0
            )
            if signal is None:
                raise InputError(
                    "an informed start on a graph needs the signal: use instance.informed_start()"
                )
            if np.shape(signal) not in ((), (n,)):
                raise InputError(f"the signal must have {n} values, not the shape {np.shape(signal)}")
            first = read_start(start)
            self.fields[0] = first.along * numbers(signal, "the signal") + first.variance**0.5 * rng.normal(
                size=n
            )
            self.fields[2] = frozen(first) * self.breaks
        self.site, self.moments = solve_sites(self.site, self.fields)

    def move_to(self, fields: Array) -> float:
        """Take these fields, and return the largest change of a moment."""
        if not np.isfinite(fields).all() or np.abs(fields).max() > 1e12:
            self._refuse("its fields diverge")
        old, self.fields = self.moments, fields
        self.site, self.moments = solve_sites(self.site, fields)
        return max(float(np.abs(new - each).max()) for new, each in zip(self.moments[:3], old, strict=False))

    def kick(self, size: float, rng: np.random.Generator) -> None:
        self.move_to(self.fields + np.outer([size, 0, 0], rng.normal(0.5, 1, self.graph.n)))

    def _refuse(self, symptom: str) -> None:
        raise SolverError(
            f"this graph is too sparse or too small for the Gaussian ansatz at this temperature: {symptom}"
        )

    def marginals(self) -> Array:
        mean, between, within = self.moments[:3]
        return np.column_stack(
            [mean, between + within] if self.site.spherical else [(1 - mean) / 2, (1 + mean) / 2]
        )

    @abstractmethod
    def links(self) -> dict[str, Links]: ...

    def result(self, **report: Any) -> DenseResult:
        """Eq. 20 to second order in J, where ln Z_a = ln Z_ai = J Π h + (within + x · between) / 2."""
        n, x, moments, links = self.graph.n, self.site.x, self.moments, self.links()
        spread = moments.between + moments.within
        weight = moments.mean**2 + spread
        # A Gaussian mean seldom has a square above 2 ln n, and no variance stands out unless it is near its pole.
        if self.site.spherical and (
            weight.max() > 10 + 4 * np.log(n) or spread.max() > 20 * np.median(spread)
        ):
            culprit = (spread * weight).argmax()
            self._refuse(
                f"the weight condenses on variable {culprit}, which has ⟨s²⟩ = {weight[culprit]:.3g}"
            )
        means = dict.fromkeys(self.graph.groups, 0.0) | {
            name: own @ moments.mean / n for name, own in self.own.items()
        }
        log_z, complexity = moments.log_z.sum(), moments.complexity.sum()
        for name, (aligned, within, between) in links.items():
            others = self.terms[name].arity - 1
            means[name] = (aligned + within + x * between) / n
            log_z -= others * (aligned + (within + x * between) / 2)
            complexity += others * x**2 * between / 2
        return DenseResult(
            graph=self.graph,
            sweeper=self,
            x=x,
            magnetisations=moments.mean,
            between=moments.between,
            within=moments.within,
            multiplier=self.site.multiplier if self.site.spherical else None,
            free_entropy=float(log_z / n),
            complexity=float(complexity / n),
            term_means={name: float(mean) for name, mean in means.items()},
            fields=self.fields,
            **report,
        )
