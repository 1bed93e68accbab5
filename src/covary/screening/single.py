"""The screen's test, for one pair."""

import math
from dataclasses import dataclass

from scipy import special

from covary.data.arrays import Data
from covary.data.errors import DataError
from covary.dependence.arguments import paired_tables, side_by_side
from covary.dependence.covariates import resolve_covariates
from covary.dependence.shape import SHAPES
from covary.dependence.spearman import spearman
from covary.screening.job import Job, bin_held


@dataclass(frozen=True)
class IndependenceTest:
    """The outcome of `covary.independence_test`. All of it is conditional on what was held fixed.

    Attributes:
        statistic: The normal deviate with the same two-sided p-value; larger means more dependent.
        pvalue: The chance of this much evidence if the variables were independent.
        log10_pvalue: Its logarithm, which does not underflow.
        n: The number of rows with both values.
        mi: The screen's estimate of the mutual information, in nats.
        spearman: Spearman's rho; NaN for a categorical variable.
        shape: "increasing", "decreasing", "curved", "spread", "complex" or "groups".
    """

    statistic: float
    pvalue: float
    log10_pvalue: float
    n: int
    mi: float
    spearman: float
    shape: str


def independence_test(x: Data, y: Data, given: Data = None) -> IndependenceTest:
    """Test two variables for dependence of any shape, as `screen` does.

    Args:
        x: One variable, numeric or categorical. Rows with a gap are left out.
        y: Another, for the same rows.
        given: The values of one or several covariates to hold fixed.

    Examples:
        >>> x = np.linspace(-1, 1, 200)
        >>> independence_test(x, x**2).pvalue < 1e-20
        True
    """
    first, second, covariates = paired_tables(x, y, given)
    for argument, table in (("x", first), ("y", second)):
        if table.shape[1] != 1:
            raise DataError(
                f"{argument} has {table.shape[1]} variables, and the test takes one. Use screen for every "
                "pair, or mutual_information for groups of variables."
            )
    return pair_test(bin_held(resolve_covariates(side_by_side([first, second]), covariates), None, 1))


def pair_test(job: Job) -> IndependenceTest:
    """The test of a job's two variables."""
    found = job.test([(job.names[0], job.names[1])])
    if not len(found):
        raise DataError(
            f"{job.names[0]!r} and {job.names[1]!r} cannot be tested: they must both vary over at least four "
            "rows that have both values."
        )
    (rho,), (pair,) = spearman(job.binned, job.strata, found["x"], found["y"], 1).tolist(), found
    evidence = float(pair["evidence"])
    return IndependenceTest(
        statistic=abs(float(special.ndtri_exp(-evidence - math.log(2)))),
        pvalue=math.exp(-evidence),
        log10_pvalue=0.0 - evidence / math.log(10),
        n=int(pair["n"]),
        mi=float(pair["mi"]),
        spearman=rho,
        shape=SHAPES[pair["shape"]],
    )
