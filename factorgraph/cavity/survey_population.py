"""A population of surveys, for 1RSB at any x: eq. 77 of the planted paper, and above a prior eq. 89.

A planted member holds the prior's message, and a survey for each value of the signal: its *columns*.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from factorgraph.arrays import Array, log_sum_exp, resample
from factorgraph.cavity.families import Family
from factorgraph.cavity.layered import LayeredPopulation
from factorgraph.cavity.marginal_law import MarginalLaw, likeliest, score
from factorgraph.cavity.method import Means, Tower
from factorgraph.cavity.points import ZERO
from factorgraph.cavity.population import Population
from factorgraph.cavity.starting import frozen_states
from factorgraph.limits import require_memory
from factorgraph.surveys import form_for
from factorgraph.surveys.form import Form
from factorgraph.threads import in_threads

BATCH = 2**17
"""The numbers in the cavities of one batch, so that they stay in the cache."""


class _Kind:
    """One family's factors. Its cases are ordered by the rows of the prior's disorder."""

    def __init__(self, family: Family, observed: bool) -> None:
        self.family, self.cases = family, family.cases(observed)
        chances = self.cases.chances.reshape(len(self.cases.chances), -1)
        self.row_levels = np.cumsum(family.chances)[:-1]
        self.case_levels = (
            np.cumsum(chances, axis=0).T.clip(max=1) + np.arange(chances.shape[1])[:, np.newaxis]
        )
        self.case_levels[:, -1] = np.arange(1, chances.shape[1] + 1)
        self.truth = np.maximum(family.truth.tables, ZERO).reshape(
            len(family.chances), len(family.truth.tables[0]), -1
        )
        self.baselines = log_sum_exp(self.cases.tables.reshape(chances.shape))
        """ln z of each case when it hears nothing: a control variate."""
        self.mean_baselines = np.zeros((len(family.chances), chances.shape[1]))
        np.add.at(self.mean_baselines, self.cases.rows, chances * self.baselines[:, np.newaxis])
        self.mean_baselines /= family.chances[:, np.newaxis]


class _Factors(NamedTuple):
    """A batch of factors, seen from the first axis."""

    inputs: list[Array]  # for each other axis (n · columns, degree), the surveys that its variable hears
    cases: Array  # (n · columns,)
    sent: Array  # (n, columns) the prior's message, as log-weights that hold its z
    luck: Array  # (n · columns,) how far the case's baseline is above its expectation


class SurveyPopulation(Population):
    def __init__(self, tower: Tower, size: int, rng: np.random.Generator, threads: int) -> None:
        assert tower.surveys is not None
        self.tower, self.settings, self.rng, self.threads = tower, tower.surveys, rng, threads
        self.ensemble = ensemble = tower.problem.ensemble
        self.q, self.columns = ensemble.q, ensemble.q if tower.observed else 1
        self.kinds = [_Kind(family, tower.observed) for family in ensemble.families]
        degree = sum(len(family.degrees) - 1 for family in ensemble.families)
        tables = [kind.cases.tables for kind in self.kinds]
        form = form_for(tables, self.q, degree, self.settings.x, self.settings.inner, rng)
        self.size = max(64, size // (50 if form.noise else 5))
        self.factors = [form.factors(kind.cases.tables, kind.cases.terms) for kind in self.kinds]
        count = len(self.kinds) * self.size
        require_memory(
            24.0 * count * self.columns * np.prod(form.shape, dtype=float), f"{self.size:,} surveys"
        )
        self.form, self.bias, self.batch = form, form.bias, max(16, BATCH // form.footprint)
        self.surveys, self.roots = (
            np.zeros((count * self.columns, *form.shape)),
            np.zeros((count + 1, self.q)),
        )

    def _in_batches(self, count: int, work: Callable[[Form, slice], Array]) -> Array:
        """The rows of all batches. Each has its own generator, so that threads don't change the result."""
        parts = [slice(first, first + self.batch) for first in range(0, count, self.batch)]
        forms = (
            [self.form.using(rng) for rng in self.rng.spawn(len(parts))]
            if self.form.noise
            else [self.form] * len(parts)
        )
        jobs = list(zip(forms, parts, strict=True))
        return np.concatenate(in_threads(lambda job: work(*job), jobs, self.threads))

    def start(self, average: LayeredPopulation) -> None:
        """From an RS solution: each survey is certain of a value, which it draws from the RS message."""
        for index, kind in enumerate(self.kinds):
            heard = [
                average.cavities(index, average.size)[..., np.arange(self.size) % average.size]
                for _ in range(kind.family.arity - 1)
            ]
            drawn, sources = self._planted(
                index, [each[0].T.clip(ZERO) for each in heard], self.size, self.rng
            )
            members = np.arange(self.size)[:, np.newaxis]
            cavities = [
                self.form.mixtures(
                    *frozen_states(each[int(self.tower.observed) + source, :, members].reshape(-1, self.q))
                )
                for each, source in zip(heard, sources, strict=True)
            ]
            self._store(
                index,
                np.arange(self.size),
                drawn.sent,
                self.form.send(self.factors[index], drawn.cases, cavities),
            )

    def arrays(self) -> dict[str, Any]:
        return {"surveys": self.surveys, "roots": self.roots}

    def restore(self, arrays: Mapping[str, Any]) -> None:
        self.surveys, self.roots = arrays["surveys"].copy(), arrays["roots"].copy()

    def _store(self, index: int, members: Array, sent: Array, surveys: Array) -> None:
        if self.settings.symmetric:
            surveys = self.form.symmetrised(surveys, self.tower.problem.symmetry)
        places = index * self.size + members
        self.surveys[self._surveys_of(places[:, np.newaxis], np.arange(self.columns))[:, 0]] = surveys
        self.roots[places] = (sent - log_sum_exp(sent)[:, np.newaxis]).clip(ZERO)

    def _members(self, own: int | None, count: int, rng: np.random.Generator) -> Array:
        """The members (count, degree) that a variable hears, padded with -1."""
        parts = [np.empty((count, 0), np.int64)]
        for index, law in enumerate(self.ensemble.degree_laws(own)):
            degrees = rng.choice(len(law), (count, 1), p=law) if law[-1] < 1 else np.array(len(law) - 1)
            members = index * self.size + rng.integers(self.size, size=(count, degrees.max()))
            parts.append(np.where(np.arange(degrees.max()) < degrees, members, -1))
        return np.hstack(parts)

    def _surveys_of(self, members: Array, columns: Array) -> Array:
        """(n · columns, degree), from members (n, degree) and the column that each of n · columns reads."""
        surveys = members[:, np.newaxis] * self.columns + columns[..., np.newaxis]
        return np.asarray(np.maximum(surveys, -1).reshape(len(members) * self.columns, -1))

    def _prior(self, members: Array, own: int | None) -> Array:
        """The prior's log-weights (n, q) at variables that hear these members."""
        if not self.tower.observed:
            return np.zeros((len(members), self.q))
        if (point := self.tower.points[0]) is None:
            return np.asarray(sum((self.roots[each] for each in members.T), np.zeros((len(members), self.q))))
        means = [family.degree for family in self.ensemble.families] @ point.incoming
        return np.broadcast_to(means if own is None else point.cavities[own], (len(members), self.q))

    def _planted(
        self, index: int, priors: list[Array], count: int, rng: np.random.Generator
    ) -> tuple[_Factors, list[Array]]:
        """Draw the factors, and for each column the signal on the other axes, and what is observed of it."""
        kind, level = self.kinds[index], rng.random(count)
        rows = np.searchsorted(kind.row_levels, level)
        if not self.tower.observed:
            luck = kind.baselines[rows] - kind.family.chances @ kind.baselines
            return _Factors([], rows, np.zeros((count, self.q)), luck), [np.zeros((count, 1), int)] * len(
                priors
            )
        others = np.zeros((count, 1))
        for prior in priors:
            others = (others[:, :, np.newaxis] + prior[:, np.newaxis]).reshape(count, -1)
        weights = kind.truth[rows] + others[:, np.newaxis]
        sent = log_sum_exp(weights)
        laws = np.exp(weights - sent[..., np.newaxis])
        drawn = resample(laws.reshape(count * self.q, -1), 1, rng).reshape(count, self.q)
        configurations = np.arange(self.q) * laws.shape[2] + drawn
        cases = np.searchsorted(kind.case_levels.ravel(), configurations + level[:, np.newaxis]) % len(
            kind.baselines
        )
        luck = kind.baselines[cases] - np.einsum(
            "nsc,nsc->ns", laws, kind.mean_baselines[rows].reshape(laws.shape)
        )
        sources = list(np.unravel_index(drawn, [self.q] * len(priors))) if priors else []
        return _Factors([], cases.ravel(), sent, luck.ravel()), sources

    def _draw(self, index: int, count: int, rng: np.random.Generator, reweighted: bool) -> _Factors:
        heard = [self._members(index, count, rng) for _ in range(self.kinds[index].family.arity - 1)]
        drawn, sources = self._planted(index, [self._prior(each, index) for each in heard], count, rng)
        drawn = drawn._replace(inputs=[self._surveys_of(*each) for each in zip(heard, sources, strict=True)])
        if not (reweighted and self.tower.parisi_x):
            return drawn
        kept = resample(self._chances(drawn.sent).sum(axis=1)[np.newaxis], count, rng)[0]
        columns = (kept[:, np.newaxis] * self.columns + np.arange(self.columns)).ravel()
        return _Factors(
            [each[columns] for each in drawn.inputs],
            drawn.cases[columns],
            drawn.sent[kept],
            drawn.luck[columns],
        )

    def _chances(self, prior: Array) -> Array:
        """The weight (n, columns) of each column: the prior's z^x, times its belief in the value."""
        if not self.tower.observed:
            return np.full((len(prior), 1), 1 / len(prior))
        logs = log_sum_exp(prior)[:, np.newaxis]
        chances = np.exp(prior - logs + self.tower.parisi_x * (logs - logs.max()))
        return np.asarray(chances / chances.sum())

    def renew(self, share: float) -> None:
        count, fresh = max(1, round(share * self.size)), []
        for index, factors in enumerate(self.factors):
            drawn = self._draw(index, count, self.rng, reweighted=True)

            def sent(form: Form, part: slice, drawn: _Factors = drawn, factors: Any = factors) -> Array:
                return form.send(
                    factors,
                    drawn.cases[part],
                    [form.multiply(self.surveys, each[part]) for each in drawn.inputs],
                )

            fresh.append((drawn.sent, self._in_batches(len(drawn.cases), sent)))
        for index, (roots, surveys) in enumerate(fresh):
            self._store(index, self.rng.permutation(self.size)[:count], roots, surveys)

    def centre(self) -> Array:
        return np.append(np.exp(self.roots[:-1]).mean(axis=0), self.form.moments(self.surveys).mean(axis=0))

    def measure(self) -> Means:
        """Ψ = ⟨ln Z_i⟩ + Σ (c/k) ⟨ln Z_a⟩ - c ⟨ln Z_i⟩ at the end of an edge, over the families."""
        x, nodes = self.settings.x, np.zeros(2)
        terms: dict[str, float] = {}
        for index, kind in enumerate(self.kinds):
            drawn, members = (
                self._draw(index, self.size, self.rng, reweighted=False),
                self._members(index, self.size, self.rng),
            )
            prior, own = (
                drawn.sent + self._prior(members, index),
                self._surveys_of(members, np.arange(self.columns)),
            )

            def measured(
                form: Form,
                part: slice,
                drawn: _Factors = drawn,
                own: Array = own,
                factors: Any = self.factors[index],
            ) -> Array:
                cavities = [form.multiply(self.surveys, each[part]) for each in (own, *drawn.inputs)]
                node, means = form.at_factors(factors, drawn.cases[part], cavities)
                edge = form.multiply(
                    self.surveys, own[part], form.send(factors, drawn.cases[part], cavities[1:])
                )
                ends = np.array([form.at_variables(cavity).node for cavity in cavities])
                logs = np.array(node) - (ends - ends[0]).sum(
                    axis=0
                )  # all axes are alike, so this takes out only noise
                logs[0] -= x * drawn.luck[part]
                return np.column_stack([*logs, *means.values(), form.at_variables(edge).table()])

            table, chances, family = self._in_batches(len(own), measured), self._chances(prior), kind.family
            means, density, sites = (
                chances.ravel() @ table,
                family.degree / family.arity,
                table[:, -3 - self.q :],
            )
            nodes += density * means[:2] - family.degree * means[-3 - self.q :][:2]
            terms |= dict(zip(kind.cases.terms, density * means[2:], strict=False))
        if not self.kinds or any(family.degrees[-1] < 1 for family in self.ensemble.families):
            sites, chances = self._sites()  # on a regular graph, the end of an edge is a typical variable
        nodes += chances.ravel() @ sites[:, :2]
        record = {"bethe": np.array([nodes[0] / x]), "complexity": -nodes[1], "terms": terms}
        return record | self._overlaps(sites, chances)

    def _sites(self) -> tuple[Array, Array]:
        """The table of `Marginals` for each column of some variables, and the columns' weights."""
        members = self._members(None, self.size, self.rng)
        inputs = self._surveys_of(members, np.arange(self.columns))
        table = self._in_batches(
            len(inputs),
            lambda form, part: form.at_variables(form.multiply(self.surveys, inputs[part])).table(),
        )
        return table, self._chances(self._prior(members, None))

    def _overlaps(self, sites: Array, chances: Array) -> dict[str, Any]:
        beliefs, weights = self._by_column(sites), chances.T
        record: dict[str, Any] = {
            "q": self.form.overlaps(sites, chances.ravel()),
            "marginal": chances.ravel() @ sites[:, 3:],
        }
        if self.tower.observed:
            prior = (
                weights.sum(axis=1)[np.newaxis, :, np.newaxis]
                if self.tower.parisi_x
                else (weights / weights.sum(axis=0))[np.newaxis]
            )
            record["prior_guessed"] = score(np.broadcast_to(likeliest(prior), beliefs.shape), weights)
            record |= {"sampled": score(beliefs, weights), "guessed": score(likeliest(beliefs), weights)}
        if observables := self.tower.problem.observables:
            record["observables"] = self._law(sites, chances).means(observables)
        return record

    def _by_column(self, sites: Array) -> Array:
        return sites[:, 3:].reshape(-1, self.columns, self.q).transpose(1, 2, 0)

    def _law(self, sites: Array, chances: Array) -> MarginalLaw:
        return MarginalLaw.of_columns(
            self.ensemble.values, self._by_column(sites), chances.T, self.tower.observed
        )

    def marginal_law(self) -> MarginalLaw:
        """Of the marginals averaged over the pure states."""
        return self._law(*self._sites())
