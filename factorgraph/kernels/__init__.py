"""Compiled pieces on plain arrays that several ansätze and solvers share."""
