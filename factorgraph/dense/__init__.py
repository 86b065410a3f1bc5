"""Dense graphs, on which the many weak factors of a variable add up to a Gaussian field."""
