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
