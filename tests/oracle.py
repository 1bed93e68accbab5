"""The screen's figures for one pair, written for reading rather than for speed."""

import numpy as np
from scipy import special, stats

from covary.dependence.tails import null_curves

# Degrees in x and in y, the block's null curve, and its share of what the monotone block leaves.
BLOCKS = [
    (2, 2, 1, 0.42), (4, 4, 2, 0.15), (8, 8, 3, 0.09),
    (6, 1, 4, 0.11), (1, 6, 4, 0.11), (15, 1, 5, 0.06), (1, 15, 5, 0.06),
]  # fmt: skip


def equal_parts(middles, total, parts):
    """Which part holds each position; one on a boundary goes to the inner part."""
    share = middles * parts / total
    return np.where(middles > total / 2, np.ceil(share - 1e-9) - 1, np.floor(share + 1e-9)).astype(int)


def bins(values):
    """Sixteen bins by mid-rank, or -1 for a gap. No value may fill half of the rows."""
    seen, found = ~np.isnan(values), np.full(len(values), -1)
    found[seen] = equal_parts(stats.rankdata(values[seen]) - 0.5, seen.sum(), 16)
    return found


def table(x, y):
    both = ~np.isnan(x + y)
    return stats.contingency.crosstab(bins(x)[both], bins(y)[both]).count.astype(float)


def scores(totals):
    """[bin, degree] polynomials of the mid-rank, orthonormal under the totals."""
    middles = (2 * np.cumsum(totals) - totals) / totals.sum() - 1
    powers = np.polynomial.legendre.legvander(middles, len(totals) - 1) * np.sqrt(totals)[:, None]
    return np.linalg.qr(powers)[0][:, 1:] / np.sqrt(totals)[:, None]


def pvalue(counts):
    """For a table with even margins, and evidence within the tabulated range."""
    null, rows = null_curves(), counts.sum()
    squares = (rows - 1) * (scores(counts.sum(axis=1)).T @ counts @ scores(counts.sum(axis=0))) ** 2

    def at_these_rows(by_size):
        return np.interp(-1 / rows, -1 / null.sizes, by_size)

    def evidence(curve, statistic):
        thresholds = [at_these_rows(level) for level in null.thresholds[:, curve].T]
        return np.interp(statistic, thresholds, null.levels)

    monotone = 0.33 + 0.5 / (1 + (null.sizes / 25) ** 3)
    weighted = [evidence(0, squares[0, 0]) + at_these_rows(np.log(monotone))]
    for in_x, in_y, curve, share in BLOCKS:
        weight = at_these_rows(np.log((1 - monotone) * share))
        weighted.append(evidence(curve, squares[:in_x, :in_y].sum()) + weight)
    return np.exp(-evidence(6, max(weighted)))


def information(counts):
    rows = counts.sum()
    for _ in range(2):
        groups = equal_parts(
            np.arange(len(counts)) + 0.5, len(counts), min(len(counts), round(2 * rows**0.3))
        )
        counts = np.array([counts[groups == group].sum(axis=0) for group in np.unique(groups)]).T
    expected = stats.contingency.expected_freq(counts)
    cells = counts * (special.digamma(np.maximum(counts, 1)) - np.log(expected))
    return max((cells - expected * special.exp1(expected)).sum() + (sum(counts.shape) - 1) / 2, 0) / rows
