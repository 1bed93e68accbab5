"""If a gene's first intron is long, is its second long too?

Usage: python introns.py refGene.txt.gz introns.png
"""

import sys

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import covary as cv

table, output = sys.argv[1:]
columns = {1: "accession", 2: "chrom", 3: "strand", 6: "cds_start", 7: "cds_end", 9: "starts", 10: "ends"}
columns |= {12: "gene"}
transcripts = pd.read_csv(table, sep="\t", header=None, usecols=list(columns)).rename(columns=columns)
coding = transcripts.accession.str.startswith("NM_") & transcripts.chrom.str.fullmatch(r"chr(\d+|X|Y)")


def measure(transcript):
    starts, ends = (
        np.array(text.rstrip(",").split(","), int) for text in (transcript.starts, transcript.ends)
    )
    # Exons are listed in genome order, so on the minus strand the first intron comes last.
    introns = (starts[1:] - ends[:-1])[:: 1 if transcript.strand == "+" else -1]
    cds = np.clip(ends, transcript.cds_start, transcript.cds_end) - np.clip(
        starts, transcript.cds_start, transcript.cds_end
    )
    first, second = [*introns, 0, 0][:2]
    number = int(transcript.accession[3:].partition(".")[0])
    return transcript.gene, -cds.sum(), -(ends - starts).sum(), number, len(introns), first, second


# One transcript for each gene: the longest coding sequence, then the longest mRNA, then the lowest accession.
names = ["gene", "cds", "mrna", "number", "introns", "first", "second"]
genes = pd.DataFrame(map(measure, transcripts[coding].itertuples()), columns=names)
genes = genes.sort_values(names[:4], kind="stable").drop_duplicates("gene").query("first > 0 and second > 0")
lengths = np.log10(genes[["first", "second"]]).set_axis(["log10 first intron", "log10 second intron"], axis=1)

normal = cv.Normal.fit(lengths)
print(f"{len(genes):,} genes; Pearson correlation {normal.corr[0, 1]:.3f}")
print("Is it normal?", cv.normality(lengths))
for words, given in (("Dependent?", None), ("Given the number of introns?", genes.introns)):
    test = cv.independence_test(genes["first"], genes["second"], given=given)
    print(f"{words} log10 p = {test.log10_pvalue:.0f}, rho = {test.spearman:.3f}, {test.shape}")

top, bottom = Figure(figsize=(9, 8), layout="constrained").subfigures(2, 1)
left, right = bottom.subfigures(1, 2)
cv.plot.draws(lengths, model=normal, ax=top)
cv.plot.qq(lengths, ax=left)
cv.plot.conditional(lengths, ax=right).save(output, dpi=90)
