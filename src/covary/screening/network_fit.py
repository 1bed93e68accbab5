"""Correlations of normal scores, and the partial correlations that a shrunk normal fit to them implies."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse, special

from covary.data.arrays import Array, Bools, Floats, Ints, Matrix
from covary.data.table import Table
from covary.dependence.detrending import trend_remover
from covary.dependence.strata import Design
from covary.numerics.jit import kernel, vector_kernel
from covary.numerics.threads import spans, thread_map

_VALUES_AT_ONCE = 2**19
_LEAST_RIDGE, _MOST_RIDGE = 0.01, 10.0
_GAP_PASSES, _EM_ROUNDS = 3, 6
_MOST_LEVELS = 100


class Correlations(NamedTuple):
    """Some pairs' correlations, and each variable's mean square correlation with all the others."""

    of_pairs: Floats
    background: Floats


class NormalFit(NamedTuple):
    """Plain and partial correlations.

    Attributes:
        crowding: Near 0 when rows far outnumber variables, and near 1 the other way round.
    """

    plain: Correlations
    partial: Correlations
    crowding: float


def fit_normal(table: Table, design: Design, x: Ints, y: Ints) -> NormalFit:
    """Fit all of a table's variables, given the covariates, and report on the pairs of columns `x`, `y`."""
    scores, gaps = _residual_scores(_with_indicators(table), design)
    # Categories have no order, so they have no correlation. They act through their indicators.
    scores[[at for at, name in enumerate(table.names) if len(table.levels.get(name, ())) > 2]] = 0
    crowding = 1 / (1 + (scores.shape[1] / len(scores)) ** 3)
    plain = _correlations(scores, x, y)
    ridge = np.full(len(scores), _LEAST_RIDGE + _MOST_RIDGE * crowding)
    if gaps.any() and len(scores) <= scores.shape[1]:
        scores, ridge = _fill_gaps(scores, gaps, ridge)
    loadings, sign = _loadings(scores, ridge)
    partial = _correlations(loadings, x, y)
    return NormalFit(plain, partial._replace(of_pairs=sign * partial.of_pairs), crowding)


def _with_indicators(table: Table) -> list[Matrix]:
    blocks = [table.values]
    for name, levels in table.levels.items():
        if 2 < len(levels) <= _MOST_LEVELS:
            codes = table.take_columns(name).to_numpy()
            blocks.append(np.where(np.isnan(codes), np.nan, codes == np.unique(codes[~np.isnan(codes)])))
    return blocks


