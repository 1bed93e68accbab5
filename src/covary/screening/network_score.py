"""How direct a link is, from the screen's evidence and the normal fit.

Partial correlation decides when there are rows enough to trust it. As variables crowd out rows, weight also
goes to how far a regulator beats its rivals for a target, and to how many targets it wins.
"""

import math
from typing import NamedTuple

import numpy as np

from covary.data.arrays import Floats, Ints
from covary.screening.network_fit import Correlations, NormalFit

# These two add to a partial correlation that is in units of its background, where real links reach 5 to 20.
_SHARE_WEIGHT, _HUB_WEIGHT = 14.0, 1.0
# A correlation is believed up to this multiple of the test's z, plus an allowance for weak pairs.
_BELIEVED, _ALLOWANCE = 1.25, 1.0
_TINY = 1e-30


class Screened(NamedTuple):
    """Pairs of columns with their screen results. `evidence` is minus the natural log of p."""

    x: Ints
    y: Ints
    n: Floats
    mi: Floats
    evidence: Floats


def score_links(pairs: Screened, fit: NormalFit, chosen: Ints, sources: Ints, targets: Ints) -> Floats:
    """The scores of the `chosen` pairs, each taken as a link from one of its ends to the other."""
    correlation = np.abs(fit.plain.of_pairs)
    # Two rare genes seen in the same cell correlate perfectly, but the test knows how little that shows.
    believable = _BELIEVED * (np.sqrt(2 * pairs.evidence) + _ALLOWANCE)
    trust = np.minimum(believable / np.maximum(correlation * np.sqrt(pairs.n), _TINY), 1)
    linear = -np.log1p(-(np.minimum(trust * correlation, 1 - 1e-6) ** 2)) / 2
    nonlinear = _nonlinear_information(pairs, linear, fit)

    strengths = np.maximum(linear, nonlinear)[chosen] ** 2
    regulators = np.count_nonzero(np.bincount(sources))
    by_chance = (2 * math.log(regulators + 1) / pairs.n[chosen]) ** 2
    shares = _shares(strengths, targets, by_chance)
    won = np.bincount(sources, shares)
    activity = (won * regulators / max(won.sum(), _TINY))[sources]

    partial = _in_context(trust * np.abs(fit.partial.of_pairs), fit.partial, pairs, fit.crowding)
    curved = _in_context(np.sqrt(-np.expm1(-2 * nonlinear)), fit.plain, pairs, fit.crowding)
    direct = np.maximum(np.minimum(partial, believable)[chosen], curved[chosen] * shares)
    rivalry = _SHARE_WEIGHT * _shares(activity * strengths, targets, by_chance) + _HUB_WEIGHT
    return np.asarray(direct + fit.crowding * rivalry * activity / (1 + activity))


def _nonlinear_information(pairs: Screened, linear: Floats, fit: NormalFit) -> Floats:
    """What is significant among all pairs, well beyond the correlation's part, and particular to the pair."""
    significant = 2 * (pairs.evidence - 2 * math.log(len(fit.plain.background))) / pairs.n
    information, ends = np.maximum(np.minimum(pairs.mi, significant), 0), np.r_[pairs.x, pairs.y]
    # Samples that are extreme in many variables at once give all pairs some dependence in their spread.
    usual = np.bincount(ends, np.tile(information, 2)) / np.maximum(np.bincount(ends), 1)
    return np.maximum(information - 2 * (linear + fit.crowding * (usual[pairs.x] + usual[pairs.y])), 0)


def _shares(strengths: Floats, targets: Ints, by_chance: Floats) -> Floats:
    """Each link's part of its target, in a contest that chance takes part in too."""
    return np.asarray(strengths / (np.bincount(targets, strengths)[targets] + by_chance))


def _in_context(sizes: Floats, among: Correlations, pairs: Screened, crowding: float) -> Floats:
    """Correlations in units of the typical one: that of the pair's own variables, if there are very many."""
    typical = crowding * among.background + (1 - crowding) * among.background.mean()
    return np.asarray(sizes / np.maximum(typical[pairs.x] * typical[pairs.y], _TINY) ** 0.25)
