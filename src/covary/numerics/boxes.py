"""The mass that a weighted sum of Gaussians puts in a box, by the most exact route that applies."""

import numpy as np

from covary.data.arrays import Floats, Ints
from covary.numerics import bivariate, lattice, tilting
from covary.numerics.covariance import Covariance, correlation
from covary.numerics.gaussian import log_sum_exp
from covary.numerics.intervals import log_interval

_ROUNDING = 1e-13
# Integration stops at this relative error, by the number of variables; and not before this absolute one.
_RELATIVE, _RELATIVE_BEYOND, _ABSOLUTE = {3: 1e-7, 4: 1e-6, 5: 1e-5}, 2e-4, 1e-5
# Errors of many components largely cancel, although the bound adds them up.
_RELATIVE_FOR_MANY, _MANY = 1e-3, 50
# The most normal values to draw for one box in one round.
_BUDGET = 4e7


def log_box_probability(
    covariance: Covariance, lower: Floats, upper: Floats, log_weights: Floats
) -> tuple[Floats, Floats]:
    """The (m,) logs of the weighted sums of n masses, and bounds on their relative errors.

    `lower` and `upper` are (m, n, d) limits measured from each component's mean.
    """
    shape, constant = lower.shape[:2], covariance.sd == 0
    terms, error = np.broadcast_to(log_weights, shape), _ROUNDING
    if constant.any():
        terms = np.where(((lower <= 0) & (upper >= 0))[..., constant].all(axis=-1), terms, -np.inf)
    unit = np.where(constant, 1, covariance.sd)
    lower, upper, corr = lower / unit, upper / unit, correlation(covariance.matrix)
    # Whether a limit is infinite does not depend on the component.
    limited = np.array(
        [np.isfinite(lower[:, 0, at]).any() or np.isfinite(upper[:, 0, at]).any() for at in range(len(unit))]
    )
    terms = np.where((lower[:, :1] == upper[:, :1])[..., ~constant & ~limited].any(axis=-1), -np.inf, terms)
    blocks, hard = _independent_blocks(corr, np.flatnonzero(limited & ~constant)), []
    for block in blocks:
        low, high, within = lower[..., block], upper[..., block], corr[np.ix_(block, block)]
        if len(block) == 1 or (covariance.singular and Covariance(within).rank == 1):
            rises = within[0] > 0
            start, stop = np.where(rises, low, -high).max(axis=-1), np.where(rises, high, -low).min(axis=-1)
            terms = terms + log_interval(start, stop)
        elif len(block) == 2:
            weights = terms
            if len(blocks) > 1:
                low, high, weights = low.reshape(-1, 1, 2), high.reshape(-1, 1, 2), np.zeros(1)
            terms = terms + bivariate.log_rectangle(low, high, within[0, 1], weights).reshape(shape)
            error += bivariate.ERROR
        else:
            hard += list(block)
    if not hard:
        return terms[:, 0] if shape[1] == 1 else log_sum_exp(terms), np.full(shape[0], error)
    logs, errors = _integrate(
        Covariance(corr[np.ix_(hard, hard)]).root, lower[..., hard], upper[..., hard], terms
    )
    return logs, errors + error


def _independent_blocks(corr: Floats, variables: Ints) -> list[Ints]:
    """The variables in groups that are uncorrelated with each other."""
    linked, labels = corr[np.ix_(variables, variables)] != 0, np.arange(len(variables))
    while True:
        lowest = np.where(linked, labels, len(labels)).min(axis=1, initial=len(labels))
        if (lowest == labels).all():
            return [variables[labels == label] for label in np.unique(labels)]
        labels = lowest


def _integrate(root: Floats, lower: Floats, upper: Floats, log_weights: Floats) -> tuple[Floats, Floats]:
    """Start from the bounds that the margins give, and integrate the terms whose error matters."""
    count, width = lower.shape[1:]
    tolerance = _RELATIVE_FOR_MANY if count > _MANY else _RELATIVE.get(width, _RELATIVE_BEYOND)
    absolute = np.inf if count > _MANY else _ABSOLUTE
    sizes = np.array(
        [size for size in lattice.SIZES if size * lattice.COPIES * width <= _BUDGET] or lattice.SIZES[:1]
    )
    smallest = 0 if count > _MANY else min(int(np.searchsorted(sizes, 500)), len(sizes) - 1)

    margins = log_interval(lower, upper)
    logs = margins.min(axis=-1)
    # The mass is at most the smallest margin, and at least that less what the other margins leave out.
    left_out = -np.expm1(np.sort(margins, axis=-1)[..., 1:]).sum(axis=-1)
    errors = np.minimum(left_out / np.maximum(np.exp(logs), 1e-300), 1) + (logs < -600)
    level = np.full(logs.shape, -1)
    while True:
        total = log_sum_exp(logs + log_weights)
        shares = np.exp(logs + log_weights - np.where(total > -np.inf, total, 0)[:, None]) * errors
        target = np.minimum(tolerance, absolute / np.maximum(np.exp(total), 1e-300))[:, None]
        excess = shares * count / target
        rough = (shares.sum(axis=1, keepdims=True) > target) & (excess > 1) & (level < len(sizes) - 1)
        if not rough.any():
            return total, shares.sum(axis=1)
        # The error falls about as 1 / size, or faster in few dimensions, so go part of the way at once.
        jump = np.clip(np.log2(excess[rough]) / (2 if width in _RELATIVE else 1), 1, 4).round().astype(int)
        level[rough] = np.where(level[rough] < 0, smallest, np.minimum(level[rough] + jump, len(sizes) - 1))
        for each in np.unique(level[rough]):
            at = rough & (level == each)
            logs[at], errors[at] = tilting.log_box(root, lower[at], upper[at], int(sizes[each]))
