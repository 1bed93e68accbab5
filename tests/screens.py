"""Tables to screen, and the check that two screens agree."""

import numpy as np
import pandas as pd

R = np.random.default_rng


def related(rows, columns, seed=0):
    rng = R(seed)
    factors = rng.normal(size=(rows, 3))
    values = np.c_[factors, factors**2] @ rng.normal(0, 0.3, size=(6, columns))
    return values + rng.normal(size=(rows, columns))


def mixed(rows=300, columns=48):
    """Continuous, tied and sparse columns, some of each with gaps."""
    values, rng = related(rows, columns), R(1)
    values[:, 1::3] = values[:, 1::3].round()
    values[:, 2::3] = rng.poisson(np.exp(values[:, 2::3] / 2 - 1.5))
    values[:, ::4] = np.where(rng.random(values[:, ::4].shape) < 0.15, np.nan, values[:, ::4])
    return values


def assert_same(one, other):
    assert (one.tested, one.significant) == (other.tested, other.significant)
    for name in ("pairs", "nonlinear", "strongest"):
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name), rtol=1e-9, atol=1e-13)
