"""Belief propagation on surveys, on one graph: eqs. 73 and 75 of the planted paper."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from factorgraph.ansatz.base import CategoricalSweeper, SweptResult
from factorgraph.ansatz.rs import starting_messages
from factorgraph.arrays import Array, Segments, log
from factorgraph.cavity.starting import frozen_states
from factorgraph.errors import InputError, UnsupportedError
from factorgraph.graph import FactorGraph
from factorgraph.limits import require_memory
from factorgraph.messages import Categorical, Survey
from factorgraph.results import MarginalResult, energy_of
from factorgraph.surveys import form_for
from factorgraph.symmetry import Symmetry

BATCH = 2**18
"""The numbers in the cavities of one batch."""

NOISIEST = 0.02
"""A free entropy with a larger sampling error is flagged."""


class _Port(NamedTuple):
    """One axis of one block. Messages go by half-edge, and then come those of the sites."""

    factors: Any
    rows: Array
    targets: Array  # (M,) the message that each factor sends
    others: Array  # (M, k - 1) the half-edges on its other axes
    measures: bool = True  # true of one axis per block


class SurveyResult(SweptResult, MarginalResult, by_value=False):
    """A run on surveys. `marginals` are averaged over the pure states, and the figures are per variable."""

    x: float
    q0: float
    q1: float
    complexity: float
    free_entropy: float
    """Φ = φ + Σ / x."""
    mean_log_weight: float
    noise: float
    """The size of the complexity's sampling error, which is zero for quadratures."""
    free_entropy_noise: float
    """The same for `free_entropy`."""

    shown = ("sweeps", "x", "q0", "q1", "complexity", "free_entropy", "free_entropy_noise")

    @property
    def internal_free_entropy(self) -> float:
        return self.free_entropy - self.complexity / self.x

    @property
    def energy(self) -> float:
        return energy_of(self.mean_log_weight, self.graph.inverse_temperature)

    @property
    def is_glassy(self) -> bool:
        return self.q1 - self.q0 > 1e-4


