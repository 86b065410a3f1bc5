"""Limits of size, checked before anything is allocated."""

from factorgraph.errors import TooLargeError

MAX_INDEX = 2**31 - 1024
"""Variables and half-edges are numbered with 32 bits."""

BYTES_PER_VARIABLE = 100
BYTES_PER_HALF_EDGE = 80


def require_memory(size: float, what: str) -> None:
    """Refuse a job of `size` bytes if that is more than the machine has."""
    if size < 2**28:
        return
    import psutil

    memory = psutil.virtual_memory().total
    if size > memory:
        raise TooLargeError(
            f"{what} would need about {size / 1e9:.3g} GB, and this machine has {memory / 1e9:.3g} GB"
        )


def require_room(variables: int, half_edges: float = 0) -> None:
    """Refuse a graph that can't be numbered, or can't be solved in this machine's memory."""
    what = f"a graph of {variables:,} variables" + (
        f" and {half_edges:,.0f} half-edges" if half_edges else ""
    )
    require_memory(BYTES_PER_VARIABLE * variables + BYTES_PER_HALF_EDGE * half_edges, what)
    if max(variables, half_edges) > MAX_INDEX:
        raise TooLargeError(f"{what} is past the limit of {MAX_INDEX:,} of either")
