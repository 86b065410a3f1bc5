"""Laws of disorder and of observations."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from factorgraph.arrays import Array, log, numbers, read_only
from factorgraph.errors import InputError
from factorgraph.frozen import number


class Law(ABC):
    """The law of one number: its sampler, its log-weight and its normaliser in one object."""

    log_normaliser: float = 0.0

    @abstractmethod
    def sample(self, size: int, rng: np.random.Generator) -> Array: ...

    @abstractmethod
    def log_probability(self, values: Array) -> Array:
        """The normalised log-probability, or log-density, of each value."""

    def support(self) -> tuple[Array, Array] | None:
        """The values and their probabilities, if there are few enough to list."""
        return None

    def quantiles(self, levels: Array) -> Array | None:
        """The inverse of the distribution function, if it is known."""
        return None

    def on(self, arity: int, degree: float) -> "Law":
        """The law on a graph whose factors have this arity, and whose variables this mean degree."""
        return self


class Choice(Law):
    """A law on finitely many values, which may repeat.

    They are equally likely, unless `probabilities` lists their weights or `log_weight(value)` gives them.
    """

    def __init__(
        self,
        values: ArrayLike,
        probabilities: ArrayLike | None = None,
        *,
        log_weight: Callable[[Array], ArrayLike] | None = None,
    ) -> None:
        self.values = read_only(numbers(values, "the values of a Choice").copy())
        if self.values.ndim != 1 or not len(self.values) or np.isnan(self.values).any():
            raise InputError(f"Choice needs a list of one or more numbers, not {values!r:.60}")
        if log_weight is None:
            weights = np.ones(len(self.values)) if probabilities is None else probabilities
            weights = numbers(weights, "the probabilities of a Choice")
            if weights.shape != self.values.shape or (weights < 0).any():
                raise InputError(f"Choice needs one probability, 0 or more, per value, not {weights}")
            log_weights = log(weights)
        elif probabilities is None:
            with np.errstate(divide="ignore"):
                log_weights = np.broadcast_to(
                    numbers(log_weight(self.values), "a log-weight"), self.values.shape
                )
        else:
            raise InputError("Choice takes probabilities or a log_weight, not both")
        if not np.isfinite(log_weights.max()):
            raise InputError(
                f"the weights of a Choice must be finite and not all zero, not exp({log_weights})"
            )
        total = float(np.logaddexp.reduce(log_weights, dtype=float))
        self._log_probabilities = log_weights - total
        self.probabilities = read_only(np.exp(self._log_probabilities))
        self.log_normaliser = 0.0 if log_weight is None else total

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        return rng.choice(self.values, size, p=self.probabilities)

    def log_probability(self, values: Array) -> Array:
        terms = np.where(values[..., np.newaxis] == self.values, self._log_probabilities, -np.inf)
        return np.asarray(np.logaddexp.reduce(terms, axis=-1))

    def support(self) -> tuple[Array, Array]:
        possible = self.probabilities > 0
        return self.values[possible], self.probabilities[possible]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Choice) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[float, ...]:
        return (*self.values, *self._log_probabilities, self.log_normaliser)

    def __repr__(self) -> str:
        return f"Choice({self.values.tolist()}, {self.probabilities.tolist()})"


class ScipyLaw(Law):
    """A scipy.stats distribution, frozen (`norm(0, 1)`) or of the newer kind (`Normal(mu=0, sigma=1)`)."""

    def __init__(self, distribution: Any) -> None:
        self.distribution = distribution

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        if hasattr(self.distribution, "rvs"):
            return np.asarray(self.distribution.rvs(size=size, random_state=rng))
        return np.asarray(self.distribution.sample(size, rng=rng))

    def log_probability(self, values: Array) -> Array:
        law = self.distribution
        return np.asarray(law.logpmf(values) if self._is_discrete else law.logpdf(values))

    def support(self) -> tuple[Array, Array] | None:
        if not self._is_discrete:
            return None
        low, high = self.quantiles(np.array([1e-15, 1 - 1e-15]))
        if not high - low < 1000:
            return None
        values = np.asarray(
            getattr(getattr(self.distribution, "dist", self.distribution), "xk", np.arange(low, high + 1))
        )
        values = values + (low - values[0])  # a listed law may have been shifted
        probabilities = np.exp(self.log_probability(values))
        return values[probabilities > 0], probabilities[probabilities > 0] / probabilities.sum()

    def quantiles(self, levels: Array) -> Array:
        law = self.distribution
        return np.asarray(law.ppf(levels) if hasattr(law, "ppf") else law.icdf(levels))

    @cached_property
    def _is_discrete(self) -> bool:
        law = self.distribution
        return hasattr(law, "logpmf") and bool(law.logpmf(self.quantiles(np.array(0.5))) > -np.inf)

    def __repr__(self) -> str:
        law = self.distribution
        if not hasattr(law, "dist"):
            return str(law)
        return (
            f"{law.dist.name}({', '.join([*map(str, law.args), *(f'{k}={v}' for k, v in law.kwds.items())])})"
        )


@attrs.frozen
class Normal(Law):
    """The normal law."""

    mean: float = attrs.field(default=0.0, validator=number(-1e300, 1e300))
    variance: float = attrs.field(default=1.0, validator=number(0, 1e300))

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        return rng.normal(self.mean, self.variance**0.5, size)

    def log_probability(self, values: Array) -> Array:
        return np.asarray(
            -((values - self.mean) ** 2 / self.variance + np.log(2 * np.pi * self.variance)) / 2
        )

    def quantiles(self, levels: Array) -> Array:
        from scipy.special import ndtri

        return np.asarray(self.mean + self.variance**0.5 * ndtri(levels))


@attrs.frozen
class DenseNormal(Normal):
    """Normal couplings that weaken as the degree K grows: ⟨J⟩ K = mean, and var(J) K = variance · p / 2.

    On a complete graph of arity p, K counts as N^(p-1) / (p-1)!, which gives var(J) = variance · p! / (2 N^(p-1)).
    """

    def on(self, arity: int, degree: float) -> Law:
        return Normal(self.mean / (degree or 1), self.variance * arity / (2 * degree or 1))


def _law_or_constant(value: Any) -> Law:
    return as_law(value) or Choice([value])


@attrs.frozen
class PerVariable(Law):
    """An independent draw from `law` for each variable of a factor, as for the signs of a clause."""

    law: Law = attrs.field(converter=_law_or_constant)
    arity: int = attrs.field(default=1, repr=False)

    def on(self, arity: int, degree: float) -> Law:
        return PerVariable(self.law.on(arity, degree), arity)

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        return self.law.sample(size * self.arity, rng).reshape(size, self.arity)

    def log_probability(self, values: Array) -> Array:
        return np.asarray(self.law.log_probability(values).sum(axis=-1))

    def support(self) -> tuple[Array, Array] | None:
        if (own := self.law.support()) is None or len(own[0]) ** self.arity > 2**12:
            return None
        places = np.indices([len(own[0])] * self.arity).reshape(self.arity, -1).T
        return own[0][places], own[1][places].prod(axis=1)


def as_law(value: Any) -> Law | None:
    """The law that `value` declares, or None if it is plain numbers."""
    if isinstance(value, Law):
        return value
    return ScipyLaw(value) if hasattr(value, "cdf") else None
