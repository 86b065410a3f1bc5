"""What each case of `survey.py` would cost if it did nothing but its arithmetic, or nothing but move its data.

A ledger counts the work of the calls in `WORK`, and loops that do one kind of work give its price. All on one thread.
"""

import json
import os
from collections import Counter
from functools import cache, partial, wraps
from math import ceil, log2

import numba
import numpy as np

import factorgraph as fg
from benchmarks.harness import benchmark, best, seconds
from benchmarks.survey import CASES, in_fresh_process, prepared
from factorgraph.ansatz.cavities import CavitySweeper
from factorgraph.ansatz.decoding import UPDATES
from factorgraph.ansatz.ratios import RatioSweeper
from factorgraph.ansatz.tile_sweeps import TileSweeper
from factorgraph.cavity.population import Members
from factorgraph.cavity.population_kernels import MANY_INPUTS
from factorgraph.dense.cavities import GaussianSweeper
from factorgraph.dense.onsager import OnsagerSweeper
from factorgraph.kernels.jit import prefetch
from factorgraph.kernels.rules import TABLE
from factorgraph.solvers import decimation, search
from factorgraph.solvers.elimination import Elimination
from factorgraph.solvers.heat_bath import AnyChain, PairChain
from factorgraph.solvers.tempering import Tempering
from factorgraph.surveys.quadrature import ORDER, QuadratureForm

RANDOM, VECTOR_EXP = 8, 20
"""The operations in a random number, and in an exponential as vector code."""


@numba.njit(fastmath=True, error_model="numpy")
def _arithmetic(values, kind):
    for _ in range(1000):
        for at in range(len(values)):
            value = values[at]
            if kind:
                values[at] = 1.5 / value
            else:
                for _ in range(8):
                    value = value * value * 0.5 + 0.25
                values[at] = value


@numba.njit
def _digits(codes):
    number = 0
    for code in codes:
        number = 10 * number + code if code else 0
    return number


@numba.njit
def _gather(values, places):
    total = 0
    for at in range(len(places) - 64):
        prefetch(values, places[at + 64])
        total += values[places[at]]
    return total


