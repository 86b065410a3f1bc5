"""The update of a population, for any finite model and any tower, on WIDTH members at once.

A member is one factor-to-variable message for each *column*. Column 0 is the root's. The layer above
column c holds, for the value s, the column 1 + q·c + s. A population is an array (families, columns · q,
members). A run of new members reads runs of old ones from random places, so that memory streams.
"""

from math import exp, floor
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from factorgraph.arrays import Array
from factorgraph.kernels.jit import inline, kernel, prefetch, view, window
from factorgraph.kernels.lanes import WIDTH, any_lane, as_floats, as_lanes, lanes_at, look_up, select, where
from factorgraph.kernels.random import random_bits, random_lanes
from factorgraph.kernels.rules import TABLE, rule_message
from factorgraph.kernels.semiring import (
    LINEAR,
    LOWEST_LOG,
    Ring,
    add,
    kind,
    logarithm,
    plain,
    raised_to,
    times,
)

WEAKEST_MESSAGE, WEAKEST_PRODUCT = 1e-35, 1e-150
"""Where weights saturate in the linear ring. Only hard constraints drive them so far."""

MANY_INPUTS = 16
"""A product of more members is so dear that it serves k - 1 new factors, as it would in a population of its own."""

FAMILY = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("rule", "entries", "rows", "row_law", "truth", "assumed", "orientations"),
            *("laws", "outcomes", "outcome_law", "shared", "likelihoods", "likelihood"),
            *("first_term", "prior_terms", "terms"),
        )
    ]
)
"""Counts, and places in `Plan.numbers`. A law is its distribution function there, or -1 if it is uniform."""


class Plan(NamedTuple):
    families: Array  # FAMILY
    degrees: Array  # (own family or none, families, 3) the least and the most inputs, and their law's place
    numbers: Array  # weights in the ring, and distribution functions
    terms: Array  # the place of each term's log-weights, which are shifted above zero and stored as weights
    columns: int
    observed: bool


class Scratch(NamedTuple):
    """One thread's working space, in lanes."""

    cavities: Array  # (k, columns, q) the messages from each of a factor's variables
    sources: Array  # (columns, k) which column of its layer each column reads, from each variable
    inputs: Array  # (columns, k, q) what it reads
    weights: Array  # (1 + observed columns + 1, entries)
    outcomes: Array  # (1 + observed columns,) the row of disorder, and then of each likelihood
    sent: Array  # (columns, q)
    logs: Array  # (columns,) the logarithm of what rescaling took out
    odds: Array  # (columns, q) cumulative, of the state drawn last
    probe: Array  # (k, q)
    work: Array  # (entries,)


class Draw(NamedTuple):
    """The keys of a run and of a block in it, and how far into its run the block lies."""

    run: Any
    block: Any
    shift: int


def known(shape: Any) -> Any:
    """The shape of a factor. A tuple stands for a pair of binary variables, for which loops unroll."""
    return shape


def _compiled_known(shape):  # type: ignore[no-untyped-def]  # numba compares the two signatures
    return (lambda shape: shape) if hasattr(shape, "ndim") else (lambda shape: (2, 2))


overload(known, jit_options={"forceinline": True, "_nrt": False}, inline="always")(_compiled_known)


@view
def part(floats: Array, index: Any, size: int) -> Any:
    """Row `index` of a scratch array whose rows have `size` lanes."""
    return window(as_lanes(floats), index * size, size)


@view
def members(population: Array, row: int, place: int) -> Any:
    return lanes_at(population[row], place)


@inline
def draw_index(numbers: Array, place: int, count: int, law: Any, laws: int, uniform: Any) -> Any:
    """An index below `count`, from one of the `laws` that lie at `place`."""
    if place < 0:
        return floor(uniform * count)
    index = 0.0
    for below in range(count - 1):
        index = index + (uniform >= look_up(numbers, place + below, count, law, laws))
    return index


@inline
def rescale(ring: Ring, weights: Array, weakest: float) -> Any:
    """Scale weights to a mean of one, and return what it was."""
    total = weights[0]
    for state in range(1, len(weights)):
        total = add(ring, total, weights[state])
    mean = times(ring, total, 1 / len(weights) if kind(ring) == LINEAR else -np.log(len(weights)))
    mean = where(mean == ring.zero, ring.one, mean)
    scale = 1 / mean if kind(ring) == LINEAR else 0 - mean
    for state in range(len(weights)):
        weights[state] = raised_to(
            ring, times(ring, weights[state], scale), weakest if kind(ring) == LINEAR else LOWEST_LOG
        )
    return mean


