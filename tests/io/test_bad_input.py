import bz2
import gzip
import io
import lzma
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest

import covary as cv

TEXT = b"a,b\n" + b"1.5,2\n3.5,4\n" * 20


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(buffer):
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("table.csv", TEXT)


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"", "a.csv", "empty"),
        (gzip.compress(b""), "a.csv.gz", "empty"),
        (b" \n\n", "a.csv", "no rows"),
        (b"a,b\n", "a.csv", "no rows"),
        (TEXT + b"5", "a.csv", "line 42 .* truncated"),
        (b'a,b\n"1,2\n3,4\n', "a.csv", "quote on line 2"),
        (gzip.compress(TEXT)[:-12], "a.csv.gz", "truncated"),
        (np.random.default_rng(0).bytes(3000), "a.csv", "binary"),
        (bytes(3000), "a.csv", "binary"),
        (b"<!DOCTYPE html><html>404</html>", "a.csv", "not a table"),
        (TEXT, "a.h5ad", "not in that format"),
        (saved(zipped), "a.zip", "ZIP archive"),
        (saved(lambda buffer: np.save(buffer, np.ones((0, 3)))), "a.npy", "no data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_line_names_the_file_and_the_cause(read_text, content, name, cause):
    with pytest.raises(cv.DataError, match=rf"^[^\n]*{name}: [^\n]*{cause}[^\n]*$"):
        read_text(content, name)


@pytest.mark.parametrize(
    "compress", [gzip.compress, bz2.compress, lzma.compress, lambda text: bz2.compress(text, 1)]
)
def test_compression_is_recognised_by_content(read_text, compress):
    assert read_text(compress(TEXT)).shape == (40, 2)


@pytest.mark.parametrize("method", ["to_parquet", "to_excel"])
def test_any_truncation_is_refused(read_text, method):
    content = saved(getattr(pd.read_csv(io.BytesIO(TEXT)), method))
    for size in range(10, len(content) - 30, len(content) // 15):
        with pytest.raises(cv.DataError, match="truncated"):
            read_text(content[:size])


def test_false_claims_and_endless_expansion_take_little_memory(read_text):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    claim = saved(lambda buffer: np.lib.format.write_array_header_1_0(buffer, header))
    bomb = gzip.compress(b"1,2\n" * 2**20) * 1000
    tracemalloc.start()
    try:
        for content, cause in ((claim, "truncated"), (bomb, "expands")):
            with pytest.raises(cv.DataError, match=cause):
                read_text(content)
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "options", [{"layer": "raw"}, {"sheet": 2}, {"variables_in": "row"}, {"decimal": ";"}]
)
def test_options_are_never_ignored(read_text, options):
    with pytest.raises(cv.DataError, match=next(iter(options))):
        read_text(TEXT, **options)
