"""Solves a planted model's prior under the ansatz that it needs."""

from typing import Any

from factorgraph.ansatz.rs_ensemble import solve_root
from factorgraph.cavity.method import Method, Solution
from factorgraph.cavity.problem import Problem


def solve_prior(problem: Problem, method: Method, given: Any) -> Solution:
    return solve_root(problem, method, final=False)
