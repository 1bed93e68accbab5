import numpy as np
import pandas as pd
import pytest

import covary as cv


def matrix(rows, columns, corner=""):
    labels = [[axis.format(at) for at in range(size)] for axis, size in (rows, columns)]
    values = np.random.default_rng(0).normal(8, 2, (rows[1], columns[1])).round(2)
    return pd.DataFrame(values, pd.Index(labels[0], name=corner), labels[1])


@pytest.mark.parametrize("shape", [(5, 10), (12, 12), (1000, 2), (19, 300)])
def test_expression_matrix_without_evidence_is_a_question(read_text, shape):
    frame = matrix(("g{}", shape[0]), ("s{}", shape[1]))
    with pytest.raises(cv.DataError, match=r"--variables-in rows .*'g0'.* --variables-in columns .*'s0'"):
        read_text(frame.to_csv())
    np.testing.assert_array_equal(read_text(frame.to_csv(), variables_in="rows").values, frame.T)
    np.testing.assert_array_equal(read_text(frame.to_csv(), variables_in="columns").values, frame)
    assert read_text(frame.to_csv(), wanted="g1").names == tuple(frame.index)
    assert read_text(frame.to_csv(), wanted="s1").names == tuple(frame.columns)


@pytest.mark.parametrize(
    ("genes", "samples"),
    [("ENSG{:011d}", "s{}"), ("g{}", "AAACCTGAGAAGGCCT-{}"), ("{}", "GSM100{}"), ("RPL{}", "s{}")],
)
def test_names_are_evidence_on_either_axis(read_text, genes, samples):
    frame = matrix((genes, 15), (samples, 12))
    for saved in (frame, frame.T):
        table = read_text(saved.to_csv())
        assert table.names == tuple(frame.index)
        np.testing.assert_array_equal(table.values, frame.T)


@pytest.mark.parametrize(("corner", "first"), [("gene_id", "r0"), ("sample_id", "c0")])
def test_corner_is_evidence(read_text, corner, first):
    assert read_text(matrix(("r{}", 15), ("c{}", 12), corner).to_csv()).names[0] == first


def test_repeated_or_numeric_labels_do_not_hide_a_matrix(read_text):
    frame = matrix(("7892{:03d}", 120), ("s{}", 12))
    for labels in (frame.index, [f"g{at // 3}" for at in range(120)]):
        with pytest.raises(cv.DataError, match="either way round"):
            read_text(frame.set_axis(labels).rename_axis("ID" if labels is frame.index else "name").to_csv())


def test_measurements_and_numbered_rows_need_no_question(read_text):
    frame = matrix(("r{}", 20), ("c{}", 12))
    assert read_text((frame * 10.0 ** np.arange(12)).to_csv()).shape == (20, 12)
    assert read_text(frame.reset_index(drop=True).to_csv()).shape == (20, 12)


def test_gene_annotations_are_not_samples(read_text):
    frame = matrix(("ENSG{:011d}", 15), ("s{}", 6))
    table = read_text(frame.assign(Start=range(15), Length=900, biotype="coding").to_csv())
    assert list(table.row_labels) == list(frame.columns)
    assert "'Start', 'Length', 'biotype'" in table.notes[-1]


@pytest.mark.parametrize("name", ["beeline_gsd/ExpressionData.csv.gz", "quirks/r_write_table_expression.tsv"])
def test_real_matrices_without_evidence(shared_data, name):
    with pytest.raises(cv.DataError, match="either way round"):
        cv.read(shared_data / name)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("leukemia_all/ALL_expression.tsv.gz", (128, 12_625)),
        ("introns/human_introns.tsv.gz", (19_299, 11)),
        ("who/WHO.csv", (202, 356)),
        ("sachs/cyto_full_data.csv", (7466, 11)),
        ("classics/Galton.csv", (928, 2)),
        ("classics/penguins.csv", (344, 8)),
        ("dream4_multifactorial/insilico_size100_1_multifactorial.tsv.gz", (100, 100)),
        ("dream5_net1/net1_expression_data.tsv.gz", (805, 1643)),
        ("spellman/Spellman.csv.gz", (23, 4382)),
        ("quirks/GSE42872_series_matrix.txt.gz", (6, 33_297)),
        ("quirks/Leukemia_hgu95av2.gct.gz", (48, 12_564)),
        ("quirks/Leukemia_hgu95av2.trim.txt.gz", (48, 11_548)),
        ("quirks/featurecounts_counts.txt", (9, 3683)),
        ("quirks/chronis2017_table_s2.xlsx", (11, 22_608)),
        ("pbmc_facs/pbmc_facs.h5ad", (3774, 16_791)),
        ("tenx_chr21/filtered_feature_bc_matrix", (1107, 507)),
        ("flow/data1.fcs", (13_367, 8)),
        ("flow/lsr2_well_D06.fcs", (14_945, 11)),
    ],
)
def test_real_files_need_no_option(shared_data, name, shape):
    assert cv.read(shared_data / name).shape == shape
