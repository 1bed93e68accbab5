"""Mixtures of normals."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from covary.data.arrays import Data, Floats
from covary.data.errors import DataError, as_count
from covary.data.names import preview
from covary.distributions import arguments, mixture_fit, modes
from covary.distributions.distribution import Keys
from covary.distributions.gaussian_sum import GaussianSum
from covary.distributions.information import aligned
from covary.distributions.normal import Normal
from covary.distributions.observations import as_observations
from covary.numerics.covariance import Covariance
from covary.numerics.gaussian import Components, log_sum_exp

# A summary shows this many variables and components.
_MOST_SHOWN, _MOST_LISTED = 6, 20


class Mixture(GaussianSum):
    """A weighted sum of normals over the same variables.

    >>> two = Mixture([Normal(-2, 1), Normal(2, 1)], weights=[3, 1])
    >>> two.mean
    array([-1.])
    """

    family = "mixture"

    def __init__(self, components: Iterable[Normal], weights: ArrayLike | None = None) -> None:
        """`weights` are scaled to add up to 1, and are equal by default."""
        parts = list(components)
        if not parts or not all(isinstance(part, Normal) for part in parts):
            raise DataError("A mixture needs a list of one or more covary.Normal, and then their weights.")
        shares = np.ones(len(parts)) if weights is None else arguments.as_finite("weights=", weights)
        if shares.shape != (len(parts),) or (shares < 0).any() or not shares.any():
            raise DataError(
                f"weights= needs {len(parts)} numbers, none negative and not all zero, not {weights!r}."
            )
        names = next((part.names for part in parts if not arguments.unnamed(part.names)), parts[0].names)
        batches = []
        with np.errstate(divide="ignore"):
            for number, (part, log_weight) in enumerate(
                zip(parts, np.log(shares / shares.sum()), strict=True)
            ):
                if part.rank < part.dimensions:
                    raise DataError(
                        f"Component {number} is singular, so it has no density in {preview(names)}."
                    )
                batches.append(
                    replace(
                        cast(Normal, aligned(part, names))._batches[0], log_weights=np.array([log_weight])
                    )
                )
        super().__init__(batches, names)
        self._selection: mixture_fit.Selection | None = None

    @classmethod
    def fit(
        cls,
        data: Data,
        *,
        components: int | None = None,
        max_components: int = 10,
        weights: ArrayLike | None = None,
        counts: ArrayLike | None = None,
    ) -> Self:
        """The mixture of greatest likelihood for the complete rows, with its heaviest component first.

        Args:
            components: How many; by default the number up to `max_components` that has the lowest BIC.
            weights: Each row's importance, or the name of the column that holds it.
            counts: How many times each row was seen, or the name of that column.
        """
        rows = as_observations(data, weights=weights, counts=counts).complete()
        most = as_count("max_components", max_components, 1)
        fixed = None if components is None else as_count("components", components, 1)
        batches, selection = mixture_fit.fit(rows, fixed, most)
        limited = fixed is None and len(batches) == most > 1
        notes = (
            f"BIC chose the most components allowed, {most}; raise max_components= to try more.",
        ) * limited
        return cls._assembled(batches, rows.names, rows.notes + notes, selection)

    @cached_property
    def components(self) -> tuple[Normal, ...]:
        return tuple(Normal(batch.means[0], batch.covariance, self.names) for batch in self._batches)

    @cached_property
    def weights(self) -> Floats:
        return arguments.frozen(np.exp(self._log_weights))

    def responsibilities(self, points: Data) -> Floats:
        """The probability that each point came from each component, along a last axis."""
        rows, shape = arguments.as_points(points, self.names)
        with np.errstate(invalid="ignore"):
            logs = np.array([batch.log_density(rows) for batch in self._batches])
            return np.exp(logs - log_sum_exp(logs, 0)).T.reshape(*shape, len(logs))

    def marginal(self, *variables: Keys) -> "Mixture":
        return cast(Mixture, super().marginal(*variables))

    def condition(self, given: Mapping[Any, float]) -> "Mixture":
        return cast(Mixture, super().condition(given))

    @property
    def n(self) -> float | None:
        """The effective number of rows that were fitted; None if the mixture was not fitted."""
        return None if self._selection is None else self._selection.n

    @property
    def log_likelihood(self) -> float:
        return self._fitted().log_likelihood

    @property
    def aic(self) -> float:
        return 2 * mixture_fit.parameter_count(len(self._batches), self.dimensions) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return self.bics[len(self._batches)]

    @property
    def bics(self) -> dict[int, float]:
        """The BIC of each number of components that was tried."""
        return dict(self._fitted().bics)

    def _fitted(self) -> mixture_fit.Selection:
        if self._selection is None:
            raise DataError("Only a mixture that came from Mixture.fit has a likelihood.")
        return self._selection

    @classmethod
    def _assembled(
        cls,
        batches: list[Components],
        names: tuple[str, ...],
        notes: tuple[str, ...] = (),
        selection: mixture_fit.Selection | None = None,
    ) -> Self:
        """A mixture that keeps its log weights, which in a far conditional are too small for exp."""
        mixture = cls.__new__(cls)
        GaussianSum.__init__(mixture, batches, names, notes)
        mixture._selection = selection
        return mixture

    def _rebuilt(self, batches: list[Components], names: tuple[str, ...]) -> "Mixture":
        return self._assembled(batches, names)

    def _state(self) -> dict[str, Any]:
        return {
            "log_weights": self._log_weights,
            "means": np.vstack([batch.means for batch in self._batches]),
            "covs": np.array([batch.covariance.matrix for batch in self._batches]),
            "fit": None if self._selection is None else self._selection._asdict(),
        }

    @classmethod
    def _from_state(cls, state: Mapping[str, Any], names: tuple[str, ...], notes: tuple[str, ...]) -> Self:
        parts = zip(
            state["means"][:, None],
            map(Covariance, state["covs"]),
            state["log_weights"][:, None],
            strict=True,
        )
        selection = None if state["fit"] is None else mixture_fit.Selection(**state["fit"])
        return cls._assembled([Components(*part) for part in parts], names, notes, selection)

    def _details(self) -> dict[str, str]:
        details = {"components": str(len(self.weights))}
        return (
            details
            if self.n is None
            else {**details, "n": f"{round(self.n, 1):,.12g}", "BIC": f"{self.bic:.1f}"}
        )

    def _tables(self) -> list[list[list[str]]]:
        rows = [["component", "weight", *(f"{name} (sd)" for name in self.names[:_MOST_SHOWN])]]
        for number, (weight, part) in enumerate(zip(self.weights, self.components, strict=True)):
            cells = [f"{mean:.5g} ({sd:.3g})" for mean, sd in zip(part.mean, part.sd, strict=True)]
            rows.append([str(number), f"{weight:.3g}", *cells[:_MOST_SHOWN]])
        return [rows[: 1 + _MOST_LISTED]]

    def _modes(self) -> Floats:
        return modes.search(self, np.vstack([batch.means for batch in self._batches]))
