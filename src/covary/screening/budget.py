"""Whether a screen fits in memory, decided before it starts."""

import numpy as np
from scipy import sparse

from covary.data.errors import DataError
from covary.data.pieces import pieces, stored
from covary.data.stored import Stored
from covary.data.table import Table
from covary.dependence.binned import Allowance
from covary.screening.collecting import Wishes

# Bytes: Python with its libraries; a value in binned form; a pair while it is sorted and described.
_BASE, _PER_VALUE, _PER_PAIR = 450e6, 8, 260
_PER_WORKER, _PER_WORKER_ROW, _PER_ROW = 30e6, 120, 200
# Bytes for each value of a group of columns while that is read and binned, and the most values worth taking.
_PER_READ_VALUE, _MOST_READ, _FEWEST_READ = 28, 40_000_000, 2_000_000


def check_budget(
    table: Table, variables: int, targets: int, wishes: Wishes, workers: int, limit: float
) -> Allowance:
    """Refuse a screen that needs more than `limit` bytes, or say what binning may use."""
    rows = table.shape[0]
    pairs = targets * (2 * variables - targets - 1) // 2
    most = wishes.top_per_variable * variables if wishes.top_per_variable else wishes.top
    # Until the last tile, the collector holds a few times more pairs than it will keep.
    kept = _PER_PAIR * min(pairs, 2 * most if most else pairs)
    values = _PER_VALUE * _listed_share(table) * rows * variables
    fixed = _BASE + _PER_ROW * rows + workers * (_PER_WORKER + _PER_WORKER_ROW * rows) + _held_bytes(table)
    needed = fixed + values + max(kept, _PER_READ_VALUE * _FEWEST_READ)
    if needed > limit:
        remedy = "Choose fewer variables, rows or workers"
        if kept > values:
            remedy = f"Up to {pairs:,} pairs could be kept; keep fewer with --top (top=)"
        raise DataError(
            f"This would need {needed / 1e9:,.2f} GB, and the memory limit is {limit / 1e9:,.2f} GB. "
            f"{remedy}, or allow more with --memory (memory=)."
        )
    spare = limit - fixed - values
    return Allowance(int(min(spare / _PER_READ_VALUE, _MOST_READ)), spare)


def _listed_share(table: Table) -> float:
    """The share of values that binning lists, judged by the first piece. Zeros are free if they are usual."""
    if sparse.issparse(table.values):
        return float(table.values.nnz / max(table.shape[0] * table.shape[1], 1))
    piece = next(pieces(table.values, 200_000), (None, None, np.ones((1, 1))))[2]
    share = np.count_nonzero(stored(piece)) / max(piece.shape[0] * piece.shape[1], 1)
    return float(min(1.5 * share, 1) if share > 0.2 else share)


def _held_bytes(table: Table) -> int:
    if isinstance(table.values, Stored):
        return 0
    if not table.is_sparse:
        return int(table.values.nbytes)
    # Binning takes a copy by columns.
    return int(2 * (table.values.data.nbytes + table.values.indices.nbytes))
