"""Channels: the law of an observation given the signal."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any, ClassVar

import attrs
import numpy as np

from factorgraph.arrays import Array, read_only
from factorgraph.banks import Bank, require_tables
from factorgraph.complete import AllScopes, Scopes, add_products, nominal_degree, require_couplings
from factorgraph.domains import SPINS, Domain, Sphere
from factorgraph.errors import InputError, TooLargeError, UnsupportedError
from factorgraph.factors import Factor, Product
from factorgraph.frozen import number
from factorgraph.graph import FactorGraph, FactorGroup
from factorgraph.laws import Choice, Law, as_law
from factorgraph.model import Placed

MOST_CONFIGURATIONS = 2**16
"""A channel is called once for each configuration of the variables that it sees."""


class Channel(ABC):
    """How observations arise from a signal, and what they add to the posterior."""

    has_values: ClassVar[bool] = True
    """False if the data are the scopes alone."""

    @abstractmethod
    def observe(
        self, prior: FactorGraph, scopes: Scopes, signal: Array, rng: np.random.Generator
    ) -> tuple[Scopes, Any]:
        """The scopes and the values of what is seen."""

    @abstractmethod
    def groups(self, name: str, scopes: Scopes, values: Any, n: int) -> dict[str, FactorGroup]:
        """The posterior's factors."""

    def left_out(self, domain: Domain, arity: int) -> float:
        """By how much each observation's log-weight exceeds its log-probability, as far as parameters matter."""
        return 0.0


class Observe(Placed):
    """Observations: one on each factor of `where`, drawn from the law `channel(*signal values there)`.

    The channel gets plain numbers, and returns a `Choice`, a `Normal` or a scipy.stats distribution.
    `Reveal`, `Edges` and `Spike` are ready-made channels.
    """

    def __init__(self, where: Any, channel: Callable[..., Any] | Channel) -> None:
        super().__init__(where)
        if isinstance(channel, type) or not (callable(channel) or isinstance(channel, Channel)):
            raise InputError(f"a channel must be a function of the signal, or fg.Reveal(), not {channel!r}")
        self.channel = channel if isinstance(channel, Channel) else Likelihood(channel)


@attrs.frozen
class Spike(Channel):
    """y = √(snr / K) s1 s2 ... sk plus standard normal noise, where K is the degree as `DenseNormal` counts it.

    The posterior leaves out the square of the product, which is constant for spins, and on the sphere as N grows.
    """

    snr: float = attrs.field(validator=number(0, 1e300))

    def _strength(self, scopes: Scopes, n: int) -> float:
        return float(np.sqrt(self.snr / (nominal_degree(scopes, n) or 1)))

    def observe(
        self, prior: FactorGraph, scopes: Scopes, signal: Array, rng: np.random.Generator
    ) -> tuple[Scopes, Any]:
        if prior.domain not in (SPINS, Sphere()):
            raise UnsupportedError(
                "a Spike needs spins or a sphere: observe others through lambda s, t: fg.Normal(...)"
            )
        require_couplings(len(scopes))
        y = rng.standard_normal(len(scopes))
        add_products(scopes, self._strength(scopes, prior.n), signal, y)
        return scopes, read_only(y)

    def groups(self, name: str, scopes: Scopes, values: Any, n: int) -> dict[str, FactorGroup]:
        return {name: FactorGroup(Product(self._strength(scopes, n)), scopes, y=values)}


@attrs.frozen
class Reveal:
    """The channel that tells a variable's value."""

    def __call__(self, value: float) -> Choice:
        return Choice([value])


@attrs.frozen
class Likelihood(Factor, Channel):
    """A channel as a factor, whose parameter `y` is the observation.

    Its log-weight is ln P(y | s) + c, where c is the mean over s of the log-normalisers that the channel
    declares. A normaliser that does not depend on the signal is thus left out.
    """

    channel: Callable[..., Any]

    def laws(self, axes: Sequence[Array]) -> list[Law]:
        """The law of the observation for each configuration, the last variable changing fastest."""
        if (count := prod(map(len, axes))) > MOST_CONFIGURATIONS:
            raise TooLargeError(f"a channel may see {MOST_CONFIGURATIONS:,} configurations, not {count:,}")
        laws = []
        for configuration in product(*(values.tolist() for values in axes)):
            try:
                declared = self.channel(*configuration)
            except TypeError as error:
                raise InputError(f"a channel failed on the signal values {configuration}: {error}") from error
            if (law := as_law(declared)) is None:
                raise InputError(f"a channel must return a Choice or a scipy.stats law, not {declared!r:.60}")
            laws.append(law)
        return laws

    def log_weight(self, *values: Array, **parameters: Array) -> Any:
        axes, states = zip(*(np.unique(value, return_inverse=True) for value in values), strict=True)
        y = np.asarray(parameters["y"])
        return self.bank(axes, {"y": y.ravel()}).tables[np.arange(y.size).reshape(y.shape), *states]

    def bank(self, axes: Sequence[Array], parameters: Mapping[str, Array]) -> Bank:
        y, shape, laws = parameters["y"], tuple(map(len, axes)), self.laws(axes)
        require_tables(len(y), shape)
        tables = np.stack([law.log_probability(y) for law in laws], axis=1) + left_out(laws)
        if (foreign := (tables == -np.inf).all(axis=1)).any():
            raise InputError(f"the observation {y[foreign.argmax()]} is one that the channel never gives")
        return Bank.of_tables(tables.reshape(len(y), *shape))

    def observe(
        self, prior: FactorGraph, scopes: Scopes, signal: Array, rng: np.random.Generator
    ) -> tuple[Scopes, Any]:
        listed = scopes.listed if isinstance(scopes, AllScopes) else scopes
        axes, states = prior.domain.axes(listed), prior.to_states(signal)[listed]
        laws = self.laws(axes)
        configurations = np.ravel_multi_index(tuple(states.T), tuple(map(len, axes))).astype(np.uint16)
        counts = np.bincount(configurations, minlength=len(laws))
        drawn = np.concatenate([law.sample(count, rng) for law, count in zip(laws, counts, strict=True)])
        y = np.empty_like(drawn)
        y[np.argsort(configurations, kind="stable")] = drawn
        return scopes, y

    def groups(self, name: str, scopes: Scopes, values: Any, n: int) -> dict[str, FactorGroup]:
        return {name: FactorGroup(self, scopes, y=values)}

    def left_out(self, domain: Domain, arity: int) -> float:
        return left_out(self.laws(domain.axes(np.zeros((1, arity)))))


def left_out(laws: Sequence[Law]) -> float:
    """The constant c by which a likelihood's log-weight exceeds its log-probability."""
    return float(np.mean([law.log_normaliser for law in laws]))
