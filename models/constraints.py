"""Random constraint problems, and the diluted p-spin model that softens one of them."""

import numpy as np

import factorgraph as fg

SIGNS = fg.Choice([-1, 1])


class KSAT(fg.Model):
    """`alpha` · N random clauses of k literals, with +1 for true. A broken clause costs the log-weight `penalty`."""

    k: int
    alpha: float
    penalty: float = np.inf

    def terms(self) -> dict[str, fg.Term]:
        graphs = fg.ErdosRenyi(self.k * self.alpha, self.k)
        return {"clause": fg.Term(graphs, fg.Clause(self.penalty), signs=fg.PerVariable(SIGNS))}


class XORSAT(fg.Model):
    """`alpha` · N random parity checks of k spins."""

    k: int
    alpha: float

    def terms(self) -> dict[str, fg.Term]:
        return {"check": fg.Term(fg.ErdosRenyi(self.k * self.alpha, self.k), fg.Parity(), J=SIGNS)}


class DilutedPSpin(fg.Model):
    """P(s) ∝ exp β Σ_a J_a Π_{i ∈ a} s_i, with J = ±1. The arity p is that of the `graphs`."""

    beta: float
    graphs: fg.Graphs = fg.RandomRegular(4, arity=3)

    def terms(self) -> dict[str, fg.Term]:
        return {"bond": fg.Term(self.graphs, fg.Product(self.beta), J=SIGNS)}
