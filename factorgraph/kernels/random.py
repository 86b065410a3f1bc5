"""Counter-based random numbers: draw number i of a stream is a pure function of the stream's key and i.

A result therefore does not depend on how the draws are shared between threads or calls.
"""

from typing import Any

import numpy as np

from factorgraph.kernels.jit import inline


def new_key(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


@inline
def random_bits(key: Any, counter: Any) -> Any:
    """64 random bits: output number `counter` of the SplitMix64 generator started at `key`."""
    bits = np.uint64(key) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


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
