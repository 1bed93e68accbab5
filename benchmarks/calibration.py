"""Whether the screen's p-values hold on independent data, and what it finds in a small real study."""

import numpy as np
import problems
from harness import SHARED_DATA, report
from scipy import stats

import covary as cv

LEVELS = (0.05, 0.01, 1e-3, 1e-4)


def independent():
    for name, table in problems.independent_tables(np.random.default_rng(0)).items():
        result = cv.screen(table, fdr=1, top=None, rank_by="pvalue")
        for level in LEVELS:
            ratio, error = (result.pairs.pvalue <= level).mean() / level, 2 / np.sqrt(level * result.tested)
            least = 0.5 if name in ("continuous", "23 rows") else None
            what, detail = f"{name}: share of p <= {level:g}, over the level", f"sampling error {error:.2f}"
            report(what, ratio, at_least=least, at_most=round(1.25 + error, 2), detail=detail)
        report(f"{name}: discoveries", cv.screen(table).significant, at_most=2, detail=result.given)


def spellman():
    genes = cv.read(SHARED_DATA / "spellman" / "Spellman.csv.gz").to_pandas().drop(columns="time")
    pvalues = stats.spearmanr(genes).pvalue[np.triu_indices(genes.shape[1], 1)]
    theirs, ours = (stats.false_discovery_control(pvalues) <= 0.05).sum(), cv.screen(genes).significant
    report(
        "spellman: discoveries over Spearman's",
        ours / theirs,
        at_least=0.5,
        detail=f"{ours:,} and {theirs:,}",
    )


if __name__ == "__main__":
    independent()
    spellman()
