"""Approximate message passing: the dense equations with the cavities expanded away, so that only marginals remain."""

from typing import Any

import numpy as np

from factorgraph.complete import contract
from factorgraph.dense.fields import FieldSweeper, Links
from factorgraph.dense.sites import solve_sites
from factorgraph.graph import FactorGraph
from factorgraph.messages import Numeric


class OnsagerSweeper(FieldSweeper):
    """The TAP equations, with the time indices under which they follow state evolution. For each term of arity p,

        A_i = Σ_a J_a Π_j h_j - (p - 1) c_i χ (h · h_before / N)^(p-2) h_before,i        c_i = Σ_{a ∋ i} J_a²

    where χ is the mean response Δ⁽¹⁾ + x Δ⁽⁰⁾. Then B_i = c_i (1 - q1^(p-1)) and D_i = c_i (q1^(p-1) - q0^(p-1)).
    """

    def __init__(
        self, graph: FactorGraph, x: float | None, start: Any, rng: np.random.Generator, threads: int
    ) -> None:
        super().__init__(graph, x, threads)
        self.strengths = {
            name: term.scale**2 * contract(term.scopes, term.values, np.ones(graph.n), threads, squared=True)
            for name, term in self.terms.items()
        }
        self.begin("uniform" if isinstance(start, Numeric) else start, rng)
        self.before = start.magnetisations if hasattr(start, "fields") else np.zeros(graph.n)
        if isinstance(start, Numeric):
            self.fields, self.before = start.numbers[:, :3].T.copy(), start.numbers[:, 3]
            self.site, self.moments = solve_sites(self.site, self.fields)

    def _overlaps(self) -> tuple[float, float, float]:
        """q0, q1 and χ."""
        mean, between, within = self.moments[:3]
        q0, gap = float((mean * mean).mean()), float(between.mean())
        return q0, q0 + gap, float(within.mean()) + self.site.x * gap

    def sweep(self, damping: float = 0.0, synchronous: bool = False) -> float:
        (q0, q1, response), mean, fields = self._overlaps(), self.moments.mean, self.external.copy()
        memory = float((mean * self.before).mean())
        for name, term in self.terms.items():
            others, strength = term.arity - 1, self.strengths[name]
            fields[0] += term.scale * contract(term.scopes, term.values, mean, self.threads)
            fields[0] -= others * response * memory ** (others - 1) * strength * self.before
            fields[1:] += np.outer([1 - q1**others, q1**others - q0**others], strength)
        self.before = mean + damping * (self.before - mean)
        return self.move_to(fields + damping * (self.fields - fields)) / (1 - damping)

    def links(self) -> dict[str, Links]:
        (q0, q1, response), mean, links = self._overlaps(), self.moments.mean, {}
        for name, term in self.terms.items():
            p, total = term.arity, float(self.strengths[name].sum()) / term.arity
            aligned = term.log_weight(mean) - total * p * response * q0 ** (p - 1)
            links[name] = Links(aligned, total * (1 - q1**p), total * (q1**p - q0**p))
        return links

    def messages(self) -> Numeric:
        """One row per variable: its fields, and its mean one sweep ago."""
        return Numeric(np.column_stack([*self.fields, self.before]))
