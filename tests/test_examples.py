import runpy
import sys
from pathlib import Path

import anndata
import numpy as np
import pytest

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(name, *inputs):
        monkeypatch.setattr(sys, "argv", [name, *map(str, inputs), str(tmp_path / "figure.png")])
        runpy.run_path(str(EXAMPLES / name))
        assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")
        return capsys.readouterr().out

    return run


def test_introns_are_numbered_along_the_strand(run, tmp_path):
    rng, lines, leading = np.random.default_rng(0), [], []
    for gene in range(300):
        introns = np.rint(10 ** (3 + rng.normal(0, 0.4) + rng.normal(0, 0.4, rng.integers(2, 6)))).astype(int)
        leading.append(introns[:2])
        strand = "+-"[gene % 2]
        starts = np.cumsum([0, *(introns[:: 1 if strand == "+" else -1] + 100)])
        exons = ["".join(f"{at}," for at in edges) for edges in (starts, starts + 100)]
        span = [0, starts[-1] + 100] * 2
        lines.append([0, f"NM_{gene}", "chr1", strand, *span, len(starts), *exons, 0, f"G{gene}"])
    (tmp_path / "genes.txt").write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))
    expected = np.corrcoef(np.log10(leading).T)[0, 1]
    assert f"300 genes; Pearson correlation {expected:.3f}" in run("introns.py", tmp_path / "genes.txt")


def test_human_introns(run, shared_data):
    printed = run("introns.py", shared_data / "introns" / "hg38_refGene.txt.gz")
    assert "16,862 genes; Pearson correlation 0.391" in printed


def test_tour(run):
    assert "optimum: r = " in run("tour.py")


def test_single_cell(run, tmp_path):
    rng = np.random.default_rng(0)
    rates = rng.lognormal(0, 0.6, (400, 1)) * rng.lognormal(0, 1, 250)
    rates[:, :6] *= rng.gamma(1, 3, (400, 1))
    anndata.AnnData(rng.poisson(rates).astype("f4")).write_h5ad(tmp_path / "cells.h5ad")
    naive, held = run("single_cell.py", tmp_path / "cells.h5ad").splitlines()[:2]
    assert "given sequencing depth" in held
    assert 15 <= int(held.split()[0]) < 30 < int(naive.split()[0].replace(",", ""))
