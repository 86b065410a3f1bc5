"""The cavity equations of a binary model with soft pair factors, on a grid.

A law is an array (columns, root's points, points). The last axis is the field of the tower's top measure.
The middle axis is that of a reweighted root, and has length one if the root is a point or is itself the top.

Under a reweighting the law of u is stored divided by (2 cosh u)^x. Then variables still just add fields, a
factor weighs each field by N^x = (m(0) m(1))^{x/2}, and a marginal H weighs (2 cosh H)^x.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from factorgraph.arrays import Array
from factorgraph.cavity.families import Cases, Ensemble, Family
from factorgraph.cavity.grids import Grid, as_pairs, beliefs_of, log_cosh, through
from factorgraph.cavity.method import Tower
from factorgraph.cavity.points import conditional
from factorgraph.errors import ContradictionError, UnsupportedError

SATURATED = 20.0
"""A site's field is cut off this far beyond all that could oppose it."""

MOST_WORK = 1e8
_ONE: Array = np.ones((1, 1))


class Link(NamedTuple):
    """One family's factors at each field that they may hear. A site hears a single one."""

    tables: Array  # (cases, 2, 2)
    terms: dict[str, Array]  # each like `tables`
    chances: Array  # (cases, columns, the columns that they read)
    reach: float


def _link(tower: Tower, index: int, family: Family) -> Link:
    cases: Cases = family.cases(tower.observed)
    if (
        family.arity > 2
        or cases.tables.shape[1] != 2
        or (family.arity == 2 and cases.tables.min() == -np.inf)
    ):
        raise UnsupportedError(
            f"DensityEvolution needs binary variables and soft factors on one or two of them, which {family.name!r} "
            "does not have: use PopulationDynamics"
        )
    if cases.tables.reshape(len(cases.tables), -1).max(axis=1).min() == -np.inf:
        raise ContradictionError(f"the factors of {family.name!r} sometimes forbid both values")
    chances = as_pairs(cases.chances, 0.0)
    if not tower.layers:
        chances = chances[:, :1, :1]
    for layer, point in enumerate(tower.points[:-1]):
        below = cases.tables if layer else cases.truth
        if family.arity == 2 and point is not None:
            step = conditional(below, point.cavities[index])
        else:
            step = np.broadcast_to([1.0, family.arity - 1.0], (len(below), 2, 2))
        chances = np.einsum("nab,ncd->nacbd", chances, step).reshape(-1, 4, 4) if layer else chances * step
    tables = as_pairs(cases.tables, -np.inf)
    terms = {name: as_pairs(np.nan_to_num(term, neginf=0.0), 0.0) for name, term in cases.terms.items()}
    reach = np.abs(tables[:, 1, : family.arity] - tables[:, 0, : family.arity]).max() / 2
    return Link(tables, terms, chances[..., :1] if family.arity == 1 else chances, float(reach))


def links_of(tower: Tower, ensemble: Ensemble) -> list[Link]:
    links = [_link(tower, index, family) for index, family in enumerate(ensemble.families)]
    pairs = [(link, family) for link, family in zip(links, ensemble.families, strict=True)]
    finite = sum(link.reach * (len(family.degrees) - 1) for link, family in pairs if link.reach < np.inf)
    for link, family in pairs:
        if link.reach == np.inf:
            gaps = np.abs(link.tables[:, 1, 0] - link.tables[:, 0, 0]) / 2
            finite += gaps.max(initial=0.0, where=gaps < np.inf) * (len(family.degrees) - 1)
    return [link._replace(reach=finite + SATURATED) if link.reach == np.inf else link for link in links]


def grid_size(ensemble: Ensemble, links: Sequence[Link], spacing: float, order: int) -> tuple[Grid, float]:
    """A grid for these links, and the number of shares in their stencils."""
    degrees = [len(family.degrees) - 1 for family in ensemble.families]
    grid = Grid(spacing, order, [link.reach for link in links], degrees)
    return grid, float(sum(link.chances.size for link in links)) * grid.length * order


