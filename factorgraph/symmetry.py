"""The relabellings of the states that leave every factor unchanged, derived from the tables."""

from collections.abc import Iterable, Iterator

import numpy as np

from factorgraph.arrays import Array
from factorgraph.banks import Bank

TOLERANCE = 1e-12


class Symmetry:
    """A group of permutations of q states.

    States that can be swapped on their own form `classes`. The group is every permutation within classes,
    after one of a few permutations of whole classes, so that all q! of a Potts model are never listed.
    """

    def __init__(self, q: int, banks: Iterable[Bank]) -> None:
        self.q = q
        self._witnesses = [table for bank in banks if bank.shape for table in _witnesses(bank)]
        self.classes: list[list[int]] = []
        for state in range(q):
            home = next((members for members in self.classes if self._can_swap(members[0], state)), None)
            if home is None:
                self.classes.append([state])
            else:
                home.append(state)
        self._class_maps = list(self._extend([]))

    @property
    def generators(self) -> tuple[list[list[int]], list[list[list[int]]]]:
        """The classes and their maps, as plain lists."""
        return self.classes, self._class_maps

    @classmethod
    def from_generators(cls, classes: list[list[int]], maps: list[list[list[int]]]) -> "Symmetry":
        symmetry = cls(sum(map(len, classes)), [])
        symmetry.classes, symmetry._class_maps = classes, maps
        return symmetry

    @property
    def is_trivial(self) -> bool:
        return len(self.classes) == self.q and len(self._class_maps) == 1

    def best_relabelling(self, score: Array) -> Array:
        """The permutation π of the group with the largest Σ_s score[s, π(s)]."""
        candidates = []
        for images in self._class_maps:
            permutation = np.empty(self.q, np.int64)
            for members, image in zip(self.classes, images, strict=True):
                permutation[members] = np.array(image)[_best_assignment(score[np.ix_(members, image)])]
            candidates.append(permutation)
        return max(candidates, key=lambda permutation: float(score[np.arange(self.q), permutation].sum()))

    def preserves(self, log_weights: Array) -> bool:
        """Whether every relabelling leaves these log-weights (..., q) as they are."""
        pairs = [pair for images in self._class_maps for pair in zip(self.classes, images, strict=True)]
        return all(
            np.ptp(log_weights[..., members + image], axis=-1).max(initial=0) < 1e-9
            for members, image in pairs
        )

    def random_elements(self, count: int, rng: np.random.Generator) -> Array:
        """Permutations (count, q), uniformly."""
        elements, maps = np.empty((count, self.q), np.int64), rng.integers(len(self._class_maps), size=count)
        for members, images in zip(self.classes, zip(*self._class_maps, strict=True), strict=True):
            elements[:, members] = rng.permuted(np.array(images)[maps], axis=1)
        return elements

    def _can_swap(self, a: int, b: int) -> bool:
        states, images = list(range(self.q)), list(range(self.q))
        images[a], images[b] = b, a
        return self._preserves([a, b], [b, a]) and self._preserves(states, images)

    def _preserves(self, states: list[int], images: list[int]) -> bool:
        """Whether the tables on `states` equal those on their `images`."""
        return all(
            np.abs(table[np.ix_(*[states] * table.ndim)] - table[np.ix_(*[images] * table.ndim)]).max()
            <= TOLERANCE
            for table in self._witnesses
        )

    def _extend(self, images: list[list[int]]) -> Iterator[list[list[int]]]:
        """Every map of classes to classes that starts with `images`, by backtracking."""
        if len(images) == len(self.classes):
            yield images
            return
        states = [state for members in self.classes[: len(images) + 1] for state in members]
        for image in self.classes:
            fits = image not in images and len(image) == len(self.classes[len(images)])
            if fits and self._preserves(states, [state for members in (*images, image) for state in members]):
                yield from self._extend([*images, image])


def _witnesses(bank: Bank) -> list[Array]:
    """Two tables with just the symmetries that all rows share: generic mixtures of their values and zeros."""
    bank = bank.small_likeness().tabulated()
    allowed = bank.log_weights > -np.inf
    mixture = np.random.default_rng(0).uniform(1, 2, len(allowed))
    tables = [
        np.einsum("r,re->e", mixture, rows) for rows in (np.where(allowed, bank.log_weights, 0), allowed)
    ]
    return [table.reshape(bank.shape) / max(1.0, np.abs(table).max()) for table in tables]


def _best_assignment(score: Array) -> Array:
    if len(score) <= 2:  # spares binary models the import of scipy.optimize
        same = np.arange(len(score))
        return same if np.trace(score) >= np.trace(score[:, ::-1]) else same[::-1]
    from scipy.optimize import linear_sum_assignment

    return np.asarray(linear_sum_assignment(score, maximize=True)[1])
