"""Which family describes some data best, judged on rows that the fit has not seen."""

from functools import partial
from typing import Any

import numpy as np

from covary.data.arrays import Floats
from covary.distributions.estimate import Estimate
from covary.distributions.kde import KDE
from covary.distributions.mixture import Mixture
from covary.distributions.normal import Normal
from covary.numerics.ordering import shuffled

FEWEST_ROWS = 30
_FOLDS, _ENOUGH_SCORED, _MOST_FITTED = 5, 1000, 4000
_FITS: dict[str, Any] = {
    "normal": Normal.fit,
    "mixture": partial(Mixture.fit, max_components=6),
    "kde": KDE.fit,
}


def held_out_likelihoods(values: Floats) -> dict[str, Estimate]:
    """Each family's mean log density per held-out row. Uncertainties are those of its lead over the normal.

    Small tables are cross-validated in five folds, and large ones need only the first.
    """
    rows = shuffled(values)
    fold_of, folds = np.arange(len(rows)) % _FOLDS, min(_FOLDS, -(-_ENOUGH_SCORED * _FOLDS // len(rows)))
    logs = {
        name: np.concatenate(
            [
                fit(rows[fold_of != fold][:_MOST_FITTED]).logpdf(rows[fold_of == fold][:_MOST_FITTED])
                for fold in range(folds)
            ]
        )
        for name, fit in _FITS.items()
    }
    count = len(logs["normal"])
    return {
        name: Estimate(own.mean(), "held out", np.std(own - logs["normal"], ddof=1) / np.sqrt(count), n=count)
        for name, own in logs.items()
    }
