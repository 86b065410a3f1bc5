"""Where the dense equations start, on one graph and on the ensemble alike."""

from typing import Any, NamedTuple

import numpy as np

from factorgraph.errors import InputError
from factorgraph.starts import Informed, Noisy, Polarised

STRONG = 100.0
"""A field that all but fixes a variable."""


class Start(NamedTuple):
    """The first field is `along` times the signal, or one if none is planted, plus noise of this `variance`."""

    along: float
    variance: float


def read_start(start: Any) -> Start:
    """`Informed(f)` is a Gaussian channel that gives a spherical variable the overlap f."""
    match start:
        case str("uniform" | "prior"):
            return Start(0.0, 0.0)
        case str("random"):
            return Start(0.0, 1.0)
        case str("informed" | "uninformed"):
            return read_start(Informed(1.0 if start == "informed" else 0.001))
        case Informed():
            strength = start.fraction / max(1 - start.fraction, 1 / STRONG)
            return Start(strength, strength)
        case Noisy():
            return Start(0.0, start.fraction)
        case Polarised():
            return Start(STRONG * float(np.sign(start.value)), 0.0)
    raise InputError(
        'a start is "uniform", "random", "informed", "uninformed", fg.Informed, fg.Polarised, fg.Noisy or an earlier '
        f"result under the same ansatz, not {start!r:.60}"
    )


def frozen(start: Start) -> float:
    """The D that makes each pure state nearly certain of its variables."""
    return STRONG / 4 + abs(start.along)
