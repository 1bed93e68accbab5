"""Arguments that several commands take: lists of names, and how many results to keep."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from covary.cli.terminal import say
from covary.data.errors import DataError
from covary.data.matching import match_names, no_match
from covary.data.names import preview
from covary.data.table import Table
from covary.io.lists import read_names


class Names:
    """An option's arguments, each a name, a pattern, several with commas, or a file that lists them."""

    def __init__(self, arguments: Iterable[str]) -> None:
        self._arguments = list(arguments)
        self._read = cache(read_names)  # a pipe can be read only once

    @property
    def possible(self) -> list[str]:
        """All that they could mean, before the table shows whether `a,b` is one name or two."""
        return [*self._arguments, *self.keys()]

    def keys(self, known: Sequence[str] = ()) -> list[str]:
        """The names and patterns. An argument that is a `known` name is taken whole."""
        found, whole = [], set(known)
        for argument in self._arguments:
            if argument in whole:
                found.append(argument)
            elif is_file(argument):
                found += self._read(argument)
            else:
                # A comma inside braces belongs to a regular expression.
                found += filter(None, map(str.strip, re.split(r",(?!\d*\})", argument)))
        return found

    def checked(self, table: Table) -> list[str]:
        """The keys, typed first. A gene set may list genes that a table lacks; a typed name is a slip."""
        typed = Names(argument for argument in self._arguments if not is_file(argument)).keys(table.all_names)
        if slips := match_names(table.names, typed, table.annotation_names)[1]:
            raise no_match(slips, table.all_names)
        return list(dict.fromkeys([*typed, *self.keys(table.all_names)]))

    def present(self, table: Table, role: str) -> list[str] | None:
        """The table's names that match, after saying which are absent; None if the option was not given."""
        if not self._arguments:
            return None
        found, absent = match_names(table.names, self.checked(table), table.annotation_names)
        if absent and not found:
            raise no_match(absent, table.all_names)
        if absent:
            say(f"  {len(absent):,} {role} are not in the table: {preview(absent)}.")
        return found


def is_file(argument: str | Path) -> bool:
    # Unlike Path's methods, these accept any text. A pipe, as from <(cut -f1 genes.tsv), is a file too.
    return os.path.exists(argument) and not os.path.isdir(argument)  # noqa: PTH110, PTH112


def as_top(text: str) -> int | None:
    """The count in --top; None for all."""
    if text.lower() in ("all", "none"):
        return None
    if not text.isdecimal() or int(text) < 1:
        raise DataError(f"--top {text} is not valid; give a whole number of at least 1, or all.")
    return int(text)
