"""A close upper bound on `effect.information`, for float32 tables whose sixteen bins are all occupied."""

from covary.dependence.binning import BINS
from covary.dependence.blocks import Tables
from covary.dependence.effect import GROUP, ROWS_FOR_BINS, information_bins
from covary.dependence.margins import ROWS, Margin
from covary.numerics.jit import merged_subroutine, subroutine
from covary.numerics.lane_math import ROUGH_LOG_ERROR, rough_log
from covary.numerics.lanes import LaneArray, Lanes, any_positive, if_positive, largest, like, maximum, minimum

#: exp(digamma(c)) is `AT_ONE` at 1, and below c - `LAG` from 2 on.
AT_ONE, LAG = 0.5615, 0.4737
#: The least of RISE m, PLATEAU and START - FALL m lies just under m E1(m).
RISE, PLATEAU, START, FALL = 0.85, 0.263, 0.333, 0.123


@merged_subroutine
def information_ceiling(
    pair: Tables, x: Margin, y: Margin, wanted: Lanes, work: LaneArray
) -> tuple[Lanes, Lanes]:
    """Bounds in the `wanted` lanes, in nats and over the entropies. `work` is two squares."""
    rows, nats, entropy = x.facts[ROWS], like(work, 0.0), like(work, 1.0)
    waiting = if_positive(wanted, rows, 0.0)
    while any_positive(waiting):
        count = information_bins(largest(waiting))
        served = waiting - (max(ROWS_FOR_BINS[count], 1) - 0.5)
        x_totals, y_totals = _merged(x.totals, count, work[1, 0]), _merged(y.totals, count, work[1, 1])
        x_terms, y_terms = _sum_of_logs(x_totals, count), _sum_of_logs(y_totals, count)
        observed = pair.observed if count == BINS else _merged_cells(pair.observed, count, work[0])
        total = _observed_terms(observed, count) - _least_bias(x_totals, y_totals, rows, count)
        total -= x_terms + y_terms - rows * rough_log(rows)
        nats = if_positive(served, (total + (count - 0.5)) / rows + 4 * ROUGH_LOG_ERROR, nats)
        lower = rough_log(rows) - maximum(x_terms, y_terms) / rows - 2 * ROUGH_LOG_ERROR
        entropy, waiting = if_positive(served, lower, entropy), if_positive(served, 0.0, waiting)
    return maximum(nats, 0.0), maximum(nats, 0.0) / entropy


@merged_subroutine
def _merged(totals: LaneArray, count: int, out: LaneArray) -> LaneArray:
    for group in range(count):
        out[group] = like(out, 0.0)
    for a in range(BINS):
        out[GROUP[count, a]] += totals[a]
    return out


@merged_subroutine
def _merged_cells(cells: LaneArray, count: int, out: LaneArray) -> LaneArray:
    groups, start = GROUP[count], 0
    for stop in range(1, BINS + 1):
        if stop == BINS or groups[stop] != groups[start]:
            total = like(out, 0.0)
            for b in range(BINS):
                column = cells[start, b]
                for a in range(start + 1, stop):
                    column += cells[a, b]
                total = total + column if b and groups[b] == groups[b - 1] else column
                out[groups[start], groups[b]] = total
            start = stop
    return out


@merged_subroutine
def _sum_of_logs(totals: LaneArray, count: int) -> Lanes:
    total = like(totals, 0.0)
    for group in range(count):
        total += totals[group] * rough_log(totals[group])
    return total


@merged_subroutine
def _observed_terms(observed: LaneArray, count: int) -> Lanes:
    """At least the sum of c digamma(c)."""
    total = like(observed, 0.0)
    for a in range(count):
        in_row = like(observed, 0.0)
        for b in range(count):
            in_row += observed[a, b] * rough_log(maximum(observed[a, b] - LAG, AT_ONE))
        total += in_row
    return total


@subroutine
def _bias(mean: Lanes) -> Lanes:
    return maximum(minimum(minimum(RISE * mean, PLATEAU), START - FALL * mean), 0.0)


@merged_subroutine
def _least_bias(x_totals: LaneArray, y_totals: LaneArray, rows: Lanes, count: int) -> Lanes:
    total = like(x_totals, 0.0)
    # Well-filled cells have next to none.
    if any_positive(2.7 * count * count - rows) or count < BINS:
        for a in range(count):
            share, in_row = x_totals[a] / rows, like(x_totals, 0.0)
            for b in range(count):
                in_row += _bias(share * y_totals[b])
            total += in_row
    return total
