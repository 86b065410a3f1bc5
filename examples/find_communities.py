"""Which communities does a network have? Give a file and their number, or nothing for a planted test.

If the nodes have the attribute "value", it is taken as their true group.
"""

import sys

import numpy as np
from scipy.optimize import linear_sum_assignment

import factorgraph as fg
from factorgraph.models import StochasticBlockModel
from factorgraph.solvers import MaximumLikelihood, draw_instance

if len(sys.argv) > 2:
    network, q = fg.read_network(sys.argv[1]), int(sys.argv[2])
else:
    instance, q = draw_instance(StochasticBlockModel(q=3, c_in=18.0, c_out=3.0), n=600, seed=0), 3
    network = fg.Network(
        range(600), instance.observations["edge"].scopes, attributes={"value": instance.signal}
    )

degree = 2 * len(network.edges) / len(network.names)
guess = StochasticBlockModel(q=q, c_in=q * degree / 2, c_out=degree / 2)
learned = MaximumLikelihood(seed=0).solve(guess, {"edge": network.edges}, n=len(network.names))
print(network, learned.parameters, f"group sizes: {np.bincount(learned.posterior.mmo)}", sep="\n")

if "value" in network.attributes:
    truth = np.unique(network.attributes["value"], return_inverse=True)[1]
    counts = np.zeros((truth.max() + 1, q))
    np.add.at(counts, (truth, learned.posterior.mmo), 1)
    agreement = counts[linear_sum_assignment(counts, maximize=True)].sum() / len(truth)
    print(f"agreement {agreement:.3f}, overlap {(q * agreement - 1) / (q - 1):.3f}")
