"""Monte Carlo on one graph, with a check that it has equilibrated."""

import attrs
import numpy as np

from factorgraph.arrays import Array, log
from factorgraph.errors import SolverError
from factorgraph.estimates import Estimate, mean_of
from factorgraph.frozen import number
from factorgraph.graph import FactorGraph
from factorgraph.messages import Categorical
from factorgraph.results import MarginalResult, energy_of
from factorgraph.solver import Sampler, seeded
from factorgraph.solvers.heat_bath import Chain, start_chain
from factorgraph.threads import in_parallel, thread_count

RECORDS = 32
"""Measurements per chain in one test of equilibrium."""

SPACING = 8
"""Samples are this many strides apart. The test lets a correlation of 1/2 survive one stride."""

WORK_PER_CALL = 4_000_000
"""Chains return to Python after about this many reads of a state, so that Ctrl-C is heard."""


class MonteCarloResult(MarginalResult, by_value=False):
    """Averages over `sweeps` sweeps of one chain, after `burn_in` sweeps, and its last `configuration`.

    Where the measure splits into states related by an exact symmetry, the marginals are those of one state.
    """

    burn_in: int
    sweeps: int
    configuration: Array
    term_means: dict[str, Estimate]
    """Each term's mean log-weight, per variable."""
    mean_log_weight: Estimate

    shown = ("burn_in", "sweeps", "mean_log_weight")

    @property
    def energy(self) -> Estimate:
        """Per variable: minus the mean log-weight, over the inverse temperature."""
        return self.mean_log_weight * energy_of(1.0, self.graph.inverse_temperature)


class MonteCarlo(Sampler):
    """Heat-bath Monte Carlo on any finite graph.

    Independent `chains` burn in, for twice as long at each try, until they agree with each other and have
    forgotten their past, or `max_burn_in` sweeps are spent. Then `solve` measures for `sweeps` sweeps, by
    default as long as the burn-in and at least 1024, and flags a run that failed the test; `sample` raises.
    """

    sweeps: int | None = attrs.field(default=None, validator=number(1, whole=True))
    max_burn_in: int = attrs.field(default=2**16, validator=number(4 * RECORDS, whole=True))
    chains: int = attrs.field(default=2, validator=number(2, 256, whole=True))
    threads: int | None = attrs.field(default=None, validator=number(1, 256, whole=True))

    def solve(self, graph: FactorGraph) -> MonteCarloResult:
        self._require_graph(graph)
        seed, rng = seeded(self.seed)
        run = _Run(graph, self, rng)
        trouble, chain = run.equilibrate(), run.chains[0]
        burn_in = chain.sweeps
        sweeps = self.sweeps or max(1024, burn_in)
        records = []
        for length in np.diff(np.linspace(0, sweeps, min(sweeps, 256) + 1).round().astype(int)).tolist():
            run.advance([chain], length, tally=True)
            records.append(run.relabel(chain, between_equals=False)[1])
        series = np.array(records) / graph.n
        means = dict.fromkeys(graph.groups, Estimate(0, 0)) | dict(
            zip(graph.blocks, map(mean_of, series.T), strict=True)
        )
        return MonteCarloResult(
            solver=self,
            seed=seed,
            graph=graph,
            trouble=trouble,
            beliefs=Categorical(log(chain.counts(sweeps)), graph.states),
            burn_in=burn_in,
            sweeps=sweeps,
            configuration=graph.domain.to_values(chain.states),
            term_means=means,
            mean_log_weight=mean_of(series.sum(axis=1)),
        ).warn()

    def draw_states(self, graph: FactorGraph, count: int) -> Array:
        run = _Run(graph, self, seeded(self.seed)[1])
        if trouble := run.equilibrate():
            raise SolverError(trouble)
        samples = np.empty((count, graph.n), np.int32)
        for first in range(0, count, self.chains):
            chains = run.chains[: count - first]
            run.advance(chains, SPACING * run.stride)
            samples[first : first + len(chains)] = [
                run.relabel(chain, between_equals=True)[0] for chain in chains
            ]
        return samples


