"""What headings and labels say about a table: which columns are ids, and which axis holds genes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from covary.data.arrays import Floats


def _words(pattern: str) -> re.Pattern[str]:
    """A pattern for headings, in which a space stands for any separator or none."""
    return re.compile(pattern.replace(" ", r"[\s._-]?"), re.IGNORECASE)


_ID = "( (ids?|names?|symbols?|accession|no|number))?"
GENE_HEADING = _words(
    "#?((ensembl|entrez|hgnc|hugo|mgi|external|official|ncbi) )?"
    f"(genes?|probe(set)?s?|probe set|transcript|protein|feature|symbol|orf|mirna|otu|asv|metabolite){_ID}"
    "|(ensembl|entrez|refseq|uniprot|locus)( (id|tag))?|(id|tracking|target) (ref|id)|gene stable id"
)
SAMPLE_HEADING = _words(
    "#?(samples?|cells?|(cell )?barcodes?|cell line|patient|subject|donor|individual|participant|country)"
    + _ID
)
#: Numeric columns that describe the gene in a row, beside the samples' columns.
GENE_FACT = _words(
    "((gene|tx|tss|transcript|chrom|exon) )?(start|end|stop|length|width|position|strand)|eff(ective)? length"
    "|chr|chrom(osome)?|gc( content)?|(adj )?p val(ue)?|p adj|fdr|q val(ue)?|log2? (fc|fold change)"
    "|base mean|lfc se|ave expr|log cpm|mean|average|total|sum|sd"
)
CHROMOSOME = _words("#?(chr|chrom|chromosome|seqnames?)")
FEATURE_COUNTS = ("geneid", "chr", "start", "end", "strand", "length")
_ID_HEADING = re.compile(r"(?i:(.*[\s._-])?id|row[\s._]?names|unnamed: 0(\.\d)?)|.*[a-z]I[Dd]")
_ROW_NUMBERS = _words(r"|row( (names?|number))?|index|idx|no\.?|nr\.?|#|obs|unnamed: ?\s?0|\.\.\.1")

#: Ensembl, RefSeq, Affymetrix, Illumina, yeast, Arabidopsis, fly and worm ids.
GENE_ID = re.compile(
    r"ENS[A-Z]*[GTP]\d{6,}|[NX][MR]_\d{4,}|\S+_at$|(ILMN_|cg)\d{6,}|Y[A-P][LR]\d{3}[WC]|AT[1-5CM]G\d{5}"
    r"|FBgn\d{7}|WBGene\d{8}"
)
#: Enough symbols that any list of human or mouse genes has some.
GENE_SYMBOL = re.compile(
    r"(RP[LS]\d+[A-Z]?|MT-[A-Z]+\d|SLC\d+A\d+|ZNF\d+|ZFP\d+|TMEM\d+|COL\d+A\d|HLA-\w+|ACTB|GAPDH|TP53|B2M)$",
    re.IGNORECASE,
)
#: Cell barcodes, and GEO, SRA, TCGA and GTEx accessions.
SAMPLE_ID = re.compile(
    r"(.*[^A-Za-z])?[ACGT]{12,}([^A-Za-z]|$)|GSM\d{3,}|[SED]R[RXS]\d{5,}|TCGA[-.]|GTEX[-.]|.*\.bam$"
)


def names_ids(heading: str, *, first: bool = True) -> bool:
    """Whether a heading says that its column identifies rows. More headings do so in the first column."""
    if _ID_HEADING.fullmatch(heading):
        return True
    if heading.lower() in ("cells", "genes", "protein"):  # these are also things to measure
        return False
    return first and any(kind.fullmatch(heading) for kind in (_ROW_NUMBERS, GENE_HEADING, SAMPLE_HEADING))


def is_feature_counts(headings: Sequence[str]) -> bool:
    """Whether a table has the columns that featureCounts writes, however it has been saved since."""
    return tuple(heading.lower() for heading in headings[: len(FEATURE_COUNTS)]) == FEATURE_COUNTS


def id_columns(headings: Sequence[str], values: Floats) -> list[int]:
    """The columns that are ids or row numbers, should they hold numbers."""
    found = [
        at
        for at, heading in enumerate(headings)
        if heading[-1:] in "dDsS012" and _ID_HEADING.fullmatch(heading)
    ]
    found = [at for at in found if not np.any(values[:, at] > np.floor(values[:, at]))]
    if len(headings) < 2 or 0 in found:
        return found
    column = values[:, 0]
    if names_ids(headings[0]):
        # Measurements have fractions or repeats.
        distinct = len(np.unique(column)) >= 0.9 * len(column) and not np.any(column > np.floor(column))
        is_id = distinct or not headings[0] or bool(np.isnan(column).all())
    else:
        # R gives these names to the row numbers of a file that it wrote and read again.
        is_id = headings[0] in ("X", "V1") and np.array_equal(column, 1 + np.arange(len(column)))
        is_id = is_id and not {"Y", "V2"} & set(headings)
    return [0, *found] if is_id else found


def best_naming(namings: Mapping[str, Sequence[Any]], wanted: Sequence[str]) -> str:
    """Which of several ways to name the genes has most of the names asked for; the first, if in doubt."""
    asked = set(wanted)
    return max(namings, key=lambda naming: len(asked.intersection(namings[naming])) if asked else 0)
