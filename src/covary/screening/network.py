"""Networks: the screen's pairs, ranked by how direct their dependence is."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from covary.data.adapter import as_table, column_names, pick
from covary.data.arrays import Data
from covary.data.errors import DataError
from covary.data.names import as_keys
from covary.data.table import Table
from covary.dependence.covariates import resolve_covariates
from covary.dependence.strata import Design, stratify
from covary.screening.job import Keys
from covary.screening.network_fit import fit_normal
from covary.screening.network_score import Screened, score_links
from covary.screening.result import ScreenResult
from covary.screening.screen import screen

# Beyond this many pairs, only each variable's strongest partners are ranked.
_MOST_PAIRS, _PAIRS_KEPT, _FEWEST_PARTNERS = 2_500_000, 2_000_000, 50
# The fit holds every value densely, and a square matrix whose side is the lesser of rows and variables.
_MOST_VALUES, _LARGEST_SIDE = 3_000_000_000, 25_000


def network(
    data: Data,
    regulators: Keys = None,
    given: Data = "auto",
    *,
    workers: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> pd.DataFrame:
    """Rank the links between variables, most direct first.

    A link is direct if the other variables do not account for it. The ranking is a list of hypotheses: it
    includes pairs that are not significant, and `qvalue` says only that a pair is dependent, directly or not.

    Args:
        data: Observations in rows: a Table, a frame, an array, a sparse matrix or an AnnData.
        regulators: Rank only links from these, such as transcription factors, to every other variable.
        given: What to hold fixed, as in `screen`. By default, the depth of sequencing data.
        workers: How many threads the screen uses; by default one for each core.
        progress: Called with the number of pairs screened so far, and their total.

    Returns:
        One link a row: `x`, `y`, `score`, `partial` (the shrunk partial correlation given all the other
        variables) and the screen's columns. With regulators, links point from `x` to `y`. The frame's `attrs`
        hold `directed`, `given`, `skipped` and `notes`.

    Example:
        >>> a, b, c = np.random.default_rng(0).normal(size=(3, 500)).cumsum(axis=0)
        >>> network({"a": a, "b": b, "c": c})[["x", "y"]].values.tolist()
        [['b', 'c'], ['a', 'b'], ['a', 'c']]
    """
    return rank_links(data, regulators, given, workers, progress)[0]


def rank_links(
    data: Data,
    regulators: Keys,
    given: Data,
    workers: int | None,
    progress: Callable[[int, int], object] | None,
) -> tuple[pd.DataFrame, ScreenResult]:
    """The links, and the screen that they came from."""
    table = as_table(data).derive()  # finds the depth once, for both the screen and the fit
    _check_size(*table.shape)
    sources = None if regulators is None else list(dict.fromkeys(column_names(table, as_keys(regulators))))
    if sources == []:
        raise DataError("regulators is empty; name at least one variable, or leave it out.")
    width = table.shape[1]
    pairs = math.comb(width, 2) - (0 if sources is None else math.comb(max(width - len(sources), 0), 2))
    partners = None if pairs <= _MOST_PAIRS else max(_PAIRS_KEPT // width, _FEWEST_PARTNERS)
    result = screen(
        table,
        targets=sources,
        given=given,
        fdr=1,
        top=None,
        rank_by="pvalue",
        top_per_variable=partners,
        workers=workers,
        progress=progress,
    )
    if result.pairs.empty:
        raise DataError(result.summary())
    held = resolve_covariates(table, given)
    usable = held.table if held.table.names == result.variables else pick(held.table, result.variables)
    links = _scored(result.pairs, usable, stratify(held.covariates, result.rows), sources)
    if partners:
        note = f"Only each variable's {partners:,} most significant partners were ranked."
        result = replace(result, notes=(*result.notes, note))
    links.attrs = {
        "directed": sources is not None,
        "given": result.given,
        "skipped": dict(result.skipped),
        "notes": result.notes,
    }
    return links, result


def _scored(pairs: pd.DataFrame, table: Table, design: Design, regulators: list[str] | None) -> pd.DataFrame:
    names = pd.Index(table.names)
    x, y = names.get_indexer(pd.Index(pairs["x"])), names.get_indexer(pd.Index(pairs["y"]))
    n, mi, log10_pvalue = pairs[["n", "mi", "log10_pvalue"]].to_numpy(np.float64).T
    fit = fit_normal(table, design, x, y)
    # Each pair is scored in both directions, or in those that start at a regulator.
    chosen, sources, targets = np.tile(np.arange(len(x)), 2), np.r_[x, y], np.r_[y, x]
    if regulators is not None:
        allowed = names.isin(regulators)[sources]
        chosen, sources, targets = chosen[allowed], sources[allowed], targets[allowed]
    scores = score_links(Screened(x, y, n, mi, -math.log(10) * log10_pvalue), fit, chosen, sources, targets)
    if regulators is None:
        scores = scores.reshape(2, -1).max(axis=0)
    order = np.argsort(-scores, kind="stable")
    ends = names.to_numpy(object)
    leading = {
        "x": ends[sources[order]],
        "y": ends[targets[order]],
        "score": scores[order],
        "partial": fit.partial.of_pairs[chosen[order]],
    }
    screened = pairs.drop(columns=["x", "y"]).take(chosen[order]).reset_index(drop=True)
    return pd.concat([pd.DataFrame(leading), screened], axis=1)


def _check_size(rows: int, variables: int) -> None:
    if rows * variables > _MOST_VALUES or min(rows, variables) > _LARGEST_SIDE:
        raise DataError(
            f"A network of {variables:,} variables from {rows:,} rows is past the limits of {_MOST_VALUES:,} "
            f"values, and of {_LARGEST_SIDE:,} for the lesser of rows and variables. Choose fewer variables."
        )
