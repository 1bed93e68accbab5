import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import covary as cv
from covary.cli.app import main
from covary.cli.reading import Input, load

GENES = ["CD4", "CD8", "RPL3", "MT-CO1", "a, b", "=cmd"]


@pytest.fixture
def counts(tmp_path, monkeypatch):
    """Genes by samples in counts.csv, with a sample sheet and a gene list beside it."""
    monkeypatch.chdir(tmp_path)
    samples = [f"s{at}" for at in range(40)]
    frame = pd.DataFrame(np.random.default_rng(0).poisson(20, (40, 6)), samples, GENES)
    frame.T.to_csv("counts.csv")
    pd.DataFrame({"type": list("BT") * 20, "age": range(40)}, samples)[::-1].to_csv("sheet.csv")
    Path("genes.txt").write_text("CD8\nCD99\n=cmd\n")
    return frame


def test_normalising_comes_before_choosing_and_covariates_stay_as_they_are(counts, capsys):
    options = Input(variables=("genes.txt", "a, b"), where=("CD8>15",), normalise=True, transform="log1p")
    table = load(Path("counts.csv"), options, names=["CD4"], covariates=["RPL3", "auto"])
    rows = counts[counts["CD8"] > 15]
    genes = rows.drop(columns="RPL3")
    expected = np.log1p(genes.div(genes.sum(axis=1), axis=0) * genes.sum(axis=1).median())
    pd.testing.assert_frame_equal(table.to_pandas(), expected[["a, b", "CD8", "=cmd", "CD4"]])
    assert list(table.annotations["RPL3"]) == list(rows["RPL3"])
    said = capsys.readouterr().err
    assert f"Dropped {40 - len(rows)} of 40 rows" in said and "'CD99'" in said


def test_options_reach_the_screen(counts):
    choices = (
        "--variables-in rows --metadata sheet.csv --where type=B --where age>=10 --exclude ^(RP[LS]|MT-),CD8"
    )
    main(["screen", "counts.csv", *choices.split(), "--missing", "-999", "--fdr", "1", "-o", "pairs.csv"])
    pairs = pd.read_csv("pairs.csv")
    assert {*pairs["x"], *pairs["y"]} == {"CD4", "a, b", "'=cmd"}
    assert set(pairs["n"]) == {15}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (Input(variables=("CD4,CD9",)), "No variable matches 'CD9'"),
        (Input(variables=("CD4", "gene.txt")), "No variable matches 'gene.txt'"),
        (Input(cofactor=5), "--transform"),
        (Input(variables=("genes.txt",)), "overwrite an input"),
    ],
)
def test_slips_are_refused(counts, options, cause):
    with pytest.raises(cv.DataError, match=cause):
        load(Path("counts.csv"), options, outputs=[Path("genes.txt")])


@pytest.mark.parametrize(
    ("name", "cause"), [("counts.csv", "--variables-in rows"), ("\x1b[31m.csv", "No such file")]
)
def test_bad_input_is_one_harmless_line(counts, capsys, name, cause):
    with pytest.raises(SystemExit, match="1"):
        main(["screen", name])
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and line.isprintable()


def test_help_imports_no_numpy():
    script = "import sys; from covary.cli.app import main; main(['--help']); sys.exit('numpy' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0 and "screen" in done.stdout
