"""Reads a model's declaration into the families of its ensemble."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from factorgraph.arrays import Array, numbers
from factorgraph.banks import Bank
from factorgraph.cavity.disorder import MOST_ROWS, Discretisation, Quadrature, Sample
from factorgraph.cavity.families import Channel, Ensemble, Family
from factorgraph.cavity.quiet import group_shares, quiet_family
from factorgraph.channels import Likelihood, left_out
from factorgraph.domains import Sphere
from factorgraph.edges import Edges
from factorgraph.ensembles import Complete, Graphs
from factorgraph.errors import ContradictionError, InputError, UnsupportedError
from factorgraph.factors import checked_bank
from factorgraph.model import Model, Term, checked_terms, resolve_places
from factorgraph.planted import Parts, PlantedModel
from factorgraph.symmetry import Symmetry

RESOLVED_SPAN = 50.0
"""The widest gap between a factor's log-weights that a quadrature resolves at its usual step."""


class Problem:
    """A `model`, the model that its `inference` assumes if it is planted, and a user's `observables`.

    A `brief` one asks for neither the stability nor the overlaps of likeliest values, which cost the most.
    """

    brief = False

    def __init__(
        self, model: Any, inference: Any = None, observables: Mapping[str, Callable[..., Any]] | None = None
    ) -> None:
        self.model, self.inference, self.observables = model, inference, dict(observables or {})
        self.planted = isinstance(model, PlantedModel)
        if self.planted and isinstance(inference, PlantedModel | None):
            true = Parts(model)
            assumed = true if inference is None else Parts(inference)
            self.base, self.places, self.terms, self.assumed_terms = (
                true.prior,
                true.places,
                true.terms,
                assumed.terms,
            )
            self.channels, self.assumed_channels = (
                {name: observe.channel for name, observe in parts.observed.items()}
                for parts in (true, assumed)
            )
            foreign = (assumed.terms.keys() - true.terms.keys()) | (
                assumed.observed.keys() - true.observed.keys()
            )
            if foreign or assumed.prior.domain != true.prior.domain:
                raise InputError(
                    f"an inference must keep the true model's domain, and its names {list(true.places)}"
                )
        elif isinstance(model, Model) and inference is None:
            self.base, self.terms = model, checked_terms(model)
            self.places, self.assumed_terms = resolve_places(self.terms), self.terms
            self.channels = self.assumed_channels = {}
        else:
            raise InputError(
                "the ensemble is solved for an instance of fg.Model, or of fg.PlantedModel with an optional "
                f"inference model, not for {model!r:.80}; a graph goes to BeliefPropagation"
            )

    @property
    def is_matched(self) -> bool:
        return self.inference is None or self.inference == self.model

    @property
    def is_dense(self) -> bool:
        """Whether the model needs the Gaussian ansatz: it has real variables, or a term on a complete graph."""
        weak = (name for name, place in self.places.items() if isinstance(place, Complete))
        return isinstance(self.base.domain, Sphere) or any(name not in self._edges for name in weak)

    @property
    def _edges(self) -> dict[str, Edges]:
        return {name: channel for name, channel in self.channels.items() if isinstance(channel, Edges)}

    @property
    def _values(self) -> Array:
        return self.base.domain.axes(np.zeros((1, 1)))[0]

    @cached_property
    def ensemble(self) -> Ensemble:
        """With continuous disorder on a quadrature, or where there is none on a fixed sample."""
        try:
            return self.on_quadrature(Quadrature().step)
        except UnsupportedError:
            return self.tabulate(Sample(np.random.default_rng(0)))

    @cached_property
    def symmetry(self) -> Symmetry:
        """That of the measure which an inference assumes."""
        banks = [family.assumed for family in self.ensemble.families]
        banks += [family.channel.likelihood for family in self.ensemble.families if family.channel]
        return Symmetry(self.ensemble.q, banks)

    def on_quadrature(self, step: float) -> Ensemble:
        """The `step` shrinks for strong factors, whose effect would change too much from one node to the next."""
        ensemble = self.tabulate(Quadrature(step))
        span = max((family.span(self.planted) for family in ensemble.families), default=0.0)
        if ensemble.exact or span <= RESOLVED_SPAN:
            return ensemble
        return self.tabulate(Quadrature(step * RESOLVED_SPAN / span))

    def tabulate(self, discretisation: Discretisation) -> Ensemble:
        families, exact, values = [], True, self._values
        sparse = {id(graphs): graphs for name, graphs in self.places.items() if name not in self._edges}
        for graphs in sparse.values():
            if graphs.degree_law()[0] < 1:
                family, is_exact = self._family(graphs, discretisation)
                if family.channel or family.truth.log_weights.any() or family.assumed.log_weights.any():
                    families.append(family)
                    exact &= is_exact
        rates = {
            name: edges.rates(self.base.domain, self.places[name].arity)
            for name, edges in self._edges.items()
        }
        if rates and not self.is_matched:
            raise UnsupportedError("observed edges are solved on the ensemble only under matched inference")
        shares = group_shares(families, len(values)) if rates else None
        families += [quiet_family(name, each, shares) for name, each in rates.items() if each.any()]
        return Ensemble(values, tuple(sorted(families, key=lambda family: family.arity)), exact, shares)

    def _family(self, graphs: Graphs, discretisation: Discretisation) -> tuple[Family, bool]:
        names = [name for name, place in self.places.items() if place is graphs]
        axes, degrees = [self._values] * graphs.arity, graphs.degree_law()
        laws = {
            (name, key): law.on(graphs.arity, float(degrees @ np.arange(len(degrees))))
            for name in names
            if name in self.terms
            for key, law in self.terms[name].disorder.items()
        }
        (values, chances), exact = discretisation.rows(list(laws.values()))
        drawn = dict(zip(laws, values, strict=True))
        true, assumed = (
            {
                name: _term_bank(name, terms[name], axes, drawn, len(chances))
                for name in names
                if name in terms
            }
            for terms in (self.terms, self.assumed_terms)
        )
        channel = None
        if seen := [name for name in names if name in self.assumed_channels]:
            channel, exact_channel = self._channel(seen, axes, discretisation)
            exact &= exact_channel
        banks = [*true.values(), *assumed.values()]
        if (
            channel
            or (len(true) > 1 and not all(bank.adds_to(banks[0]) for bank in banks))
            or (len({bank.rule for bank in banks}) > 1)
        ):
            true, assumed = (
                {name: bank.tabulated() for name, bank in each.items()} for each in (true, assumed)
            )
        like = next(iter(true.values())) if true else Bank.of_tables(np.zeros((1, *map(len, axes))))
        truth = _total(like, true)
        if (truth.largest == -np.inf).any():
            raise ContradictionError(f"some factors of {names[0]!r} give weight zero to every configuration")
        terms = {name: bank.log_weights for name, bank in assumed.items()}
        family = Family(names[0], degrees, chances, truth, _total(like, assumed), terms, channel=channel)
        return _in_every_orientation(family), exact

    def _channel(
        self, names: list[str], axes: Sequence[Array], discretisation: Discretisation
    ) -> tuple[Channel, bool]:
        true, assumed = (_likelihoods(each, names) for each in (self.channels, self.assumed_channels))
        laws = list(zip(*(true[name].laws(axes) for name in names), strict=True))
        budget = min(MOST_ROWS, max(64, 2**20 // len(laws) ** 2))
        rows, exact = zip(*(discretisation.rows(each, budget) for each in laws), strict=True)
        if shared := all(exact):
            seen, which = np.unique(
                np.concatenate([np.transpose(values) for values, _ in rows]), axis=0, return_inverse=True
            )
            chances, owners = (
                np.zeros((len(laws), len(seen))),
                np.repeat(range(len(laws)), [len(p) for _, p in rows]),
            )
            np.add.at(chances, (owners, which.ravel()), np.concatenate([p for _, p in rows]))
        else:
            count = max(len(p) for _, p in rows)
            seen = np.concatenate(
                [np.resize(np.transpose(values), (count, len(names))) for values, _ in rows]
            )
            chances = np.array([np.pad(p, (0, count - len(p))) for _, p in rows])
        banks = {
            name: checked_bank(name, assumed[name], axes, {"y": y})
            for name, y in zip(names, seen.T, strict=True)
        }
        constant = sum(left_out(likelihood.laws(axes)) for likelihood in assumed.values())
        terms = {name: bank.log_weights for name, bank in banks.items()}
        return Channel(chances, shared, _total(banks[names[0]], banks), terms, constant), shared


def _likelihoods(channels: Mapping[str, Any], names: list[str]) -> dict[str, Likelihood]:
    if foreign := [name for name in names if not isinstance(channels[name], Likelihood)]:
        raise UnsupportedError(f"{foreign[0]!r} is a dense observation: solve the model with StateEvolution")
    return {name: channels[name] for name in names}


def _term_bank(
    name: str, term: Term, axes: Sequence[Array], drawn: Mapping[tuple[str, str], Array], rows: int
) -> Bank:
    parameters = {key: np.array(numbers(value, key), ndmin=1) for key, value in term.constants.items()}
    if listed := [key for key, value in parameters.items() if len(value) != 1]:
        raise UnsupportedError(
            f"{listed[0]} of {name!r} has one value per factor: the ensemble needs its law, as fg.Choice"
        )
    if missing := [key for key in term.disorder if (name, key) not in drawn]:
        raise InputError(
            f"the inference takes {missing[0]} of {name!r} for disorder, and the true model does not"
        )
    parameters = {key: np.repeat(value, rows, axis=0) for key, value in parameters.items()}
    bank = checked_bank(
        name, term.factor, axes, parameters | {key: drawn[name, key] for key in term.disorder}
    )
    if not (bank.largest < np.inf).all():
        raise InputError(f"{name!r} has a weight that is NaN or infinite")
    return bank.structured().take(np.arange(rows) % len(bank.log_weights))


def _total(like: Bank, banks: Mapping[str, Bank]) -> Bank:
    start = np.zeros(like.log_weights.shape)
    return attrs.evolve(like, log_weights=sum((bank.log_weights for bank in banks.values()), start))


def _in_every_orientation(family: Family) -> Family:
    """A variable is equally likely to be on any axis of its factor. Unless that changes nothing, list each turn."""
    channel, k = family.channel, family.arity
    turns = family.truth.turns()
    tables = [family.truth.log_weights, *family.terms.values()]

    def law(turn: Array) -> Array:
        rows = np.column_stack([family.chances.round(14), *(table[:, turn] for table in tables)])
        return rows if channel else rows[np.lexsort(rows.T)]

    seen = [*channel.terms.values(), channel.chances.T] if channel else []
    if all(
        np.array_equal(law(turn), law(turns[0])) and all(np.array_equal(each, each[:, turn]) for each in seen)
        for turn in turns[1:]
    ):
        return family

    def turned(table: Array) -> Array:
        return np.concatenate([table[:, turn] for turn in turns])

    def turned_bank(bank: Bank) -> Bank:
        return attrs.evolve(bank, log_weights=turned(bank.log_weights))

    if channel:
        laws, count = channel.chances.shape

        def outcomes(table: Array) -> Array:
            by_law = np.broadcast_to(table.reshape(-1, count, laws), (laws, count, laws))
            return np.concatenate([by_law[turn][..., turn].reshape(-1, laws) for turn in turns])

        channel = Channel(
            np.concatenate([channel.chances[turn] for turn in turns]),
            False,
            attrs.evolve(channel.likelihood, log_weights=outcomes(channel.likelihood.log_weights)),
            {name: outcomes(term) for name, term in channel.terms.items()},
            channel.left_out,
        )
    terms = {name: turned(term) for name, term in family.terms.items()}
    banks = turned_bank(family.truth), turned_bank(family.assumed)
    return Family(family.name, family.degrees, np.tile(family.chances / k, k), *banks, terms, k, channel)
