"""Estimating a normal's mean and covariance: plain, with gaps, shrunk or robust."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from covary.data.arrays import Data, Floats
from covary.data.errors import DataError, check_choice
from covary.data.names import positions, preview
from covary.distributions.arguments import as_number, named
from covary.distributions.normal_gaps import GappedRows, shrunk
from covary.distributions.normal_inference import Fit
from covary.distributions.observations import Observations, as_observations
from covary.numerics.covariance import Covariance, correlation
from covary.numerics.moments import Moments

# The robust search sees this many rows; its final reweighting sees them all.
_ROBUST_ROWS, _ROBUST_KEEPS, _READMISSIONS = 2000, 0.975, 5


class Fitted(NamedTuple):
    mean: Floats
    covariance: Covariance
    names: tuple[str, ...]
    record: Fit
    notes: list[str]


@dataclass
class _Totals:
    """What one pass keeps: the moments of the complete rows, and any rows with gaps."""

    names: tuple[str, ...] = ()
    complete: Moments | None = None
    gapped: list[Observations] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rows: int = 0
    dropped: int = 0
    weight: float = 0.0
    squared_weight: float = 0.0

    @property
    def size(self) -> float:
        return self.weight * (self.weight / self.squared_weight)

    def add(self, chunk: Observations, drop: bool) -> None:
        chunk = self._matched(chunk)
        if not len(chunk.values):
            return
        moments = Moments.of(chunk.values, chunk.weights)
        gaps = None if np.isfinite(moments.scatter).all() else chunk.missing(allow_empty=True)
        if gaps is not None:
            whole = np.asarray(~gaps.any(axis=1))
            useless = ~whole if drop else np.asarray(gaps.all(axis=1))
            if (~whole & ~useless).any():
                self.gapped.append(chunk.take(~whole & ~useless))
            self.dropped += int(useless.sum())
            full, chunk = chunk.take(whole), chunk.take(~useless)
            moments = Moments.of(full.values, full.weights) if whole.any() else moments
        if gaps is None or whole.any():
            self.complete = moments if self.complete is None else self.complete.merged(moments)
        if len(chunk.values):
            self.rows += len(chunk.values)
            self.weight += chunk.total
            self.squared_weight += chunk.total * (chunk.total / chunk.size)

    def _matched(self, chunk: Observations) -> Observations:
        self.names = self.names or chunk.names
        self.notes += [note for note in chunk.notes if note not in self.notes]
        if chunk.names == self.names:
            return chunk
        if set(chunk.names) != set(self.names):
            raise DataError(f"One chunk has {preview(self.names)} but another has {preview(chunk.names)}.")
        return replace(chunk, values=chunk.values[:, positions(chunk.names, self.names)], names=self.names)


def parameter_count(width: int) -> int:
    return width * (width + 3) // 2


def fit(
    data: Data,
    weights: ArrayLike | None,
    counts: ArrayLike | None,
    ddof: float,
    missing: str,
    shrinkage: str | float | None,
    robust: bool,
) -> Fitted:
    check_choice("missing", missing, ["em", "drop"])
    shrinkage, ddof = _checked_shrinkage(shrinkage), as_number("ddof", ddof)
    totals, whole = _Totals(), None
    if isinstance(data, Iterator):
        if robust or shrinkage == "auto":
            raise DataError(
                "robust=True and shrinkage='auto' need all rows at once; for chunks use shrinkage='oas'."
            )
        if any(not isinstance(column, str | None) for column in (weights, counts)):
            raise DataError("With chunks, weights= and counts= must each name a column of the chunks.")
        for chunk in data:
            if not hasattr(chunk, "shape") and np.ndim(chunk) == 1:
                raise DataError("An iterator must give chunks of rows; for single rows pass list(rows).")
            totals.add(
                as_observations(chunk, weights=weights, counts=counts, allow_empty=True), missing == "drop"
            )
    else:
        whole = as_observations(data, weights=weights, counts=counts)
        totals.add(whole, missing == "drop" or robust)
    _check_size(totals, ddof, bool(shrinkage) and not robust)
    n, notes = totals.size, totals.notes
    if totals.dropped:
        notes.append(
            f"Left out {totals.dropped:,} of {totals.dropped + totals.rows:,} rows for missing values."
        )

    record = Fit(n, ddof, "maximum likelihood" if ddof == 0 else f"moments with ddof={ddof:g}")
    gapped = GappedRows(totals.names, totals.complete, totals.gapped) if totals.gapped else None
    start = gapped.filled_with_means() if gapped else totals.complete
    assert start is not None
    if robust and whole is not None:
        whole, start = _inliers(whole.complete(), notes)
        record = replace(record, method="minimum covariance determinant", biased=True)
    share = _shrinkage_share(shrinkage, start, n, whole)
    mean, cov = gapped.maximise(share, n) if gapped else (start.mean, shrunk(start.cov, share))
    covariance = Covariance(cov * (n / (n - ddof)), totals.names)
    if shrinkage:
        record = replace(
            record, method=f"{record.method + ' and ' if robust else ''}shrinkage of {share:.3g}", biased=True
        )
    if gapped:
        notes.append(f"Missing values in {len(gapped.values):,} of {totals.rows:,} rows were handled by EM.")
        mean_sizes, pair_sizes = (None, None) if record.biased else gapped.equivalent_sizes(mean, cov, n)
        likelihood = n * gapped.mean_log_likelihood(mean, covariance.matrix)
        record = replace(record, log_likelihood=likelihood, mean_sizes=mean_sizes, pair_sizes=pair_sizes)
    elif record.biased and totals.complete is not None:
        record = replace(record, log_likelihood=n * covariance.mean_log_density(mean, totals.complete))
    if covariance.singular:
        tied = named(totals.names, covariance.degenerate)
        notes.append(f"The covariance is singular, because these are constant or exactly related: {tied}.")
    return Fitted(mean, covariance, totals.names, record, notes)


def _checked_shrinkage(shrinkage: str | float | None) -> str | float:
    if shrinkage is True:
        return "auto"
    is_share = isinstance(shrinkage, Real) and 0 <= float(shrinkage) <= 1
    if is_share or (isinstance(shrinkage, str | None) and shrinkage in ("auto", "oas", None)):
        return shrinkage or 0.0
    raise DataError(f"shrinkage={shrinkage!r} is not valid; choose 'auto', 'oas' or a number from 0 to 1.")


def _check_size(totals: _Totals, ddof: float, shrinks: bool) -> None:
    width = len(totals.names)
    if totals.rows < 2:
        reason = f", after leaving out {totals.dropped:,} with missing values" if totals.dropped else ""
        raise DataError(
            f"A fit needs at least 2 rows, but there {'is 1' if totals.rows else 'are none'}{reason}."
        )
    if totals.rows <= width and not shrinks:
        raise DataError(
            f"With {totals.rows:,} rows for {width:,} variables the covariance would be singular. Pass "
            "shrinkage='auto' or choose fewer variables; if the variables are in rows, transpose the data."
        )
    if totals.size <= 1 + 1e-9:
        raise DataError(
            f"The rows amount to only {totals.size:.3g} observations. Pass shares as weights=, not counts=."
        )
    if not 0 <= ddof < totals.size:
        raise DataError(f"ddof={ddof} must be at least 0 and below the number of rows, {totals.size:g}.")


def _shrinkage_share(shrinkage: str | float, moments: Moments, n: float, rows: Observations | None) -> float:
    """How far to shrink. Both rules see standardised columns, so units play no part."""
    if not isinstance(shrinkage, str):
        return float(shrinkage)
    sd = np.sqrt(moments.cov.diagonal())
    width, squares = int((sd > 0).sum()), float(np.nansum(correlation(moments.cov) ** 2))
    if squares <= width:
        return 1.0
    if shrinkage == "oas" or rows is None or len(rows.values) < 3:
        return min(1.0, (squares + width**2) / ((n + 1) * (squares - width)))
    lengths = np.nansum(((rows.values - moments.mean) / np.where(sd > 0, sd, 1)) ** 2, axis=1)
    return float(np.clip((rows.shares @ lengths**2 - squares) / (n * (squares - width)), 0, 1))


def _inliers(rows: Observations, notes: list[str]) -> tuple[Observations, Moments]:
    """The rows near the minimum covariance determinant's estimate, and moments that allow for the cut."""
    from sklearn.covariance import MinCovDet

    width = len(rows.names)
    sample = rows.representatives(max(_ROBUST_ROWS, 10 * width))
    centre = np.median(sample, axis=0)
    scale = np.median(np.abs(sample - centre), axis=0)
    flat = "Half of the rows or more are tied or exactly related in {}, so a robust fit would have no spread."
    if not scale.all():
        raise DataError(flat.format(rows.named(scale == 0)) + " Leave those out, or fit without robust=True.")
    try:
        with warnings.catch_warnings(action="ignore"):
            core = sample[MinCovDet(random_state=0).fit((sample - centre) / scale).raw_support_]
    except ValueError:
        core = sample[:1]
    raw = Moments.of(core)
    covariance = Covariance(raw.cov)
    if covariance.singular:
        raise DataError(flat.format(rows.named(covariance.degenerate)) + " Fit without robust=True.")
    # Scale so that the median distance is that of a normal.
    inflation = np.median(covariance.squared_distance(sample, raw.mean)) / special.chdtri(width, 0.5)
    cut = special.chdtri(width, 1 - _ROBUST_KEEPS)
    near = covariance.squared_distance(rows.values, raw.mean) <= cut * inflation
    # With few rows the core is too tight and shuts out good ones, which return if the rest predict them.
    for rounds_left in range(_READMISSIONS, -1, -1):
        kept = rows.take(near)
        moments = Moments.of(kept.values, kept.weights)
        untrimming = special.chdtr(width, cut) / special.chdtr(width + 2, cut)
        moments = replace(moments, scatter=moments.scatter * untrimming)
        if not rounds_left or kept.size <= width:
            break
        cut = Fit(kept.size, 0, "").hotelling_radius(width, _ROBUST_KEEPS, new_point=True) ** 2
        near |= Covariance(moments.cov).squared_distance(rows.values, moments.mean) <= cut
    notes.append(f"The robust fit set aside {(~near).sum():,} of {len(near):,} rows.")
    return kept, moments
