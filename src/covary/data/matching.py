"""Finding variables by name, wildcard or regular expression."""

import fnmatch
import re
from collections.abc import Iterable, Sequence

from covary.data.errors import DataError
from covary.data.names import Key, as_keys, positions, preview, suggestion

_REGULAR_EXPRESSION = re.compile(r"^\^|\$$|\\")
_WILDCARD = re.compile(r"[*?\[]")


def match_names(
    names: Sequence[str], keys: Key | Iterable[Key], also: Sequence[str] = ()
) -> tuple[list[str], list[str]]:
    """The names that the keys stand for, in the keys' order, and the keys that stand for none.

    A key is a position, a name, a regular expression such as `^RP[LS]` (it begins with ^, ends with $ or has
    a backslash), or a wildcard such as `MT-*`. The names in `also` are found only when spelled out.
    """
    known = {*names, *also}
    found, unmatched = [], []
    for key in as_keys(keys):
        if not isinstance(key, str):
            matches = [names[at] for at in positions(names, key)]
        else:
            matches = [key] if key in known else _by_pattern(names, key)
        found += matches
        if not matches:
            unmatched.append(str(key))
    return list(dict.fromkeys(found)), unmatched


def no_match(keys: Sequence[str], names: Sequence[str]) -> DataError:
    """The error for keys that match none of the names."""
    return DataError(f"No variable matches {preview(keys)}. {suggestion(keys[0], names)}")


def _by_pattern(names: Sequence[str], pattern: str) -> list[str]:
    if _REGULAR_EXPRESSION.search(pattern):
        try:
            return list(filter(re.compile(pattern).search, names))
        except re.error as error:
            raise DataError(f"{pattern!r} is not a valid regular expression: {error}.") from error
    if _WILDCARD.search(pattern):
        return list(filter(re.compile(fnmatch.translate(pattern)).match, names))
    return []
