"""The Broad Institute's GCT expression matrices."""

import re

from covary.data.errors import DataError
from covary.data.table import Table
from covary.io.block import regular_block
from covary.io.columns import read_columns
from covary.io.numbers import parse_tabs
from covary.io.options import Options
from covary.io.plain import to_table


def read_gct(text: bytes, options: Options) -> Table:
    """GCT 1.2, or 1.3, whose rows of sample metadata become annotations."""
    sizes = re.match(rb"(.*)\n(\d+)[ \t]+(\d+)(?:\t(\d+)\t(\d+))?[ \t]*\n", text)
    if sizes is None:
        raise DataError("Line 2 of a GCT file must give the numbers of rows and samples.")
    genes, samples = int(sizes[2]), int(sizes[3])
    gene_facts, sample_facts = (int(sizes[4]), int(sizes[5])) if sizes[4] else (1, 0)
    parsed = parse_tabs(text, sizes.end(), len(text), options)
    block = regular_block(parsed, sample_facts)
    found = len(block.rows), len(block.headings) - 1 - gene_facts
    if found != (genes, samples):
        raise DataError(
            f"Line 2 promises {genes:,} rows and {samples:,} samples, but there are {found[0]:,} and "
            f"{found[1]:,}. The file is truncated, or was edited without correcting that line."
        )
    return to_table(read_columns(parsed, block, options, 1 + gene_facts), options, "rows")
