"""One variable in a Gaussian field, replicated x times: the part of the dense equations that knows the domain.

Its factors send exp(A Σ_α s_α + B Σ_α s_α² / 2 + D (Σ_α s_α)² / 2): eq. 57 of the spherical paper, with
B = λ - D⁽¹⁾ and D = D⁽⁰⁾. The answer is the mean h and the variances Δ⁽⁰⁾ between and Δ⁽¹⁾ within pure states
(eq. 61). With D = 0 that is eq. 13, at any x.
"""

from math import exp, log, log1p, sqrt, tanh
from typing import Any, NamedTuple

import numpy as np

from factorgraph.arrays import Array
from factorgraph.domains import SPINS, Domain, Sphere
from factorgraph.errors import SolverError, UnsupportedError
from factorgraph.kernels.jit import inline, kernel
from factorgraph.kernels.lanes import WIDTH, lane_sum, ramp, where

TAIL = 7.5
"""Gaussian averages reach this many standard deviations."""

STRONGEST = 0.15
"""The most that a typical factor may add to the variance of a field. The neglected terms are of this order."""


def require_weak(name: str, typical: float) -> None:
    if typical > STRONGEST:
        raise SolverError(
            f"{name!r} is too sparse for the Gaussian ansatz: a typical factor has (βJ)² = {typical:.2g}, and the "
            f"expansion needs less than {STRONGEST}. Raise the degree, or for spins use fg.RS()"
        )


class Site(NamedTuple):
    """The `multiplier` λ of a sphere is its spherical constraint."""

    spherical: bool
    x: float
    multiplier: float = 0.0


class Moments(NamedTuple):
    """Arrays over variables."""

    mean: Array
    between: Array
    within: Array
    within_squared: Array  # ⟨(Δ⁽¹⁾)²⟩ over the states
    log_z: Array  # ln ⟨z^x⟩ / x, where a sphere has measure one
    complexity: Array  # -x² ∂ log_z / ∂x


def site_of(domain: Domain, x: float) -> Site:
    if domain not in (SPINS, Sphere()):
        raise UnsupportedError(
            f"fg.GaussianDense() needs fg.Sphere() or spins, not {domain}: use fg.RS() on a graph"
        )
    return Site(isinstance(domain, Sphere), float(x))


@inline
def _on_sphere(site: Site, a: float, b: float, d: float) -> tuple[float, float, float]:
    inner = site.multiplier - b
    outer = inner - site.x * d
    scale = 1 / (inner * outer)
    return a * inner * scale, d * scale, outer * scale


@inline
def _log_cosh_and_tanh(field: Any) -> Any:
    small = exp(-2 * abs(field))
    return abs(field) + log1p(small), where(field < 0, small - 1, 1 - small) / (1 + small)


@inline
def _on_spin(x: float, a: float, d: float) -> tuple[float, float, float, float, float, float]:
    """The trapezoidal rule for ∫ Dz (2 cosh H)^x, with H = A + √D z, and the moments of tanh H under it."""
    base, centre = _log_cosh_and_tanh(a)[0], tanh(a)
    if d <= 1e-12:
        return centre, max(d, 0.0) * (1 - centre**2) ** 2, 1 - centre**2, (1 - centre**2) ** 2, base, 0.0
    width, shift = sqrt(d), x * x * d / 2
    reach = TAIL + x * width
    blocks = int(2 * reach / min(0.6, 0.3 / width) / WIDTH) + 1
    step = 2 * reach / (blocks * WIDTH)
    weights = firsts = seconds = squares = logs = 0 * ramp(0.0)
    for block in range(blocks):
        z = step * ramp(block * WIDTH + 0.5) - reach
        gain, mean = _log_cosh_and_tanh(a + width * z)
        weight, within = exp(x * (gain - base) - z * z / 2 - shift), 1 - mean * mean
        weights, logs, squares = (
            weights + weight,
            logs + weight * (gain - base),
            squares + weight * within * within,
        )
        firsts, seconds = (
            firsts + weight * (mean - centre),
            seconds + weight * (mean - centre) * (mean - centre),
        )
    total = lane_sum(weights)
    first, log_z = lane_sum(firsts) / total, log(total * step / sqrt(2 * np.pi)) + shift
    average, between = centre + first, max(lane_sum(seconds) / total - first**2, 0.0)
    complexity = log_z - x * lane_sum(logs) / total
    return average, between, 1 - average**2 - between, lane_sum(squares) / total, base + log_z / x, complexity


