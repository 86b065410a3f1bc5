"""Laws of disorder and of observations."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from factorgraph.arrays import Array, log, numbers, read_only
from factorgraph.errors import InputError


class Law(ABC):
    """The law of one number: its sampler, its log-weight and its normaliser in one object."""

    log_normaliser: float = 0.0

    @abstractmethod
    def sample(self, size: int, rng: np.random.Generator) -> Array: ...

    @abstractmethod
    def log_probability(self, values: Array) -> Array:
        """The normalised log-probability, or log-density, of each value."""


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
        is_discrete = hasattr(law, "logpmf") and law.logpmf(law.median()) > -np.inf
        return np.asarray(law.logpmf(values) if is_discrete else law.logpdf(values))


def as_law(value: Any) -> Law | None:
    """The law that `value` declares, or None if it is plain numbers."""
    if isinstance(value, Law):
        return value
    return ScipyLaw(value) if hasattr(value, "cdf") else None
