"""The Ising model."""

from typing import Any

import factorgraph as fg


class Ising(fg.Model):
    """P(s) ∝ exp β (Σ J_ij s_i s_j + Σ h_i s_i).

    `coupling` and `field` are each a number, a law, or an array with one value per edge or site.
    On a hypergraph, a coupling multiplies all the spins of its factor.
    """

    coupling: Any = 1.0
    field: Any = 0.0
    beta: float = 1.0
    graphs: fg.Graphs = fg.RandomRegular(3)

    def terms(self) -> dict[str, fg.Term]:
        return {
            "bond": fg.Term(self.graphs, fg.Product(self.beta), J=self.coupling),
            "field": fg.Term(fg.Sites(), fg.Product(self.beta), h=self.field),
        }


class RandomFieldIsing(fg.Model):
    """A ferromagnet in normal fields of standard deviation `disorder`: P(s) ∝ exp β (Σ s_i s_j + Σ h_i s_i)."""

    beta: float
    disorder: float
    graphs: fg.Graphs = fg.RandomRegular(3)

    def terms(self) -> dict[str, fg.Term]:
        return {
            "bond": fg.Term(self.graphs, fg.Product(self.beta)),
            "field": fg.Term(fg.Sites(), fg.Product(self.beta * self.disorder), h=fg.Normal()),
        }
