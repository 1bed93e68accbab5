"""From columns of numbers and text to a Table: labels, categories and orientation."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from covary.data.adapter import named
from covary.data.arrays import Array, Floats
from covary.data.errors import DataError
from covary.data.names import default_names, preview, unique_names
from covary.data.table import Table
from covary.io.labels import GENE_FACT, GENE_HEADING, best_naming, is_feature_counts, names_ids
from covary.io.options import Axis, Options
from covary.io.orientation import find_axis, named_like_samples, sample_rows

# The rows that htseq-count and STAR add for reads that belong to no gene.
_READ_SUMMARIES = (
    *("__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"),
    *("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"),
)


@dataclass(frozen=True)
class Plain:
    """A table as it lies in its file.

    Attributes:
        headings: One per column.
        values: The numbers. The columns listed in `texts` are free to overwrite.
        texts: The strings of each column that is text or ids, by position.
        missing: The strings that stand for a missing value there.
        facts: Rows of text that describe the columns.
    """

    headings: Sequence[str]
    values: Floats
    texts: Mapping[int, Array]
    missing: tuple[str, ...] = ("",)
    facts: Sequence[Sequence[str]] = field(default_factory=list)
    notes: tuple[str, ...] = ()

    @cached_property
    def names(self) -> list[str]:
        return [heading or f"column {at + 1}" for at, heading in enumerate(self.headings)]

    def column(self, at: int) -> "pd.Series[Any]":
        if at not in self.texts:
            return pd.Series(self.values[:, at])
        column = pd.Series(self.texts[at], dtype=object)
        return column.mask(column.isin(self.missing))

    def frame(self, columns: Iterable[int]) -> pd.DataFrame:
        """Some columns, under unique names."""
        columns = list(columns)
        names = unique_names(self.names[at] for at in columns)
        return pd.DataFrame({name: self.column(at) for name, at in zip(names, columns, strict=True)})


def to_table(plain: Plain, options: Options, default_axis: Axis | None = None) -> Table:
    """The Table, read the way round that the caller, the format or the evidence says."""
    ids = [at for at in plain.texts if _identifies(plain, at)]
    samples = [at for at in range(len(plain.headings)) if at not in plain.texts]
    if default_axis is None and (ids or options.variables_in == "rows"):
        samples = [at for at in samples if not _describes_gene(plain.headings[at])]
    axis, note = options.variables_in or default_axis, None
    if axis is None and is_feature_counts(plain.headings):
        axis = "rows"
    if axis is None and samples:
        axis, note = _orient(plain, ids, samples, options.wanted)
    table = _by_rows(plain, ids, samples, options.wanted) if axis == "rows" else _by_columns(plain, ids)
    return replace(table, notes=(*plain.notes, *filter(None, [note]), *table.notes))


def _orient(
    plain: Plain, ids: list[int], samples: list[int], wanted: Sequence[str]
) -> tuple[Axis, str | None]:
    headings = [plain.names[at] for at in samples]
    if not (ids and not _are_row_numbers(plain, ids[0])) and not named_like_samples(headings):
        return "columns", None
    namings: list[Any] = [plain.texts[at] for at in ids] or [default_names(len(plain.values))]
    corner = plain.headings[ids[0]] if ids else ""
    return find_axis(corner, namings, headings, _columns(sample_rows(plain.values), samples), wanted)


def _identifies(plain: Plain, at: int) -> bool:
    """Whether a column of text labels or describes single rows, and so is no categorical variable."""
    top = plain.texts[at][:5000]
    top = top[~np.isin(top, plain.missing)]
    distinct = len(set(top))
    if names_ids(plain.headings[at], first=False) or (not plain.headings[at] and at == 0):
        return True
    # Several probes or peptides may share a gene's name.
    if at == 0 and distinct > len(top) / 4 and (distinct > 30 or GENE_HEADING.fullmatch(plain.headings[at])):
        return True
    return distinct == len(top) > 1 or distinct > max(10, len(top) / 2)


def _describes_gene(heading: str) -> bool:
    return bool(GENE_FACT.fullmatch(heading) or GENE_HEADING.fullmatch(heading))


def _are_row_numbers(plain: Plain, at: int) -> bool:
    """Row numbers may have gaps, where rows were filtered out. Numeric gene ids are far larger."""
    labels = plain.texts[at]
    if GENE_HEADING.fullmatch(plain.headings[at]):
        return False
    sample = labels[:: 1 + len(labels) // 500]
    return all(label.isdecimal() and len(label) < 12 and int(label) <= 20 * len(labels) for label in sample)


def _columns(values: Floats, chosen: Sequence[int]) -> Floats:
    consecutive = chosen[-1] - chosen[0] == len(chosen) - 1
    return values[:, chosen[0] : chosen[-1] + 1] if consecutive else values.take(chosen, axis=1)


def _by_columns(plain: Plain, ids: list[int]) -> Table:
    set_aside = set(ids)
    kept = [at for at in range(len(plain.headings)) if at not in set_aside]
    if not kept:
        raise DataError(f"It has no variables, only labels or free text ({preview(plain.names)}).")
    levels, notes = {}, []
    for at in plain.texts.keys() - set_aside:
        codes, labels = pd.factorize(plain.column(at), sort=True)
        plain.values[:, at], levels[at] = np.where(codes < 0, np.nan, codes), tuple(labels)
        notes += _near_repeats(plain.names[at], levels[at])
    table = named(Table(_columns(plain.values, kept), ()), [plain.names[at] for at in kept])
    levels_by_name = {name: levels[at] for name, at in zip(table.names, kept, strict=True) if at in levels}
    if ids:
        notes.append(f"Kept as labels, not variables: {preview([plain.names[at] for at in ids])}.")
        row_labels = pd.Index(plain.texts[ids[0]], dtype=object, name=plain.headings[ids[0]] or None)
        table = replace(table, row_labels=row_labels, annotations=plain.frame(ids).set_axis(row_labels))
    return replace(table, levels=levels_by_name, notes=(*table.notes, *notes))


def _near_repeats(name: str, labels: Sequence[str]) -> list[str]:
    seen: dict[str, str] = {}
    for label in labels:
        other = seen.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        if other != label:
            return [f"{name!r} has both {other!r} and {label!r}, which count as different categories."]
    return []


def _by_rows(plain: Plain, ids: list[int], samples: list[int], wanted: Sequence[str]) -> Table:
    if not samples:
        raise DataError("It has no columns of numbers to be the observations.")
    values, notes = _columns(plain.values, samples), []
    labels: Sequence[str] = default_names(len(values))
    namings = {plain.names[at]: plain.texts[at].tolist() for at in [*ids, *plain.texts]}
    naming = best_naming(namings, wanted) if namings else None
    if naming is not None:
        labels = [label or f"row {row + 1}" for row, label in enumerate(namings[naming])]
    observed = set(samples)
    left_out = [name for at, name in enumerate(plain.names) if at not in observed and name != naming]
    if left_out:
        notes.append(f"Left out the columns that describe the variables: {preview(left_out)}.")
    is_gene = ~pd.Index(labels).isin(_READ_SUMMARIES)
    if not is_gene.all():
        notes.append(
            f"Left out counts of unassigned reads: {preview(list(np.array(labels, dtype=object)[~is_gene]))}."
        )
        values, labels = values[is_gene], list(np.array(labels, dtype=object)[is_gene])
    table = named(Table(values.T, ()), labels)
    row_labels = pd.Index([plain.names[at] for at in samples], dtype=object)
    facts = {
        fact[0] or f"heading {at + 2}": [fact[column] for column in samples]
        for at, fact in enumerate(plain.facts)
    }
    annotations = typed_frame(facts).set_axis(row_labels) if facts else None
    return replace(table, row_labels=row_labels, annotations=annotations, notes=(*notes, *table.notes))


def typed_frame(facts: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Columns of strings about the observations, as numbers where all of them are."""
    frame = pd.DataFrame(dict(facts), dtype=object)
    frame = frame.mask(frame.isin(["", "NA", "na", "N/A", "NaN", "null", "-666"]))  # the last is GCT's
    for name, column in frame.items():
        numbers = pd.to_numeric(column, errors="coerce")
        if numbers.count() == column.count():
            frame[name] = numbers
    return frame