class SurveySweeper(CategoricalSweeper):
    def __init__(
        self, graph: FactorGraph, x: float, inner: int | None, start: Any, rng: np.random.Generator
    ) -> None:
        self.graph, layout, q = graph, graph.layout, graph.states.width
        if not q:
            raise UnsupportedError("surveys need variables with equally many states: use fg.RS()")
        site_tables, site_rows = np.unique(layout.sites.reshape(-1, q), axis=0, return_inverse=True)
        turned = [
            [np.moveaxis(block.bank.tables, axis + 1, 1) for axis in range(block.arity)]
            for block in layout.blocks
        ]
        degree, variables = int(layout.degrees.max()) + 1, layout.wiring.variables
        self.form = form = form_for(
            [site_tables, *(each for tables in turned for each in tables)], q, degree, x, inner, rng
        )
        count = len(variables) + graph.n
        require_memory(8.0 * count * (degree + 3 * np.prod(form.shape, dtype=float)), f"{count:,} surveys")
        self.batch, first = max(1, BATCH // form.footprint), 0
        self.ports: list[_Port] = []
        for block, tables in zip(layout.blocks, turned, strict=True):
            half_edges = first + np.arange(block.scopes.size).reshape(block.scopes.shape)
            first += block.scopes.size
            for axis, table in enumerate(tables):
                factors = form.factors(table, {} if axis else {"all": table})
                self.ports.append(
                    _Port(
                        factors,
                        block.rows,
                        half_edges[:, axis],
                        np.delete(half_edges, axis, axis=1),
                        not axis,
                    )
                )
        self.sites = _Port(
            form.factors(site_tables, {"all": site_tables}),
            site_rows.ravel(),
            np.arange(first, count),
            np.empty((graph.n, 0), int),
        )
        self.heard = np.full((graph.n, degree), -1)
        self.owners = owners = np.append(variables, np.arange(graph.n))
        order = np.argsort(owners, kind="stable")
        self.heard[owners[order], Segments(layout.degrees + 1).columns()] = order
        self.surveys = np.empty((count, *form.shape))
        self._drift: list[list[float]] = []
        self._begin(start, rng)

    def _begin(self, start: Any, rng: np.random.Generator) -> None:
        form, q = self.form, self.graph.states.width or 0
        start = start.messages if isinstance(start, SurveyResult) else start
        self.symmetry = start.symmetry if isinstance(start, Survey) else None
        if isinstance(start, str) and start == "uniform":
            self.symmetry = Symmetry(q, [block.bank for block in self.graph.blocks.values()])
        if isinstance(start, Survey):
            if start.numbers.shape != self.surveys.shape:
                raise InputError(
                    "this warm start comes from another graph, or holds its surveys in another form"
                )
            self.surveys[:] = start.numbers
            ports, average = [self.sites], np.empty((0, q))
        else:
            ports, average = (
                [self.sites, *self.ports],
                starting_messages(self.graph, start, rng).relative.reshape(-1, q),
            )
        for port, part in self._batches(ports):
            heard = [average[each] for each in port.others[part].T]
            parts = [
                (each[:, np.newaxis], np.ones((len(each), 1)))
                if isinstance(start, Categorical)
                else frozen_states(each)
                for each in heard
            ]
            self.surveys[port.targets[part]] = form.send(
                port.factors, port.rows[part], [form.mixtures(*each) for each in parts]
            )

    def _batches(self, ports: list[_Port], colour: int | None = None) -> Iterator[tuple[_Port, Array]]:
        layout = self.graph.layout
        for port in ports:
            chosen = np.arange(len(port.rows))
            if colour is not None:
                chosen = chosen[layout.colours[self.owners[port.targets]] == colour]
            for first in range(0, len(chosen), self.batch):
                yield port, chosen[first : first + self.batch]

    def _cavities(self, surveys: Array, half_edges: Array) -> Array:
        heard = self.heard[self.owners[half_edges]]
        return self.form.multiply(surveys, np.where(heard == half_edges[:, np.newaxis], -1, heard))

    def sweep(self, damping: float = 0.0, synchronous: bool = False) -> float:
        """Inner populations never rest. For them the change is what exceeds noise, since half as many sweeps."""
        form, seen, change = self.form, self.surveys.copy() if synchronous else self.surveys, 0.0
        for colour in range(int(self.graph.layout.colours.max()) + 1):
            for port, part in self._batches(self.ports, colour):
                new = form.send(
                    port.factors,
                    port.rows[part],
                    [self._cavities(seen, each) for each in port.others[part].T],
                )
                new = form.symmetrised(new, self.symmetry) if self.symmetry else new
                old = self.surveys[port.targets[part]]
                change = max(change, float(np.abs(form.moments(new) - form.moments(old)).max()))
                self.surveys[port.targets[part]] = form.blend(new, old, damping) if damping else new
        return self._beyond_noise() if form.noise else change

    def _beyond_noise(self) -> float:
        moments = self.form.moments(self.surveys)
        self._drift.append([moments[:, -1].mean(), (moments[:, :-1] ** 2).sum(axis=1).mean()])
        recent = np.array(self._drift[len(self._drift) // 2 :])
        if len(recent) < 12:
            return 1.0
        early, late = np.array_split(recent, 2)
        jitter = np.diff(recent, axis=0).std(axis=0)
        return float((np.abs(late.mean(axis=0) - early.mean(axis=0)) - jitter).max(initial=0.0))

    def messages(self) -> Survey:
        return Survey(self.surveys.copy(), not self.form.noise, self.symmetry)

    def _marginals(self) -> Array:
        """For each variable: ln Z, the divergence, the agreement, and the mean marginal."""
        parts = np.split(self.heard, range(self.batch, self.graph.n, self.batch))
        return np.concatenate(
            [self.form.at_variables(self.form.multiply(self.surveys, part)).table() for part in parts]
        )

    def beliefs(self) -> Categorical:
        return Categorical(log(self._marginals()[:, 3:].clip(0)).ravel(), self.graph.states)

    def result(self, **report: Any) -> SurveyResult:
        """Ψ = Σ_a ln Z_a - Σ_i (d_i - 1) ln Z_i, where a site's factor counts as one of the d_i."""
        graph, form, sites = self.graph, self.form, self._marginals()
        marginals, constant = sites[:, 3:].clip(0), graph.layout.constant
        totals = np.append(-graph.layout.degrees @ sites[:, :2], constant) + np.array(
            [form.x * constant, 0, 0]
        )
        for port, part in self._batches([port for port in (self.sites, *self.ports) if port.measures]):
            cavities = [
                self._cavities(self.surveys, each) for each in (port.targets[part], *port.others[part].T)
            ]
            node, terms = form.at_factors(port.factors, port.rows[part], cavities)
            totals += [node.log_z.sum(), node.divergence.sum(), terms["all"].sum()]
        replicated, divergence, log_weight = (totals / graph.n).tolist()
        q0, q1 = form.overlaps(sites, np.full(graph.n, 1 / graph.n)).tolist()
        # A mean of weights z^x with the divergence D has a relative variance of about (e^2D - 1) / members.
        variances = graph.layout.degrees * np.expm1(2 * sites[:, 1].clip(0, 100))
        noise = form.noise * float(np.sqrt(variances.sum())) / (graph.n * form.x)
        if noise > NOISIEST and not report["trouble"]:
            report["trouble"] = (
                f"sampling leaves an error of {noise:.2g} in the free entropy: raise OneRSB's inner"
            )
        return SurveyResult(
            free_entropy_noise=noise,
            graph=graph,
            sweeper=self,
            beliefs=Categorical(log(marginals).ravel(), graph.states),
            x=form.x,
            q0=q0,
            q1=q1,
            complexity=-divergence,
            free_entropy=replicated / form.x,
            mean_log_weight=log_weight,
            noise=form.noise * float(np.linalg.norm(graph.layout.degrees * sites[:, 1])) / graph.n,
            **report,
        )
