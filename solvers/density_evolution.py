"""Density evolution: the cavity equations on the ensemble, on a grid and free of noise."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from factorgraph.arrays import Array
from factorgraph.cavity.density import MOST_WORK, Density, Equations, grid_size, links_of
from factorgraph.cavity.density_means import DensityMeans, point_laws
from factorgraph.cavity.density_starts import as_arrays, regridded, started
from factorgraph.cavity.krylov import settle
from factorgraph.cavity.marginal_law import MarginalLaw
from factorgraph.cavity.method import Means, Method, Remains, Solution, Tower
from factorgraph.errors import InputError, UnsupportedError
from factorgraph.estimates import Estimate
from factorgraph.frozen import number
from factorgraph.results import Stability
from factorgraph.solvers.ensemble_solver import SparseSolver
from factorgraph.starts import Mixture

ORDER = 10
COARSER = 1.4
"""Errors are the differences from a solution on a grid that is this much coarser."""

FINER = 1.7
"""A complexity is a small difference, and takes a grid that is this much finer."""

STRONGEST_TILT = 22.0
"""The reweighting multiplies the rounding errors of a Fourier transform by up to e^(x H)."""


class DensityEvolution(SparseSolver):
    """Holds the law of the fields on a grid of this `spacing`, for binary variables with soft pair factors.

    It iterates until the laws are within `tolerance` of their fixed point, or for `max_sweeps` updates. A
    result's errors estimate those of the discretisation.
    """

    spacing: float = attrs.field(default=0.1, validator=number(0, 1, strict=True))
    tolerance: float = attrs.field(default=1e-9, validator=number(0, 1, strict=True))
    max_sweeps: int = attrs.field(default=3000, validator=number(1, whole=True))

    def method(self, rng: np.random.Generator) -> "Gridding":
        return Gridding(self)


class Gridding(Method):
    def __init__(self, settings: DensityEvolution) -> None:
        self.settings = settings

    def solve(
        self, tower: Tower, start: Mixture | Remains, below: Solution | None = None, *, final: bool = True
    ) -> Solution:
        if tower.problem.ensemble.shares is not None:
            raise UnsupportedError("DensityEvolution has no mean field for non-edges: use PopulationDynamics")
        if tower.surveys:
            raise UnsupportedError(
                "with disorder, 1RSB below x = 1 takes a population of surveys: use PopulationDynamics"
            )
        if None in tower.points[1:-1] or (tower.layers and tower.points[0] is None and not tower.parisi_x):
            raise UnsupportedError(
                "DensityEvolution plants only on a measure whose messages are all the same, or on a factorised "
                "1RSB solution, and this one's differ from edge to edge: use PopulationDynamics"
            )
        settings, sweeps, distance = self.settings, 0, 0.0
        densities: list[Density] = []
        fineness = FINER if final and tower.parisi_x and not tower.layers else 1.0
        for level, coarseness in enumerate((COARSER / fineness, 1 / fineness)):
            lower = _densities_of(below)[level] if below else None
            equations = self._equations(tower, coarseness, lower if tower.layers else None)
            if (point := tower.points[-1]) is not None:
                laws = point_laws(equations, point.incoming)
            else:
                if level:
                    laws = regridded(
                        equations, [each.name for each in equations.families], as_arrays(densities[0])
                    )
                elif isinstance(start, Remains):
                    laws = regridded(equations, start.names, start.own("grid", "DensityEvolution"))
                else:
                    laws = started(equations, start, lower)

                def update(flat: Array, equations: Equations = equations) -> Array:
                    return equations.flat(equations.update(equations.split(flat)))

                flat, distance, updates = settle(
                    update, equations.flat(laws), settings.tolerance, settings.max_sweeps
                )
                laws, sweeps = equations.split(flat), sweeps + updates
            densities.append(Density(equations, laws, lower if tower.layers else None))
        trouble = None
        if not distance <= settings.tolerance:
            trouble = (
                f"after {sweeps} updates the laws are still {distance:.2g} from a fixed point, as on a threshold: "
                "raise max_sweeps, or use PopulationDynamics"
            )
        return GridSolution(tower, densities, sweeps, trouble)

    def _equations(self, tower: Tower, coarseness: float, lower: Density | None) -> Equations:
        problem, spacing = tower.problem, self.settings.spacing * coarseness
        ensemble = problem.ensemble if problem.ensemble.exact else problem.on_quadrature(2 * spacing)
        links = links_of(tower, ensemble)
        grid, work = grid_size(ensemble, links, spacing, ORDER)
        while lower is not None and lower.below is not None:
            lower = lower.below
        root = lower if tower.parisi_x else None
        reach = sum(
            link.reach * (len(family.degrees) - 1)
            for link, family in zip(links, ensemble.families, strict=True)
        )
        if work > MOST_WORK or grid.length * (root.equations.grid.length if root else 1) > MOST_WORK / 100:
            raise UnsupportedError(
                f"fields of up to {reach:.3g} need too large a grid: use PopulationDynamics"
            )
        if not tower.layers and tower.parisi_x * reach > STRONGEST_TILT:
            raise UnsupportedError(
                f"at x = {tower.parisi_x:.3g}, fields of up to {reach:.3g} would drown a grid in rounding errors: "
                "use PopulationDynamics"
            )
        return Equations(tower, ensemble, links, grid, root)


def _densities_of(solution: Any) -> list[Density]:
    if not isinstance(solution, GridSolution):
        raise InputError("DensityEvolution continues only from its own results")
    return solution.densities


class GridSolution(Solution):
    """The same solution on a coarse and on a fine grid."""

    def __init__(self, tower: Tower, densities: list[Density], sweeps: int, trouble: str | None) -> None:
        self.tower, self.densities, self._sweeps, self._trouble = tower, densities, sweeps, trouble
        self._coarse, self._fine = DensityMeans(densities[0], 3000), DensityMeans(densities[1], 8000)

    @property
    def sweeps(self) -> int:
        return self._sweeps

    @property
    def trouble(self) -> str | None:
        return self._trouble

    def mean(self, name: str) -> Any:
        return self._fine[name]

    def estimate(self, function: Callable[[Means], Any]) -> Estimate:
        value = float(function(self._fine))
        return Estimate(value, abs(value - function(self._coarse)) + 1e-14 * abs(value))

    def stability(self) -> Stability:
        return self._coarse.stability()

    def marginal_law(self) -> MarginalLaw:
        return self._fine.marginal_law()

    def arrays(self) -> dict[str, Any]:
        return {"grid": as_arrays(self.densities[0])}
