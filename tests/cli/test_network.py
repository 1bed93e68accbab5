import networkx as nx
import numpy as np
import pandas as pd
import pytest

import covary as cv
from covary.cli.app import main


@pytest.fixture
def chain(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 4)).cumsum(axis=1), columns=list("abcd"))
    frame.to_csv("chain.csv", index=False)
    return frame


def test_the_table_is_the_librarys(chain, capsys):
    main(["network", "chain.csv", "-o", "links.tsv", "--top", "all"])
    written, expected = pd.read_csv("links.tsv", sep="\t"), cv.network(chain)
    pd.testing.assert_frame_equal(written, expected, check_dtype=False)
    assert "Ranked 6 links" in capsys.readouterr().out


def test_graphml_opens_in_networkx(chain):
    main(["network", "chain.csv", "-o", "links.graphml", "--top", "3"])
    graph = nx.read_graphml("links.graphml")
    assert not graph.is_directed()
    assert set(map(frozenset, graph.edges)) == set(map(frozenset, ["ab", "bc", "cd"]))


def test_a_list_of_regulators_may_name_absent_genes(chain, tmp_path, capsys):
    (tmp_path / "factors.txt").write_text("b\nSOX9\n")
    main(["network", "chain.csv", "--regulators", "factors.txt", "--given", "d", "-o", "links.graphml"])
    graph = nx.read_graphml("links.graphml")
    assert graph.is_directed()
    assert set(graph.edges) == {("b", "a"), ("b", "c")}
    assert "'SOX9'" in capsys.readouterr().err


def test_a_ranking_of_noise_is_called_chance(chain, capsys):
    chain.diff(axis=1).drop(columns="a").to_csv("noise.csv", index=False)
    main(["network", "noise.csv", "--fdr", "0.05", "-o", "links.csv"])
    assert "may be chance" in capsys.readouterr().out
    assert pd.read_csv("links.csv").empty


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--regulators", "b,zz"], "'zz'"),
        (["--top", "0"], "--top 0"),
        (["--fdr", "5"], "--fdr 5"),
        (["-o", "chain.csv"], "overwrite"),
        (["--regulators", "factors.txt", "-o", "factors.txt"], "overwrite"),
    ],
)
def test_bad_arguments(chain, tmp_path, capsys, arguments, message):
    (tmp_path / "factors.txt").write_text("b\n")
    with pytest.raises(SystemExit):
        main(["network", "chain.csv", *arguments])
    assert message in capsys.readouterr().err
