"""GCT, GEO and featureCounts files, each holding the same two probes in three samples."""

import pytest

import covary as cv

ROWS = "101\t{0}1\t2\t3\n102\t{0}4\tnull\t6\n"
GCT = "#1.2\n2\t3\nName\tDescription\tGSM1\tGSM2\tGSM3\n" + ROWS.format("7\t")
GCT_13 = "#1.3\n2\t3\t1\t1\nid\tentrez\tGSM1\tGSM2\tGSM3\ntissue\tna\tgut\tgut\tskin\n" + ROWS.format("7\t")
SERIES = (
    '!Series_title\t"A, study"\n\n!Sample_characteristics_ch1\t"tissue: gut"\t"tissue: gut"\t"tissue: skin"\n'
    '!series_matrix_table_begin\n"ID_REF"\t"GSM1"\t"GSM2"\t"GSM3"\n{}!series_matrix_table_end\n'
)
DATASET = (
    "^DATABASE = Geo\n^DATASET = GDS1\n"
    + "".join(
        f"^SUBSET = GDS1\n!subset_description = {tissue}\n!subset_sample_id = {ids}\n!subset_type = tissue\n"
        for tissue, ids in (("gut", "GSM1,GSM2"), ("skin", "GSM3"))
    )
    + "^DATASET = GDS1\n#ID_REF = probe\n!dataset_table_begin\nID_REF\tIDENTIFIER\tGSM1\tGSM2\tGSM3\n"
    + ROWS.format("DDR1\t")
    + "!dataset_table_end\n"
)
FAMILY = (
    "^SERIES = GSE1\n^PLATFORM = GPL1\n!platform_table_begin\nID\tX\n101\t9\n!platform_table_end\n"
    + "".join(
        f"^SAMPLE = {sample}\n!Sample_characteristics_ch1 = tissue: {tissue}\n"
        f"!sample_table_begin\nID_REF\tVALUE\tABS_CALL\n{rows}!sample_table_end\n"
        for sample, tissue, rows in (
            ("GSM1", "gut", "101\t1\tP\n102\t4\tA\n"),
            ("GSM2", "gut", "101\t2\tP\n"),
            ("GSM3", "skin", "102\t6\tP\n101\t3\tP\n"),
        )
    )
)
COUNTS = (
    '# Program:featureCounts v2.0.6; Command:"featureCounts" "-a"\n'
    "Geneid\tChr\tStart\tEnd\tStrand\tLength\tGSM1\tGSM2\tGSM3\n"
    "101\t1;1\t10;50\t20;70\t+;+\t32\t1\t2\t3\n102\t2\t5\t90\t-\t86\t4\tNA\t6\n"
)
ANNOTATED = [GCT_13, SERIES.format(ROWS.format("")), DATASET, FAMILY]


@pytest.mark.parametrize("text", [GCT, COUNTS, COUNTS.replace("\t", ","), *ANNOTATED])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_probes_are_the_variables(read_text, text, ending):
    frame = read_text(text.replace("\n", ending)).to_pandas()
    assert list(frame.index) == ["GSM1", "GSM2", "GSM3"]
    assert frame.fillna(-1).to_dict("list") == {"101": [1, 2, 3], "102": [4, -1, 6]}


@pytest.mark.parametrize("text", ANNOTATED)
def test_sample_facts_are_annotations(read_text, text):
    assert list(read_text(text).annotations["tissue"]) == ["gut", "gut", "skin"]


def test_genes_go_by_the_names_asked_for(read_text):
    assert read_text(DATASET, wanted="DDR1").names == ("DDR1", "DDR1 (2)")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SERIES.format(""), "no expression values"),
        (SERIES.format(ROWS.format(""))[:-30], "truncated"),
        (FAMILY[:-20], "truncated"),
        (GCT.replace("2\t3\nName", "1000000\t1000000\nName"), "promises 1,000,000 rows"),
        (GCT.replace("null", "oops"), "'oops' on line 5"),
    ],
)
def test_incomplete_files_name_the_cause(read_text, text, cause):
    with pytest.raises(cv.DataError, match=cause):
        read_text(text)
