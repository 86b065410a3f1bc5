"""The dense equations on the ensemble: eqs. 17 to 19 and 24 of the spherical paper, and their 1RSB form.

A variable hears A = μ'(m) + h + √ξ'(q0) z, B = ξ'(1) - ξ'(q1) and D = ξ'(q1) - ξ'(q0). With θ(q) = q ξ'(q) - ξ(q),

    Φ = ⟨ln Z⟩ / x + μ(m) - m μ'(m) - [θ(1) - (1 - x) θ(q1) - x θ(q0)] / 2

A *state* is (m, √q0, √(q1 - q0)). The roots keep their signs, so that the update is smooth where they vanish.
"""

from functools import cached_property
from math import erf

import numpy as np
from numpy.polynomial import Polynomial

from factorgraph.arrays import Array
from factorgraph.dense.mixture import Mixture
from factorgraph.dense.sites import Moments, Site, normal_nodes, site_of, solve_sites
from factorgraph.dense.starts import Start
from factorgraph.results import Stability

MARGINAL = 1e-7
"""A mode grows if its factor exceeds one by a few times this."""


class Equations:
    def __init__(self, mixture: Mixture, x: float) -> None:
        self.mixture, self.x, self.site = mixture, x, site_of(mixture.problem.base.domain, x)
        self.slope, self.pull = mixture.xi.deriv(), mixture.mu.deriv()

    def _solve(
        self, along: float, variance: float, b: float, d: float, rows: bool
    ) -> tuple[Site, Moments, Array]:
        """The moments and their chances, by row of the site fields and then by node of the noise."""
        noise, weights = normal_nodes(self.site, max(variance, 0.0) ** 0.5)
        own, chances = (
            (self.mixture.fields.sum(axis=0), self.mixture.chances) if rows else (np.zeros(1), np.ones(1))
        )
        fields = np.empty((3, len(own) * len(noise)))
        fields[0], fields[1], fields[2] = np.add.outer(along + own, noise).ravel(), b, max(d, 0.0)
        chances = np.outer(chances, weights).ravel()
        return *solve_sites(self.site, fields, chances), chances

    def sites(self, state: Array) -> tuple[Site, Moments, Array]:
        m, q0, gap = state[0], state[1] ** 2, state[2] ** 2
        powers, (low, high, top) = self.slope.coef, self.slope(np.array([q0, q0 + gap, 1.0]))
        # ξ'(q1) - ξ'(q0), without the cancellation that would hide a small gap
        d = gap * sum(
            c * (q0 + gap) ** i * q0 ** (p - 1 - i) for p, c in enumerate(powers) if c for i in range(p)
        )
        return self._solve(float(self.pull(m)), low, top - high, d, rows=True)

    def first(self, start: Start) -> Array:
        return _state(*self._solve(*start, 0.0, 0.0, rows=False)[1:])

    def update(self, state: Array) -> Array:
        return np.asarray(_state(*self.sites(state)[1:]) * np.where(state * [0, 1, 1] < 0, -1, 1))


def _state(moments: Moments, chances: Array) -> Array:
    mean = (chances * moments.mean).sum()
    mean = (
        0.0 if abs(mean) < 1e-15 * np.abs(moments.mean).max() or abs(mean) < 1e-30 else mean
    )  # only rounding broke a symmetry
    return np.array([mean, np.sqrt(chances @ moments.mean**2), np.sqrt(chances @ moments.between)])


