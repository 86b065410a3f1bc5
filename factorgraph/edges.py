"""The channel whose observation is a graph: which sets of variables are joined, and which are not."""

from collections.abc import Callable
from itertools import product
from typing import Any

import attrs
import numpy as np

from factorgraph.arrays import Array, log
from factorgraph.channels import Channel
from factorgraph.complete import AllScopes, Scopes, nominal_degree
from factorgraph.domains import Domain
from factorgraph.errors import InputError
from factorgraph.factors import Function, checked_bank
from factorgraph.graph import FactorGraph, FactorGroup
from factorgraph.limits import require_room
from factorgraph.scopes import as_scopes, repeats_a_variable, scope_keys


@attrs.frozen
class Edges(Channel):
    """On `Complete(k)`: each set of variables is joined at the rate `rate(*values) / K`, with K = N^(k-1) / (k-1)!.

    The mean rate is thus the mean degree. `rate` works on arrays, and is symmetric in its arguments. The data are
    the edges alone. The posterior has a factor on each, and the term "no <name>" for the non-edges, which belief
    propagation treats as a mean field.
    """

    rate: Callable[..., Any]
    has_values = False

    def rates(self, domain: Domain, arity: int) -> Array:
        """The rate for each configuration."""
        rates: Array = checked_bank(
            "the rate of edges", Function(self.rate), domain.axes(np.zeros((1, arity))), {}
        ).tables[0]
        turned = (np.allclose(rates, rates.swapaxes(0, axis)) for axis in range(1, arity))
        if not (np.isfinite(rates).all() and rates.min() >= 0 and all(turned)):
            raise InputError(
                f"the rates of edges must be finite, symmetric and not negative, not {rates.tolist()!s:.80}"
            )
        return rates

    def observe(
        self, prior: FactorGraph, scopes: Scopes, signal: Array, rng: np.random.Generator
    ) -> tuple[Scopes, Any]:
        """Each ordered tuple of groups gets a Poisson number of edges. The rare repeated ones count once."""
        if not isinstance(scopes, AllScopes):
            raise InputError(
                "Edges are observed on all pairs, as in fg.Observe(fg.Complete(2), fg.Edges(rate))"
            )
        n, arity, states = prior.n, scopes.shape[1], prior.to_states(signal)
        rates = self.rates(prior.domain, arity)
        sizes, members = np.bincount(states, minlength=len(rates)), np.argsort(states, kind="stable")
        groups = np.array(list(product(range(len(rates)), repeat=arity)))
        means = rates.ravel() * (sizes[groups] / n).prod(axis=1) * n / arity
        require_room(n, arity * means.sum())
        groups = np.repeat(groups, rng.poisson(means), axis=0)
        edges = members[(np.cumsum(sizes) - sizes)[groups] + rng.integers(sizes[groups])].astype(np.int32)
        edges = edges[~repeats_a_variable(edges)]
        return as_scopes(edges[np.unique(scope_keys(edges), return_index=True)[1]], arity), None

    def groups(self, name: str, scopes: Scopes, values: Any, n: int) -> dict[str, FactorGroup]:
        everywhere = AllScopes(n, scopes.shape[1])
        degree = nominal_degree(everywhere, n)
        return {
            name: FactorGroup(lambda *values: log(self.rate(*values)), scopes),
            f"no {name}": FactorGroup(lambda *values: -np.asarray(self.rate(*values)) / degree, everywhere),
        }
