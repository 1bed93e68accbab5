"""Co-expression in single cells, with and without sequencing depth held fixed.

Usage: python single_cell.py counts.h5ad single_cell.png
"""

import sys

from matplotlib.figure import Figure

import covary as cv

file, output = sys.argv[1:]
genes = cv.select(cv.read(file), exclude="^(RP[LS]|MT-)", detected_in=20, most_variable=500)
naive, held = cv.screen(genes, given=None), cv.screen(genes)
print(naive.summary())
print(held)

left, right = Figure(figsize=(11, 5.4), layout="constrained").subfigures(1, 2)
left.suptitle("Nothing held fixed")
right.suptitle("Given sequencing depth")
cv.plot.mi_heatmap(naive, top=25, ax=left)
cv.plot.mi_heatmap(held, top=25, ax=right).save(output, dpi=100)
