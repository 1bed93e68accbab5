"""Fitting a normal to rows with missing values, by expectation-maximisation (EM).

It assumes that whether a value is missing may depend on the values seen, but not on the value itself.
"""

from collections.abc import Sequence

import numpy as np

from covary.data.arrays import Floats
from covary.data.errors import DataError
from covary.data.names import preview
from covary.distributions.arguments import named
from covary.distributions.observations import Observations
from covary.numerics.covariance import Covariance, correlation
from covary.numerics.moments import Moments
from covary.numerics.threads import spans

_MOST_ROUNDS = 500
# A shrunk fit has no optimum to reproduce, so its steps need only fall to this share of a standard error.
_TOLERANCE, _SHRUNK_TOLERANCE = 1e-9, 0.03
# The observed information takes an E-step per parameter. Wider fits count the rows that have each pair.
_WIDEST_INFORMATION = 12


def shrunk(cov: Floats, share: float) -> Floats:
    """`cov` with every correlation moved this share of the way to zero."""
    return (1 - share) * cov + share * np.diag(cov.diagonal()) if share else cov


class GappedRows:
    """Rows with gaps, beside the moments of any complete rows."""

    def __init__(
        self, names: Sequence[str], complete: Moments | None, chunks: Sequence[Observations]
    ) -> None:
        self.names, self.complete = names, complete
        self.values = np.vstack([chunk.values for chunk in chunks])
        self.weights = np.concatenate([chunk.shares * chunk.total for chunk in chunks])
        self.gaps = np.isnan(self.values)
        seen = ~self.gaps * np.sqrt(self.weights)[:, None]
        self.total = self.weights.sum() + (complete.total if complete else 0)
        #: The share of the weight that has each pair of variables.
        self.together = (seen.T @ seen + (complete.total if complete else 0)) / self.total
        empty = self.together.diagonal() == 0
        if empty.any():
            raise DataError(f"These variables have no values: {named(names, empty)}. Leave them out.")
        # Rows with equally many gaps are solved as one batch.
        lacking = self.gaps.sum(axis=1)
        self._batches = []
        for count in np.unique(lacking):
            rows = np.flatnonzero(lacking == count)
            for at in spans(len(rows), max(1, (1 << 20) // count**2)):
                self._batches.append((rows[at], np.nonzero(self.gaps[rows[at]])[1].reshape(-1, count)))

    def filled_with_means(self) -> Moments:
        # Measuring from a value that was seen keeps a constant column exactly constant.
        origin = self.complete.mean if self.complete else np.nanmax(self.values, axis=0)
        mean = origin + self.weights @ np.nan_to_num(self.values - origin) / (
            self.together.diagonal() * self.total
        )
        return self._with_complete(Moments.of(np.where(self.gaps, mean, self.values), self.weights))

    def maximise(self, shrinkage: float, n: float) -> tuple[Floats, Floats]:
        """The mean and covariance at which EM settles, for rows that amount to `n`."""
        if not shrinkage and not self.together.all():
            pair = preview([self.names[at] for at in np.argwhere(self.together == 0)[0]])
            raise DataError(f"No row has both of {pair}, so their correlation is unknown. Leave one out.")
        start = self.filled_with_means()
        sd = np.sqrt(start.cov.diagonal() / self.together.diagonal())
        unit = np.where(sd > 0, sd, 1)

        # A state is the mean above the covariance, in standard units.
        def unpacked(state: Floats) -> tuple[Floats, Floats]:
            return start.mean + unit * state[0], state[1:] * np.outer(unit, unit)

        def step(state: Floats) -> Floats:
            expected = self._expect(*unpacked(state))[0]
            return (
                np.vstack([expected.mean - start.mean, shrunk(expected.cov, shrinkage) / unit[:, None]])
                / unit
            )

        tolerance = _SHRUNK_TOLERANCE / np.sqrt(n) if shrinkage else _TOLERANCE
        tolerance += 1e-15 * np.abs(start.mean / unit).max()
        state, longest = np.vstack([np.zeros(len(sd)), np.diag(sd > 0)]), 1.0
        for _ in range(_MOST_ROUNDS):
            once = step(state)
            # Judging steps in whitened units shows a slide towards a singular covariance for what it is.
            whitener, move = self._factored(once[1:]).whitener, once - state
            if np.abs(np.vstack([move[0], whitener @ move[1:]]) @ whitener.T).max() < tolerance:
                return unpacked(once)
            # Leap along the path of two steps (Varadhan and Roland, 2008), but not towards singularity.
            bend = step(once) - once - move
            leap = np.clip(np.linalg.norm(move) / (np.linalg.norm(bend) + 1e-300), 1, longest)
            longest *= 4 if leap == longest else 1
            while True:
                landing = state + 2 * leap * move + leap**2 * bend
                if leap == 1 or np.linalg.eigvalsh(whitener @ landing[1:] @ whitener.T).min(initial=1) > 0.5:
                    break
                leap = max(1, leap / 2)
            state = step(landing)
        raise DataError(
            "Too many values are missing for the fit to settle. Leave out the emptiest variables, or pass "
            "shrinkage='auto' or missing='drop'."
        )

    def mean_log_likelihood(self, mean: Floats, cov: Floats) -> float:
        """The log density of the values seen, per row."""
        return self._expect(mean, cov)[1]

    def equivalent_sizes(self, mean: Floats, cov: Floats, n: float) -> tuple[Floats, Floats]:
        """How many complete rows would give each mean, and each sd and correlation, the same precision."""
        width, sd = len(mean), np.sqrt(cov.diagonal())
        counted = n * self.together.diagonal(), n * self.together
        if width > _WIDEST_INFORMATION or not sd.all():
            return counted
        # Parameters are whitened: the mean is mean + L a, and the covariance L (I + B) L'.
        factored, pairs = self._factored(cov), np.tril_indices(width)
        root, whitener = factored.root, factored.whitener
        units = np.zeros((len(pairs[0]), width, width))
        units[np.arange(len(units)), *pairs] = units[np.arange(len(units)), *pairs[::-1]] = 1

        def score(change: Floats) -> Floats:
            spread = np.eye(width) + np.tensordot(change[width:], units, 1)
            centre, inverse = mean + root @ change[:width], np.linalg.inv(spread)
            expected = self._expect(centre, root @ spread @ root.T)[0]
            step = whitener @ (expected.mean - centre)
            excess = whitener @ expected.cov @ whitener.T + np.outer(step, step) - spread
            return np.r_[inverse @ step, np.tensordot(units, inverse @ excess @ inverse, 2) / 2]  # type: ignore[no-any-return]

        steps = 1e-4 * np.eye(width + len(units))
        information = (score(0 * steps[0]) - np.array([score(step) for step in steps])) / 1e-4
        if np.linalg.eigvalsh(information + information.T)[0] <= 0:
            return counted
        errors = np.linalg.inv((information + information.T) / 2)
        for_mean = sd**2 / np.einsum("ia,ab,ib->i", root, errors[:width, :width], root)
        # How each parameter moves each log sd, and each correlation's Fisher z. With complete rows these have
        # variances of 1 / 2n and 1 / n.
        relative, corr = root @ units @ root.T / np.outer(sd, sd), correlation(cov)
        own = relative.diagonal(axis1=1, axis2=2)
        slopes = (relative - corr * (own[:, None] + own[:, :, None]) / 2) / (1 - corr**2 + np.eye(width))
        slopes += own[:, None] * np.eye(width) / np.sqrt(2)
        for_pair = 1 / np.einsum("aij,ab,bij->ij", slopes, errors[width:, width:], slopes)
        return np.clip(n * for_mean, 2, n), np.clip(n * for_pair, 2, n)

    def _expect(self, mean: Floats, cov: Floats) -> tuple[Moments, float]:
        """The moments with each gap's conditional distribution in its place, and the mean log-likelihood."""
        factored, width = self._factored(cov), len(mean)
        precision = factored.whitener.T @ factored.whitener
        offsets = np.where(self.gaps, 0, self.values - mean)
        pull, unseen, log_peaks = offsets @ precision, np.zeros(width * width), 0.0
        varies = factored.sd > 0
        for rows, columns in self._batches:
            cells = columns[:, :, None] * width + columns[:, None]
            block = (precision + np.diag(~varies)).take(cells)
            spread = np.linalg.inv(block) * varies[columns][:, None]
            offsets[rows[:, None], columns] = -np.einsum("rij,rj->ri", spread, pull[rows[:, None], columns])
            unseen += np.bincount(
                cells.ravel(), (spread * self.weights[rows, None, None]).ravel(), width * width
            )
            # The density of what was seen is the joint at the filled row, over the conditional's peak.
            log_peaks += (
                self.weights[rows]
                @ (np.linalg.slogdet(block)[1] - varies[columns].sum(axis=1) * np.log(2 * np.pi))
                / 2
            )
        centred = Moments.of(offsets, self.weights)
        filled = self._with_complete(Moments(centred.total, centred.mean + mean, centred.scatter))
        likelihood = factored.mean_log_density(mean, filled) - log_peaks / self.total
        return Moments(filled.total, filled.mean, filled.scatter + unseen.reshape(width, width)), likelihood

    def _with_complete(self, moments: Moments) -> Moments:
        return self.complete.merged(moments) if self.complete else moments

    def _factored(self, cov: Floats) -> Covariance:
        factored = Covariance(cov, self.names)
        # EM loses its accuracy well before the covariance is singular to the last digit.
        inflation = np.square(factored.whitener * factored.sd).sum(axis=0)
        tied = ((inflation > 1e6) | factored.degenerate) & (factored.sd > 0)
        if tied.any():
            names = named(self.names, tied)
            raise DataError(
                f"With these missing values the covariance of {names} would be singular: too few rows have "
                "them all, or they are exactly related. Pass shrinkage='auto' or choose fewer variables."
            )
        return factored
