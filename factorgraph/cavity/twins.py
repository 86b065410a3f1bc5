"""The stability of a population, from two copies that differ slightly and make the same draws."""

import numpy as np

from factorgraph.arrays import Array
from factorgraph.cavity.layered import LayeredPopulation
from factorgraph.estimates import mean_of
from factorgraph.kernels.random import new_key
from factorgraph.results import Stability
from factorgraph.rings import from_ring, to_ring

SIZE, NUDGE, SWEEPS = 2**14, 1e-6, 16


class _Twins:
    """A difference is the change of the top layer's log-weights (families, columns, q, members), in nudges."""

    def __init__(self, population: LayeredPopulation) -> None:
        seed, self.population = new_key(population.rng), population
        self.base, self.moved = population.members.twin(SIZE, seed), population.members.twin(SIZE, seed)
        self.top = np.s_[:, self.base.rows(population.tower.layers)]
        self.shape = len(self.base.array), -1, self.base.q, self.base.size
        self.base.first = self.moved.first = min(self.base.first, population.layers[-1].start)
        self.base.tower = self.moved.tower = population.tower.without_top_point()

    def laws(self) -> Array:
        return self.population.plain(self.base.array[self.top]).reshape(self.shape) / self.base.q

    def step(self, difference: Array, share: float) -> Array:
        ring, logs = self.base.ring, from_ring(self.base.ring, self.base.array[self.top])
        self.moved.array[self.top] = to_ring(ring, logs + NUDGE * difference.reshape(logs.shape))
        self.base.renew(share)
        self.moved.renew(share)
        old, new = (from_ring(ring, twin.array[self.top]).clip(-1e5) for twin in (self.base, self.moved))
        return np.asarray((new - old).reshape(self.shape) / NUDGE)

    def variance(self, difference: Array) -> float:
        """In Fisher's metric. A rescaling of the messages has none."""
        laws = self.laws()
        centred = difference - (laws * difference).sum(axis=2, keepdims=True)
        return float(np.einsum("fcsn,fcsn,fcsn->", laws, centred, centred)) / self.base.size


def population_stability(population: LayeredPopulation, share: float) -> Stability:
    """The spin-glass mode, and the stronger of the two modes that move all messages alike."""
    growth, errors = {}, {}
    if len(population.members.array):
        if population.members.ensemble.shares is None:
            name, growth_of_mean, errors[name] = _coherent(_Twins(population))
            growth[name] = growth_of_mean
        growth["spin_glass"], errors["spin_glass"] = _spin_glass(_Twins(population), share)
    return Stability(growth, errors)


def _spin_glass(twins: _Twins, share: float) -> tuple[float, float]:
    """With random signs, a step that renews a share a of the members multiplies the variance by 1 - a + aλ."""
    rng, ratios = twins.population.rng, []
    difference = rng.standard_normal(twins.laws().shape)
    variance = twins.variance(difference)
    for _ in range(round(SWEEPS / share)):
        if not variance > 1e-12:
            return 0.0, 0.0
        signs = rng.integers(2, size=(len(difference), 1, 1, twins.base.size)) * 2.0 - 1
        difference = twins.step(difference * (signs / np.sqrt(variance)), share)
        variance = twins.variance(difference)
        ratios.append(1 + (variance - 1) / share)
    growth = mean_of(np.array(ratios[len(ratios) // 3 :]))
    return growth.value, growth.error


def _coherent(twins: _Twins) -> tuple[str, float, float]:
    """Power iteration on a common shift, while its mean stands above the noise and the messages stay put.

    The first shift depends on the planted value too, so that it holds a part of every such mode.
    """
    laws, states = twins.laws(), np.arange(twins.base.q)
    start, planted = laws.mean(axis=3), np.arange(laws.shape[1])[:, np.newaxis] % len(states) == states
    shift = states / len(states) + planted * (laws.shape[1] > 1)
    before = np.broadcast_to(shift - shift.mean(axis=1, keepdims=True), start.shape)
    difference, growth, error = np.broadcast_to(before[..., np.newaxis], laws.shape), 0.0, 0.0
    for _ in range(12):
        difference = twins.step(difference, 1.0)
        difference -= difference.mean(axis=2, keepdims=True)
        after, size = difference.mean(axis=3), float(np.linalg.norm(before))
        noise = float(np.sqrt(difference.var(axis=3).sum() / twins.base.size))
        latest = float(np.vdot(after, before)) / size**2
        growth, error = latest, np.hypot(noise / size, (latest - growth) / 2 if error else 1e-9)
        if (
            np.linalg.norm(after) < 20 * noise + 1e-6
            or np.abs(twins.laws().mean(axis=3) - start).max() > 0.03
        ):
            break
        scale = float(np.linalg.norm(after))
        difference, before = difference / scale, after / scale
    return "ferromagnetic" if growth >= 0 else "modulation", abs(growth), float(error)
