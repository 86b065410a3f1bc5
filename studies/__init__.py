"""Studies: sweeps, checks of a model, plots, and the papers' figures."""
