"""A model's ensemble as the cavity equations see it: for each graph, a law of factors seen from one variable."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np

from factorgraph.arrays import Array
from factorgraph.banks import Bank


@attrs.frozen(eq=False)
class Channel:
    """All that is observed on one family's factors.

    `chances[law, i]` is the probability of outcome i. There is a law for each configuration of the signal
    in each orientation. The outcome's row of `likelihood` is i if `shared`, and law · outcomes + i if not.
    """

    chances: Array
    shared: bool
    likelihood: Bank
    terms: Mapping[str, Array]
    """The part of `likelihood` that each observation gives."""
    left_out: float


class Cases(NamedTuple):
    """A family's factors, listed and written out. `chances[case, *signal]` sums to one over the cases."""

    truth: Array
    tables: Array
    chances: Array
    terms: dict[str, Array]
    rows: Array  # each case's row of the family, in increasing order


@attrs.frozen(eq=False, slots=False)
class Family:
    """The factors on one graph, turned so that the variable that looks at them is on the first axis.

    Row r has probability `chances[r]`, and the log-weights `truth` of the model or its prior. An inference
    puts `assumed`, the sum of `terms`, in their place. The rows come in `orientations` equal groups.
    Sites are a family of arity one.
    """

    name: str
    degrees: Array
    """The probability that a variable is in 0, 1, 2, ... of these factors."""
    chances: Array
    truth: Bank
    assumed: Bank
    terms: Mapping[str, Array]
    orientations: int = 1
    channel: Channel | None = None

    @property
    def arity(self) -> int:
        return len(self.truth.shape)

    @cached_property
    def degree(self) -> float:
        return float(self.degrees @ np.arange(len(self.degrees)))

    @cached_property
    def excess(self) -> Array:
        """The law of the number of other such factors, for a variable that is reached through one."""
        return np.asarray(self.degrees[1:] * np.arange(1, len(self.degrees)) / self.degree)

    @property
    def is_homogeneous(self) -> bool:
        """Whether every variable sees the same factors of the model or its prior."""
        weights = self.truth.log_weights
        return bool(
            (weights == weights[0]).all() and (self.degrees[-1] == 1 or np.ptp(weights.clip(-1e300)) == 0)
        )

    def span(self, observed: bool) -> float:
        """A bound on the gap between two finite log-weights of a factor."""
        seen = self.assumed.span + (self.channel.likelihood.span if self.channel else 0.0)
        return max(self.truth.span, seen * observed)

    def chance_below(self, least: float, observed: bool) -> float:
        """The probability of all the rows, and outcomes if `observed`, that are each rarer than `least`."""
        laws = [self.chances[np.newaxis], *([self.channel.chances] if observed and self.channel else [])]
        return float(sum(np.where(law < least, law, 0.0).sum(axis=1).max() for law in laws))

    def cases(self, observed: bool) -> Cases:
        """The factors of the posterior if `observed`, and else those of the model or its prior."""
        shape, channel, rows = self.truth.shape, self.channel, np.arange(len(self.chances))
        chances = np.broadcast_to(self.chances.reshape(-1, *[1] * self.arity), (len(rows), *shape))
        terms = {
            name: attrs.evolve(self.assumed, log_weights=term).tables for name, term in self.terms.items()
        }
        if channel is None or not observed:
            return Cases(
                self.truth.tables, (self.assumed if observed else self.truth).tables, chances, terms, rows
            )
        outcomes = len(channel.likelihood.log_weights) // self.orientations
        rows, outcome = np.divmod(np.arange(len(rows) * outcomes), outcomes)
        orientation = rows * self.orientations // len(self.chances)
        laws = channel.chances.reshape(self.orientations, -1, channel.chances.shape[1])
        if channel.shared:
            given = laws[orientation, :, outcome]
        else:
            configuration, own = np.divmod(outcome, laws.shape[2])
            given = np.zeros((len(rows), laws.shape[1]))
            given[np.arange(len(rows)), configuration] = laws[orientation, configuration, own]
        rows, outcome, given = (
            each[given.any(axis=1)] for each in (rows, outcome + orientation * outcomes, given)
        )
        terms = {name: term[rows] for name, term in terms.items()}
        terms |= {name: term[outcome].reshape(-1, *shape) for name, term in channel.terms.items()}
        tables = self.assumed.tables[rows] + channel.likelihood.tables[outcome]
        return Cases(self.truth.tables[rows], tables, chances[rows] * given.reshape(-1, *shape), terms, rows)


@attrs.frozen(eq=False, slots=False)
class Ensemble:
    """Families in order of arity, on variables that take these `values`. It is `exact` if no law was approximated."""

    values: Array
    families: tuple[Family, ...]
    exact: bool
    shares: Array | None = None
    """If edges are observed: the mean marginal, at which the non-edges hold the posterior."""

    @property
    def q(self) -> int:
        return len(self.values)

    @property
    def is_homogeneous(self) -> bool:
        return all(family.is_homogeneous for family in self.families)

    def degree_laws(self, own: int | None) -> list[Array]:
        """How many messages of each family reach a variable: any, or one that sends to a factor of family `own`."""
        return [
            family.excess if index == own else family.degrees for index, family in enumerate(self.families)
        ]

    @cached_property
    def branching(self) -> Array:
        """[g, f]: the mean number of messages of family f behind a message to family g."""
        count = len(self.families)
        means = [[law @ np.arange(len(law)) for law in self.degree_laws(own)] for own in range(count)]
        return np.array(means).reshape(count, count)

    @cached_property
    def has_one_state(self) -> bool:
        """Whether its factors are soft and its graph does not branch, so that it has no transition at all.

        A cold chain remembers a start for longer than any run, which would pass for order.
        """
        links = [family for family in self.families if family.arity > 1]
        banks = [bank for family in links for bank in (family.truth, family.assumed)]
        banks += [family.channel.likelihood for family in links if family.channel]
        if self.shares is not None or any(bank.has_zeros for bank in banks):
            return False
        growth = np.linalg.eigvals(self.branching * [family.arity - 1 for family in self.families])
        return bool(np.abs(growth).max(initial=0.0) <= 1 + 1e-9)
