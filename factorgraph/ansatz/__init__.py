"""Ansätze: each owns the physics of one approximation."""

from factorgraph.ansatz.base import Ansatz, Sweeper
from factorgraph.ansatz.gaussian import GaussianDense
from factorgraph.ansatz.one_rsb import OneRSB
from factorgraph.ansatz.rs import RS

__all__ = ["RS", "Ansatz", "GaussianDense", "OneRSB", "Sweeper"]
