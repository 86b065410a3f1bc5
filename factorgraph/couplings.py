"""Reads a term as couplings that multiply its variables, which is all that dense graphs and real variables allow."""

from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np

from factorgraph.arrays import Array, read_only
from factorgraph.complete import Scopes, contract, require_couplings
from factorgraph.errors import InputError, UnsupportedError
from factorgraph.factors import Factor, Product


def coupling_of(name: str, factor: Factor, arity: int, parameters: Mapping[str, Array]) -> Array:
    """J for each row of `parameters`, if the log-weight is J s1 s2 ... sk."""
    few = {key: values[:16] for key, values in parameters.items()}
    point = np.random.default_rng(0).uniform(-2, 2, (arity, 1))
    with np.errstate(all="ignore"):
        try:
            unit, general = factor.log_weight(*np.ones_like(point), **few), factor.log_weight(*point, **few)
        except (IndexError, ValueError):
            unit, general = 0.0, 1.0
        if not np.allclose(general, unit * prod(point), rtol=1e-9, atol=0, equal_nan=True):
            raise UnsupportedError(
                f"{name!r} is not a coupling times the product of its variables, as fg.Product is. Only such terms "
                "suit fg.GaussianDense(): for finite variables use fg.RS()"
            )
    return np.atleast_1d(factor.log_weight(*np.ones_like(point), **parameters)).astype(float)


class Couplings(NamedTuple):
    """The log-weight scale · Σ_a values[a] Π_{i ∈ a} s_i."""

    scopes: Scopes
    scale: float
    values: Array

    @classmethod
    def of(cls, name: str, group: Any) -> "Couplings":
        """Of a `FactorGroup`. The couplings of a `Product` are not copied."""
        if type(group.factor) is Product and len(group.parameters) == 1:
            scale, values = float(group.factor.strength), next(iter(group.parameters.values()))
        else:
            scale, values = 1.0, coupling_of(name, group.factor, group.arity, group.parameters)
        if not np.isfinite(scale * values.sum()):
            raise InputError(f"{name!r} has a coupling that is NaN or infinite")
        require_couplings(len(group))
        values = np.ascontiguousarray(np.broadcast_to(values, len(group)), float)
        return cls(group.where, scale, read_only(values.view()))

    @property
    def arity(self) -> int:
        return int(self.scopes.shape[1])

    def log_weight(self, values: Array) -> float:
        return self.scale * float(values @ contract(self.scopes, self.values, values)) / self.arity
