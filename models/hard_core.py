"""The hard-core lattice gas."""

import numpy as np

import factorgraph as fg


class HardCoreGas(fg.Model):
    """Independent sets: no two neighbours are both occupied, and each particle weighs `fugacity`."""

    fugacity: float
    graphs: fg.Graphs = fg.RandomRegular(3)
    domain = fg.Finite(0, 1)

    def terms(self) -> dict[str, fg.Term]:
        return {
            "exclusion": fg.Term(self.graphs, lambda s, t: np.log(1 - s * t)),
            "particles": fg.Term(fg.Sites(), lambda s: np.log(self.fugacity**s)),
        }
