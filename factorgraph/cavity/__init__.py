"""The cavity equations of a model as N → ∞, and the ways to hold their solutions: points, populations and grids."""
