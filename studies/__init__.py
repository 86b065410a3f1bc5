"""Sweeps, checks of a model, and plots. The papers' figures are in `papers`, and test strategies in `strategies`."""

from factorgraph.studies.checks import check_model
from factorgraph.studies.groups import infer_groups
from factorgraph.studies.plots import plot_complexity, plot_convergence, plot_result, plot_sweep
from factorgraph.studies.sweeps import load_sweep, sweep

__all__ = [
    "check_model",
    "infer_groups",
    "load_sweep",
    "plot_complexity",
    "plot_convergence",
    "plot_result",
    "plot_sweep",
    "sweep",
]
