"""The table that every part of covary works on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from covary.data.arrays import Array, Floats, Matrix
from covary.data.depth import Depth, find_depth
from covary.data.names import Key, positions, preview
from covary.data.stored import Stored


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Observations in rows and named variables in columns.

    Attributes:
        values: A dense array of any real dtype, a CSR or CSC array, or a `Stored` matrix. NaN is a gap.
        names: One unique name per column.
        levels: The labels of each categorical variable, whose values are positions among them.
        row_labels: The observations' ids, if they have any.
        annotations: Further facts about each row, such as AnnData's `obs` or a sample sheet. They are
            variables only when asked for by name.
        notes: What was changed or dropped on the way here, one sentence each.
    """

    values: Matrix
    names: tuple[str, ...]
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    row_labels: "pd.Index[Any] | None" = None
    annotations: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()
    # Holds the depth once it is settled, so that `replace` hands it on to tables derived from this one.
    _settled_depth: tuple[Depth | None] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """(observations, variables)."""
        return self.values.shape[0], self.values.shape[1]

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.values))

    @property
    def annotation_names(self) -> tuple[str, ...]:
        return () if self.annotations is None else tuple(map(str, self.annotations.columns))

    @property
    def all_names(self) -> tuple[str, ...]:
        """Whatever can be asked for by name: the variables, then the annotations."""
        return (*self.names, *(name for name in self.annotation_names if name not in self.names))

    @cached_property
    def depth(self) -> Depth | None:
        """Each row's sequencing depth before any selection or transform; None for other kinds of data."""
        if self._settled_depth is None:
            return find_depth(self.values, [name not in self.levels for name in self.names], self.annotations)
        return self._settled_depth[0]

    def derive(self, *, note: str | None = None, **changes: Any) -> "Table":
        """A table with the same rows and some fields changed. It keeps this table's depth."""
        notes = self.notes if note is None else (*self.notes, note)
        return replace(self, **{"notes": notes, "_settled_depth": (self.depth,), **changes})

    def take_columns(self, keys: Key | Iterable[Key], *, note: str | None = None) -> "Table":
        """The chosen variables, in the order given."""
        chosen = positions(self.names, keys)
        names = tuple(self.names[position] for position in chosen)
        levels = {name: self.levels[name] for name in names if name in self.levels}
        return self.derive(values=self.values[:, chosen], names=names, levels=levels, note=note)

    def take_rows(self, rows: Array, *, note: str | None = None) -> "Table":
        """The rows chosen by a mask or by positions."""
        settled = self.derive(note=note)
        return replace(
            settled,
            values=self.values[rows],
            row_labels=None if self.row_labels is None else self.row_labels[rows],
            annotations=None if self.annotations is None else self.annotations.iloc[rows],
            _settled_depth=(None if settled.depth is None else settled.depth.take(rows),),
        )

    def to_numpy(self) -> Floats:
        """The values as a dense float64 array, which may share memory with the table."""
        values = self.loaded().values
        return np.asarray(values.toarray() if sparse.issparse(values) else values, dtype=np.float64)

    def loaded(self) -> "Table":
        """This table with its values in memory, if they were left in their file."""
        return replace(self, values=self.values.load()) if isinstance(self.values, Stored) else self

    def to_pandas(self) -> pd.DataFrame:
        """The variables as a dense frame, with categorical variables under their labels."""
        frame = pd.DataFrame(self.to_numpy(), index=self.row_labels, columns=list(self.names), copy=True)
        for name, labels in self.levels.items():
            frame[name] = pd.Categorical.from_codes(frame[name].fillna(-1).astype(int), pd.Index(labels))
        return frame

    def __repr__(self) -> str:
        rows, columns = self.shape
        return f"Table({rows:,} observations x {columns:,} variables: {preview(self.names)})"
