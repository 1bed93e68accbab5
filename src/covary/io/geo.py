"""GEO's series matrix and SOFT files (https://www.ncbi.nlm.nih.gov/geo/info/soft.html)."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from covary.data.errors import DataError
from covary.data.table import Table
from covary.io.block import regular_block
from covary.io.columns import read_columns
from covary.io.limits import check_memory
from covary.io.numbers import parse, parse_tabs
from covary.io.options import Options
from covary.io.plain import Plain, to_table, typed_frame
from covary.io.text import split

_NO_DATA = "It has no expression values; for sequencing studies, GEO keeps them in the supplementary files."
#: The attributes of each sample, by its accession.
Facts = Mapping[str, Mapping[str, str]]


def read_series_matrix(text: bytes, options: Options) -> Table:
    """A series matrix, with the samples' titles and characteristics as annotations."""
    start, stop = _table_span(text, b"series_matrix")
    if text[start:stop].strip().count(b"\n") == 0:
        raise DataError(_NO_DATA)
    parsed = parse_tabs(text, start, stop, options)
    plain = read_columns(parsed, regular_block(parsed), options, label_columns=1)
    lines = [line for line in text[:start].decode().split("\n") if line.startswith("!Sample_")]
    rows = [row for row in csv.reader(lines, delimiter="\t") if len(row) == len(plain.headings)]
    facts = {
        sample: _sample_facts((row[0], row[at]) for row in rows)
        for at, sample in enumerate(plain.headings)
        if at
    }
    return _annotated(plain, facts, options)


def read_soft(text: bytes, options: Options) -> Table:
    """A curated data set (GDS), or a family file with one table per sample (GSE)."""
    return _read_dataset(text, options) if b"\n!dataset_table_begin" in text else _read_family(text, options)


def _read_dataset(text: bytes, options: Options) -> Table:
    start, stop = _table_span(text, b"dataset")
    parsed = parse_tabs(text, start, stop, options)
    block = regular_block(parsed)
    # The "full" files go on after the samples with columns about each gene.
    samples = [at for at, heading in enumerate(block.headings) if heading.startswith("GSM")]
    if not samples:
        raise DataError(_NO_DATA)
    block = replace(block, headings=block.headings[: samples[-1] + 1])
    facts: dict[str, dict[str, str]] = defaultdict(dict)
    for _, begin, end in _entities(text[:start], b"SUBSET"):
        subset = dict(_attributes(text[begin:end]))
        for sample in subset.get("!subset_sample_id", "").split(","):
            facts[sample.strip()][subset.get("!subset_type", "subset")] = subset.get(
                "!subset_description", ""
            )
    return _annotated(read_columns(parsed, block, options, samples[0]), facts, options)


def _read_family(text: bytes, options: Options) -> Table:
    columns, facts, platforms, line, counted = {}, {}, set(), 1, 0
    for sample, begin, end in _entities(text, b"SAMPLE"):
        if text.find(b"!sample_table_begin", begin, end) < 0:
            continue
        start, stop = _table_span(text, b"sample", begin, end)
        line, counted = line + text.count(b"\n", counted, start), start
        columns[sample] = _sample_values(text[start:stop], line, options)
        attributes = _attributes(text[begin:start])
        facts[sample] = _sample_facts(attributes)
        platforms.add(dict(attributes).get("!Sample_platform_id"))
    if not columns:
        raise DataError(_NO_DATA)
    if len(platforms) > 1:
        raise DataError(
            f"Its samples are from {len(platforms)} platforms; use the series matrix of one of them."
        )
    probes = pd.Index(pd.concat([column.index.to_series() for column in columns.values()]).unique())
    check_memory(16 * len(probes) * len(columns))
    values = np.column_stack(
        [np.zeros(len(probes)), *(column.reindex(probes) for column in columns.values())]
    )
    return _annotated(Plain(["ID_REF", *columns], values, {0: probes.to_numpy()}), facts, options)


def _sample_values(table: bytes, line: int, options: Options) -> "pd.Series[float]":
    parsed = parse(split(table, "\t", line), options)
    block = regular_block(parsed)
    headings = [heading.upper() for heading in block.headings]
    if "VALUE" not in headings[1:]:
        raise DataError(f"The sample table on line {line} has no VALUE column.")
    at = headings.index("VALUE")
    plain = read_columns(parsed, replace(block, headings=block.headings[: at + 1]), options, label_columns=at)
    values = pd.Series(plain.values[:, -1].copy(), index=plain.texts[0])
    if not values.index.is_unique:
        raise DataError(f"The sample table on line {line} repeats an ID_REF.")
    return values


def _table_span(text: bytes, kind: bytes, begin: int = 0, end: int | None = None) -> tuple[int, int]:
    opening = text.find(b"!%s_table_begin" % kind, begin, end)
    stop = text.rfind(b"\n!%s_table_end" % kind, begin, end)
    if opening < 0 or stop < opening:
        absent = "begin" if opening < 0 else "end"
        raise DataError(f"It is truncated: the line !{kind.decode()}_table_{absent} is missing.")
    return text.index(b"\n", opening) + 1, stop + 1


def _entities(text: bytes, kind: bytes) -> Iterator[tuple[str, int, int]]:
    """The name and span of each `^KIND = name` section."""
    for match in re.finditer(rb"\^%s *= *(.*)" % kind, text):
        end = text.find(b"\n^", match.end())
        yield match[1].decode().strip(), match.end(), len(text) if end < 0 else end


def _attributes(section: bytes) -> list[tuple[str, str]]:
    return re.findall(r"^(!\w+) *= *(.*?) *$", section.decode(), re.MULTILINE)


def _sample_facts(attributes: Iterable[tuple[str, str]]) -> dict[str, str]:
    facts = {}
    for key, value in attributes:
        channel = " (ch2)" if key.endswith("_ch2") else ""
        if key.startswith("!Sample_characteristics") and value:
            tag, colon, rest = value.partition(":")
            facts[(tag.strip() if colon else "characteristics") + channel] = rest.strip() if colon else value
        elif key.startswith(("!Sample_title", "!Sample_source_name")):
            facts[key.split("_")[1] + channel] = value
    return facts


def _annotated(plain: Plain, facts: Facts, options: Options) -> Table:
    table = to_table(plain, options, "rows")
    if options.variables_in == "columns" or table.row_labels is None:
        return table
    tags = dict.fromkeys(tag for sample in facts.values() for tag in sample)
    columns = {tag: [facts.get(sample, {}).get(tag, "") for sample in table.row_labels] for tag in tags}
    return replace(table, annotations=typed_frame(columns).set_axis(table.row_labels)) if columns else table
