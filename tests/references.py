"""Values computed independently of the library, on grids."""

from typing import NamedTuple


class Planted(NamedTuple):
    kappa: float
    beta: float
    degree: int
    q: float
    overlap: float
    prior_overlap: float
    free_entropy: float


PLANTED_RS = [
    Planted(0.0, 1.2, 3, 0.760046930, 0.83849, 0, 1.610249928),
    Planted(0.4, 0.9, 3, 0.296895629, 0.47217, 0, 1.406676424),
    Planted(0.4, 1.2, 3, 0.818185231, 0.87809, 0, 1.813656500),
    Planted(-0.7, 0.8, 3, 0.471286474, 0.61205, 0, 1.597140575),
    Planted(0.6, 0.4, 3, 0.504583877, 0.68462, 0.68462, 1.125887893),
    Planted(0.6, 0.9, 3, 0.756805431, 0.83551, 0.68462, 1.706826747),
    Planted(0.2, 0.6, 5, 0.346418400, 0.51811, 0, 1.184493539),
]
