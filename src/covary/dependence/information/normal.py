"""Information under a fitted normal distribution, without its small-sample bias."""

from typing import NamedTuple

import numpy as np
from scipy import special

from covary.data.arrays import Floats
from covary.dependence.information.sample import Blocks, entropy_signs

_SINGULAR = 1e-12


class NormalTerms(NamedTuple):
    value: float
    variance: float
    terms: Floats  # each row's pointwise information, up to a constant


def normal_terms(values: Floats, blocks: Blocks) -> NormalTerms | None:
    """I(x; y | z) from the log determinants of the correlation matrix; None if that is singular."""
    size, width = values.shape
    if size <= width + 1:
        return None
    centred = values - values.mean(axis=0)
    standard = centred / np.sqrt(np.einsum("ij,ij->j", centred, centred) / size)
    correlation = standard.T @ standard / size
    value, quadratic = 0.0, np.zeros((width, width))
    for sign, columns in entropy_signs(blocks):
        block = np.ix_(columns, columns)
        spectrum, axes = np.linalg.eigh(correlation[block])
        if spectrum[0] < _SINGULAR:
            return None
        # The mean log determinant of a Wishart matrix, less constants that cancel between the blocks.
        bias = special.digamma((size - 1 - np.arange(len(columns))) / 2).sum()
        value += sign * (np.log(spectrum).sum() - bias) / 2
        quadratic[block] += sign * (axes / spectrum) @ axes.T / 2
    terms = np.einsum("ij,ij->i", standard @ quadratic, standard)
    return NormalTerms(value, terms.var() / size, terms)
