"""What the starts on the ensemble share, whatever holds the messages."""

import numpy as np

from factorgraph.arrays import Array
from factorgraph.errors import InputError
from factorgraph.starts import Polarised

FAINT = -200.0
"""The log-weight that a start leaves to the values it does not point at, so that it breaks no constraint."""


def polarised(start: Polarised, values: Array) -> Array:
    if start.value not in values:
        raise InputError(f"{start} points at none of the model's values {values.tolist()}")
    return np.where(values == start.value, 0.0, FAINT)
