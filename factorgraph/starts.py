"""Where an iteration starts."""

from typing import Any

import attrs

from factorgraph.frozen import number


@attrs.frozen(eq=False)
class Informed:
    """Each message points at the signal with probability `fraction`, and is that of `otherwise` if not.

    With the default `otherwise` this is eq. 12 of the planted paper; with a result on the prior, eq. 15.
    """

    fraction: float = attrs.field(default=1.0, validator=number(0, 1))
    signal: Any = attrs.field(default=None, kw_only=True, repr=False)
    otherwise: Any = attrs.field(default="uniform", kw_only=True, repr=False)