@inline
def respond(site: Site, count: int, a: Array, b: Array, d: Array) -> None:
    """Replace the first `count` fields A, B, D by the moments h, ⟨s²⟩ and h² + Δ⁽⁰⁾."""
    for each in range(count if site.spherical else 0):
        mean, between, within = _on_sphere(site, a[each], b[each], d[each])
        a[each], b[each], d[each] = mean, mean**2 + between + within, mean**2 + between
    for each in range(0 if site.spherical else count):
        mean, between = _on_spin(site.x, a[each], d[each])[:2]
        a[each], b[each], d[each] = mean, 1.0, mean**2 + between


@kernel
def _measure(site: Site, fields: Array, moments: Array) -> None:
    """From `fields` (3, n) to `moments` (6, n)."""
    x = site.x
    for each in range(fields.shape[1]):
        a, b, d = fields[0, each], fields[1, each], fields[2, each]
        if site.spherical:
            mean, between, within = _on_sphere(site, a, b, d)
            gain, squared = log1p(x * between / within), within**2
            log_z = (log(within) + gain / x + a * mean + site.multiplier - 1) / 2
            complexity = (gain - x * between / within - x * x * d * mean**2) / 2
        else:
            mean, between, within, squared, log_z, complexity = _on_spin(x, a, d)
            log_z += b / 2
        for row, value in enumerate((mean, between, within, squared, log_z, complexity)):
            moments[row, each] = value


@kernel
def _multiplier(x: float, fields: Array, chances: Array) -> float:
    """The λ at which ⟨s²⟩ averages to one: Newton's steps on its distance from the highest pole."""
    pole, gap = -np.inf, 0.5
    for each in range(len(chances)):
        pole = max(pole, fields[1, each] + x * fields[2, each])
    for _ in range(200):
        excess = slope = 0.0
        for each in range(len(chances)):
            a, b, d = fields[0, each], fields[1, each], fields[2, each]
            distance = gap + (pole - (b + x * d))
            outer, inner = 1 / distance, 1 / (distance + x * d)
            square, between = (a * outer) ** 2, d * inner * outer
            excess += chances[each] * (square + between + inner)
            slope += chances[each] * (2 * square * outer + between * (inner + outer) + inner**2)
        step = (excess - 1) / slope * sqrt(excess)
        gap = max(gap + step, gap / 4)
        if abs(step) < 1e-12 * gap:
            break
    return pole + gap


def solve_sites(site: Site, fields: Array, chances: Array | None = None) -> tuple[Site, Moments]:
    """The moments in `fields` (3, n), which have these `chances` or equal ones, under the constraint if any."""
    fields, n = np.ascontiguousarray(fields), fields.shape[1]
    if site.spherical:
        site = site._replace(
            multiplier=_multiplier(site.x, fields, np.full(n, 1 / n) if chances is None else chances)
        )
    _measure(site, fields, moments := np.empty((6, n)))
    return site, Moments(*moments)


def normal_nodes(site: Site, width: float) -> tuple[Array, Array]:
    """Points and weights for a field of this standard deviation. A sphere sees only its variance."""
    if site.spherical or not width:
        return np.array([-width, width]), np.full(2, 0.5)
    step = min(0.6, 0.3 / width)
    points = step * np.arange(-int(TAIL / step) - 1, int(TAIL / step) + 2)
    weights = np.exp(-(points**2) / 2)
    return width * points, weights / weights.sum()
