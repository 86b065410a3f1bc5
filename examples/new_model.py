"""How good is the Bethe approximation for a model that is not built in, a Blume-Capel spin glass?"""

import sys

from scipy import stats

import factorgraph as fg
from factorgraph.solvers import BeliefPropagation, MonteCarlo


class BlumeCapelGlass(fg.Model):
    """H = -Σ J_ij s_i s_j + Σ D_i s_i², with a crystal field on half of the sites."""

    beta: float
    crystal: float
    graphs: fg.Graphs = fg.RandomRegular(3)
    domain = fg.Finite(-1, 0, 1)

    def terms(self):
        return {
            "bond": fg.Term(self.graphs, lambda s, t, J: self.beta * J * s * t, J=stats.norm()),
            "site": fg.Term(fg.Sites(), lambda s, D: -self.beta * D * s**2, D=fg.Choice([0, self.crystal])),
        }


print("beta   energy by BP   by Monte Carlo")
for beta in 0.3, 0.6, 0.9:
    graph = BlumeCapelGlass(beta=beta, crystal=1.0).draw(n=300 if "--quick" in sys.argv else 10_000, seed=0)
    bethe, sampled = BeliefPropagation(seed=0).solve(graph), MonteCarlo(seed=0).solve(graph)
    print(f"{beta:4.1f}   {bethe.energy:12.5f}   {sampled.energy}")
