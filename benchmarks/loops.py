"""Loops written for one model each: no generality, no guard against overflow, one thread, float64."""

import numba
import numpy as np


def cubic_wiring(edges, couplings):
    """For slot 3i + k of a 3-regular graph: the slot at the other end of its edge, and exp(2K)."""
    half_edges = edges.ravel().argsort(kind="stable")
    return half_edges.argsort()[half_edges ^ 1].astype(np.uint32), np.exp(2 * couplings)[half_edges // 2]


@numba.njit(error_model="numpy")
def cubic_ising_sweeps(incoming, targets, odds, sweeps):
    """Belief propagation in place, on the likelihood ratios that arrive at each spin. It checks no convergence."""
    for _ in range(sweeps):
        for first in range(0, len(incoming), 3):
            belief = incoming[first] * incoming[first + 1] * incoming[first + 2]
            for slot in range(first, first + 3):
                own, weight = incoming[slot], odds[slot]
                incoming[targets[slot]] = (own + weight * belief) / (belief + weight * own)


def planted_population_numpy(fields, kappa, beta, sweeps, rng):
    """The cavity fields of the planted spin glass at degree 3, given s = +1, above a paramagnetic prior."""
    shape = 2, len(fields)
    for _ in range(sweeps):
        spins = np.where(rng.random(shape) < (1 + np.tanh(kappa)) / 2, 1, -1)
        signs = np.where(rng.random(shape) < (1 + np.tanh(beta)) / 2, spins, -spins)
        heard = spins * fields[rng.integers(len(fields), size=shape)]
        fields = np.arctanh(np.tanh(kappa + beta * signs) * np.tanh(heard)).sum(axis=0)
    return fields


@numba.njit(error_model="numpy")
def planted_population_numba(means, kappa, beta, sweeps):
    """The same on magnetisations. One random word chooses an input, its spin and its observation."""
    new, word, size = np.empty_like(means), np.uint64(1), np.uint64(len(means))
    slopes = np.tanh(np.array([-kappa - beta, beta - kappa, kappa - beta, kappa + beta]))
    aligned, truthful = np.uint64(2**15 * (1 + np.tanh(kappa))), np.uint64(2**15 * (1 + np.tanh(beta)))
    inputs = np.empty(2)
    for _ in range(sweeps):
        for member in range(len(means)):
            for side in range(2):
                word += np.uint64(0x9E3779B97F4A7C15)
                bits = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
                bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
                bits ^= bits >> np.uint64(31)
                case = 2 * (np.uint16(bits) < aligned) + (np.uint16(bits >> np.uint64(16)) < truthful)
                inputs[side] = slopes[case] * means[(bits >> np.uint64(32)) * size >> np.uint64(32)]
            new[member] = (inputs[0] + inputs[1]) / (1 + inputs[0] * inputs[1])
        means, new = new, means
    return means


def spherical_sweep_numpy(means, variances, scopes, couplings, multiplier):
    """The cavity means and variances (M, 3) of the spherical 3-spin after one sweep, at a fixed multiplier."""
    squares, couplings = means**2 + variances, couplings[:, np.newaxis]
    fields = couplings * means[:, [1, 2, 0]] * means[:, [2, 0, 1]]
    reactions = couplings**2 * squares[:, [1, 2, 0]] * squares[:, [2, 0, 1]] - fields**2
    fields, reactions = (
        np.bincount(scopes.ravel(), sent.ravel())[scopes] - sent for sent in (fields, reactions)
    )
    variances = 1 / (multiplier - reactions)
    return fields * variances, variances
