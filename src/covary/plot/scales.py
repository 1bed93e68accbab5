"""Linear and logarithmic axes. Densities are estimated on the scale that they are shown on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from covary.data.arrays import Floats
from covary.data.errors import DataError, check_choice


@dataclass(frozen=True)
class Scale:
    """A rising map of the values above `floor`, and its inverse."""

    name: str
    forward: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    floor: float

    def apply(self, values: Floats, what: str) -> Floats:
        """The values on this scale. Those that it cannot show are refused, never dropped."""
        lost = np.count_nonzero(values <= self.floor)
        if lost:
            remedy = (
                "Use scale='log1p', which keeps zeros"
                if np.nanmin(values) > LOG1P.floor
                else "Use scale='linear'"
            )
            raise DataError(
                f"A {self.name} scale would drop {lost:,} of the {values.size:,} values of {what}, which are "
                f"{self.floor:g} or less. {remedy}."
            )
        return self.forward(values)


LINEAR = Scale("linear", np.asarray, np.asarray, -np.inf)
LOG = Scale("log", np.log10, lambda logs: 10.0**logs, 0)
LOG1P = Scale("log1p", np.log1p, np.expm1, -1)
_SCALES = {scale.name: scale for scale in (LINEAR, LOG, LOG1P)}


def natural_scale(values: Floats) -> str:
    """The scale that shows a variable best: a logarithmic one if a long tail would squash the rest."""
    values = values[~np.isnan(values)]
    if not np.any(values > 0) or values.min() < 0:
        return "linear"
    middle, high = np.quantile(values[values > 0], [0.5, 0.99])
    if high < 12 * middle:
        return "linear"
    return "log" if values.min() > 0 else "log1p" if middle >= 1 else "linear"


def as_scale(name: str) -> Scale:
    check_choice("scale", name, _SCALES)
    return _SCALES[name]
