from math import exp, log

import numba
import numpy as np
import pytest

from factorgraph.kernels.lanes import WIDTH, any_lane, as_lanes, where


@numba.njit
def apply(numbers, results):
    given, out = as_lanes(numbers), as_lanes(results)
    for index in range(len(given)):
        x = given[index]
        out[index], out[len(given) + index] = exp(x), log(exp(x))
        out[2 * len(given) + index] = where(x > 1, max(x, 2.5), abs(x) / 2) + any_lane(x > 690)


def test_lanes_compute_what_numpy_does():
    numbers = np.append(-np.inf, np.linspace(-700, 700, 1000 * WIDTH))[: 1000 * WIDTH]
    apply(numbers, results := np.empty(3 * len(numbers)))
    exps, logs, selected = results.reshape(3, -1)
    assert exps == pytest.approx(np.exp(numbers), rel=1e-13, abs=0)
    assert logs == pytest.approx(numbers, rel=1e-15, abs=1e-15)
    some = np.repeat((numbers.reshape(-1, WIDTH) > 690).any(axis=1), WIDTH)
    assert np.array_equal(selected, np.where(numbers > 1, np.maximum(numbers, 2.5), abs(numbers) / 2) + some)
