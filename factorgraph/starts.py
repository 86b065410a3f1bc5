"""Where an iteration starts."""

from collections.abc import Mapping
from typing import Any

import attrs

from factorgraph.errors import InputError
from factorgraph.frozen import number


@attrs.frozen(eq=False)
class Informed:
    """Each message points at the signal with probability `fraction`, and is that of `otherwise` if not.

    In the planted paper this is eq. 10 or 12; with the prior's messages otherwise, eq. 14, 15 or 102; with
    "random" ones, eq. 103. On one graph it needs the `signal`.
    """

    fraction: float = attrs.field(default=1.0, validator=number(0, 1))
    signal: Any = attrs.field(default=None, kw_only=True, repr=False)
    otherwise: Any = attrs.field(default="uniform", kw_only=True, repr=lambda start: f"{start!r:.20}")


@attrs.frozen
class Polarised:
    """Every message points at one `value` (eq. 101)."""

    value: float


@attrs.frozen
class Noisy:
    """Each message is random with probability `fraction`, and uniform if not (eq. 104)."""

    fraction: float = attrs.field(default=0.001, validator=number(0, 1))


Mixture = Mapping[str | Polarised, float]
"""A start on the ensemble, as the probability of each kind of message.

The kinds are "uniform", "random", a `Polarised`, "prior" (the message of the measure below), and "signal"
(certain of the planted value; if nothing is planted, of a value drawn from the measure below).
"""


def as_mixture(start: Any) -> Mixture:
    match start:
        case str("uniform" | "random" | "prior") | Polarised():
            return {start: 1.0}
        case str("informed"):
            return as_mixture(Informed())
        case str("uninformed"):
            return as_mixture(Informed(0.001, otherwise="prior"))
        case Noisy():
            return _mixed(start.fraction, "random", {"uniform": 1.0})
        case Informed():
            return _mixed(start.fraction, "signal", as_mixture(start.otherwise))
    raise InputError(
        'a start on the ensemble is "informed", "uninformed", "uniform", "random", "prior", fg.Informed, '
        f"fg.Polarised, fg.Noisy or an earlier result on the ensemble, not {start!r:.60}"
    )


def _mixed(fraction: float, kind: str, others: Mixture) -> Mixture:
    shares = {other: (1 - fraction) * share for other, share in others.items()}
    shares[kind] = shares.get(kind, 0.0) + fraction
    return {kind: share for kind, share in shares.items() if share}
