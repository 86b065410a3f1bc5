"""Observed edges on the ensemble, by quiet planting.

If every group has the same mean degree c, the graph is an Erdős-Rényi one on which a neighbour's value is drawn
as under the factor rate / c. So that factor joins the prior, at its fixed point that sends uniform messages. The
non-edges then only hold the mean marginal at the groups' shares, and cost a log-weight of one per edge.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from factorgraph.arrays import Array, log, log_sum_exp
from factorgraph.banks import Bank
from factorgraph.cavity.families import Family
from factorgraph.ensembles import ErdosRenyi
from factorgraph.errors import UnsupportedError

ON_INSTANCES = "use BeliefPropagation on instances"


def group_shares(families: Sequence[Family], q: int) -> Array:
    """The prior's law of one variable."""
    log_weights = np.zeros(q)
    for family in families:
        if np.ptp(family.truth.log_weights.clip(-1e300)) > 0:
            if family.arity > 1 or not family.is_homogeneous:
                raise UnsupportedError(
                    f"on the ensemble, observed edges need a prior of independent, identical variables: {ON_INSTANCES}"
                )
            log_weights += family.truth.log_weights[0]
    return np.asarray(np.exp(log_weights - log_sum_exp(log_weights)))


def quiet_family(name: str, rates: Array, shares: Any) -> Family:
    degrees = rates
    while degrees.ndim > 1:
        degrees = degrees @ shares
    if np.ptp(degrees) > 1e-9 * degrees.max():
        raise UnsupportedError(
            f"the groups have the mean degrees {degrees.tolist()}, and the ensemble needs equal ones: {ON_INSTANCES}"
        )
    bank = Bank.of_tables(log(rates)[np.newaxis]).structured()
    truth, assumed = (
        Bank(bank.rule, bank.shape, bank.log_weights - each) for each in (np.log(degrees[0]), 1)
    )
    law = ErdosRenyi(float(degrees[0]), rates.ndim).degree_law()
    return Family(name, law, np.ones(1), truth, assumed, {name: assumed.log_weights})