@inline
def rescale_columns(ring: Ring, product: Array, q: int, first: int, logged: int, logs: Array) -> None:
    for column in range(first, len(product) // q):
        mean = rescale(ring, window(product, column * q, q), WEAKEST_PRODUCT)
        if column < logged:
            as_lanes(logs)[column] += logarithm(ring, mean)


@inline
def multiply(
    ring: Ring,
    plan: Plan,
    population: Array,
    degrees: Array,
    draw: Draw,
    variable: int,
    q: int,
    first: int,
    logged: int,
    product: Array,
    scratch: Scratch,
    tally: Array,
) -> None:
    """ν(s) ∝ Π_a m_a(s) over a random number of members of each family, in the columns from `first` on.

    The first `logged` columns add what rescaling takes out to `scratch.logs`. `tally` counts the members read.
    """
    factors, places, uniform = 0, population.shape[2] - WIDTH + 1, random_lanes(draw.block, 0)
    for family in range(len(degrees)):
        least, most, law = degrees[family, 0], degrees[family, 1], degrees[family, 2]
        purpose = (1 + variable * population.shape[0] + family) << 32
        if least < most:
            uniform = random_lanes(draw.block, purpose)
        for number in range(most):
            place = (np.int64(random_bits(draw.run, purpose + number) >> np.uint64(1)) + draw.shift) % places
            for row in range(first * q, len(product) if place + 3 * WIDTH < places else 0):
                for line in range(0, WIDTH, 8):
                    prefetch(population[family, row], place + 2 * WIDTH + line)
            if number < least:
                for row in range(first * q, len(product)):
                    member = members(population[family], row, place)[0]
                    product[row] = times(ring, product[row], member) if factors else member
            else:
                present = uniform >= plan.numbers[law + number]
                if not any_lane(present):
                    break
                for row in range(first * q, len(product)):
                    member = where(present, members(population[family], row, place)[0], ring.one)
                    product[row] = times(ring, product[row], member) if factors else member
                if len(tally):
                    as_lanes(tally)[family] += present
            factors += 1
            if kind(ring) == LINEAR and factors % 4 == 0:
                rescale_columns(ring, product, q, first, logged, scratch.logs)
    for row in range(first * q, 0 if factors else len(product)):
        product[row] = ring.one


@inline
def plant(
    ring: Ring,
    rule: int,
    shape: Any,
    column: int,
    weights: Array,
    as_before: bool,
    draw: Draw,
    scratch: Scratch,
) -> Any:
    """Draw the factor's other states under the parent column, given this column's value on the first axis.

    P(s_2, ..., s_k | s) ∝ ψ(s, s_2, ..., s_k) Π_j ν_j(s_j) is sampled one variable at a time. The column then
    reads, from each variable, the child for that state of the column that its parent read. It returns the
    number of the configuration. If the parent is a pair factor that is `as_before`, so are the odds.
    """
    q, k = shape[0], len(shape)
    parent, value = divmod(np.uint32(column - 1), np.uint32(q))
    probe, work, before = (
        part(scratch.probe, 0, k * q),
        as_lanes(scratch.work),
        part(scratch.inputs, parent, k * q),
    )
    odds, configuration = part(scratch.odds, column, q), 1.0 * value
    for axis in range(1, k):
        own = window(probe, axis * q, q)
        if not (as_before and k == 2):
            for state in range(k * q if axis == 1 else 0):
                probe[state] = before[state] if state >= q else where(state == value, ring.one, ring.zero)
            rule_message(ring, rule, shape, axis, weights, probe, work)
            for state in range(q):
                odds[state] = times(ring, work[state], own[state])
            if kind(ring) != LINEAR:
                rescale(ring, odds, 0.0)
            for state in range(q):
                odds[state] = plain(ring, odds[state]) + odds[state - 1] if state else plain(ring, odds[0])
        level, drawn = odds[q - 1] * random_lanes(draw.block, column * k + axis), 0.0
        for state in range(q - 1):
            drawn = drawn + (level > odds[state])
        for state in range(q if axis < k - 1 else 0):
            own[state] = where(drawn == state, ring.one, ring.zero)
        part(scratch.sources, column, k)[axis] = q * part(scratch.sources, parent, k)[axis] + drawn
        configuration = configuration * q + drawn
    return configuration


@inline
def weights_row(plan: Plan, q: int, column: int) -> int:
    """Whose weights a column uses: the root's, or those of the observed column at or below it."""
    while column > q:
        column = (column - 1) // q
    return column if plan.observed else 0


@inline
def observe(
    ring: Ring,
    plan: Plan,
    own: Any,
    k: int,
    column: int,
    configuration: Any,
    draw: Draw,
    weights: Array,
    scratch: Scratch,
) -> None:
    """Draw what is seen of a configuration, and fill in the posterior's factor."""
    numbers, outcomes = plan.numbers, as_lanes(scratch.outcomes)
    if own.laws:
        law = configuration
        if own.orientations > 1:
            law = law + len(weights) * floor((outcomes[0] + 0.5) * (own.orientations / own.rows))
        row = draw_index(
            numbers, own.outcome_law, own.outcomes, law, own.laws, random_lanes(draw.block, column * k)
        )
        outcomes[column] = row if own.shared else row + law * own.outcomes
    disorder, seen = outcomes[0], outcomes[column]
    for entry in range(len(weights)):
        weight = look_up(numbers, own.assumed + entry, len(weights), disorder, own.rows)
        if own.laws:
            weight = times(
                ring, weight, look_up(numbers, own.likelihood + entry, len(weights), seen, own.likelihoods)
            )
        weights[entry] = weight


@inline
def send(
    ring: Ring, plan: Plan, own: Any, shape: Any, draw: Draw, first: int, fresh: bool, scratch: Scratch
) -> None:
    """Draw one factor, and leave its message for each column from `first` on in `scratch.sent`, not rescaled.

    Unless the scratch is `fresh`, it still holds all that is the same for every factor.
    """
    q, k, numbers = shape[0], len(shape), plan.numbers
    rule, entries = (TABLE, 4) if isinstance(shape, tuple) else (own.rule, own.entries)
    outcomes, work = as_lanes(scratch.outcomes), as_lanes(scratch.work)
    constant = 0 if fresh or own.rows > 1 else first
    if not constant:
        outcomes[0] = draw_index(numbers, own.row_law, own.rows, 0.0, 1, random_lanes(draw.block, 0))
        for entry in range(entries):
            part(scratch.weights, 0, entries)[entry] = look_up(
                numbers, own.truth + entry, entries, outcomes[0], own.rows
            )
        for axis in range(k):
            part(scratch.sources, 0, k)[axis] = 0.0
    start, width = 0, 1
    for column in range(min(constant, 1), plan.columns):
        if column == start + width:
            start, width = column, width * q
        weights, inputs = (
            part(scratch.weights, weights_row(plan, q, column), entries),
            part(scratch.inputs, column, k * q),
        )
        if column:
            below = part(scratch.weights, weights_row(plan, q, (column - 1) // q), entries)
            configuration = plant(
                ring, rule, shape, column, below, constant > 0 and column <= q, draw, scratch
            )
            if plan.observed and column <= q:
                observe(ring, plan, own, k, column, configuration, draw, weights, scratch)
        for axis in range(1, k):
            cavities, source = (
                part(scratch.cavities, axis, plan.columns * q),
                part(scratch.sources, column, k)[axis],
            )
            for state in range(q):
                inputs[axis * q + state] = select(cavities, start * q + state, q, source, width)
        if column >= first:
            rule_message(ring, rule, shape, 0, weights, inputs, work)
            for state in range(q):
                part(scratch.sent, column, q)[state] = work[state]


@inline
def weigh_terms(
    ring: Ring, plan: Plan, own: Any, shape: Any, column: int, place: int, terms: Array, scratch: Scratch
) -> None:
    """For each term and each value on the first axis: the term's mean shifted log-weight under the column."""
    q, entries, outcomes, work = shape[0], own.entries, as_lanes(scratch.outcomes), as_lanes(scratch.work)
    row = weights_row(plan, q, column)
    weights, weighed = (
        part(scratch.weights, row, entries),
        part(scratch.weights, 1 + q * plan.observed, entries),
    )
    for term in range(own.terms):
        index, count = (outcomes[0], own.rows) if term < own.prior_terms else (outcomes[row], own.likelihoods)
        for entry in range(entries):
            size = look_up(plan.numbers, plan.terms[own.first_term + term] + entry, entries, index, count)
            weighed[entry] = times(ring, weights[entry], size)
        rule_message(ring, own.rule, shape, 0, weighed, part(scratch.inputs, column, len(shape) * q), work)
        for state in range(q):
            sent = part(scratch.sent, column, q)[state]
            mean = work[state] / sent if kind(ring) == LINEAR else plain(ring, work[state] - sent)
            members(terms[term], (column - plan.columns) * q + terms.shape[1] + state, place)[0] = where(
                sent == ring.zero, 0.0, mean
            )


@inline
def accept(sent: Array, copies: Array, target: Array, place: int, end: int, lanes: Array) -> int:
    """Write each lane of `sent` as often as `copies` says, from `place` up to `end`, and return the next place."""
    while True:
        count = 0
        for lane in range(WIDTH):
            lanes[np.uint64(count)] = lane
            count += copies[lane] > 0
            copies[lane] -= 1
        count = min(count, end - place)
        if count == 0:
            return place
        for row in range(len(target)):
            own, kept = window(sent, row * WIDTH, WIDTH), window(target[row], place, count)
            for member in range(count):
                kept[member] = own[np.uint32(lanes[member])]
        place += count


@inline
def block_draw(key: int, run: int, block: int) -> Draw:
    run_key = random_bits(key, run)
    return Draw(run_key, random_bits(run_key, block), block * WIDTH)


@kernel
def renew(
    ring: Ring,
    plan: Plan,
    family: int,
    shape: Any,
    first: int,
    population: Array,
    key: int,
    runs: Array,
    length: int,
    reweighting: Array,
    target: Array,
    logs: Array,
    terms: Array,
    scratch: Scratch,
) -> tuple[float, float, int]:
    """Write new members of one family into the `runs` of `target` (columns · q, members), each of `length`.

    The columns before `first` are points, and are left alone. With a `reweighting` (x, ln z_max), a member
    is accepted with probability (z / z_max)^x, and repeated if that is above one. If `logs` is not empty
    this is a measurement: it gets each column's ln z_{a→i} and then the root's whole ln z, and `terms` gets
    the means of the top layer. It returns the sum and the largest of the acceptances, and their number.
    """
    shape = known(shape)
    q, k, own, columns = shape[0], len(shape), plan.families[family], plan.columns
    measuring, sent, root = logs.size > 0, part(scratch.sent, 0, columns * q), as_lanes(scratch.logs)
    logged, degrees, fresh = int(measuring or len(reweighting) > 0), plan.degrees[family], True
    total, largest, tried, inputs = 0.0, 0.0, 0, 0
    for other in range(len(degrees)):
        inputs += degrees[other, 1]
    for run in runs:
        place, end, block = run * length, min((run + 1) * length, target.shape[1]), 0
        while place < end and block * WIDTH < 256 * length:
            draw, root[0] = block_draw(key, run, block), 0.0
            for axis in range(1, k):
                if inputs > MANY_INPUTS and block and not logged and axis != 1 + block % (k - 1):
                    continue
                product, moving = part(scratch.cavities, axis, columns * q), 0 if fresh else first
                multiply(
                    ring,
                    plan,
                    population,
                    degrees,
                    draw,
                    axis,
                    q,
                    moving,
                    logged,
                    product,
                    scratch,
                    reweighting[:0],
                )
                if measuring or k > 2:
                    rescale_columns(ring, product, q, moving, logged, scratch.logs)
            send(ring, plan, own, shape, draw, first, fresh, scratch)
            for column in range(columns - terms.shape[1] // q, columns):
                weigh_terms(ring, plan, own, shape, column, place, terms, scratch)
            for column in range(first, columns):
                mean = rescale(ring, window(sent, column * q, q), WEAKEST_MESSAGE)
                if measuring or column < logged:
                    log_z = logarithm(ring, mean)
                    root[0] += 0.0 if column else log_z
                    if measuring:
                        members(logs, column, place)[0], members(logs, columns, place)[0] = log_z, root[0]
            block, fresh = block + 1, False
            if not len(reweighting):
                for row in range(first * q, columns * q):
                    members(target, row, place)[0] = sent[row]
                place += WIDTH
                continue
            root[0] = exp(reweighting[0] * (root[0] - reweighting[1]))
            for lane in range(WIDTH):
                total, largest, tried = (
                    total + scratch.logs[lane],
                    max(largest, scratch.logs[lane]),
                    tried + 1,
                )
            root[0] = floor(root[0] + random_lanes(draw.block, 1 << 31))
            place = accept(as_floats(sent), scratch.logs, target, place, end, scratch.work)
        if place < end:
            return total, largest, -tried
    return total, largest, tried


@kernel
def sample_variables(
    ring: Ring,
    plan: Plan,
    degrees: Array,
    population: Array,
    key: int,
    length: int,
    products: Array,
    logs: Array,
    tally: Array,
    scratch: Scratch,
) -> None:
    """Fill `products` (columns · q, n) with rescaled products of members, and `logs` (columns, n) with the scales."""
    columns, q = plan.columns, len(products) // plan.columns
    product, scales = part(scratch.cavities, 0, columns * q), as_lanes(scratch.logs)
    for place in range(0, products.shape[1], WIDTH):
        for column in range(columns):
            scales[column] = 0.0
        draw = block_draw(key, place // length, place % length // WIDTH)
        multiply(ring, plan, population, degrees, draw, 0, q, 0, columns, product, scratch, tally)
        rescale_columns(ring, product, q, 0, columns, scratch.logs)
        for row in range(columns * q):
            members(products, row, place)[0] = product[row]
        for column in range(columns):
            members(logs, column, place)[0] = scales[column]