class Equations:
    """The update of a tower's top measure on one grid. `root` solves a reweighted root below it."""

    def __init__(
        self, tower: Tower, ensemble: Ensemble, links: list[Link], grid: Grid, root: "Density | None"
    ) -> None:
        self.tower, self.ensemble, self.links, self.grid, self.root = tower, ensemble, links, grid, root
        self.families, self.columns = ensemble.families, 2**tower.layers
        self.tilt = 0.0 if tower.layers else tower.parisi_x
        self.lengths = (root.equations.grid.length if root else 1, grid.length)
        self.shapes = [
            (self.columns, root.laws[index].size if root else 1, 2 * half + 1)
            for index, half in enumerate(grid.halves)
        ]
        self._phases = [grid.phases(index, grid.length // 2 + 1) for index in range(len(links))]
        if root:
            rows = [root.equations.grid.phases(index, self.lengths[0]) for index in range(len(links))]
            self._phases = [np.outer(*each) for each in zip(rows, self._phases, strict=True)]
        self._degree_laws = {own: ensemble.degree_laws(own) for own in (*range(len(links)), None)}
        self._heard: dict[int, tuple[Array, Array, Array]] = {}
        self._stencils: dict[int, tuple[Array, Array]] = {}

    def heard(self, index: int, fields: Array | None = None) -> tuple[Array, Array, Array]:
        """For each case and field of a family: the bias u, ln N with m(s) = N e^{±u}, and P(t = 1 | s)."""
        if fields is None:
            if index not in self._heard:
                self._heard[index] = self.heard(index, self.grid.fields)
            return self._heard[index]
        link = self.links[index]
        messages, agreeing = through(link.tables, fields if self.families[index].arity == 2 else np.zeros(1))
        biases = ((messages[:, 1] - messages[:, 0]) / 2).clip(-link.reach, link.reach)
        return biases, messages.max(axis=1) - np.abs(biases), agreeing

    def operator(self, index: int, weights: Any = 1.0, fields: Array | None = None) -> list[list[Any]]:
        """For each column and each that it reads, the matrix from fields to biases. `weights` are (cases, fields)."""
        biases, logs, _ = self.heard(index, fields)
        if fields is not None:
            stencil = self.grid.stencil(index, biases)
        elif (stencil := self._stencils.get(index)) is None:  # type: ignore[assignment]
            stencil = self._stencils[index] = self.grid.stencil(index, biases)
        weights = (
            weights * np.exp(self.tilt * (logs - logs.min()))
            if self.tilt
            else np.broadcast_to(weights, logs.shape)
        )
        chances, matrices = self.links[index].chances, {}
        for own in chances.reshape(len(chances), -1).T:
            if (key := own.tobytes()) not in matrices:
                used = np.flatnonzero(own) if own.any() else [0]
                matrices[key] = self.grid.matrix(
                    index, *(each[used] for each in (*stencil, own[:, np.newaxis] * weights))
                )
        return [[matrices[own.tobytes()] for own in row] for row in chances.transpose(1, 2, 0)]

    @cached_property
    def _operators(self) -> list[list[list[Any]]]:
        return [self.operator(index) for index in range(len(self.links))]

    @cached_property
    def _root_operators(self) -> list[list[list[Any]]]:
        """For each signal s and neighbour's t: the root's own matrix, weighted by P(t | s, h)."""
        assert self.root is not None
        operators = []
        for index, family in enumerate(self.families):
            up = self.root.equations.heard(index)[2]
            chances = [[1 - up[:, s], up[:, s]] if family.arity == 2 else [1.0, 1.0] for s in range(2)]
            operators.append(
                [[self.root.equations.operator(index, each)[0][0] for each in row] for row in chances]
            )
        return operators

    def send(self, index: int, cavity: Array, operator: list[list[Any]] | None = None) -> Array:
        """The law of a family's biases, not normalised."""
        cavity, law = (
            cavity if self.families[index].arity == 2 else _ONE[np.newaxis],
            np.zeros(self.shapes[index]),
        )
        signal, halved = max(1, self.columns // 2), {}
        for column, row in enumerate(operator or self._operators[index]):
            for source, matrix in enumerate(row):
                if self.root and (key := (column // signal, source)) not in halved:
                    halved[key] = self._root_operators[index][key[0]][source // signal] @ cavity[source]
                law[column] += (
                    matrix @ (halved[column // signal, source] if self.root else cavity[source]).T
                ).T
        return law

    def spectrum(self, index: int, law: Array) -> Array:
        transformed = np.fft.rfft(law, self.lengths[1])
        return np.asarray(
            (np.fft.fft(transformed, self.lengths[0], axis=1) if self.root else transformed)
            * self._phases[index]
        )

    def law_of(self, spectrum: Array) -> Array:
        return np.fft.irfft(np.fft.ifft(spectrum, axis=1) if self.root else spectrum, self.lengths[1])

    def summed(self, spectra: Sequence[Array], own: int | None) -> Array:
        """The transform of the field at a variable: Π_f G_f(Û_f), with the degrees' generating functions."""
        product = (
            np.ones((self.columns, self.lengths[0], self.lengths[1] // 2 + 1), complex)
            if not spectra
            else 1.0
        )
        for spectrum, degrees in zip(spectra, self._degree_laws[own], strict=True):
            if np.count_nonzero(degrees) == 1:
                product = product * spectrum ** (len(degrees) - 1)
            else:
                product = product * np.polyval(degrees[::-1], spectrum)
        return np.asarray(product)

    def cavities(self, laws: Sequence[Array], bounded: bool = False) -> list[Array]:
        """The law of the field sent to each family. A true law's transform is `bounded` by one."""
        spectra = [self.spectrum(index, law) for index, law in enumerate(laws)]
        if bounded:
            spectra = [spectrum / np.maximum(1, np.abs(spectrum)) for spectrum in spectra]
        return [
            self.law_of(self.summed(spectra, own)) if self.families[own].arity == 2 else _ONE
            for own in range(len(laws))
        ]

    def normalised(self, index: int, law: Array) -> Array:
        """With mass one in each column, and with the root's own law on the root's axis."""
        law = law / law.sum(axis=(1, 2), keepdims=True)
        if self.root:
            law[..., law.shape[2] // 2] += self.root.laws[index].ravel() - law.sum(axis=2)
        return np.asarray(law)

    def update(self, laws: Sequence[Array], bounded: bool = False) -> list[Array]:
        return [
            self.normalised(index, self.send(index, each))
            for index, each in enumerate(self.cavities(laws, bounded))
        ]

    def flat(self, laws: Sequence[Array]) -> Array:
        return np.concatenate([np.empty(0), *(law.ravel() for law in laws)])

    def split(self, flat: Array) -> list[Array]:
        laws, start = [], 0
        for shape in self.shapes:
            laws.append(flat[start : (start := start + shape[0] * shape[1] * shape[2])].reshape(shape))
        return laws

    @cached_property
    def site_weights(self) -> Array:
        """What a marginal weighs (columns, root's points, points): its reweighting, and the chance of its column."""
        weights = np.ones((1, 1, 1))
        for layer, point in enumerate(self.tower.points[:-1]):
            if point is None:
                assert self.root is not None
                own = self.root.equations
                belief = (beliefs_of(own.grid.fields) * own.site_weights[0])[..., np.newaxis]
            else:
                field = sum(
                    family.degree * (m[1] - m[0]) / 2
                    for family, m in zip(self.families, point.incoming, strict=True)
                )
                belief = beliefs_of(np.full((1, 1), field))
            weights = (weights[:, np.newaxis] * belief).reshape(2 ** (layer + 1), -1, 1)
        return weights * np.exp(self.tilt * log_cosh(self.grid.fields)) if self.tilt else weights


class Density(NamedTuple):
    """Laws that solve some `equations`, and the solution on the same spacing of the tower `below`."""

    equations: Equations
    laws: list[Array]
    below: "Density | None"
