"""Whether holding depth and other covariates fixed removes false pairs and keeps true ones."""

import numpy as np
import problems
from harness import SHARED_DATA, report
from scipy import sparse, stats

import covary as cv

GENES, PLANTED = 1000, 200


def redrawn_counts(rng):
    counts = cv.read(SHARED_DATA / "pbmc_facs" / "pbmc_facs.h5ad").values
    depth = np.asarray(counts.sum(axis=1), dtype=np.float64)
    blocks = (counts[:, start : start + 2000].toarray() for start in range(0, counts.shape[1], 2000))
    drawn = [sparse.csc_array(problems.depth_only(rng, block, depth)) for block in blocks]
    return sparse.hstack(drawn, format="csc")


def choices(rng, counts):
    detected = np.flatnonzero((counts > 0).sum(axis=0) >= 10)
    return {
        "random genes": rng.choice(detected, GENES, replace=False),
        "most expressed": np.argsort(-counts.sum(axis=0), kind="stable")[:GENES],
    }


def planted(rng, counts, genes):
    """Redraw pairs of the chosen genes with a factor in common, keeping each gene's mean."""
    depth, pairs = counts.sum(axis=1), rng.permutation(genes)[: 2 * PLANTED].reshape(-1, 2)
    means = np.outer(depth / depth.sum(), counts[:, pairs.ravel()].sum(axis=0))
    shapes = np.geomspace(0.3, 10, PLANTED)
    factors = np.repeat(rng.gamma(shapes, 1 / shapes, (len(depth), PLANTED)), 2, axis=1)
    order = np.arange(counts.shape[1])
    order[pairs.ravel()] = counts.shape[1] + np.arange(pairs.size)
    redrawn = sparse.hstack([counts, sparse.csc_array(rng.poisson(means * factors))], format="csc")[:, order]
    return redrawn, {frozenset(f"x{gene}" for gene in pair) for pair in pairs}


def spearman_finds(counts, genes, truth, false_share):
    """The most true pairs that any threshold on Spearman's rho finds within a share of false ones."""
    ranks = stats.rankdata(counts[:, genes].toarray() / counts.sum(axis=1)[:, None], axis=0)
    x, y = np.triu_indices(len(genes), 1)
    best = np.argsort(-np.abs(np.nan_to_num(np.corrcoef(ranks.T)[x, y])))[:5000]
    true = np.cumsum([{f"x{genes[x[at]]}", f"x{genes[y[at]]}"} in truth for at in best])
    return true[1 - true / np.arange(1, len(true) + 1) <= false_share].max(initial=0)


def depth_alone(repeats=8):
    rng = np.random.default_rng(0)
    false, tallies = {}, {}
    for _ in range(repeats):
        counts = redrawn_counts(rng)
        for name, genes in choices(rng, counts).items():
            false.setdefault(name, []).append(cv.screen(counts, variables=genes).significant)
            mixed, truth = planted(rng, counts, genes)
            pairs = cv.screen(mixed, variables=genes).pairs
            true = sum({x, y} in truth for x, y in zip(pairs.x, pairs.y, strict=True))
            theirs = spearman_finds(mixed, genes, truth, 1 - true / max(len(pairs), 1))
            tallies[name] = tallies.get(name, 0) + np.array([len(pairs), true, theirs])
    for name, (found, true, theirs) in tallies.items():
        report(
            f"depth only, {name}: discoveries", max(false[name]), at_most=5, detail=f"worst of {false[name]}"
        )
        report(f"planted, {name}: observed FDR", 1 - true / found, at_most=0.07)
        report(f"planted, {name}: true pairs", true, at_least=theirs + 1, detail=f"Spearman: {theirs}")


def one_continuous_covariate(columns=60):
    rng = np.random.default_rng(1)
    drivers = {
        "sine": lambda z, noise: np.sin(3 * z) + 0.3 * noise,
        "square": lambda z, noise: z**2 + 0.3 * noise,
        "exponential": lambda z, noise: np.exp(z) + 0.1 * noise,
        "step": lambda z, noise: (z > 0.3) + 0.3 * noise,
        "changing spread": lambda z, noise: np.tanh(2 * z) + (0.1 + np.abs(z)) * noise,
        "counts": lambda z, noise: rng.poisson(np.exp(1 + np.sin(2 * z) + 0.3 * noise)),
    }
    for name, drive in drivers.items():
        shares = []
        for rows in (500, 1500, 5000):
            rejected = []
            for _ in range(5):
                z = rng.normal(size=(rows, 1))
                result = cv.screen(drive(z, rng.normal(size=(rows, columns))), given=z, fdr=1)
                rejected.append((result.pairs.pvalue <= 0.05).mean())
            shares.append(np.mean(rejected))
        detail = "n = 500, 1,500, 5,000: " + ", ".join(f"{share:.3f}" for share in shares)
        report(f"one covariate, {name}: rejected at 0.05", max(shares), at_most=0.07, detail=detail)


def real_cells():
    table = cv.read(SHARED_DATA / "pbmc_facs" / "pbmc_facs.h5ad")
    partners = cv.screen(table, targets="S100A8", given="celltype").pairs.y.tolist()
    report("pbmc_facs given cell type: S100A9's place for S100A8", partners.index("S100A9") + 1, at_most=1)
    pairs = cv.screen(table, given="celltype", top=1_000_000).pairs
    detected = sparse.csr_array((table.values > 0).T)
    x, y = (detected[[table.names.index(name) for name in names]] for names in (pairs.x, pairs.y))
    fewest = np.where(
        pairs["shape"] == "increasing", (x * y).sum(axis=1), np.minimum(x.sum(axis=1), y.sum(axis=1))
    )
    report(
        "pbmc_facs given cell type: fewest cells behind a pair",
        fewest.min(),
        at_least=3,
        detail=f"{len(pairs):,} pairs",
    )


if __name__ == "__main__":
    depth_alone()
    one_continuous_covariate()
    real_cells()
