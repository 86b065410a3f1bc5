"""Heat-bath sweeps of WIDTH replicas at once, as vector code, and the trades between their temperatures."""

from math import exp, inf
from typing import Any, NamedTuple

import numpy as np

from factorgraph.arrays import Array
from factorgraph.kernels.jit import inline, kernel, window
from factorgraph.kernels.lanes import as_lanes, look_up
from factorgraph.kernels.local import Weights
from factorgraph.kernels.random import random_bits, random_lanes, random_uniform
from factorgraph.kernels.rules import TABLE, next_entry
from factorgraph.kernels.wiring import Wiring, scope_of, shape_of, slots_of, weights_of

UNTOUCHED, MELTED, FROZEN = range(3)
"""The end of the ladder that a replica touched last. A round trip runs from melted to frozen and back."""


class Replicas(NamedTuple):
    states: Array  # (blocks, n · WIDTH) as floats
    log_weights: Array  # (R,) of the factors at t = 1, up to a constant of each replica's own
    powers: Array  # (R,) each replica's t
    ladder: Array  # (R,) each rung's t
    holders: Array  # (R,) the replica on each rung
    marks: Array  # (R,) UNTOUCHED, MELTED or FROZEN
    trips: Array  # (R,) each replica's round trips


class Couplings(NamedTuple):
    """Binary pair factors as ln ψ(1) / ψ(0) = offsets[i] + Σ_j slopes[ij] s_j. Empty for any other graph."""

    others: Array  # by slot
    slopes: Array  # by slot
    offsets: Array


@inline
def _add_factors(wiring: Wiring, weights: Array, variable: int, states: Any, fields: Any) -> None:
    """fields[s] = Σ_a ln ψ_a(s, the other variables' states)."""
    for state in range(len(fields)):
        fields[state] = 0.0
    for slot in slots_of(wiring, variable):
        port, own = wiring.ports[slot.port], weights_of(wiring, slot, weights)
        scope, shape = scope_of(wiring, slot), shape_of(wiring, slot)
        for state in range(len(fields)):
            entry = 0 * fields[0]
            for axis in range(port.arity):
                value = states[np.uint32(scope[axis])] if axis != port.axis else state
                entry = next_entry(port.rule, own, axis, entry, shape[axis], value)
            fields[state] += look_up(own, 0, 1, entry, port.entries if port.rule == TABLE else 2)


@inline
def _update_any(
    wiring: Wiring, weights: Weights, variable: int, spins: Any, power: Any, uniform: Any, work: Any
) -> Any:
    """Redraw one variable, and return the change of the factors' log-weight."""
    first = wiring.first_state[variable]
    q = wiring.first_state[variable + 1] - first
    fields, odds, sites = window(work, 0, q), window(work, q, q), window(weights.sites, first, q)
    _add_factors(wiring, weights.factors, variable, spins, fields)
    top, total, drawn, gain = 0 * power - inf, 0 * power, 0 * power, 0 * power
    for state in range(q):
        top = max(top, power * fields[state] + sites[state])
    for state in range(q):
        total += exp(power * fields[state] + sites[state] - top)
        odds[state] = total
    for state in range(q - 1):
        drawn += total * uniform > odds[state]
    for state in range(q):
        gain += fields[state] * ((drawn == state) - (spins[variable] == state))
    spins[variable] = drawn
    return gain


@inline
def _update_pairs(
    starts: Array, pairs: Couplings, sites: Array, variable: Any, spins: Any, power: Any, uniform: Any
) -> Any:
    field = 0 * power + pairs.offsets[variable]
    for slot in range(np.uint64(starts[variable]), np.uint64(starts[variable + 1])):
        field += pairs.slopes[slot] * spins[pairs.others[slot]]
    drawn = uniform < exp(power * field + (sites[2 * variable + 1] - sites[2 * variable])) * (1 - uniform)
    gain = field * (drawn - spins[variable])
    spins[variable] = drawn
    return gain


@inline
def _trade(replicas: Replicas, key: Any, parity: int) -> None:
    """Even and odd pairs of rungs take turns, so that a replica keeps its direction along the ladder."""
    holders, ladder = replicas.holders, replicas.ladder
    for rung in range(parity, len(ladder) - 1, 2):
        hot, cold = holders[rung], holders[rung + 1]
        gain = (ladder[rung + 1] - ladder[rung]) * (replicas.log_weights[hot] - replicas.log_weights[cold])
        if random_uniform(key, rung) < exp(min(gain, 0.0)):
            holders[rung], holders[rung + 1] = cold, hot
            replicas.powers[cold], replicas.powers[hot] = ladder[rung], ladder[rung + 1]
    replicas.trips[holders[0]] += replicas.marks[holders[0]] == FROZEN
    replicas.marks[holders[0]] = MELTED
    if replicas.marks[holders[-1]] == MELTED:
        replicas.marks[holders[-1]] = FROZEN


@kernel
def temper(
    wiring: Wiring,
    weights: Weights,
    pairs: Couplings,
    replicas: Replicas,
    key: int,
    first: int,
    sweeps: int,
    trading: bool,
    work: Array,
) -> None:
    """Sweep every replica, and if `trading`, offer trades after each sweep."""
    for sweep in range(first, first + sweeps):
        sweep_key = random_bits(key, sweep)
        for block in range(len(replicas.states)):
            spins, own = as_lanes(replicas.states[block]), random_bits(sweep_key, block + 1)
            power, total = as_lanes(replicas.powers)[block], as_lanes(replicas.log_weights)[block]
            for variable in range(len(pairs.offsets)):
                total += _update_pairs(
                    wiring.first_slot,
                    pairs,
                    weights.sites,
                    variable,
                    spins,
                    power,
                    random_lanes(own, variable),
                )
            for variable in range(len(pairs.offsets), len(spins)):
                total += _update_any(
                    wiring, weights, variable, spins, power, random_lanes(own, variable), as_lanes(work)
                )
            as_lanes(replicas.log_weights)[block] = total
        if trading:
            _trade(replicas, random_bits(sweep_key, 0), sweep % 2)
