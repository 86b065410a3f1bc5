"""Solutions in which every message of a family is the same, and their exact stability."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from factorgraph.arrays import Array, log_sum_exp
from factorgraph.cavity.families import Ensemble
from factorgraph.cavity.krylov import eigenvalues, settle
from factorgraph.results import Stability

LARGEST_TABLES = 2**22
ZERO = -1e4
"""Stands for the logarithm of zero, so that messages can be averaged."""


class Point(NamedTuple):
    """Log-weights (families, q): the message from each family's factors, and the one to them."""

    incoming: Array
    cavities: Array


def _relative(log_weights: Array) -> Array:
    log_weights = np.maximum(log_weights, 2 * ZERO)
    return np.asarray(np.maximum(log_weights - log_weights.max(axis=-1, keepdims=True), ZERO))


def _weighed(tables: Array, cavity: Array) -> Array:
    """ln ψ(s, others) Π_j ν(s_j), of shape (cases, q, configurations of the others)."""
    others = np.zeros(1)
    for _ in range(tables.ndim - 2):
        others = np.add.outer(others, cavity).ravel()
    return np.asarray(np.maximum(tables.reshape(len(tables), len(cavity), -1), 2 * ZERO) + others)


def conditional(tables: Array, cavity: Array) -> Array:
    """P(the other variables of a factor | the first), in the shape of `tables`."""
    weights = _weighed(tables, cavity)
    return np.asarray(np.exp(weights - log_sum_exp(weights)[..., np.newaxis]).reshape(tables.shape))


def find_point(ensemble: Ensemble, observed: bool, start: Array, move: bool = True) -> Point | None:
    """The fixed point that the cavity message `start` (families, q) flows to, or None if disorder spreads it.

    It is that of the posterior if `observed`. Unless it may `move`, the start must be the fixed point itself.
    """
    families, q = ensemble.families, ensemble.q
    if any(
        len(family.chances) * prod(map(float, family.truth.shape)) > LARGEST_TABLES for family in families
    ):
        return None
    tables = [family.cases(observed).tables for family in families]

    def sent(cavities: Array) -> list[Array]:
        return [_relative(log_sum_exp(_weighed(*each))) for each in zip(tables, cavities, strict=True)]

    def agreed(cavities: Array) -> Array | None:
        messages = sent(cavities)
        if any(np.ptp(each, axis=0).max() > 1e-9 for each in messages):
            return None
        return np.array([each[0] for each in messages]).reshape(-1, q)

    def update(incoming: Array) -> Array:
        messages = sent(_relative(ensemble.branching @ incoming.reshape(-1, q)))
        means = np.array([each.mean(axis=0) for each in messages])
        return np.asarray(means - means.mean(axis=1, keepdims=True)).ravel()

    incoming = agreed(start)
    if incoming is not None and move and families:
        centred = incoming - incoming.mean(axis=1, keepdims=True)
        incoming = _relative(settle(update, centred.ravel(), 1e-13, 3000).point.reshape(-1, q))
    if incoming is None:
        return None
    cavities = _relative(ensemble.branching @ incoming)
    again, irregular = agreed(cavities), [family.degrees[-1] < 1 for family in families]
    if again is None or np.abs(np.append(again - incoming, incoming[irregular])).max(initial=0) > 1e-9:
        return None
    if not move and not np.allclose(cavities, _relative(start), rtol=0, atol=1e-9):
        return None
    return Point(np.where(np.abs(incoming) < 1e-13, 0.0, incoming), cavities)


def coherent_modes(values: Array) -> dict[str, float]:
    """Names the eigenvalues of a perturbation that all messages share: does it keep its sign at each step?"""
    turning = values[(values.real < 0) | (np.abs(values.imag) > 1e-6)]
    return {"ferromagnetic": float(values.real.max()), "modulation": float(np.abs(turning).max(initial=0.0))}


def point_stability(ensemble: Ensemble, points: Sequence[Point]) -> Stability:
    """Of the last point: a model's own, or a posterior above its prior's.

    A small change δ ln ν(t) of the message from variable j changes that to i by Σ_t P(s_j = t | s_i) δ ln ν(t).
    Its mean and its covariance are followed down the tree, given the planted value at each variable.
    """
    q, planted = ensemble.q, len(points) > 1
    signals, steps = q if planted else 1, []
    for index, family in enumerate(ensemble.families):
        cases = family.cases(planted)
        laws = conditional(cases.tables, points[-1].cavities[index])
        signal = cases.chances * conditional(cases.truth, points[0].cavities[index])
        for axis in range(2, family.arity + 1):
            transfer, passage = (np.einsum(each, range(each.ndim), [0, 1, axis]) for each in (laws, signal))
            transfer = transfer - transfer.mean(axis=1, keepdims=True)
            steps.append((index, transfer, passage if planted else family.chances.reshape(-1, 1, 1)))

    def growth(power: int, sector: Array) -> Array:
        """The eigenvalues for moments of this power, whose dependence on the signal is projected by `sector`."""
        shape = (len(ensemble.families), signals, *[q] * power)

        def step(flat: Array) -> Array:
            behind, moments = np.tensordot(ensemble.branching, flat.reshape(shape), 1), np.zeros(shape)
            for index, transfer, passage in steps:
                arriving = np.tensordot(sector @ passage, behind[index], 1).reshape(
                    len(transfer), signals, q, -1
                )
                moved = transfer[:, np.newaxis] @ arriving
                moved = moved @ transfer[:, np.newaxis].swapaxes(-1, -2) if power == 2 else moved[..., 0]
                moments[index] += moved.sum(axis=0)
            return moments.ravel()

        return eigenvalues(step, step(np.random.default_rng(0).normal(size=prod(shape))), 40)

    blind = np.full((signals, signals), 1 / signals)
    modes = {"kesten_stigum": float(growth(1, np.eye(q) - blind).real.max())} if planted else {}
    modes |= coherent_modes(growth(1, blind)) if ensemble.shares is None else {}
    return Stability(modes | {"spin_glass": float(np.abs(growth(2, np.eye(signals))).max())})