@cache
def price(kind, size=0):
    """Seconds for one unit of work. Memory is priced in an array of 2^`size` bytes."""
    few, values = np.full(1024, 0.5), np.ones(max(2**size // 8, 2**15), np.int64)
    many = np.full(2**15, 0.5)
    places = np.random.default_rng(0).integers(len(values), size=2**21, dtype=np.uint32)
    run, units = {
        "operation": (lambda: _arithmetic(few, 0), 16_000 * len(few)),
        "division": (lambda: _arithmetic(few, 1), 1000 * len(few)),
        "function": (lambda: np.exp(many), len(many)),
        "character": (lambda: _digits(places.view(np.uint8)), places.nbytes),
        "byte": (lambda: np.add(values, 1, out=values), 2 * values.nbytes),
        "scattered": (lambda: _gather(values, places), len(places)),
    }[kind]
    return best(run) / units


def work(held=1, byte=0, scattered=0, **arithmetic):
    """Seconds of arithmetic and of traffic, for data of `held` bytes in all."""
    size = max(15, round(log2(held)))
    return Counter(
        arithmetic=sum(count * price(kind) for kind, count in arithmetic.items()),
        traffic=byte * price("byte", size) + scattered * price("scattered", size),
    )


def _message_operations(rule, shape):
    return np.prod(shape) * min(2, len(shape) - 1) if rule == TABLE else 2 * sum(shape)


@cache
def _far(block):
    """The share of factors whose variables lie far apart in memory."""
    return float((np.ptp(block.scopes, axis=1) > 4096).mean())


def messages(layout, sweeps=1, ratios=False, tiled=False):
    """Only the layouts of ratios and of tiles hold the weights in the order of their use."""
    total, held = Counter(), 8 * (len(layout.wiring.variables) if ratios else layout.messages.total)
    for block in layout.blocks:
        count, bank = sweeps * block.scopes.size, block.bank
        numbers, others = 1 if ratios else sum(bank.shape) / block.arity, block.arity - 1
        weights = (bank.log_weights.shape[1] - ratios) * (len(bank.log_weights) == len(block.rows))
        far, loose = _far(block), weights * (not (ratios or tiled))
        total += work(
            held,
            byte=count
            * (16 * numbers + 4 * others + 8 * weights + 8 * others * numbers * (1 - far) - 8 * loose * far),
            scattered=count * far * (others * ceil(numbers / 8) + ceil(loose / 8)),
            operation=count * (_message_operations(bank.rule, bank.shape) + 6 * numbers),
            division=count * 2,
        )
    return total


def heat_bath(chain, sweeps, _, ratios=False):
    layout, total = chain.graph.layout, Counter()
    for block in layout.blocks:
        reads = sweeps * block.scopes.size * (block.arity - 1)
        total += work(8 * block.scopes.size, byte=8 * reads, operation=reads * block.bank.shape[0])
        total += work(layout.n * (1 if ratios else 4), scattered=reads * _far(block))
    return total + work(
        operation=sweeps * layout.n * RANDOM, function=sweeps * layout.states.total * (not ratios)
    )


def tempering(run, sweeps, **_):
    updates = sweeps * 2 * run.ladders[0].states.size
    return lambda: work(operation=updates * (run.layout.degrees.mean() + 6 + RANDOM + VECTOR_EXP))


def elimination(run, **_):
    entries = sum(np.prod(run.graph.cardinalities[list(clique)]) for clique in run.cliques)
    return work(
        8 * entries, byte=24 * entries, operation=8 * entries, division=entries, function=1.5 * entries
    )


def members(population, count, families=(None,), reused=False):
    """`count` new members of the families with these numbers. For None, as many products of members."""
    ensemble, total = population.ensemble, Counter()
    rows = population.array.shape[1] - reused * population.first * population.q
    for own in families:
        laws, products, factor = ensemble.degree_laws(own), 1, 0
        if own is not None:
            truth, products = ensemble.families[own].truth, ensemble.families[own].arity - 1
            factor = _message_operations(truth.rule, truth.shape) + RANDOM
            factor *= len(truth.shape) if population.tower.layers else 1
        if reused and sum(len(law) - 1 for law in laws) > MANY_INPUTS:
            products = min(products, 1)
        reads, columns = (
            count * rows * products * sum(law @ np.arange(len(law)) for law in laws),
            count * rows / population.q,
        )
        total += work(
            population.array.nbytes,
            byte=8 * (reads + count * rows),
            operation=reads + columns * factor + 3 * count * rows,
            division=columns,
        )
    return total


def convolutions(form, _, inputs, extra=None):
    terms = (inputs >= 0).sum(axis=1) + (extra is not None)
    products = (terms * (terms - 1) // 2).sum() * len(form.biases) ** 2
    return lambda: work(operation=products)


def dense(sweeper, numbers, operations):
    """`numbers` and `operations` are per coupling and variable, and per coupling."""
    count = sum(len(term.values) for term in sweeper.terms.values())
    arity = max(term.arity for term in sweeper.terms.values())
    held = count * (8 + 8 * numbers * arity)
    return work(
        held, byte=2 * held - 8 * count, operation=operations * count, division=count * arity * bool(numbers)
    )


def later(function, **options):
    """Count after the run, so that counting takes none of its time."""
    return lambda _, *given, **named: lambda: function(*given, **named, **options)


def now(function):
    return lambda _, *given, **named: function(*given, **named)


def _decimated(run, ring, layout, *_):
    return lambda: messages(layout, 1 + run.counters[UPDATES] / layout.n if run else 0)


def _text(path, *_, **__):
    return work(character=os.path.getsize(path))


# Each takes a call's outcome and arguments, and returns a function that gives its work.
WORK = {
    (RatioSweeper, "sweep"): later(lambda own, *_: messages(own.graph.layout, ratios=True)),
    (TileSweeper, "sweep"): later(lambda own, *_: messages(own.graph.layout, tiled=True)),
    (CavitySweeper, "sweep"): later(lambda own, *_: messages(own.graph.layout)),
    (decimation, "fix_all"): _decimated,
    (search, "fix_all"): _decimated,
    (PairChain, "advance"): later(heat_bath, ratios=True),
    (AnyChain, "advance"): later(heat_bath),
    (Tempering, "advance"): now(tempering),
    (Elimination, "eliminate"): later(elimination),
    (Members, "renew"): later(
        lambda own, share, **_: members(own, share * own.size, range(len(own.array)), True)
    ),
    (Members, "sample_factors"): later(lambda own, at, count: members(own, count, [at])),
    (Members, "sample_variables"): later(lambda own, _, count, *__: members(own, count)),
    (QuadratureForm, "multiply"): now(convolutions),
    (QuadratureForm, "_sent"): now(
        lambda _, factors, cases, *__: partial(
            work, operation=len(cases) * factors.points.shape[1] * (ORDER + 1)
        )
    ),
    (GaussianSweeper, "sweep"): later(lambda own, *_: dense(own, own.kinds, 100)),
    (OnsagerSweeper, "sweep"): later(lambda own, *_: dense(own, 0, 2)),
    (fg, "read"): later(_text),
    (fg, "read_network"): later(_text),
    (fg, "write"): later(_text),
}


class Ledger:
    """From now on it notes the outermost calls in `WORK`, and the `seconds` spent in them."""

    def __init__(self):
        self.entries, self.seconds, self._busy = [], 0.0, False
        for (owner, name), count in WORK.items():
            setattr(owner, name, self._noting(getattr(owner, name), count))

    def _noting(self, function, count):
        @wraps(function)
        def noted(*given, **named):
            if self._busy:
                return function(*given, **named)
            self._busy, outcome = True, []
            try:
                self.seconds += seconds(lambda: outcome.append(function(*given, **named)))
            finally:
                self._busy = False
            self.entries.append(count(outcome[0], *given, **named))
            return outcome[0]

        return noted


def measure(name):
    given, ledger = prepared(name, 10), Ledger()
    taken = seconds(lambda: CASES[name][2](given))
    total = sum((entry() for entry in ledger.entries), Counter())
    print(json.dumps({"seconds": taken, "counted": ledger.seconds, **total}))


@benchmark
def floors():
    """On one thread: seconds, those of the arithmetic and of the traffic, and the cost over the larger of these"""
    print(f"{'whole':>75}{'sweeps':>8}")
    for name in CASES:
        found = in_fresh_process("floors", name, NUMBA_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        if floor := max(parts := [found.get(each, 0) for each in ("arithmetic", "traffic")]):
            figures = "".join(f"{each:8.3f} s" for each in (found["seconds"], *parts))
            print(
                f"  {name:<36}{figures}{found['seconds'] / floor:6.1f}x{found['counted'] / floor:7.1f}x",
                flush=True,
            )
