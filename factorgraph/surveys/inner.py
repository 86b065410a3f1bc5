"""Surveys of any finite variable as inner populations: arrays (surveys, members, q) of log-weights.

Members are in a random order, so that those in the same place of different surveys are independent.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from factorgraph.arrays import Array, log, resample, row_wise
from factorgraph.errors import SolverError
from factorgraph.surveys.form import Form, Marginals, Node
from factorgraph.symmetry import Symmetry

FAINTEST = -600.0
"""No product of non-zero weights falls below the exponential of this."""


class _Factors(NamedTuple):
    weights: Array  # (cases, q, the others' configurations), each case's largest being 1
    scales: Array  # (cases,) logarithms
    terms: dict[str, Array]  # `weights` times each term


def _over_states(operation: np.ufunc, array: Array) -> Array:
    return row_wise(operation, array.reshape(-1, array.shape[-1])).reshape(*array.shape[:-1], 1)


def _linear(cavities: Array, floor: float = FAINTEST) -> tuple[Array, Array]:
    """Weights whose largest is one, and the logarithm that was taken out."""
    top = _over_states(np.maximum, cavities).clip(-1e300)
    relative = cavities - top
    return np.exp(np.maximum(relative, floor, out=relative, where=relative > -np.inf)), top[..., 0]


class InnerForm(Form):
    def __init__(self, x: float, q: int, size: int, rng: np.random.Generator) -> None:
        self.x, self.q, self.size, self.rng = x, q, size, rng
        self.shape, self.footprint, self.noise = (size, q), size * q, size**-0.5
        self.bias = 0.5 / size

    def using(self, rng: np.random.Generator) -> Self:
        return type(self)(self.x, self.q, self.size, rng)

    def factors(self, tables: Array, terms: Mapping[str, Array]) -> _Factors:
        tables = tables.reshape(len(tables), self.q, -1)
        scales = tables.max(axis=(1, 2)).clip(-1e300)
        weights = np.exp(tables - scales[:, np.newaxis, np.newaxis])
        sizes = {name: np.nan_to_num(term.reshape(tables.shape), neginf=0.0) for name, term in terms.items()}
        return _Factors(weights, scales, {name: weights * size for name, size in sizes.items()})

    def mixtures(self, log_weights: Array, chances: Array) -> Array:
        return self._drawn(log_weights, chances)

    def _drawn(self, members: Array, weights: Array) -> Array:
        chosen = self.rng.permuted(resample(weights, self.size, self.rng), axis=1)
        return np.asarray(
            members.reshape(-1, self.q).take(
                chosen + members.shape[1] * np.arange(len(members))[:, np.newaxis], axis=0
            )
        )

    def multiply(self, messages: Array, inputs: Array, extra: Array | None = None) -> Array:
        cavities = np.zeros((len(inputs), *self.shape)) if extra is None else extra.copy()
        for sources in inputs.T:
            present = sources >= 0
            cavities[slice(None) if present.all() else present] += messages[sources[present]]
        return cavities

    def _heard(self, cavities: Sequence[Array], count: int) -> tuple[Array, Array]:
        """The weight (n, members, configurations) of the other variables, and the logarithm of its scale."""
        heard, logs = np.ones((count, self.size, 1)), np.zeros((count, self.size))
        for axis, cavity in enumerate(cavities):
            weights, top = _linear(cavity, FAINTEST / (len(cavities) + 1))
            heard = (
                np.einsum("nmc,nms->nmcs", heard, weights).reshape(count, self.size, -1) if axis else weights
            )
            logs += top
        return heard, logs

    def _reweighted(self, logs: Array) -> tuple[Array, Node]:
        """The probability of each member, from its ln z. The node is corrected for its bias of order 1 / size."""
        top = logs.max(axis=1, keepdims=True)
        if not (top > -1e299).all():
            raise SolverError(
                f"all {self.size} members of a survey break a constraint: raise OneRSB's `inner`, if any state exists"
            )
        exponents = self.x * (logs - top).clip(-1e200)
        chances = np.exp(exponents)
        total = chances.sum(axis=1)
        chances /= total[:, np.newaxis]
        log_mean = np.log(total / self.size)
        mean = np.einsum("nm,nm->n", chances, exponents)
        bias = (np.einsum("nm,nm->n", chances, chances) - 1 / self.size) / 2
        lag = np.einsum("nm,nm,nm->n", chances, chances, exponents - mean[:, np.newaxis])
        return chances, Node(log_mean + bias + self.x * top[:, 0], mean + lag - log_mean - bias)

    def send(self, factors: _Factors, cases: Array, cavities: Sequence[Array]) -> Array:
        heard, logs = self._heard(cavities, len(cases))
        sent = heard @ factors.weights[cases].swapaxes(1, 2)
        totals = _over_states(np.add, sent)
        sent /= totals.clip(1e-300)
        return log(self._drawn(sent, self._reweighted(logs + log(totals[..., 0]))[0]))

    def at_variables(self, cavities: Array) -> Marginals:
        beliefs, logs = _linear(cavities)
        totals = _over_states(np.add, beliefs)
        beliefs /= totals.clip(1e-300)
        chances, node = self._reweighted(logs + log(totals[..., 0]))
        return Marginals(
            node,
            (chances[:, np.newaxis] @ beliefs)[:, 0],
            np.einsum("nm,nms,nms->n", chances, beliefs, beliefs),
        )

    def at_factors(
        self, factors: _Factors, cases: Array, cavities: Sequence[Array]
    ) -> tuple[Node, dict[str, Array]]:
        (heard, logs), (own, top) = (
            self._heard(cavities[1:], len(cases)),
            _linear(cavities[0], FAINTEST / len(cavities)),
        )

        def total(weights: Array) -> Array:
            return np.asarray(np.einsum("nms,nms->nm", heard @ weights[cases].swapaxes(1, 2), own))

        z = total(factors.weights)
        chances, node = self._reweighted(logs + top + log(z))
        terms = {
            name: np.einsum("nm,nm->n", chances, total(term) / z.clip(1e-300))
            for name, term in factors.terms.items()
        }
        return node._replace(log_z=node.log_z + self.x * factors.scales[cases]), terms

    def symmetrised(self, messages: Array, symmetry: Symmetry) -> Array:
        relabellings = symmetry.random_elements(4 * self.size, self.rng)
        places = (self.rng.integers(4 * self.size, size=(len(messages), 1)) + np.arange(self.size)) % (
            4 * self.size
        )
        return np.take_along_axis(messages, relabellings[places], axis=2)

    def blend(self, new: Array, old: Array, damping: float) -> Array:
        return np.where((self.rng.random(self.size) < damping)[:, np.newaxis], old, new)

    def moments(self, messages: Array) -> Array:
        laws = np.exp(messages)
        return np.column_stack([laws.mean(axis=1), np.einsum("nms,nms->n", laws, laws) / self.size])
