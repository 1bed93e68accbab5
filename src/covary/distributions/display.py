"""How a distribution shows itself: one line, a few lines of text, or a table in a notebook."""

from html import escape
from typing import TYPE_CHECKING

import numpy as np

from covary.data.names import preview

if TYPE_CHECKING:
    from covary.distributions.distribution import Distribution

_MOST_ROWS, _MOST_CORRELATED = 20, 8


def as_line(model: "Distribution", *, with_moments: bool = False) -> str:
    details = model._details()
    if with_moments:
        moments = {
            "mean": model.mean,
            "sd": model.sd,
            "corr": model.corr[np.triu_indices(model.dimensions, 1)],
        }
        details = {
            name: ", ".join(f"{x:.4g}" for x in each) for name, each in moments.items() if len(each)
        } | details
    facts = "".join(f"; {name}: {value}" for name, value in details.items())
    return f"{type(model).__name__}({preview(model.names)}{facts})"


def as_text(model: "Distribution") -> str:
    lines = [_title(model)]
    for table in _rows(model), *model._tables():
        rows = [list(map(_printable, row)) for row in table]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    return "\n".join([*lines, *map(_printable, _remarks(model))])


def as_html(model: "Distribution") -> str:
    def line(tag: str, row: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"

    tables = "".join(
        f"<table><thead>{line('th', head)}</thead>"
        f"<tbody>{''.join(line('td', row) for row in body)}</tbody></table>"
        for head, *body in (_rows(model), *model._tables())
    )
    remarks = "".join(f"<div>{escape(remark)}</div>" for remark in _remarks(model))
    # The classes stop MathJax 2 and 3 from reading dollar signs in names as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><strong>{escape(_title(model))}</strong>'
        f"{tables}{remarks}</div>"
    )


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def _title(model: "Distribution") -> str:
    return (
        f"{type(model).__name__} distribution of {model.dimensions:,} variable{'s' * (model.dimensions > 1)}"
    )


def _rows(model: "Distribution") -> list[list[str]]:
    partners = range(model.dimensions if 1 < model.dimensions <= _MOST_CORRELATED else 0)
    rows = [["", "mean", "sd", *(f"r with {model.names[at]}" for at in partners)]]
    for at, name in enumerate(model.names[:_MOST_ROWS]):
        correlations = (f"{model.corr[at, other]:.3f}" for other in partners)
        rows.append([name, f"{model.mean[at]:.5g}", f"{model.sd[at]:.5g}", *correlations])
    return rows


def _remarks(model: "Distribution") -> list[str]:
    hidden = model.dimensions - _MOST_ROWS
    more = [f"and {hidden:,} more variables"] if hidden > 0 else []
    return [*more, *(f"{name}: {value}" for name, value in model._details().items()), *model.notes]