class _Run:
    """Some chains on one graph. `stride` is the number of sweeps between two measurements."""

    def __init__(self, graph: FactorGraph, settings: MonteCarlo, rng: np.random.Generator) -> None:
        self.graph, self.settings, self.rng, self.stride = graph, settings, rng, 2
        self.chains = [start_chain(graph, rng) for _ in range(settings.chains)]
        self._states = int(graph.cardinalities.max())
        reads = graph.n + sum(block.scopes.size * sum(block.bank.shape) // 2 for block in graph.layout.blocks)
        self._sweeps_per_call = max(1, WORK_PER_CALL // reads)
        self._threads = thread_count(settings.threads) if reads > 2000 else 1

    def advance(self, chains: list[Chain], sweeps: int, tally: bool = False) -> None:
        shares = [chains[thread :: self._threads] for thread in range(min(self._threads, len(chains)))]
        for done in range(0, sweeps, self._sweeps_per_call):
            step = min(self._sweeps_per_call, sweeps - done)
            in_parallel(lambda share, step=step: [chain.advance(step, tally) for chain in share], shares)  # type: ignore[misc]

    def relabel(self, chain: Chain, between_equals: bool) -> tuple[Array, list[float]]:
        """A Metropolis move that permutes the states of all variables at once, as single updates never could.

        It lets a weak field choose between ordered states. It returns the states and their terms' log-weights.
        """
        states = chain.states
        terms = self._terms(states)
        permutation = self.rng.permutation(self._states).astype(np.int32)
        if self.graph.states.width and (np.diff(permutation) < 0).any() and sum(terms) > -np.inf:
            gain = sum(proposed := self._terms(permutation[states])) - sum(terms)
            is_equal = abs(gain) <= 1e-12 * (1 + np.abs(terms).sum())
            if between_equals if is_equal else gain > -self.rng.standard_exponential():
                states, terms = permutation[states], proposed
                chain.move_to(states)
        return states, terms

    def _terms(self, states: Array) -> list[float]:
        return [block.log_weight(states) for block in self.graph.blocks.values()]

    def equilibrate(self) -> str | None:
        """Burn in. The answer is None, or why the chains are not in equilibrium."""
        self.advance(self.chains, RECORDS * self.stride)
        while True:
            reference = self.chains[0].states
            records = []
            for _ in range(RECORDS):
                self.advance(self.chains, self.stride)
                records.append([self._observe(chain, reference) for chain in self.chains])
            series = dict(
                zip(("log-weight", "order", "memory of the past"), np.array(records).T, strict=True)
            )
            allowed = np.isfinite(series["log-weight"])
            unsettled = [
                name for name, values in series.items() if not (allowed.all() and _is_settled(values))
            ]
            if not unsettled:
                return None
            if 2 * (sweeps := self.chains[0].sweeps) > self.settings.max_burn_in:
                break
            self.stride *= 2
        if not allowed[0, -1]:
            raise SolverError(
                f"Monte Carlo found no configuration that the constraints allow in {sweeps} sweeps. "
                "There may still be one: raise max_burn_in, or use DecimationSampler or Exact"
            )
        return (
            f"Monte Carlo has not equilibrated in {sweeps} sweeps: the chains' {unsettled[0]} still drifts or "
            "differs. Raise max_burn_in; if the model is glassy or frozen, use Exact on a smaller graph"
        )

    def _observe(self, chain: Chain, reference: Array) -> tuple[float, float, float]:
        """The log-weight, and two figures that no relabelling changes: order, and likeness to `reference`."""
        states, terms = self.relabel(chain, between_equals=False)
        pairs = reference * np.int64(self._states) + states
        joint = (
            np.bincount(pairs)
            if self._states**2 <= 4 * len(pairs)
            else np.unique(pairs, return_counts=True)[1]
        )
        return sum(terms), float(np.linalg.norm(np.bincount(states))), float(np.linalg.norm(joint))


def _is_settled(series: Array) -> bool:
    """Whether measurements (chains, records) look like nearly independent draws from one law."""
    centred = series - series.mean()
    variance = float((centred**2).mean())
    if variance <= (1e-12 * np.abs(series).max()) ** 2:
        return True
    correlation = (centred[:, 1:] * centred[:, :-1]).mean() / variance
    halves = centred.reshape(2 * len(series), -1).mean(axis=1)
    return bool(correlation < 0.5 and (halves**2).mean() < variance / 4)
