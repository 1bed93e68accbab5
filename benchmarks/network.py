"""Networks: average precision against known links, beside absolute Pearson correlation."""

import sys
from itertools import combinations

import numpy as np
import pandas as pd
from harness import SHARED_DATA, report
from sklearn.metrics import average_precision_score

import covary as cv


def precisions(expression, gold, regulators=None):
    """Our average precision and Pearson's over the gold standard's pairs. Pairs left unranked come last."""
    links = cv.network(expression, regulators)
    if regulators is None:
        links = pd.concat([links, links.rename(columns={"x": "y", "y": "x"})])
    ours = gold.merge(links, how="left", on=["x", "y"]).score.fillna(-1)
    x, y = (expression.columns.get_indexer(gold[end]) for end in "xy")
    pearson = np.abs(np.corrcoef(expression.to_numpy().T)[x, y])
    return average_precision_score(gold.true, ours), average_precision_score(gold.true, pearson)


def read_gold(path):
    return pd.read_csv(path, sep="\t", names=["x", "y", "true"])


def dream5(number):
    folder = SHARED_DATA / f"dream5_net{number}"
    return precisions(
        pd.read_csv(folder / f"net{number}_expression_data.tsv.gz", sep="\t"),
        read_gold(folder / f"DREAM5_NetworkInference_GoldStandard_Network{number}.tsv.gz"),
        (folder / f"net{number}_transcription_factors.tsv").read_text().split(),
    )


def dream4(number):
    folder = SHARED_DATA / "dream4_multifactorial"
    return precisions(
        pd.read_csv(folder / f"insilico_size100_{number}_multifactorial.tsv.gz", sep="\t"),
        read_gold(folder / f"DREAM4_GoldStandard_InSilico_Size100_multifactorial_{number}.tsv.gz"),
    )


def undirected(expression, edges):
    known = {frozenset(edge) for edge in edges.iloc[:, :2].to_numpy()}
    rows = [(x, y, frozenset((x, y)) in known) for x, y in combinations(expression.columns, 2)]
    return precisions(expression, pd.DataFrame(rows, columns=["x", "y", "true"]))


def sachs():
    folder = SHARED_DATA / "sachs"
    return undirected(
        pd.read_csv(folder / "cyto_full_data.csv"), pd.read_csv(folder / "cyto_full_target.csv")
    )


def show(name, ours, pearson, at_least=None):
    return report(f"average precision, {name}", ours, at_least=at_least, detail=f"Pearson {pearson:.4f}")


if __name__ == "__main__":
    met = [show("DREAM5 network 1 (simulated)", *dream5(1), at_least=0.33)]
    for number in (1, 2, 3):
        ours, pearson = dream4(number)
        met.append(show(f"DREAM4 multifactorial {number} (simulated)", ours, pearson, at_least=pearson))
    show("DREAM5 network 4 (yeast)", *dream5(4))
    show("Sachs (cytometry)", *sachs())
    sys.exit(not all(met))
