"""What the starts on the ensemble share, whatever holds the messages."""

import numpy as np

from factorgraph.arrays import Array, log_sum_exp
from factorgraph.errors import InputError
from factorgraph.starts import Polarised

FAINT = -200.0
"""The log-weight that a start leaves to the values it does not point at, so that it breaks no constraint."""


def polarised(start: Polarised, values: Array) -> Array:
    if start.value not in values:
        raise InputError(f"{start} points at none of the model's values {values.tolist()}")
    return np.where(values == start.value, 0.0, FAINT)


def frozen_states(average: Array) -> tuple[Array, Array]:
    """The messages (n, q, q) that are certain of each value, and their chances under the log-weights `average`."""
    count, q = average.shape
    certain = np.broadcast_to(np.where(np.eye(q, dtype=bool), 0.0, FAINT), (count, q, q))
    return certain, np.exp(average - log_sum_exp(average)[:, np.newaxis])
