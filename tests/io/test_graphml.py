import networkx as nx
import numpy as np
import pandas as pd
import pytest

from covary import DataError
from covary.io.graphml import write_graphml

NAMES = ['a<b & "c"', "p44/42", "TNF-\u03b1", "two\nlines", "]]></data>", "007"]


def test_names_and_attributes_survive_networkx(tmp_path):
    links = pd.DataFrame(
        {
            "x": NAMES[:3],
            "y": NAMES[3:],
            "score": [1 / 3, -np.inf, np.nan],
            "n": [1, 2, 3],
            "shape": pd.Categorical(["<U>", None, "rising"]),
            "kept": [True, False, True],
        }
    )
    write_graphml(links, tmp_path / "net.graphml")
    graph = nx.read_graphml(tmp_path / "net.graphml")
    assert not graph.is_directed()
    assert dict(graph.nodes(data="name")) == {name: name for name in NAMES}
    assert [graph.edges[x, y] for x, y in zip(links.x, links.y, strict=True)] == [
        {"score": 1 / 3, "n": 1, "shape": "<U>", "kept": True},
        {"score": -np.inf, "n": 2, "kept": False},
        {"n": 3, "shape": "rising", "kept": True},
    ]


def test_direction_is_kept_and_characters_that_xml_lacks_are_spelled_out(tmp_path):
    links = pd.DataFrame({"x": ["a\x01", "b"], "y": ["b", "a\x01"]})
    links.attrs["directed"] = True
    write_graphml(links, tmp_path / "net.graphml")
    assert set(nx.read_graphml(tmp_path / "net.graphml").edges) == {(r"a\x01", "b"), ("b", r"a\x01")}


def test_no_links_make_an_empty_graph(tmp_path):
    write_graphml(pd.DataFrame({"x": [], "y": [], "score": []}), tmp_path / "net.graphml")
    assert len(nx.read_graphml(tmp_path / "net.graphml")) == 0


def test_a_table_without_ends_is_refused(tmp_path):
    with pytest.raises(DataError, match="'x' and 'y'"):
        write_graphml(pd.DataFrame({"source": ["a"]}), tmp_path / "net.graphml")
