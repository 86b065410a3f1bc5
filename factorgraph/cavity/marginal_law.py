"""The law of a variable's marginal, and the overlaps that follow from it."""

from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np

from factorgraph.arrays import Array
from factorgraph.errors import InputError
from factorgraph.instance import TIE, above_chance


@attrs.frozen(eq=False, repr=False)
class MarginalLaw:
    """Weighted points: `marginals` (n, q), their `weights` (n,), and the `signal` (n,) if one is planted."""

    values: Array
    marginals: Array
    weights: Array
    signal: Array | None = None

    @classmethod
    def of_columns(cls, values: Array, beliefs: Array, weights: Array, planted: bool) -> "MarginalLaw":
        """From beliefs (columns, q, n) and weights (columns, n), the signal changing slowest over the columns."""
        signal = np.repeat(values, weights.size // len(values)) if planted else None
        return cls(values, beliefs.transpose(0, 2, 1).reshape(-1, len(values)), weights.ravel(), signal)

    @property
    def magnetisations(self) -> Array:
        return np.asarray(self.marginals @ self.values)

    def means(self, observables: Mapping[str, Callable[["MarginalLaw"], Any]]) -> dict[str, float]:
        """The mean of each function, which takes this law and returns one number per point."""
        means = {}
        for name, function in observables.items():
            with np.errstate(divide="ignore", invalid="ignore"):  # points of weight zero may be anything
                numbers = np.asarray(function(self), float)
            if numbers.shape != self.weights.shape:
                raise InputError(
                    f"the observable {name!r} must return one number per marginal, not {numbers.shape}"
                )
            means[name] = float(self.weights @ np.where(self.weights != 0, numbers, 0.0))
        return means

    def __repr__(self) -> str:
        return f"MarginalLaw({len(self.weights):,} points)"


def self_overlap(beliefs: Array, weights: Array) -> float:
    """The overlap of two samples (eq. 58), from beliefs (columns, q, n) and weights (columns, n)."""
    agreement = np.einsum("csn,csn,cn->", beliefs, beliefs, weights) / total(weights)
    return float(above_chance(agreement, beliefs.shape[1]))


def likeliest(beliefs: Array) -> Array:
    """The law of the likeliest value (eq. 8). Tied values share the guess."""
    best = (beliefs >= beliefs.max(axis=1, keepdims=True) - TIE).astype(float)
    return np.asarray(best / best.sum(axis=1, keepdims=True))


def score(guesses: Array, weights: Array) -> Array:
    """The joint law (q, q) of the signal and of a guess (eqs. 59 and 60), with one column per value of the signal."""
    return np.asarray((guesses @ weights[..., np.newaxis])[..., 0] / total(weights))


def total(weights: Array) -> float:
    if not (weight := float(weights.sum())) > 1e-12:
        raise InputError("every variable is revealed, so none is left to measure an overlap on")
    return weight
