"""Declaring an inference problem: a prior, and observations of a signal drawn from it."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from factorgraph.arrays import Array, numbers
from factorgraph.channels import Observe
from factorgraph.complete import AllScopes
from factorgraph.ensembles import Complete, FixedGraph, Graphs, Sites
from factorgraph.errors import InputError
from factorgraph.graph import FactorGraph, FactorGroup
from factorgraph.model import (
    Declaration,
    Model,
    Term,
    checked_parts,
    checked_terms,
    draw_scopes,
    resolve_places,
)
from factorgraph.scopes import as_scopes, read_edges


class Observed(NamedTuple):
    """Where something sits, and what was seen there: an array for an observation, a dict for disorder."""

    scopes: Any
    values: Any


class Data(Mapping[str, Observed]):
    """All that inference may know of an instance on `n` variables: observations, and the prior's graph."""

    def __init__(self, n: int, parts: Mapping[str, Observed]) -> None:
        self.n, self._parts = n, dict(parts)

    def __getitem__(self, name: str) -> Observed:
        return self._parts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def __repr__(self) -> str:
        counts = "".join(f", {name}: {len(part.scopes):,}" for name, part in self.items())
        return f"Data({self.n:,} variables{counts})"


class PlantedModel(Declaration):
    """An inference problem. Subclass it, annotate its parameters, and define `prior` and `observations`."""

    def prior(self) -> Model:
        """The model from which the signal is drawn."""
        raise InputError(f"{type(self).__name__} must define prior(self), which returns an fg.Model")

    def observations(self) -> Mapping[str, Observe]:
        """What is seen of the signal, by name."""
        raise InputError(
            f"{type(self).__name__} must define observations(self), with named fg.Observe objects"
        )

    def posterior(self, data: Mapping[str, Any], n: int | None = None) -> FactorGraph:
        """The posterior given `data`, such as an instance's `observations`, or a dict of your own.

        An observation's name maps to (scopes, values); one that is left out was seen nowhere. `Edges` map to their
        scopes alone, and on a complete graph the scopes may be None. A term of the
        prior maps to its scopes, or to (scopes, {parameter: values}) if it has disorder. It may be left out
        if it sits on all sites, on a fixed graph, or where an observation sits.
        """
        return Parts(self).graphs(data, n)[1]


class Parts:
    """A planted model's declaration, read once and checked."""

    def __init__(self, model: PlantedModel) -> None:
        name, self.model, self.prior = type(model).__name__, model, model.prior()
        if not isinstance(self.prior, Model):
            raise InputError(f"{name}.prior() must return an instance of fg.Model, not {self.prior!r}")
        self.terms: dict[str, Term] = checked_terms(self.prior)
        self.observed = checked_parts(model.observations(), Observe, f"{name}.observations()")
        if shared := self.terms.keys() & self.observed.keys():
            raise InputError(f"{shared.pop()!r} names both an observation and a term of the prior")
        self.places: dict[str, Graphs] = resolve_places({**self.terms, **self.observed})

    def graphs(self, data: Any, n: int | None = None) -> tuple[dict[str, FactorGroup], FactorGraph]:
        """The prior's groups, and the posterior."""
        if not isinstance(data, Mapping):
            raise InputError(
                f"data must be a dict such as {{{next(iter(self.observed), '')!r}: (scopes, values)}}"
            )
        own = [name for name in data if name in self.places or not isinstance(data, Data)]
        n = n or getattr(data, "n", None)
        given = {name: self.read(name, data[name], n) for name in own}
        if n is None:
            fixed = [graphs.n for graphs in self.places.values() if isinstance(graphs, FixedGraph)]
            n = max([0, *fixed, *(size for _, size in given.values())])
        known = {name: observed for name, (observed, _) in given.items()}
        groups = dict(prior := {name: self.prior_group(name, known, n) for name in self.terms})
        for name, observe in self.observed.items():
            if name in known:
                groups |= observe.channel.groups(name, *known[name], n)
        return prior, FactorGraph(n, self.prior.domain, groups, model=self.model)

    def observe(self, prior: FactorGraph, signal: Array, rng: np.random.Generator) -> Data:
        """Draw the observations of a signal, given the graph of the prior that it came from."""
        parts, known = {}, {name: group.where for name, group in prior.groups.items()}
        for name, scopes in draw_scopes({**self.terms, **self.observed}, prior.n, rng, known).items():
            if name in self.terms:
                drawn = {key: prior.groups[name].parameters[key] for key in self.terms[name].disorder}
                parts[name] = Observed(scopes, drawn)
            else:
                parts[name] = Observed(*self.observed[name].channel.observe(prior, scopes, signal, rng))
        return Data(prior.n, parts)

    def read(self, name: str, entry: Any, n: int | None) -> tuple[Observed, int]:
        """One entry of a user's data, and the number of variables that it shows."""
        if name not in self.places:
            raise InputError(f"the data name {name!r}, but the model has only {list(self.places)}")
        is_pair = isinstance(entry, tuple | list) and len(entry) == 2
        has_values = name in self.observed and self.observed[name].channel.has_values
        if has_values and not is_pair:
            raise InputError(f"the data for {name!r} must be a pair (scopes, values)")
        if not (has_values or (is_pair and isinstance(entry[1], Mapping | None))):
            entry = entry, {}
        (where, values), place = entry, self.places[name]
        if where is None and isinstance(place, Complete):
            if n is None:
                raise InputError(f"give n, the number of variables: {name!r} lists no scopes to take it from")
            where = AllScopes(n, place.arity)
        scopes, size = (where, where.n) if isinstance(where, AllScopes) else read_edges(where)[:2]
        if not len(scopes):
            scopes = as_scopes([], place.arity)
        if scopes.shape[1] != place.arity:
            raise InputError(
                f"{name!r} sits on {place.arity} variables at a time, but its scopes have shape {scopes.shape}"
            )
        if has_values and (values := numbers(values, f"the values of {name!r}")).shape != (len(scopes),):
            raise InputError(f"{name!r} has {len(scopes)} scopes, but values of shape {values.shape}")
        return Observed(scopes, values), size

    def prior_group(self, name: str, known: Mapping[str, Observed], n: int) -> FactorGroup:
        """One term of the prior, where the data or the declaration put it."""
        term, place = self.terms[name], self.places[name]
        sharing = [other for other in (name, *self.places) if other in known and self.places[other] is place]
        if name not in known and (isinstance(place, FixedGraph | Complete) or place == Sites()):
            scopes = place.place(n, np.random.default_rng(0))
        elif sharing:
            scopes = known[sharing[0]].scopes
        else:
            raise InputError(f"the data don't say where the prior's {name!r} sits: add {name!r}: scopes")
        disorder = known[name].values if name in known else {}
        if missing := term.disorder.keys() - disorder.keys():
            key = missing.pop()
            raise InputError(
                f"the prior's {name!r} has disorder: add {name!r}: (scopes, {{{key!r}: values}})"
            )
        return term.group(scopes, {key: disorder[key] for key in term.disorder})
