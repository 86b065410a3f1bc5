"""How well does belief propagation recover a planted signal, and how much does knowing the prior help?"""

import sys

from factorgraph.models import PlantedSpinGlass
from factorgraph.solvers import BeliefPropagation, draw_instance

n = 2_000 if "--quick" in sys.argv else 100_000
solver = BeliefPropagation(seed=0)

print("beta   overlap   assuming kappa = 0")
for beta in 1.0, 1.2, 1.5, 2.0:
    model = PlantedSpinGlass(kappa=0.4, beta=beta)
    instance = draw_instance(model, n, seed=0)
    unstructured = model.replace(kappa=0.0).posterior(instance.observations)
    matched, naive = solver.solve(instance.graph), solver.solve(unstructured)
    print(f"{beta:4.1f}   {instance.overlap(matched):7.3f}   {instance.overlap(naive):7.3f}")
