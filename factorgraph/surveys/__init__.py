"""Surveys: laws of a message over the pure states, and the forms in which they are held."""

from collections.abc import Sequence

import numpy as np

from factorgraph.arrays import Array
from factorgraph.surveys.form import Form
from factorgraph.surveys.inner import InnerForm
from factorgraph.surveys.quadrature import QuadratureForm, reach_of

INNER = 256
"""The default size of an inner population."""


def form_for(
    tables: Sequence[Array], q: int, degree: int, x: float, inner: int | None, rng: np.random.Generator
) -> Form:
    """A quadrature if it suits these log-weights (cases, q, ..., q) and no `inner` size is asked for."""
    reach = reach_of(tables, degree) if q == 2 and inner is None else None
    return InnerForm(x, q, inner or INNER, rng) if reach is None else QuadratureForm(x, reach, degree)
