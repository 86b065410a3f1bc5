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


class Glass(NamedTuple):
    kappa: float
    degree: int
    x: float
    q1: float
    free_entropy: float
    link: float
    beta_rsb: float | None


GLASSY_PRIOR = [
    Glass(-0.9, 3, 0.03234, 0.039034, 1.232890571, -0.71605710, 0.09061),
    Glass(-1.0, 3, 0.107471, 0.217738, 1.343304066, -0.75341526, 0.23543),
    Glass(-1.2, 3, 0.142324, 0.440652, 1.576295783, -0.79464372, 0.40396),
    Glass(-1.5, 3, 0.144648, 0.612954, 1.940878484, -0.82172826, 0.60317),
    Glass(-2.0, 3, 0.129344, 0.748005, 2.564574184, -0.83834474, 0.92331),
    Glass(-1.25, 6, 0.165226, 0.758849, 2.324775287, -0.60070263, None),
]

# At κ = -1.2: β, then q, the overlap and Φ of the informative branch, then Φ of the glassy one at x = 1.
INFORMATIVE_POSTERIOR = [
    (0.1, 0.5145877, 0.656, 1.5887694, 1.5958662),
    (0.2, 0.5712009, 0.699, 1.6259028, 1.6319633),
    (0.4, 0.6935196, 0.789, 1.7696885, 1.7698755),
    (0.5, 0.7531462, 0.832, 1.8727348, 1.8671101),
]

# At κ = -1.2: β, and x and Φ of the glassy branch where its complexity vanishes. These were sampled.
GLASSY_POSTERIOR = [(0.1, 0.143, 1.58831), (0.2, 0.146, 1.62387), (0.4, 0.152, 1.75920)]
