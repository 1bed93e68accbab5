"""One screen, from a table to its lists of pairs."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from covary.data.adapter import column_names, pick
from covary.data.arrays import Array, Data, Floats, Ints
from covary.data.errors import DataError
from covary.data.names import Key, as_keys, preview
from covary.data.table import Table
from covary.dependence.binned import UNLIMITED, Allowance, Binned, bin_table
from covary.dependence.binning import FEWEST_ROWS
from covary.dependence.covariates import Held, covariate_names, resolve_covariates
from covary.dependence.shape import SHAPES
from covary.dependence.spearman import spearman
from covary.dependence.strata import Strata, stratify
from covary.screening.candidates import CANDIDATE, NOT_MONOTONE, open_bars
from covary.screening.plan import Tile
from covary.screening.tester import Tester

Keys = Key | Iterable[Key] | None


@dataclass(frozen=True)
class Job:
    """A table in binned form, with all that is needed to test and describe its pairs.

    Attributes:
        fine: See `Design`.
        names: The usable variables, which are the columns of `binned`.
        targets: The columns that every pair must include one of, if any.
        skipped: Why each other variable cannot be tested.
        held: What is held fixed, in words.
    """

    binned: Binned
    strata: Strata
    fine: Strata
    names: tuple[str, ...]
    targets: Ints | None
    skipped: dict[str, str]
    held: str
    notes: tuple[str, ...]

    @cached_property
    def column_of(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.names)}

    @cached_property
    def _words(self) -> "tuple[pd.Index[str], pd.Index[str]]":
        return pd.Index(self.names), pd.Index(SHAPES)

    def tester(self, on_gpu: bool) -> Tester:
        # Ranks are half of the binned data, and no tile needs them.
        return Tester(self.binned._replace(ranks=self.binned.ranks[:0]), self.strata, self.fine, on_gpu)

    def test(self, pairs: Iterable[tuple[str, str]]) -> Array:
        """The candidates for some named pairs, without those that cannot be tested."""
        partners: dict[tuple[int, bool], list[int]] = {}
        for x, y in pairs:
            if x in self.column_of and y in self.column_of:
                kind = bool(self.binned.homogeneous[self.column_of[y]])
                partners.setdefault((self.column_of[x], kind), []).append(self.column_of[y])
        tiles = [Tile(np.array([x]), np.array(ys), False) for (x, _), ys in partners.items()]
        found = [self.tester(on_gpu=False)(tile, open_bars()).candidates for tile in tiles]
        return np.concatenate([np.empty(0, CANDIDATE), *found])

    def describe(
        self,
        found: Array,
        qvalues: Callable[[Floats], Floats],
        rank_by: str = "mi",
        workers: int | None = None,
    ) -> pd.DataFrame:
        """Candidates as a table. A target comes first in its pair, and otherwise the earlier variable."""
        x, y = np.minimum(found["x"], found["y"]), np.maximum(found["x"], found["y"])
        if self.targets is not None:
            is_target = np.isin(x, self.targets)
            x, y = np.where(is_target, x, y), np.where(is_target, y, x)
        (names, shapes), evidence = self._words, found["evidence"]
        columns = {
            "x": names.take(x),
            "y": names.take(y),
            "n": found["n"].astype(np.int64),
            "mi": found["mi"].copy(),
        }
        if rank_by in ("normalized", "nonlinear"):
            columns[rank_by] = found[rank_by] % NOT_MONOTONE
        columns |= {
            "spearman": spearman(self.binned, self.strata, x, y, workers),
            "shape": shapes.take(found["shape"]),
            "pvalue": np.exp(-evidence),
            "log10_pvalue": 0.0 - evidence / math.log(10),
            "qvalue": qvalues(evidence),
        }
        return pd.DataFrame(columns, copy=False)


def hold(table: Table, variables: Keys, targets: Keys, given: Data) -> tuple[Held, list[str] | None]:
    """The chosen variables with their covariates, and the targets' names."""
    chosen, wanted = _names(table, variables, "variables"), _names(table, targets, "targets")
    covariates = set(covariate_names(table, given) or ()) if given is not None else set()
    if fixed := [name for name in wanted or () if name in covariates]:
        raise DataError(f"{preview(fixed)} cannot be both a target and held fixed.")
    held = resolve_covariates(table, given)
    if chosen is not None or not set(wanted or ()) <= set(held.table.names):
        names = dict.fromkeys([*(held.table.names if chosen is None else chosen), *(wanted or ())])
        kept = pick(held.table, [name for name in names if name not in covariates])
        held = Held(kept, held.covariates, held.description)
    return held, wanted


def bin_held(
    held: Held, targets: list[str] | None, workers: int | None, allowed: Allowance = UNLIMITED, xp: Any = np
) -> Job:
    rows, columns = held.table.shape
    if not columns:
        raise DataError("Two usable variables are needed, and the table has none.")
    if rows < FEWEST_ROWS:
        raise DataError(
            f"There are too few rows to test for dependence: {rows}, and at least {FEWEST_ROWS} are needed. "
            "Rows must be observations, and columns variables."
        )
    design = stratify(held.covariates, rows)
    binned, names, skipped = bin_table(held.table, design, workers, allowed, xp)
    if len(names) < 2:
        reasons = "; ".join(f"{name!r}: {reason}" for name, reason in list(skipped.items())[:3])
        raise DataError(
            f"Two usable variables are needed, and the table has {len(names)} among {columns:,}"
            + (f" ({reasons})." if reasons else ".")
        )
    columns_wanted = None if targets is None else np.flatnonzero(pd.Index(names).isin(targets))
    if targets and not np.size(columns_wanted):  # type: ignore[arg-type]
        raise DataError(f"No target can be tested ({targets[0]!r}: {skipped[targets[0]]}).")
    notes = held.table.notes
    if design.doubtful:
        notes += (
            f"Held fixed as quantities, not as labels: {preview(design.doubtful)}. Labels must be text.",
        )
    return Job(
        binned, design.strata, design.fine, tuple(names), columns_wanted, skipped, held.description, notes
    )


def _names(table: Table, keys: Keys, argument: str) -> list[str] | None:
    if keys is None:
        return None
    if not (listed := as_keys(keys)):
        raise DataError(f"{argument} is empty; name at least one variable, or leave it out.")
    return list(dict.fromkeys(column_names(table, listed)))