def _residual_scores(blocks: list[Matrix], design: Design) -> tuple[Array, Bools]:
    """Normal scores less the covariates' effects, as unit rows of (variables, observations), and their gaps.

    A gap takes the value that the covariates predict, so it adds nothing to any correlation.
    """
    rows, remove_trends = len(design.groups), trend_remover(design)
    result = np.empty((sum(block.shape[1] for block in blocks), rows), np.float32)

    absent = np.zeros(result.shape, dtype=bool)

    def fill(task: tuple[Matrix, Array, Bools, slice]) -> None:
        columns, target, flags, span = task
        scores = _normal_scores(columns[span].toarray() if sparse.issparse(columns) else columns[span])
        if (gaps := np.isnan(scores)).any():
            flags[span] = gaps
        for _ in range(_GAP_PASSES if gaps.any() else 1):
            scores[gaps] = 0
            scores = remove_trends(scores.T).T
        scores[gaps] = 0
        lengths = np.linalg.norm(scores, axis=1, keepdims=True)
        # What the covariates explain in full leaves only rounding error, which must not be scaled up.
        target[span] = scores / np.where(lengths > 1e-8, lengths, np.inf)

    cuts = np.cumsum([block.shape[1] for block in blocks])[:-1]
    for block, target, flags in zip(blocks, np.split(result, cuts), np.split(absent, cuts), strict=True):
        columns = sparse.csr_array(block.T) if sparse.issparse(block) else block.T
        thread_map(
            fill, [(columns, target, flags, span) for span in spans(len(target), 1 + _VALUES_AT_ONCE // rows)]
        )
    return result, absent


def _fill_gaps(scores: Array, gaps: Bools, ridge: Floats) -> tuple[Array, Floats]:
    """Gaps predicted from the other variables, as in EM, and the ridge plus what the predictions leave out.

    Left at zero, a variable's gaps would make its targets look linked to each other.
    """
    share, unexplained = gaps.mean(axis=1), np.ones(len(scores))
    rows, by_row = np.ascontiguousarray(scores.T * np.sqrt(1 - share, dtype=np.float32)), gaps.T.copy()
    for _ in range(_EM_ROUNDS):
        precision = linalg.inv(rows.T @ rows + np.diag(ridge + share * unexplained)).astype(np.float32)
        _predict_gaps(rows, by_row, np.ascontiguousarray(precision))
        unexplained = np.maximum(1 / precision.diagonal() - ridge, 0)
    return np.ascontiguousarray(rows.T), ridge + share * unexplained


@vector_kernel
def _predict_gaps(rows: Array, gaps: Bools, precision: Array) -> None:
    for row in range(len(rows)):
        for column in np.flatnonzero(gaps[row]):
            total = np.float32(0)
            for other in range(len(precision)):
                total += precision[column, other] * rows[row, other]
            rows[row, column] -= total / precision[column, column]


def _loadings(scores: Array, ridge: Floats) -> tuple[Array, int]:
    """L and a sign, such that sign L L' holds the partial correlations of S S' + diag(ridge). Spoils S."""
    wide = len(scores) > scores.shape[1]
    gram = np.asarray(_smaller_gram(scores), np.float64)
    gram[np.diag_indices_from(gram)] += ridge[0] if wide else ridge
    factor = linalg.cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
    if wide:
        # Woodbury: the inverse is (I - A A') / ridge with A = S F'^-1, so only rows x rows is factorised.
        factor = factor.astype(np.float32)
        loadings = linalg.solve_triangular(
            factor, scores.T, lower=True, overwrite_b=True, check_finite=False
        ).T
    else:
        inverse = linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        loadings = np.ascontiguousarray(inverse.T, np.float32)
    lengths = np.einsum("ij,ij->i", loadings, loadings)
    loadings /= np.sqrt(1 - lengths if wide else lengths)[:, None]
    return loadings, 1 if wide else -1


def _smaller_gram(rows: Array) -> Array:
    return np.asarray(rows.T @ rows if len(rows) > rows.shape[1] else rows @ rows.T)


def _correlations(rows: Array, x: Ints, y: Ints) -> Correlations:
    """Read off R R' without forming it, if R has more rows than columns."""
    gram, count = _smaller_gram(rows), len(rows)
    if len(gram) == count:
        np.fill_diagonal(gram, 0)
        return Correlations(gram[x, y].astype(np.float64), np.einsum("ij,ij->i", gram, gram) / (count - 1))
    squares = np.empty(count)
    for span in spans(count, 1024):
        block = rows[span]
        squares[span] = np.einsum("ij,ij->i", block @ gram, block) - np.einsum("ij,ij->i", block, block) ** 2
    # In order of x, one of the two rows stays in the cache.
    order, products = np.argsort(x), np.empty(len(x))
    thread_map(lambda span: _pair_products(rows, x, y, order[span], products), spans(len(x), 50_000))
    return Correlations(products, np.maximum(squares, 0) / (count - 1))


@vector_kernel
def _pair_products(rows: Array, x: Ints, y: Ints, pairs: Ints, products: Floats) -> None:
    for pair in pairs:
        first, second, total = rows[x[pair]], rows[y[pair]], np.float32(0)
        for at in range(len(first)):
            total += first[at] * second[at]
        products[pair] = total


def _normal_scores(columns: Array) -> Floats:
    """The normal quantiles of each row's mid-ranks; NaN stays NaN."""
    columns = np.ascontiguousarray(columns, dtype=np.float64)
    shares = _mid_rank_shares(columns, columns.argsort(axis=1))
    return np.asarray(special.ndtri(shares, out=shares))


@kernel
def _mid_rank_shares(columns: Floats, orders: Array) -> Floats:
    shares = np.full(columns.shape, np.nan)
    for at in range(len(columns)):
        column, order = columns[at], orders[at]
        start, present = 0, np.sum(~np.isnan(column))
        for stop in range(1, present + 1):
            if stop == present or column[order[stop]] != column[order[start]]:
                for rank in range(start, stop):
                    shares[at, order[rank]] = (start + stop) / (2 * present)
                start = stop
    return shares
