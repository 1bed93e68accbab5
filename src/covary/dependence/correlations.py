"""Pearson's and Spearman's correlation of one pair, with intervals that do not assume normality."""

import math

import numpy as np
from scipy import special

from covary.data.arrays import Floats
from covary.data.table import Table
from covary.dependence.detrending import trend_remover
from covary.dependence.strata import normal_scores, stratify
from covary.distributions.estimate import Estimate

_FURTHEST_SCORE = 2.33


def correlations(values: Floats, covariates: Table | None, rho: float) -> tuple[Estimate, Estimate]:
    """Pearson's r of two complete columns, partial given `covariates`, and an interval for their `rho`."""
    design = stratify(covariates, len(values))
    # No curve can follow the values at a covariate's very ends, and a few such rows can decide Pearson's r.
    inner = np.asarray(np.all(np.abs(design.scores) < _FURTHEST_SCORE, axis=1))
    if covariates is not None and not inner.all():
        values, design = values[inner], stratify(covariates.take_rows(inner), int(inner.sum()))
    remove_trends = trend_remover(design)
    free = len(values) - len(design.strata.sizes) - design.strata.spent.sum() - 2
    ranks = np.column_stack([special.ndtr(normal_scores(column)) for column in values.T])
    pearson, error = _correlation(remove_trends(values / np.abs(values).max(axis=0)))
    # Bonett and Wright's (2000) error for rho, unless ties make it larger.
    rank_error = max(_correlation(remove_trends(ranks))[1], math.sqrt(1 + rho**2 / 2))
    return (
        _estimate(pearson, max(error, 1), free, "Pearson", len(values)),
        _estimate(rho, rank_error, free, "Spearman", len(values)),
    )


def _correlation(centred: Floats) -> tuple[float, float]:
    """r, and the standard deviation of one row's influence on Fisher's z, which is 1 for normal data."""
    with np.errstate(divide="ignore", invalid="ignore"):
        x, y = (centred / centred.std(axis=0)).T
    r = float(np.clip(np.mean(x * y), -1, 1))
    return r, float(np.std(x * y - r * (x**2 + y**2) / 2) / max(1 - r**2, 1e-12))


def _estimate(r: float, spread: float, free: float, method: str, n: int) -> Estimate:
    error = spread / math.sqrt(max(free, 1e-6))
    with np.errstate(divide="ignore"):
        low, high = np.tanh(np.arctanh(r) + special.ndtri([0.025, 0.975]) * error)
    return Estimate(r, method, error * (1 - r**2), (low, high), n=n)
