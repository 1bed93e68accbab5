"""A number that carries its uncertainty and its method."""

import math
from dataclasses import dataclass

from scipy import special

CLOSED_FORM, INTEGRATED = "closed form", "quasi-Monte Carlo"


@dataclass(frozen=True)
class Estimate:
    """A computed quantity; `float(estimate)` is its value. Information is in nats.

    Attributes:
        value: The best estimate.
        method: How it was obtained, such as "closed form" or "knn".
        uncertainty: Its standard error, from sampling or from numerical integration; 0 when exact.
        interval: (low, high) at confidence `level`. Left out, it is the normal interval about `value`.
        level: The interval's confidence level.
        n: The number of observations behind it, if it came from data.
        at_ceiling: Whether the estimator could not have reported more, so the truth may be far larger.
    """

    value: float
    method: str
    uncertainty: float = 0.0
    interval: tuple[float, float] = (math.nan, math.nan)
    level: float = 0.95
    n: int | None = None
    at_ceiling: bool = False

    def __post_init__(self) -> None:
        low, high = self.interval
        if math.isnan(low) and math.isnan(high):
            reach = self.uncertainty * special.ndtri((1 + self.level) / 2)
            low, high = self.value - reach, self.value + reach
        object.__setattr__(self, "value", float(self.value))
        object.__setattr__(self, "uncertainty", float(self.uncertainty))
        object.__setattr__(self, "interval", (float(low), float(high)))

    @property
    def bits(self) -> float:
        """The value, an amount of information, in bits."""
        return self.value / math.log(2)

    @property
    def equivalent_correlation(self) -> float:
        """The correlation of the bivariate normal that has this mutual information (Linfoot, 1957)."""
        return math.sqrt(-math.expm1(-2 * max(self.value, 0.0)))

    def __float__(self) -> float:
        return self.value

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else repr(self)

    def __repr__(self) -> str:
        low, high = self.interval
        parts = [f"{self.value:.6g}"]
        if self.method == INTEGRATED and self.n is None:
            # An interval here would be mistaken for the uncertainty of the fit.
            parts.append(f"integration error {self.uncertainty:.1g}")
        elif low < high:
            digits = 4 if high - low > 1e-3 * abs(self.value) else 8
            parts.append(f"{100 * self.level:g}% interval {low:.{digits}g} to {high:.{digits}g}")
        parts.append(self.method)
        if self.n is not None:
            parts.append(f"n = {self.n:,}")
        if self.at_ceiling:
            parts.append("at the estimator's ceiling")
        return f"Estimate({', '.join(parts)})"
