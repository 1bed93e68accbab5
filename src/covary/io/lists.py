"""Files that list names, such as a gene set."""

import csv
import os
from pathlib import Path

from covary.data.errors import DataError
from covary.io.read import naming_file
from covary.io.source import open_source
from covary.io.text import decode


def read_names(path: str | os.PathLike[str]) -> list[str]:
    """The names in a text file: the first cell of each line, or every cell if there is only one line.

    Empty lines and comments, which begin with #, are skipped.
    """
    with naming_file(path):
        text = decode(open_source(Path(path).expanduser()).read()).decode()
        lines = [line for line in text.split("\n") if line.strip() and not line.startswith("#")]
        delimiter = (
            "," if Path(path).suffix.lower() == ".csv" or (len(lines) == 1 and "\t" not in text) else "\t"
        )
        try:
            rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise DataError(f"It is not a list of names ({error}).") from error
        cells = rows[0] if len(rows) == 1 else [row[0] for row in rows]
        if not (names := [cell.strip() for cell in cells if cell.strip()]):
            raise DataError("It lists no names.")
    return names
