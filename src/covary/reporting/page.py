"""The report: one HTML file that works offline."""

import math
from collections.abc import Mapping
from importlib.metadata import version
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from scipy import sparse

from covary.data.adapter import as_table, pick
from covary.data.arrays import Array, Data
from covary.data.errors import DataError, as_count
from covary.data.names import preview
from covary.data.table import Table
from covary.io.atomic import replacing
from covary.io.write import PAGE_SUFFIXES, check_output
from covary.plot.style import shortened
from covary.reporting.pair import PairSummary
from covary.reporting.story import SHAPE_WORDS
from covary.reporting.views import pair_view
from covary.reporting.wording import format_pvalue, format_qvalue, omissions
from covary.screening.groups import split_rows
from covary.screening.result import ScreenResult

#: With a quarter as many more that correlation misses, this many pairs stay under 10 MB.
MOST_PAIRS = 400
_LONGEST_NAME, _MOST_NOTES = 200, 30
_ORDERS = {
    "mi": "mutual information",
    "normalized": "mutual information over entropy",
    "nonlinear": "the information that correlation misses",
    "pvalue": "p-value",
}


def report(
    result: ScreenResult,
    data: Data,
    path: str | PathLike[str],
    *,
    pairs: int = 120,
    by: Data = None,
    title: str = "Dependence screen",
    command: str = "",
) -> None:
    """Write a screen's findings as an interactive page.

    The page holds up to 500 of the data's points for each pair that it lists.

    Args:
        result: What `covary.screen` returned.
        data: The data that was screened.
        path: The .html file to write.
        pairs: How many of the strongest pairs to list and draw, up to 400.
        by: The same as for the screen, if that was by group.
        title: The page's heading.
        command: How the screen was run, to be quoted under Methods.
    """
    if not isinstance(result, ScreenResult):
        raise DataError("report takes what screen returned, then the data, then a file name.")
    check_output(path, PAGE_SUFFIXES)
    if as_count("pairs", pairs, 1) > MOST_PAIRS:
        raise DataError(f"pairs={pairs} would make too large a page; the limit is {MOST_PAIRS}.")
    if bool(result.groups) != (by is not None):
        raise DataError("Give report the same by= as the screen.")
    table = as_table(data, in_pieces=True)
    lists = {
        "strongest": _leading(result.pairs if result.significant else result.strongest, pairs),
        "missed": _leading(result.nonlinear, max(pairs // 4, 1)),
    }
    facts = {
        "Read": "{:,} observations of {:,} variables ({}).".format(*table.shape, preview(table.names)),
        "Held fixed": f"{result.given[:1].upper()}{result.given[1:]}." if result.given else "Nothing.",
        "Found": result.summary(),
    }
    notes = [*result.notes, *omissions(result)]
    members = split_rows(table, by)[0] if result.groups else {}
    page = {"title": title, "command": command, "facts": facts, "notes": notes, "story": []}
    _write(path, table, members, lists, {**page, "result": result, "order": _ORDERS[result.rank_by]})


def pair_page(
    summary: PairSummary, table: Table, path: str | PathLike[str], by: str | None, command: str
) -> None:
    """Write one pair's story as a page, with a view of each group."""
    parts = {"all rows": summary, **summary.groups} if summary.groups else {"": summary}
    rows = [{"group": label, "x": part.x, "y": part.y, **vars(part.test)} for label, part in parts.items()]
    frame = pd.DataFrame(rows).assign(mi=[part.mi.value for part in parts.values()], qvalue=math.nan)
    page = {"title": f"{summary.x} and {summary.y}", "command": command, "facts": {}, "notes": table.notes}
    members = {} if by is None else split_rows(table, by)[0]
    lists = {"strongest": frame if by else frame.drop(columns="group")}
    _write(path, table, members, lists, {**page, "result": None, "story": summary.lines()})


def _leading(pairs: pd.DataFrame, count: int) -> pd.DataFrame:
    """The first pairs, shared evenly among any groups."""
    if "group" not in pairs:
        return pairs.head(count)
    places = pairs.groupby("group").cumcount().to_numpy()
    return pairs.iloc[np.sort(np.argsort(places, kind="stable")[:count])]


def _write(
    path: str | PathLike[str],
    table: Table,
    members: Mapping[str, Array],
    lists: Mapping[str, pd.DataFrame],
    page: dict[str, Any],
) -> None:
    records = {name: frame.to_dict("records") for name, frame in lists.items()}
    every = [row for rows in records.values() for row in rows]
    keys = list(dict.fromkeys((row.get("group", ""), row["x"], row["y"]) for row in every))
    used = pick(table, list(dict.fromkeys(name for _, *names in keys for name in names))) if keys else table
    used = used.loaded() if keys else used
    used = used.derive(values=sparse.csc_array(used.values)) if used.is_sparse else used
    views = []
    for group, x, y in keys:
        both = used.take_columns([x, y])
        views.append(pair_view(both.take_rows(members[group]) if group in members else both, x, y))
    for row in every:
        row["view"] = keys.index((row.get("group", ""), row["x"], row["y"]))
    templates = Environment(
        loader=PackageLoader("covary.reporting"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {
        "pvalue": format_pvalue,
        "qvalue": format_qvalue,
        "fixed": lambda number: "-" if math.isnan(number) else f"{number:.3f}",
        "short": lambda text: shortened(text, _LONGEST_NAME),
    }
    page["notes"] = page["notes"][:_MOST_NOTES]
    text = templates.get_template("page.html").render(
        page, lists=records, views=views, shapes=SHAPE_WORDS, version=version("covary")
    )
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace")