class Point:
    """A `state` of the `equations`, at a `distance` from their fixed point after some `sweeps`."""

    def __init__(self, equations: Equations, state: Array, distance: float, sweeps: int) -> None:
        state = np.where(np.abs(state) < 1e-13, 0.0, state)
        self.equations, self.state, self.distance, self.sweeps = equations, state, distance, sweeps
        self.mixture, self.x = equations.mixture, equations.x
        self.m, self.q0, self.q1 = float(state[0]), float(state[1] ** 2), float(state[1] ** 2 + state[2] ** 2)
        self.site, self.moments, self.chances = equations.sites(state)
        self._theta = Polynomial.basis(1) * equations.slope - self.mixture.xi

    def _spread(self, function: Polynomial) -> float:
        return float(function(1.0) - (1 - self.x) * function(self.q1) - self.x * function(self.q0))

    @property
    def is_glassy(self) -> bool:
        return self.q1 - self.q0 > 1e-5

    @property
    def free_entropy(self) -> float:
        alignment = self.mixture.mu(self.m) - self.m * self.equations.pull(self.m)
        return float(self.chances @ self.moments.log_z + alignment - self._spread(self._theta) / 2)

    @property
    def complexity(self) -> float:
        links = self.x**2 * (self._theta(self.q1) - self._theta(self.q0)) / 2
        return float(self.chances @ self.moments.complexity + links)

    @property
    def term_means(self) -> dict[str, float]:
        means = {
            name: part.mean * self.m**part.arity + part.variance * self._spread(Polynomial.basis(part.arity))
            for name, part in self.mixture.parts.items()
        }
        by_row = (self.chances * self.moments.mean).reshape(len(self.mixture.chances), -1).sum(axis=1)
        return means | dict(zip(self.mixture.names, (self.mixture.fields @ by_row).tolist(), strict=True))

    @property
    def overlap(self) -> float:
        """Of the best estimator with the signal: the cosine on a sphere, and the mean of sign(A) for spins."""
        if self.site.spherical:
            return self.m / self.q0**0.5 if self.q0 > 1e-18 else 0.0
        variance = 2 * float(self.equations.slope(self.q0))
        return erf(self.equations.pull(self.m) / variance**0.5) if variance > 1e-30 else 0.0

    @cached_property
    def stability(self) -> Stability:
        """The replicon is "spin_glass" inside a pure state, and "between_states" for the average over them."""
        curvature, response = self.mixture.xi.deriv(2), self.moments.within + self.x * self.moments.between
        coherent = "kesten_stigum" if self.mixture.problem.planted else "ferromagnetic"
        growth = {"spin_glass": float(curvature(self.q1) * (self.chances @ self.moments.within_squared))}
        if self.is_glassy:
            growth["between_states"] = float(curvature(self.q0) * (self.chances @ response**2))
        if abs(self.m) < 1e-9:
            growth[coherent] = float(self.mixture.mu.deriv(2)(0.0) * (self.chances @ response))
        return Stability(growth, dict.fromkeys(growth, MARGINAL))

    def better_overlap(self) -> float | None:
        """On a sphere, an overlap at which one more step of breaking would lower Φ, if there is one.

        Φ is convex in the law of the overlap, so this is a complete test. Moving weight to q gains
        ∫_0^q [ξ'(s) + H² - ∫_0^s dt / χ(t)²] ds, with χ(t) = ∫_t^1 x(u) du, which must be largest at q0 and q1.
        """
        if not self.site.spherical:
            return None
        x, q0, q1, q = self.x, self.q0, self.q1, np.linspace(0, 1, 2000, endpoint=False)
        q, top = np.append(q, q1), 1 - q1
        bottom = top + x * (q1 - q0)
        field = self.mixture.chances @ (self.equations.pull(self.m) + self.mixture.fields.sum(axis=0)) ** 2
        inner, outer = q.clip(q0, q1), np.maximum(q, q1)
        middle = bottom - x * (inner - q0)
        twice = np.minimum(q, q0) * (q - np.minimum(q, q0) / 2) / bottom**2
        twice += (np.log(bottom / middle) / x - (inner - q0) / bottom) / x + (outer - q1) * (q1 - q0) / (
            top * bottom
        )
        twice += np.log(top / (1 - outer)) - (outer - q1) / top
        gain = self.mixture.xi(q) + field * q - twice
        return (
            float(q[gain.argmax()])
            if gain.max() > gain[-1] + 1e-8 * (1 + abs(self.mixture.xi(1.0)))
            else None
        )
