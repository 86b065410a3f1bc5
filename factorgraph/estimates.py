"""A number with its error, and the error of a mean over correlated measurements."""

from math import floor, hypot, isfinite, log10

import attrs
import numpy as np

from factorgraph.arrays import Array


@attrs.frozen(repr=False)
class Estimate:
    """A `value` and one standard `error`. It prints its significant digits, and `float()` gives the value."""

    value: float = attrs.field(converter=float)
    error: float = attrs.field(converter=float)

    def __float__(self) -> float:
        return self.value

    def __add__(self, other: "Estimate | float") -> "Estimate":
        """Errors add as those of independent estimates."""
        return Estimate(self.value + float(other), hypot(self.error, getattr(other, "error", 0.0)))

    def __sub__(self, other: "Estimate | float") -> "Estimate":
        return self + other * -1

    def __mul__(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.error * abs(factor))

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: float) -> "Estimate":
        return -self + other

    def __truediv__(self, divisor: float) -> "Estimate":
        return self * (1 / divisor)

    def __neg__(self) -> "Estimate":
        return self * -1

    def __abs__(self) -> "Estimate":
        return Estimate(abs(self.value), self.error)

    def __lt__(self, other: "Estimate | float") -> bool:
        """Comparisons look at the values alone."""
        return self.value < float(other)

    def __gt__(self, other: "Estimate | float") -> bool:
        return self.value > float(other)

    def __le__(self, other: "Estimate | float") -> bool:
        return self.value <= float(other)

    def __ge__(self, other: "Estimate | float") -> bool:
        return self.value >= float(other)

    def sign(self, floor: float = 0.0) -> int:
        """+1 or -1, or 0 if the value is within four errors, or within `floor`, of zero."""
        return int(np.sign(self.value)) if abs(self.value) > max(4 * self.error, floor) else 0

    def __format__(self, specification: str) -> str:
        return format(self.value, specification) if specification else repr(self)

    def __repr__(self) -> str:
        if not (self.error > 0 and isfinite(self.error)):
            return f"{self.value:.12g} ± {self.error:g}"
        decimals = max(0, 1 - floor(log10(self.error)))
        if max(10 * self.error, 1e-14) < abs(self.value) < 1e-4:
            return f"{self.value:.{decimals + floor(log10(abs(self.value)))}e} ± {self.error:.2g}"
        decimals = min(decimals, 12)
        return f"{round(self.value, decimals) + 0.0:.{decimals}f} ± {self.error:.2g}"


def autocorrelation_time(series: Array) -> float:
    """τ = 1 + 2 Σ_t ρ(t), so that T measurements are worth T / τ independent ones.

    The sum is Geyer's: over pairs of lags, for as long as they stay positive, made to decrease.
    """
    centred = series - series.mean()
    covariance = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * len(series))) ** 2)[: len(series) // 2 * 2]
    if len(series) < 4 or not covariance[0] > 0:
        return 1.0
    pairs = np.minimum.accumulate(covariance.reshape(-1, 2).sum(axis=1) / covariance[0])
    return max(1.0, 2 * float(pairs[pairs > 0].sum()) - 1)


def mean_of(series: Array) -> Estimate:
    """The mean of a stationary series, with an error that accounts for its autocorrelation."""
    time = autocorrelation_time(series)
    return Estimate(series.mean(), np.sqrt(series.var() * time / max(len(series) - time, 1)))
