"""Counter-based random numbers: draw number i of a stream is a pure function of the stream's key and i.

A result therefore does not depend on how the draws are shared between threads or calls.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from factorgraph.kernels.jit import inline
from factorgraph.kernels.lanes import LANES, WIDTH, spread

_GOLDEN = 0x9E3779B97F4A7C15


def new_key(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def _mixed(builder: Any, bits: Any) -> Any:
    """The output function of the SplitMix64 generator, on one word or on a vector of them."""
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        bits = builder.mul(builder.xor(bits, builder.lshr(bits, bits.type(shift))), bits.type(factor))
    return bits


def _state(builder: Any, key: Any, counter: Any, stride: int = 1) -> Any:
    return builder.add(key, builder.mul(counter, counter.type(_GOLDEN * stride % 2**64)))


def _bits(_: Any, key: Any, counter: Any) -> Any:
    return types.uint64(types.uint64, types.uint64), lambda _, builder, __, given: _mixed(
        builder, _state(builder, *given)
    )


def _lanes(_: Any, key: Any, counter: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        first = spread(builder, _state(builder, given[0], given[1], WIDTH // 2), WIDTH // 2)
        words = _mixed(
            builder, builder.add(first, first.type([_GOLDEN * i % 2**64 for i in range(WIDTH // 2)]))
        )
        floats = ir.VectorType(ir.DoubleType(), WIDTH)
        halves = builder.sitofp(builder.bitcast(words, ir.VectorType(ir.IntType(32), WIDTH)), floats)
        return builder.fadd(
            builder.fmul(halves, floats(2.0**-32), flags=["contract"]),
            floats(0.5 + 2.0**-33),
            flags=["contract"],
        )

    return LANES(types.uint64, types.uint64), generate


random_bits = intrinsic(_bits)
"""`random_bits(key, counter)` is output number `counter` of SplitMix64 started at `key`."""

random_lanes = intrinsic(_lanes)
"""`random_lanes(key, counter)` has a uniform number of 32 bits in each lane, strictly between 0 and 1."""


@inline
def random_uniform(key: Any, counter: Any) -> float:
    """A uniform number strictly between 0 and 1."""
    return (float(np.int64(random_bits(key, counter) >> np.uint64(12))) + 0.5) * 2.0**-52


@inline
def pick(weights: Any, uniform: float) -> int:
    """An index drawn in proportion to `weights`, never one of weight zero."""
    total = 0.0
    for index in range(len(weights)):
        total += weights[index]
    remaining, chosen = uniform * total, 0
    for index in range(len(weights)):
        if weights[index] > 0 and remaining >= 0:
            chosen = index
        remaining -= weights[index]
    return chosen
