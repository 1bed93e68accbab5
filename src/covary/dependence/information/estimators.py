"""`mutual_information`: the choice among the estimators."""

from covary.data.arrays import Data
from covary.data.errors import check_choice
from covary.dependence.arguments import paired_tables
from covary.dependence.information.knn import knn_information
from covary.dependence.information.sample import complete_sample
from covary.distributions.estimate import Estimate

METHODS = ("auto", "knn", "gaussian", "kde", "histogram")


def mutual_information(x: Data, y: Data, given: Data | None = None, method: str = "auto") -> Estimate:
    """The mutual information of `x` and `y` in nats, with a 95% interval.

    Rows are observations, and those with a gap are left out. Variables may be continuous, discrete,
    zero-inflated or categorical.

    Args:
        x: One or several variables.
        y: One or several variables.
        given: Covariates to hold fixed: one, a table of several, or a list such as `[depth, batch]`.
        method: "auto" blends "knn" with the normal copula as far as the data agree with it. "knn" counts
            nearest neighbours (Kraskov, Stoegbauer and Grassberger, 2004). Both use ranks alone, so no
            monotone map of a variable changes them. "gaussian", "kde" and "histogram" fit that family to
            the values and report its information.

    Example:
        >>> round(mutual_information(["a", "b"] * 500, [0, 1] * 500).bits, 2)
        1.0
    """
    check_choice("method", method, METHODS)
    sample = complete_sample(*paired_tables(x, y, given))
    if not (sample.blocks.x and sample.blocks.y):
        return Estimate(0.0, "constant variable", n=sample.size)
    if method in ("auto", "knn"):
        return knn_information(sample, towards_normal=method == "auto")
    from covary.dependence.information.fitted import fitted_information

    return fitted_information(sample, method)
