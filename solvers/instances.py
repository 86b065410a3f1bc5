"""Draws instances of a model, planting a signal where the model has one."""

from contextlib import suppress
from typing import overload

import numpy as np

from factorgraph.ansatz.rs_ensemble import symmetric_stability
from factorgraph.arrays import Array, read_only
from factorgraph.cavity.problem import Problem
from factorgraph.domains import Sphere
from factorgraph.errors import InputError, SolverError, TooWideError, UnsupportedError
from factorgraph.graph import FactorGraph
from factorgraph.instance import Instance, PlantedInstance, SphericalInstance
from factorgraph.kernels.random import new_key
from factorgraph.model import Model, fixed_size
from factorgraph.planted import Parts, PlantedModel
from factorgraph.solver import Sampler, seeded
from factorgraph.solvers.decimation import DecimationSampler
from factorgraph.solvers.exact import Exact
from factorgraph.solvers.monte_carlo import MonteCarlo

SMALL = 200
"""Exact sampling is tried on priors with at most this many variables."""


@overload
def draw_instance(model: Model, n: int | None = None, *, seed: int | None = None) -> Instance: ...


@overload
def draw_instance(
    model: PlantedModel,
    n: int | None = None,
    *,
    seed: int | None = None,
    sampler: Sampler | None = None,
    inference: PlantedModel | None = None,
    signal_of: PlantedInstance | None = None,
) -> PlantedInstance: ...


def draw_instance(
    model: Model | PlantedModel,
    n: int | None = None,
    *,
    seed: int | None = None,
    sampler: Sampler | None = None,
    inference: PlantedModel | None = None,
    signal_of: PlantedInstance | None = None,
) -> Instance:
    """Draw a graph on n variables; for a planted model also a signal, its observations and the posterior.

    `sampler` draws the signal. By default that is the prior's own, an exact one on a forest or a small
    graph, and otherwise `MonteCarlo`, with tempering for a glass, which raises if it can't equilibrate.
    `inference` is the model that the posterior assumes, if that is not the true one. `signal_of` is an
    earlier instance with the same prior, whose graph and signal are observed anew.
    """
    seed, rng = seeded(seed)
    if isinstance(model, Model) and sampler is None and inference is None:
        return Instance(model=model, seed=seed, graph=model.draw(n, rng))
    if not isinstance(model, PlantedModel) or not isinstance(inference, PlantedModel | None):
        raise InputError(
            "draw_instance takes an instance of fg.Model, or of fg.PlantedModel with an optional sampler and "
            f"inference model, not {model!r}" + (f" and {inference!r}" if inference else "")
        )
    if not isinstance(sampler, Sampler | None):
        raise InputError(f"a sampler is an object such as DecimationSampler(), not {sampler!r}")
    parts = Parts(model)
    if signal_of is None:
        size = fixed_size([*parts.terms.values(), *parts.observed.values()]) if n is None else n
        prior = parts.prior.draw(size, rng)
        signal = read_only(_draw_signal(prior, sampler or parts.prior.sampler(), rng))
    elif isinstance(signal_of, PlantedInstance) and signal_of.prior.model == parts.prior:
        prior, signal = signal_of.prior, signal_of.signal
    else:
        raise InputError(f"signal_of must be a planted instance whose prior is {parts.prior}")
    data = parts.observe(prior, signal, rng)
    graph = (inference or model).posterior(data)
    kind = SphericalInstance if isinstance(prior.domain, Sphere) else PlantedInstance
    return kind(model=model, seed=seed, graph=graph, prior=prior, signal=signal, observations=data)


def _draw_signal(prior: FactorGraph, sampler: Sampler | None, rng: np.random.Generator) -> Array:
    seed = new_key(rng)
    if sampler is not None:
        return (sampler.replace(seed=seed) if sampler.seed is None else sampler).sample(prior)
    if isinstance(prior.domain, Sphere):
        if any(map(len, prior.groups.values())):
            raise UnsupportedError("a signal on the sphere can be drawn only from a prior without terms")
        direction = rng.standard_normal(prior.n)
        return np.asarray(direction / np.sqrt((direction**2).mean()))
    if prior.n <= SMALL:
        with suppress(TooWideError):
            return Exact(seed=seed, max_entries=2**22).sample(prior)
    if prior.layout.is_forest:
        return DecimationSampler(seed=seed).sample(prior)
    try:
        return MonteCarlo(seed=seed, tempering=_is_glassy(prior.model) or None).sample(prior)
    except SolverError as error:
        raise SolverError(
            f"no valid signal could be drawn (`sampler=` takes other settings): {error}"
        ) from None


def _is_glassy(prior: Model) -> bool:
    """Whether the ensemble says at little cost that the prior is a spin glass."""
    with suppress(UnsupportedError):
        if stability := symmetric_stability(Problem(prior)):
            return "spin_glass" in stability.unstable and "ferromagnetic" not in stability.unstable
    return False
