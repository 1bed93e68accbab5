"""The base of every family that is a weighted sum of Gaussians: normal, mixture and kernel density."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from typing import Any, cast

import numpy as np
from scipy import special

from covary.data.arrays import Floats, Ints
from covary.data.errors import DataError
from covary.distributions.distribution import Distribution
from covary.numerics.boxes import log_box_probability
from covary.numerics.devices import log_density_on_device
from covary.numerics.gaussian import PAIRS_AT_ONCE, Components, log_sum_exp
from covary.numerics.ordering import winding_order
from covary.numerics.polygon import Polygon, standard_normal_mass
from covary.numerics.quantiles import coarsened, sum_quantiles
from covary.numerics.threads import spans, thread_map

_EDGES_AT_ONCE = 1 << 15


class GaussianSum(Distribution):
    """A sum over batches of `Components`, whose weights together add up to 1.

    Density, sampling, marginals, conditionals, moments and probabilities are exact here. A subclass supplies
    `_rebuilt`, `_state` and `_from_state`, and may override `_logpdf` and `_grid_density` for speed.
    """

    def __init__(
        self, batches: Iterable[Components], names: Sequence[str], notes: Sequence[str] = ()
    ) -> None:
        super().__init__(names, notes)
        self._batches = tuple(batches)

    @abstractmethod
    def _rebuilt(self, batches: list[Components], names: tuple[str, ...]) -> Distribution:
        """The distribution that a marginal's or a conditional's components make."""

    def _on_device(self, xp: Any, points: Any) -> Floats:
        if self._rank < self.dimensions or np.isfinite(self._support()).any():
            raise DataError("A singular or bounded distribution has no density on a GPU; pass points.get().")
        if self.dimensions == 1 and points.ndim < 2:
            points = points[..., None]
        if points.shape[-1:] != (self.dimensions,):
            raise DataError(f"Points need {self.dimensions} coordinates each, but have shape {points.shape}.")
        logs = log_density_on_device(xp, self._batches, xp.reshape(points, (-1, self.dimensions)))
        return cast(Floats, xp.reshape(logs, points.shape[:-1]))

    def _logpdf(self, points: Floats) -> Floats:
        return reduce(np.logaddexp, (batch.log_density(points) for batch in self._batches))

    def _from_uniform(self, uniform: Floats) -> Floats:
        order, cumulative = self._winding
        return self._draw(order[np.searchsorted(cumulative, uniform[:, 0])], special.ndtri(uniform[:, 1:]))

    def _sample(self, n: int, rng: np.random.Generator) -> Floats:
        if np.isfinite(self._support()).any():
            return super()._sample(n, rng)
        weights = np.exp(self._log_weights)
        chosen = np.repeat(np.arange(len(weights)), rng.multinomial(n, weights / weights.sum()))
        return self._draw(rng.permutation(chosen), rng.standard_normal((n, self.dimensions)))

    def _draw(self, chosen: Ints, standard: Floats) -> Floats:
        if len(self._batches) == 1:
            return self._batches[0].draw(chosen, standard)
        draws, first = np.empty(standard.shape), 0
        for batch in self._batches:
            rows = (chosen >= first) & (chosen < first + len(batch))
            draws[rows] = batch.draw(chosen[rows] - first, standard[rows])
            first += len(batch)
        return draws

    def _marginal(self, kept: list[int]) -> Distribution:
        return self._rebuilt([batch.marginal(kept) for batch in self._batches], self._names_at(kept))

    def _condition(self, kept: list[int], given: list[int], values: Floats) -> Distribution | None:
        batches = [batch.condition(kept, given, values) for batch in self._batches]
        total = log_sum_exp(np.concatenate([batch.log_weights for batch in batches]))
        if not np.isfinite(total):
            return None
        batches = [replace(batch, log_weights=batch.log_weights - total) for batch in batches]
        return self._rebuilt(batches, self._names_at(kept))

    def _moments(self) -> tuple[Floats, Floats]:
        weighted = [(np.exp(batch.log_weights), batch) for batch in self._batches]
        mean = np.sum([weights @ batch.means for weights, batch in weighted], axis=0)
        cov = np.zeros((self.dimensions, self.dimensions))
        for weights, batch in weighted:
            offsets = (batch.means - mean) * np.sqrt(weights)[:, None]
            cov += (
                offsets.T @ offsets
                + (weights * batch.scale_column[:, 0] ** 2).sum() * batch.covariance.matrix
            )
        return mean, cov

    def _log_probability(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        logs, log_errors = np.full((2, len(lower)), -np.inf)
        for batch in self._batches:
            for rows in spans(len(lower), max(1, PAIRS_AT_ONCE // len(batch))):
                low, high = (
                    (limit[rows, None] - batch.means) / batch.scale_column for limit in (lower, upper)
                )
                part, errors = log_box_probability(batch.covariance, low, high, batch.log_weights)
                logs[rows] = np.logaddexp(logs[rows], part)
                log_errors[rows] = np.logaddexp(log_errors[rows], part + np.log(errors))
        return logs, np.exp(log_errors - np.where(logs > -np.inf, logs, 0))

    def _polygon_probability(self, polygon: Polygon) -> tuple[float, float]:
        if any(batch.covariance.singular for batch in self._batches):
            return super()._polygon_probability(polygon)
        edges, total = np.array(polygon.boundary()), np.zeros(2)
        for batch in self._batches:
            parts = [
                batch.take(rows)
                for rows in spans(len(batch), max(1, _EDGES_AT_ONCE // max(1, edges.shape[1])))
            ]
            total += np.sum(thread_map(partial(_enclosed, edges, len(batch) == 1), parts), axis=0)
        return float(np.clip(total[0], 0, 1)), float(total[1])

    def _quantile(self, shares: Floats) -> Floats:
        if np.isfinite(self._support()).any() or not all(batch.covariance.rank for batch in self._batches):
            return super()._quantile(shares)
        return sum_quantiles([coarsened(batch) for batch in self._batches], shares)

    @property
    def _log_weights(self) -> Floats:
        return np.concatenate([batch.log_weights for batch in self._batches])

    @cached_property
    def _winding(self) -> tuple[Ints, Floats]:
        """An order of the components, and their cumulative weights in it."""
        single, log_weights = len(self._batches) == 1, self._log_weights
        order = winding_order(self._batches[0].means) if single else np.arange(len(log_weights))
        cumulative = np.cumsum(np.exp(log_weights[order]))
        return order, cumulative / cumulative[-1]


def _enclosed(edges: Floats, tails: bool, batch: Components) -> Floats:
    """The mass of some components within (2, e, 2) edges, and its error."""
    white = (
        (edges[:, None] - batch.means[:, None]) @ batch.covariance.whitener.T / batch.scale_column[:, None]
    )
    return np.array(standard_normal_mass(white[0], white[1], tails=tails)) @ np.exp(batch.log_weights)
