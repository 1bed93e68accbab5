"""Writing a table of links as GraphML, which Cytoscape, Gephi, igraph and NetworkX open."""

import os
import re
from collections.abc import Iterator
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd

from covary.data.errors import DataError
from covary.data.names import unique_names
from covary.io.atomic import replacing
from covary.io.write import check_output

SUFFIX = ".graphml"
_EDGES_AT_ONCE = 50_000
_TYPES = {"f": "double", "i": "long", "u": "long", "b": "boolean"}
# XML 1.0 cannot hold these, even as character references.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Parsers turn literal white space in an attribute into spaces.
_ENTITIES = {'"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}


def write_graphml(links: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write links as a graph, whole or not at all.

    Args:
        links: One edge per row, from `x` to `y`. The other columns become its attributes, and its
            `attrs` say whether it is directed.
        path: The file to write.
    """
    if not {"x", "y"} <= set(links.columns):
        raise DataError("A table of links needs the columns 'x' and 'y'.")
    check_output(path, ())
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(_lines(links, links.attrs.get("directed", False)))


def _lines(links: pd.DataFrame, directed: bool) -> Iterator[str]:
    attributes = links.drop(columns=["x", "y"])
    ends, names = pd.factorize(np.concatenate([links["x"].astype(str), links["y"].astype(str)]))
    nodes = np.array(unique_names(map(_text, names)), object)
    sources, targets = nodes[ends].reshape(2, -1)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    yield '<key id="name" for="node" attr.name="name" attr.type="string"/>\n'
    for key, (name, column) in enumerate(attributes.items()):
        kind = _TYPES.get(column.dtype.kind, "string")
        yield f'<key id="d{key}" for="edge" attr.name="{_text(name)}" attr.type="{kind}"/>\n'
    yield f'<graph id="covary" edgedefault="{"directed" if directed else "undirected"}">\n'
    yield from (f'<node id="{node}"><data key="name">{node}</data></node>\n' for node in nodes)
    for start in range(0, len(links), _EDGES_AT_ONCE):
        rows = slice(start, start + _EDGES_AT_ONCE)
        data = [_data(key, column) for key, (_, column) in enumerate(attributes.iloc[rows].items())]
        for source, target, *cells in zip(sources[rows], targets[rows], *data, strict=True):
            yield f'<edge source="{source}" target="{target}">{"".join(cells)}</edge>\n'
    yield "</graph>\n</graphml>\n"


def _data(key: int, column: "pd.Series[Any]") -> Any:
    """Each value as a data element; a missing value has none."""
    codes, values = pd.factorize(column)
    spell = _double if column.dtype.kind == "f" else _boolean if column.dtype.kind == "b" else _text
    return np.array([*(f'<data key="d{key}">{spell(value)}</data>' for value in values), ""], object)[codes]


def _boolean(value: bool) -> str:
    return str(value).lower()


def _double(value: float) -> str:
    # Cytoscape parses with Java, which accepts only this spelling of infinity.
    return str(value).replace("inf", "Infinity")


def _text(value: object) -> str:
    return escape(_FORBIDDEN.sub(lambda found: ascii(found[0])[1:-1], str(value)), _ENTITIES)
