"""Fixed points and leading eigenvalues of maps that are known only by their values."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.linalg import norm

from factorgraph.arrays import Array

Map = Callable[[Array], Array]
ROUNDING = 2e-15


def _arnoldi(linear: Map, vector: Array, steps: int) -> Iterator[tuple[Array, Array, float]]:
    """After each step: an orthonormal basis of the Krylov space, the map within it, and what leaks out."""
    basis, matrix = np.empty((steps + 1, len(vector))), np.zeros((steps + 1, steps))
    basis[0] = vector / norm(vector)
    for size in range(1, steps + 1):
        image = linear(basis[size - 1])
        for _ in range(2):
            overlaps = basis[:size] @ image
            matrix[:size, size - 1] += overlaps
            image = image - overlaps @ basis[:size]
        matrix[size, size - 1] = leak = float(norm(image))
        yield basis[:size], matrix[:size, :size], leak
        if leak < 1e-7:
            return
        basis[size] = image / leak


def eigenvalues(linear: Map, vector: Array, steps: int = 20) -> Array:
    """The leading eigenvalues that `vector` excites, and a zero."""
    if not vector.any():
        return np.zeros(1)
    vector = vector / np.abs(vector).max()  # the norm of a tiny one would underflow
    *_, (_, matrix, leak) = _arnoldi(linear, vector, min(steps, len(vector)))
    values, vectors = np.linalg.eig(matrix)
    return np.append(values[leak * np.abs(vectors[-1]) < 1e-2 * np.abs(values)], 0)


class Settled(NamedTuple):
    point: Array
    distance: float  # an estimate of how far the fixed point still is
    updates: int


def settle(update: Map, point: Array, tolerance: float, most_updates: int) -> Settled:
    """Follow the flow dx/dt = update(x) - x to its end, by implicit steps in a Krylov space.

    The steps lengthen into Newton's while the flow is linear, and stay short enough that a growing mode does
    grow. So it ends where damped iteration would, but no oscillation stops it and no threshold slows it.
    """
    updates, step, distance = 1, 1.0, np.inf
    image = update(point)

    def linearised(direction: Array) -> Array:
        nonlocal updates
        updates, nudge = updates + 1, 1e-8 * (1 + float(norm(point)))
        return np.asarray((update(point + nudge * direction) - image) / nudge - direction)

    def implicit(matrix: Array, step: float) -> Array:
        return np.linalg.solve(np.eye(len(matrix)) / step - matrix, np.eye(len(matrix))[0]) * speed

    while (speed := float(norm(image - point))) > ROUNDING * norm(point) and updates < most_updates:
        for basis, matrix, leak in _arnoldi(linearised, image - point, min(40, len(point))):  # noqa: B007
            if leak * abs(implicit(matrix, step)[-1]) < 0.02 * speed:
                break
        growth = float(np.linalg.eigvals(matrix).real.max())
        distance = float(norm(implicit(matrix, 1e12)))
        if distance < tolerance:
            return Settled(point + implicit(matrix, 1e12) @ basis, distance, updates)
        step = min(step, 0.7 / growth) if growth > 0 else step
        while True:
            move = implicit(matrix, step) @ basis
            trial, updates = update(point + move), updates + 1
            miss = norm(trial - point - move - move / step) / max(speed, float(norm(move)) / step)
            if miss < 0.5 or step < 1e-3:
                break
            step /= 4
        point, image, step = point + move, trial, min(1e12, step * (20 if miss < 0.1 else 2))
    return Settled(point, distance if updates >= most_updates or not np.isfinite(speed) else 0.0, updates)
