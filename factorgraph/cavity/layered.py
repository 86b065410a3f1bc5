"""A population for a tower of measures: how it starts, and what is measured on it."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from factorgraph.arrays import Array, log, log_sum_exp
from factorgraph.cavity.marginal_law import MarginalLaw, likeliest, score, self_overlap, total
from factorgraph.cavity.method import Means, Remains, Tower
from factorgraph.cavity.points import point_stability
from factorgraph.cavity.population import Members, Population
from factorgraph.cavity.starting import FAINT, polarised
from factorgraph.errors import ContradictionError, InputError
from factorgraph.kernels.lanes import WIDTH
from factorgraph.kernels.random import new_key
from factorgraph.kernels.semiring import Linear
from factorgraph.rings import from_ring, to_ring
from factorgraph.starts import Mixture, Polarised

BATCH = 2**14
"""The most samples that are measured at once, so that they stay in the cache."""


class LayeredPopulation(Population):
    def __init__(self, tower: Tower, size: int, rng: np.random.Generator, threads: int) -> None:
        self.members = Members(tower, size, rng, threads)
        self.tower, self.q, self.size, self.rng = tower, self.members.q, self.members.size, rng
        self.effective = deque[float](maxlen=64)
        self.layers = [tower.columns(layer) for layer in range(tower.layers + 1)]
        # A complexity is a small difference, and so takes more samples.
        share = 2 if tower.parisi_x and not tower.layers else 4 if tower.layers > tower.observed else 8
        self.batches = -(-self.size // (share * BATCH))
        self.samples = max(self.size // (share * self.batches * WIDTH) * WIDTH, min(self.size, 4096))

    def start(self, mixture: Mixture, below: "LayeredPopulation | None") -> None:
        members, q, top = self.members, self.q, self.layers[-1]
        cavities = np.zeros((len(members.array), top.stop, q, self.size))
        for family, own in enumerate(cavities):
            for columns, point in zip(self.layers, self.tower.points, strict=True):
                if point is not None:
                    own[columns] = point.cavities[family][:, np.newaxis]
            if (
                below is not None
                and members.ensemble.families[family].arity > 1
                and None in self.tower.points
            ):
                lower = below.cavities(family, self.size)[: max(top.start, 1)]
                own[: len(lower)] = lower
            if self.tower.points[-1] is None:
                parents = (np.arange(top.start, top.stop) - 1).clip(0) // q
                own[top] = self._drawn(mixture, own[parents])
        members.begin(cavities.reshape(members.array.shape))

    def _drawn(self, mixture: Mixture, prior: Array) -> Array:
        """The top layer's first messages (columns, q, size), as log-weights."""
        kinds, states = self.rng.choice(len(mixture), self.size, p=list(mixture.values())), np.arange(self.q)
        for number, kind in enumerate(mixture):
            chosen = np.flatnonzero(kinds == number)
            shape = *prior.shape[:2], len(chosen)
            match kind:
                case "uniform":
                    prior[..., chosen] = 0.0
                case "random":
                    prior[..., chosen] = np.log(self.rng.standard_exponential(shape))
                case "signal" if self.tower.layers:
                    prior[..., chosen] = log(np.arange(len(prior))[:, np.newaxis] % self.q == states)[
                        ..., np.newaxis
                    ]
                case "signal":
                    drawn = (prior[..., chosen] + self.rng.gumbel(size=shape)).argmax(axis=1)
                    prior[..., chosen] = np.where(drawn == states[:, np.newaxis], 0.0, FAINT)
                case Polarised():
                    prior[..., chosen] = polarised(kind, self.members.ensemble.values)[:, np.newaxis]
        return np.asarray(prior - prior.max(axis=1, keepdims=True).clip(-1e300))

    def arrays(self) -> dict[str, Any]:
        members = self.members
        state = {
            "linear": isinstance(members.ring, Linear),
            "references": members.references,
            "sweeps": members.sweeps,
        }
        return {
            "members": members.array.reshape(
                len(members.array), -1 if len(members.array) else 0, self.q, self.size
            )
        } | state

    def restore(self, arrays: Mapping[str, Any]) -> None:
        members = self.members
        members.array[:] = arrays["members"].reshape(members.array.shape)
        members.references[:], members.sweeps = arrays["references"], arrays["sweeps"]

    def resume(self, earlier: Remains) -> None:
        """Take over the messages of the families that have the same names."""
        members, old = self.members, earlier.own("members", "PopulationDynamics")
        columns = members.array.shape[1] // self.q
        if len(old) and (old.shape[2] != self.q or old.shape[1] < columns):
            raise InputError("this earlier result comes from another kind of model or another ansatz")
        for family, own in zip(members.ensemble.families, members.array, strict=True):
            own[:] = members.ring.one
            if family.name in earlier.names:
                messages = old[earlier.names.index(family.name), :columns].take(
                    np.arange(self.size), axis=2, mode="wrap"
                )
                own[:] = to_ring(
                    members.ring, log(messages) if earlier.arrays["linear"] else messages
                ).reshape(own.shape)
        members.pin()

    def cavities(self, family: int, count: int) -> Array:
        """Log-weights (columns, q, count) of messages to the family's factors."""
        return from_ring(
            self.members.ring,
            self.members.sample_variables(self.members.packing.plan.degrees[family], count)[0],
        )

    def renew(self, share: float) -> None:
        self.members.renew(share)
        if (shares := self.members.ensemble.shares) is not None and self.tower.observed:
            self._hold_mean(shares)

    def _hold_mean(self, shares: Array) -> None:
        """What non-edges do: tilt the edges' messages, so that the mean marginal which each implies is `shares`."""
        members = self.members
        for family, own in zip(members.ensemble.families, members.array, strict=True):
            if family.arity > 1 and family.channel is None:
                messages = own[members.rows(1)].reshape(self.q, self.q, -1)
                plain = self.plain(messages)
                means = shares @ (plain @ (1 / (shares @ plain))[..., np.newaxis])[..., 0] / self.size
                tilt = to_ring(members.ring, -np.log(means))[:, np.newaxis]
                (np.multiply if isinstance(members.ring, Linear) else np.add)(messages, tilt, out=messages)

    def centre(self) -> Array:
        return np.asarray(self.plain(self.members.array).mean(axis=2).ravel() / self.q)

    def spread(self) -> float:
        return float(2 * self.plain(self.members.array[..., :2048]).std(axis=2).max(initial=0.0) / self.q)

    def trouble(self) -> str | None:
        if self.effective and (few := np.median(self.effective)) < 30:
            return f"the reweighting leaves about {few:.0f} samples that count, so the averages are biased: raise size"
        return None

    def safe_share(self) -> float:
        """Renewing a share a multiplies a mode of growth -λ by 1 - a (1 + λ). Layers inherit their root's modes."""
        root = self.tower.points[0]
        growth = point_stability(self.members.ensemble, [root]).get("modulation", 0.0) if root else 0.0
        return (
            float(2 ** -np.ceil(np.log2((1 + growth) / 1.5)))
            if growth > 1 and None in self.tower.points
            else 1.0
        )

    def plain(self, weights: Array) -> Array:
        return weights if isinstance(self.members.ring, Linear) else np.exp(weights)

    def _weights(self, beliefs: Array, root_logs: Array) -> tuple[list[Array], float]:
        """The probability of each layer's columns in each sample, and the entropy that reweighting costs.

        A sample counts z^x, and a child column as much as its parent believes in its value.
        """
        count, divergence = beliefs.shape[-1], 0.0
        weights = [np.full((1, count), 1 / count)]
        if x := self.tower.parisi_x:
            exponents = x * (root_logs - root_logs.max())
            mean = (factors := np.exp(exponents)).mean()
            weights[0] = weights[0] * factors / mean
            self.effective.append(1 / float((weights[0] ** 2).sum()))
            divergence = float(weights[0][0] @ exponents - np.log(mean))
        for columns in self.layers:
            weights.append((weights[-1][:, np.newaxis] * beliefs[columns]).reshape(-1, count))
        if not weights[-1].sum() > 1 - 1e-9:
            raise ContradictionError(
                "some variables of this ensemble are left no value by the constraints around them"
            )
        return weights, divergence

    def _variables(self, count: int) -> tuple[Array, Array, Array, Array | None]:
        """Marginals, ln z_i, mean degrees, and for the observed columns whether no site factor pins the variable."""
        members, key, hidden = self.members, new_key(self.rng), None
        degrees = members.packing.plan.degrees[-1]
        products, logs, drawn = members.sample_variables(degrees, count, key)
        if self.tower.observed and (sites := sum(family.arity == 1 for family in members.ensemble.families)):
            alone = members.sample_variables(degrees[:sites], count, key)[0][self.layers[1]]
            hidden = (alone != members.ring.zero).sum(axis=1) > 1
        return self.plain(products) / self.q, logs + np.log(self.q), drawn, hidden

    def _by_layer(self, weights: list[Array], logs: Array) -> Array:
        return np.array(
            [
                np.einsum("cn,cn->", own, logs[columns])
                for own, columns in zip(weights, self.layers, strict=False)
            ]
        )

    def measure(self) -> Means:
        return dict(_mean([self._measure_batch() for _ in range(self.batches)]))

    def _measure_batch(self) -> Means:
        """Φ = ⟨ln z_i⟩ + Σ (c/k) ⟨ln z_a⟩ - c ⟨ln z_ia⟩ over families of mean degree c and arity k (eq. 49).

        Here z_a = z_{a→i} z_ia. Under a reweighting the complexity is what the same sum, with z^x, loses.
        """
        members, tower = self.members, self.tower
        beliefs, logs, degrees, hidden = self._variables(self.samples)
        weights, divergence = self._weights(beliefs, logs[0])
        bethe, terms = self._by_layer(weights, logs), {}
        complexity = (sum(family.degree for family in members.ensemble.families) - 1) * divergence
        for index, family in enumerate(members.ensemble.families):
            sent, sent_logs, means = members.sample_factors(index, self.samples)
            cavities, cavity_logs, _ = members.sample_variables(
                members.packing.plan.degrees[index], self.samples
            )
            joint, edge_logs = self._joined(sent, cavities)
            shares, divergence = self._weights(joint, sent_logs[-1] + cavity_logs[0] + edge_logs[0])
            edges, density = self._by_layer(shares, edge_logs), family.degree / family.arity
            scales = [
                members.packing.scales[index][tower.observed and layer > 0] for layer in range(len(bethe))
            ]
            bethe += density * (self._by_layer(shares, sent_logs) + scales + edges)
            if family.degree >= 6:
                edges = self._edges(index, cavities, cavity_logs[0], int(min(family.degree / 2, 32)))
            drawn = (family.degree - degrees[index]) * (
                edges - np.log(self.q)
            )  # corrects for the degrees drawn
            bethe += drawn - family.degree * edges
            complexity -= density * divergence
            for (name, shift), mean in zip(members.packing.shifts[index].items(), means, strict=True):
                terms[name] = density * (np.einsum("rn,rn->", shares[-1], mean) + shift)
        record = {"bethe": bethe, "terms": terms, "complexity": complexity}
        return record | self._overlaps(beliefs, weights, hidden)

    def _edges(self, family: int, cavities: Array, root_logs: Array, repeats: int) -> Array:
        """⟨ln z_ia⟩, whose noise counts c times. Many members meet each cavity, and theirs cancels against ⟨ln z_i⟩."""
        members, count = self.members.array[family].reshape(-1, self.q, self.size), cavities.shape[-1]
        means, first = [], self.rng.integers(self.size)
        for start in (first + count * np.arange(repeats)) % self.size:
            own = members[..., start : start + count]
            own = (
                own
                if own.shape[-1] == count
                else np.concatenate([own, members[..., : count - own.shape[-1]]], axis=-1)
            )
            joint, logs = self._joined(own, cavities)
            means.append(self._by_layer(self._weights(joint, root_logs + logs[0])[0], logs))
        return np.asarray(np.mean(means, axis=0))

    def _joined(self, sent: Array, cavities: Array) -> tuple[Array, Array]:
        """The law b ∝ m ν on an edge, and ln z_ia. A column that can't occur gets zeros."""
        if isinstance(self.members.ring, Linear):
            joint = sent * cavities
            totals = joint.sum(axis=1)
            totals[totals == 0] = 1
            joint /= totals[:, np.newaxis]
            return joint, np.log(totals)
        logs = np.nan_to_num(log_sum_exp((sent + cavities).swapaxes(1, 2)), neginf=0.0)
        return np.exp(sent + cavities - logs[:, np.newaxis]), logs

    def _overlaps(self, beliefs: Array, weights: list[Array], hidden: Array | None) -> dict[str, Any]:
        tower, counted = self.tower, weights[:-1]
        if hidden is not None:
            counted[1:] = [own * np.repeat(hidden, len(own) // self.q, axis=0) for own in counted[1:]]
        record: dict[str, Any] = {
            "q": np.array(
                [
                    self_overlap(beliefs[columns], own)
                    for columns, own in zip(self.layers, counted, strict=True)
                ]
            ),
            "marginal": weights[-1].sum(axis=1).reshape(-1, self.q).sum(axis=0),
        }
        if tower.observed:
            posterior, seen = beliefs[self.layers[1]], counted[1]
            # A glassy prior does not know its state, so its best guess is the same everywhere.
            prior = weights[1].sum(axis=1)[np.newaxis, :, np.newaxis] if tower.parisi_x else beliefs[:1]
            guess = np.broadcast_to(likeliest(prior)[0], seen.shape)
            record["prior_guessed"] = np.einsum("sn,tn->st", seen, guess) / total(seen)
            record |= {"sampled": score(posterior, seen), "guessed": score(likeliest(posterior), seen)}
        if observables := tower.problem.observables:
            record["observables"] = self._law(beliefs, weights).means(observables)
        return record

    def _law(self, beliefs: Array, weights: list[Array]) -> MarginalLaw:
        return MarginalLaw.of_columns(
            self.members.ensemble.values, beliefs[self.layers[-1]], weights[-2], self.tower.observed
        )

    def marginal_law(self) -> MarginalLaw:
        beliefs, logs, _, _ = self._variables(self.size)
        return self._law(beliefs, self._weights(beliefs, logs[0])[0])


def _mean(records: list[Any]) -> Any:
    if isinstance(records[0], dict):
        return {name: _mean([record[name] for record in records]) for name in records[0]}
    return sum(records) / len(records)
