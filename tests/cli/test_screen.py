import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import covary as cv
from covary.cli.app import main


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 4)).cumsum(axis=1), columns=list("abcd"))
    frame.assign(flat=1).to_csv("data.csv", index=False)
    return frame


@pytest.mark.parametrize("name", ["pairs.tsv", "pairs.csv", "pairs.parquet"])
def test_the_file_is_the_librarys_table(frame, name, capsys):
    main(["screen", "data.csv", "-o", name, "--targets", "a,b", "--given", "d"])
    written = pd.read_parquet(name) if "parquet" in name else pd.read_csv(name, sep=None, engine="python")
    expected = cv.screen(frame, targets=["a", "b"], given="d").pairs
    pd.testing.assert_frame_equal(written, expected, check_dtype=False)
    printed = capsys.readouterr()
    assert "120 observations of 5 variables ('a'" in printed.err
    assert "Skipped 1 (constant): 'flat'" in printed.err
    assert "given d" in printed.out


def test_a_list_of_targets_may_be_a_pipe_and_name_absent_genes(frame, capsys):
    pipe, inlet = os.pipe()
    os.write(inlet, b"b\nSOX9\n")
    os.close(inlet)
    main(["screen", "data.csv", "--targets", f"/dev/fd/{pipe}", "-o", "pairs.csv"])
    os.close(pipe)
    assert set(pd.read_csv("pairs.csv").x) == {"b"}
    assert "'SOX9'" in capsys.readouterr().err


def test_weak_pairs_are_shown_as_such(frame, capsys):
    frame.head(5).to_csv("few.csv", index=False)
    main(["screen", "few.csv"])
    assert "NOT significant" in capsys.readouterr().out


@pytest.mark.parametrize(
    "arguments",
    [
        ["screen", "data.csv", "--targets", "flatt"],
        ["screen", "data.csv", "--top", "0"],
        ["screen", "absent.csv"],
        ["screen", "data.csv", "-o", "data.csv"],
        ["screen", "data.csv", "--report", "no/such/folder.html"],
        ["pair", "data.csv", "a", "zz"],
        ["pair", "data.csv", "a", "flat"],
        ["sample", "data.csv"],
    ],
)
def test_bad_input_ends_in_one_line(frame, arguments, capsys):
    with pytest.raises(SystemExit, match="1"):
        main(arguments)
    assert capsys.readouterr().err.splitlines()[-1].startswith("covary: ")


def test_demo(tmp_path, capsys):
    main(["demo", "--report", str(tmp_path / "demo.html")])
    assert "mean radius" in capsys.readouterr().out
    assert "mean radius" in (tmp_path / "demo.html").read_text()


def test_pair(frame, tmp_path, capsys):
    main(["pair", "data.csv", "a", "c", "--given", "b", "--json", "-o", "pair.svg"])
    figures = json.loads(capsys.readouterr().out)
    assert figures["pvalue"] == pytest.approx(cv.independence_test(frame.a, frame.c, frame.b).pvalue)
    assert "The test held fixed b" in (tmp_path / "pair.svg").read_text()


@pytest.mark.parametrize("command", [["screen"], ["network"], ["pair", "a", "b"]])
def test_numbers_that_may_be_labels_are_pointed_out(frame, command, capsys):
    frame.assign(donor=np.arange(120) % 70).to_csv("donors.csv", index=False)
    main([command[0], "donors.csv", *command[1:], "--given", "donor"])
    assert "".join(capsys.readouterr()).count("as quantities, not as labels: 'donor'") == 1


@pytest.mark.parametrize(
    ("model", "options"),
    [("normal", []), ("mixture", ["--components", "2"]), ("kde", ["--bandwidth", "0.4"]), ("histogram", [])],
)
def test_fit_sample_and_density(frame, model, options):
    main(["fit", "data.csv", "a", "b", "--model", model, "-o", "model.npz", *options])
    fitted = cv.load("model.npz")
    assert fitted.mean == pytest.approx(frame[["a", "b"]].mean(), abs=0.1)
    main(["sample", "model.npz", "-n", "2000", "--where", "a=1", "--seed", "0", "-o", "draws.csv"])
    assert pd.read_csv("draws.csv").b.mean() == pytest.approx(fitted.condition({"a": 1}).mean[0], abs=0.1)
    main(["density", "model.npz", "data.csv", "-o", "density.csv"])
    assert pd.read_csv("density.csv").density.to_numpy() == pytest.approx(fitted.pdf(frame), rel=2e-3)


def test_density_takes_points_on_the_models_scale(frame):
    for name, mean in (("a.csv", 20), ("b.csv", 35)):
        pd.DataFrame(np.random.default_rng(0).poisson(mean, (99, 5)), columns=list("uvwxy")).to_csv(
            name, index=False
        )
    main(["fit", "a.csv", "u", "v", "--normalise", "-o", "model.npz"])
    main(["density", "model.npz", "b.csv", "--normalise", "-o", "density.csv"])
    assert pd.read_csv("density.csv").u.mean() == pytest.approx(20, abs=1)
    main(["fit", "a.csv", "u", "v", "-o", "model.npz"])
    with pytest.raises(SystemExit):
        main(["density", "model.npz", "b.csv", "--transform", "log10"])


def test_help_imports_no_numerical_library():
    code = "import sys; from covary.cli.app import main; main(['--help']); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=False).returncode == 0


def test_a_screen_imports_only_what_it_needs(frame):
    code = "import sys; from covary.cli.app import main; main(['screen', 'data.csv']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"matplotlib", "sklearn", "scipy.stats", "anndata", "h5py", "rich"} & set(loaded.split())
