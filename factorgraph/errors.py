"""Everything that the library raises or warns of."""


class FactorGraphError(Exception):
    """Base of every error that the library raises on purpose."""


class InputError(FactorGraphError, ValueError):
    """A graph, model or setting that makes no sense as given."""


class ContradictionError(FactorGraphError):
    """No configuration has a non-zero weight."""


class TooLargeError(FactorGraphError):
    """A job beyond a stated limit, refused before its memory was taken."""


class TooWideError(TooLargeError):
    """A graph too wide for exact inference. `width` is the width that its elimination order reached."""

    width: int


class UnsupportedError(FactorGraphError):
    """A combination of model, ansatz and solver that can't work. The message names one that can."""


class SolverError(FactorGraphError):
    """A solver could not produce an answer to stand behind. This proves nothing about the model."""


class ConvergenceWarning(UserWarning):
    """A solver stopped before it had converged."""


class StabilityWarning(UserWarning):
    """A solution is locally unstable, so its ansatz does not describe the model there."""
