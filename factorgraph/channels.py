"""Channels: the law of an observation given the signal."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

import attrs
import numpy as np

from factorgraph.arrays import Array
from factorgraph.banks import Bank, require_tables
from factorgraph.errors import InputError, TooLargeError
from factorgraph.factors import Factor
from factorgraph.laws import Choice, Law, as_law
from factorgraph.model import Placed

MOST_CONFIGURATIONS = 2**16
"""A channel is called once for each configuration of the variables that it sees."""


class Observe(Placed):
    """Observations: one on each factor of `where`, drawn from the law `channel(*signal values there)`.

    The channel gets plain numbers, and returns a `Choice` or a scipy.stats distribution.
    """

    def __init__(self, where: Any, channel: Callable[..., Any]) -> None:
        super().__init__(where)
        if isinstance(channel, type) or not callable(channel):
            raise InputError(f"a channel must be a function of the signal, or fg.Reveal(), not {channel!r}")
        self.likelihood = Likelihood(channel)


@attrs.frozen
class Reveal:
    """The channel that tells a variable's value."""

    def __call__(self, value: float) -> Choice:
        return Choice([value])


@attrs.frozen
class Likelihood(Factor):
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

    def draw(self, axes: Sequence[Array], states: Array, rng: np.random.Generator) -> Array:
        """One observation for each row of signal `states` (M, k)."""
        laws = self.laws(axes)
        configurations = np.ravel_multi_index(tuple(states.T), tuple(map(len, axes))).astype(np.uint16)
        counts = np.bincount(configurations, minlength=len(laws))
        drawn = np.concatenate([law.sample(count, rng) for law, count in zip(laws, counts, strict=True)])
        y = np.empty_like(drawn)
        y[np.argsort(configurations, kind="stable")] = drawn
        return y


def left_out(laws: Sequence[Law]) -> float:
    """The constant c by which a likelihood's log-weight exceeds its log-probability."""
    return float(np.mean([law.log_normaliser for law in laws]))
