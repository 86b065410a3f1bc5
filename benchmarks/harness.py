"""Timing, fresh processes, and peers in their own environments."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np

BENCHMARKS, PEERS = {}, {}
HERE = Path(__file__).parent


def benchmark(function):
    BENCHMARKS[function.__name__] = function
    return function


def seconds(run):
    start = perf_counter()
    run()
    return perf_counter() - start


def best(run, repeats=5):
    """The shortest of some runs, after one that warms up."""
    run()
    return min(seconds(run) for _ in range(repeats))


def peak_megabytes():
    """Of this process. Unlike getrusage, this leaves out what its parent held before the exec."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def fresh(code, **environment):
    """The wall time of a new interpreter, and the JSON on the last line that it prints."""
    start, command = perf_counter(), [sys.executable, "-c", code]
    lines = subprocess.check_output(
        command, cwd=HERE.parent, env=os.environ | environment, text=True
    ).splitlines()
    return perf_counter() - start, json.loads(lines[-1]) if lines else None


def peer(name, task, **arrays):
    """The figures from a function of `peers.py`, run by the peer's interpreter; empty if none was given."""
    if not PEERS.get(name):
        return {}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "input.npz", **arrays)
        command = [PEERS[name], "-W", "ignore", "-m", "benchmarks.peers", task, path]
        return json.loads(subprocess.check_output(command, cwd=HERE.parent, text=True).splitlines()[-1])


def report(label, ours, unit, **others):
    """One line: our figure, and each other one with its ratio to ours."""
    shown = (
        f"{name.replace('_', ' ')} {value:.4g} ({value / ours:.3g}x)"
        for name, value in others.items()
        if value
    )
    print(f"  {label:<44}{ours:>10.4g} {unit:<12}", "; ".join(shown), flush=True)
