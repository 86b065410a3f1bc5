"""Surveys of a binary variable as weights on evenly spaced fields, free of sampling noise.

As in `cavity.density`, the weight of a bias u is stored divided by (2 cosh u)^x.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from factorgraph.arrays import Array
from factorgraph.cavity.grids import Grid, as_pairs, beliefs_of, log_cosh, through
from factorgraph.kernels.jit import kernel, window
from factorgraph.kernels.lanes import WIDTH, lanes_at, spread
from factorgraph.limits import require_memory
from factorgraph.surveys.form import Form, Marginals, Node
from factorgraph.symmetry import Symmetry

SPACING, ORDER, TURNS = 0.2, 8, 8
WIDEST_BIAS, WIDEST_FIELD = 12.0, 250.0


def reach_of(tables: Sequence[Array], degree: int) -> float | None:
    """The largest bias that these factors send, or None if a grid does not suit them."""
    if any(each.ndim > 3 or each.min() == -np.inf for each in tables):
        return None
    reach = max((float(np.abs(each[:, 1] - each[:, 0]).max()) / 2 for each in tables), default=0.0)
    return reach if reach <= WIDEST_BIAS and (reach + 1) * degree <= WIDEST_FIELD else None


@kernel
def convolve(messages: Array, inputs: Array, extra: Array, cavities: Array, work: Array) -> None:
    """Add independent biases, from the laws `messages[inputs]` and `extra` (n, biases or 1).

    Their sums' laws fill `cavities` (n, fields). Each law has its zero in the middle.
    """
    width = messages.shape[1]
    for row in range(len(inputs)):
        old, new, used = work[0], work[1], extra.shape[1]  # each has zeros before `width`
        for point in range(used):
            old[width + point] = extra[row, point]
        for source in inputs[row]:
            if source >= 0 and used == 1:
                scale, used = old[width], width
                for point in range(width):
                    window(old, width, width)[point] = scale * messages[source, point]
            elif source >= 0:
                for start in range(width + used, 2 * width + used, WIDTH):
                    lanes_at(old, start)[0] = 0.0
                message, used = messages[source], used + width - 1
                for start in range(width, width + used, WIDTH):
                    total = message[0] * lanes_at(old, start)[0]
                    for shift in range(1, width):
                        total += message[shift] * lanes_at(old, start - shift)[0]
                    lanes_at(new, start)[0] = total
                old, new = new, old
        own, filled = cavities[row], window(old, width, used)
        for point in range(len(own)):
            own[point] = 0.0
        centred = window(own, (len(own) - used) // 2, used)
        for point in range(used):
            centred[point] = filled[point]


def _add_shares(_: Any, target: Any, start: Any, shares: Any, first: Any, mass: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), ORDER)
        place, source = (
            builder.bitcast(
                builder.gep(
                    context.make_array(signature.args[at])(context, builder, values[at]).data,
                    [values[at + 1]],
                ),
                vector.as_pointer(),
            )
            for at in (0, 2)
        )
        added = builder.fmul(
            builder.load(source, align=8), spread(builder, values[4], ORDER), flags=["contract"]
        )
        builder.store(builder.fadd(builder.load(place, align=8), added, flags=["contract"]), place, align=8)

    return types.void(target, types.int64, shares, types.int64, types.float64), generate


add_shares = intrinsic(_add_shares)
"""`add_shares(target, start, shares, first, mass)` adds `mass` times ORDER `shares`, from `first` on, as one vector."""


@kernel
def deposit(points: Array, shares: Array, weights: Array, cases: Array, cavities: Array, sent: Array) -> None:
    """Add cavities[row, h] weights[case, h] shares[case, h] to `sent[row]`, from `points[case, h]` on.

    Some rows take turns, because an addition to one must wait for the last.
    """
    fields, width = points.shape[1], sent.shape[1]
    for first in range(0, len(cases), TURNS):
        for field in range(fields):
            for row in range(first, min(first + TURNS, len(cases))):
                at = np.uint64(cases[np.uint64(row)]), np.uint64(field)
                mass = cavities[np.uint64(row), at[1]] * weights[at]
                add_shares(
                    sent, row * width + points[at], shares, (np.int64(at[0]) * fields + field) * ORDER, mass
                )


def _log_mass(cavities: Array) -> Array:
    """Divergences are taken from the stored weights, normalised. Other choices have the same sum, and more noise."""
    return np.asarray(np.log(np.einsum("nh->n", cavities)))


class _Factors(NamedTuple):
    """Arrays (cases, fields, ...). A factor sends m(s) = N e^{±u}."""

    points: Array  # the first of those that share each field's bias
    shares: Array
    tilts: Array  # (N / the case's scale)^x
    logs: Array  # ln (N / the case's scale)
    scales: Array  # (cases,) logarithms
    terms: dict[str, Array]  # (cases, fields, s) each term's mean, given the state s on the first axis


class QuadratureForm(Form):
    def __init__(self, x: float, reach: float, degree: int) -> None:
        self.x, self.grid = x, Grid(SPACING, ORDER, [reach], [1])
        self.biases, span = self.grid.biases(0), self.grid.halves[0] * max(degree, 2)
        self.fields = SPACING * np.arange(-span, span + 1)
        self.shape, self.footprint = (len(self.biases),), len(self.fields)
        self._at_messages = self._averaged(self.biases)
        self._at_variables = self._averaged(self.fields)
        on_edges = self._averaged(np.add.outer(self.fields, self.biases))
        self._at_edges = on_edges[..., :4].swapaxes(1, 2).reshape(self.footprint, -1)

    def _averaged(self, fields: Array) -> Array:
        """z^x times 1, ln z, each state's probability, and their sum of squares, along a new last axis."""
        logs, (down, up) = log_cosh(fields), beliefs_of(fields)
        return np.asarray(
            np.stack([np.ones_like(logs), logs, down, up, down**2 + up**2], axis=-1)
            * np.exp(self.x * logs)[..., np.newaxis]
        )

    def factors(self, tables: Array, terms: Mapping[str, Array]) -> _Factors:
        fields = self.fields if tables.ndim == 3 else np.zeros(1)
        require_memory(
            40.0 * ORDER * len(tables) * len(fields),
            f"surveys on {len(tables):,} tables",
        )
        messages, up = through(as_pairs(tables, -np.inf), fields)
        points, shares = self.grid.stencil(0, (messages[:, 1] - messages[:, 0]) / 2)
        logs = messages.mean(axis=1)
        scales = logs.min(axis=1)
        logs -= scales[:, np.newaxis]
        pairs = {name: as_pairs(term, 0.0) for name, term in terms.items()}
        means = {
            name: (term[:, :, :1] * (1 - up) + term[:, :, 1:] * up).swapaxes(1, 2)
            for name, term in pairs.items()
        }
        return _Factors(points[..., 0].copy(), shares.copy(), np.exp(self.x * logs), logs, scales, means)

    def mixtures(self, log_weights: Array, chances: Array) -> Array:
        reach = self.fields[-1] - SPACING * (ORDER // 2 + 0.5)
        fields = (np.diff(log_weights.clip(-1e9))[..., 0] / 2).clip(-reach, reach)
        points, shares = Grid(SPACING, ORDER, [reach], [1]).stencil(0, fields)
        masses = shares * (chances * np.exp(-self.x * log_cosh(fields)))[..., np.newaxis]
        places = points + self.footprint * np.arange(len(fields)).reshape(-1, 1, 1)
        return np.bincount(places.ravel(), masses.ravel(), len(fields) * self.footprint).reshape(
            -1, self.footprint
        )

    def multiply(self, messages: Array, inputs: Array, extra: Array | None = None) -> Array:
        cavities, first = (
            np.empty((len(inputs), self.footprint)),
            np.ones((len(inputs), 1)) if extra is None else extra,
        )
        convolve(
            messages,
            np.ascontiguousarray(inputs, np.int64),
            first,
            cavities,
            np.zeros((2, self.footprint + 2 * len(self.biases) + 2 * WIDTH)),
        )
        return cavities

    def _sent(self, factors: _Factors, cases: Array, cavities: Sequence[Array], weights: Any = 1.0) -> Array:
        sent, heard = (
            np.zeros((len(cases), len(self.biases))),
            cavities[0] if cavities else np.ones((len(cases), 1)),
        )
        weights, cases = factors.tilts * weights, np.ascontiguousarray(cases, np.int64)
        deposit(factors.points, factors.shares, weights, cases, heard, sent)
        return sent

    def send(self, factors: _Factors, cases: Array, cavities: Sequence[Array]) -> Array:
        sent = self._sent(factors, cases, cavities)
        return np.asarray(sent / np.einsum("nu,u->n", sent, self._at_messages[:, 0])[:, np.newaxis])

    def at_variables(self, cavities: Array) -> Marginals:
        sums = cavities @ self._at_variables
        log_z, means = np.log(sums[:, 0]), sums / sums[:, :1]
        return Marginals(
            Node(log_z, self.x * means[:, 1] - log_z + _log_mass(cavities)), means[:, 2:4], means[:, 4]
        )

    def at_factors(
        self, factors: _Factors, cases: Array, cavities: Sequence[Array]
    ) -> tuple[Node, dict[str, Array]]:
        pulled = (cavities[0] @ self._at_edges).reshape(len(cases), 4, -1)
        plain = self._sent(factors, cases, cavities[1:])

        def total(weights: Any, function: int) -> Array:
            sent = plain if weights is None else self._sent(factors, cases, cavities[1:], weights)
            return np.asarray(np.einsum("nu,nu->n", sent, pulled[:, function]))

        z = total(None, 0)
        divergence = self.x * (total(None, 1) + total(factors.logs, 0)) / z - np.log(z)
        divergence += sum(map(_log_mass, cavities))
        terms = {
            name: (total(term[..., 0], 2) + total(term[..., 1], 3)) / z
            for name, term in factors.terms.items()
        }
        return Node(np.log(z) + self.x * factors.scales[cases], divergence), terms

    def symmetrised(self, messages: Array, symmetry: Symmetry) -> Array:
        return messages if symmetry.is_trivial else np.asarray((messages + messages[:, ::-1]) / 2)

    def blend(self, new: Array, old: Array, damping: float) -> Array:
        return np.asarray(new + damping * (old - new))

    def moments(self, messages: Array) -> Array:
        sums = messages @ self._at_messages
        return np.asarray(sums[:, 3:] / sums[:, :1])
