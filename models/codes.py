"""Low-density parity-check codes, with a bit b as the spin (-1)^b."""

import factorgraph as fg


class LinearCode(fg.Model):
    """The uniform measure on the codewords."""

    graphs: fg.Graphs

    def terms(self) -> dict[str, fg.Term]:
        return {"check": fg.Term(self.graphs, fg.Parity())}

    def sampler(self) -> fg.Sampler:
        return fg.Gauge(value=1)


class LDPC(fg.PlantedModel):
    """A codeword through a `channel`: "erasure" or "flip" with probability `noise`, or "gaussian" of that width."""

    noise: float
    channel: str = "flip"
    graphs: fg.Graphs = fg.RandomRegular(3, arity=6)

    def prior(self) -> fg.Model:
        return LinearCode(graphs=self.graphs)

    def observations(self) -> dict[str, fg.Observe]:
        return {"received": fg.Observe(fg.Sites(), self.received)}

    def received(self, s: int) -> fg.Law:
        match self.channel:
            case "erasure":
                return fg.Choice([s, 0], [1 - self.noise, self.noise])
            case "flip":
                return fg.Choice([s, -s], [1 - self.noise, self.noise])
            case "gaussian":
                return fg.Normal(s, self.noise**2)
        raise fg.InputError(f'channel is "erasure", "flip" or "gaussian", not {self.channel!r}')
