"""Variable names: making them unique, finding them, and quoting them in messages."""

import difflib
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import TypeAlias

from covary.data.errors import DataError

#: A variable's name or position.
Key: TypeAlias = str | int


def default_names(count: int) -> tuple[str, ...]:
    """Names for variables that came without any: x0, x1, ..."""
    return tuple([f"x{position}" for position in range(count)])


def unique_names(labels: Iterable[object]) -> tuple[str, ...]:
    """The labels as text, with repeats numbered: A, A (2), A (3)."""
    names = list(map(str, labels))
    taken = set(names)
    if len(taken) == len(names):
        return tuple(names)
    last_number: dict[str, int] = {}
    for position, name in enumerate(names):
        if name not in last_number:
            last_number[name] = 1
            continue
        while names[position] in taken:
            last_number[name] += 1
            names[position] = f"{name} ({last_number[name]})"
        taken.add(names[position])
    return tuple(names)


def as_keys(keys: Key | Iterable[Key]) -> list[Key]:
    """One name or position, or several, as a list."""
    return list(keys) if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys]


def as_texts(texts: str | Iterable[str]) -> tuple[str, ...]:
    """One string or several, as a tuple."""
    return tuple(map(str, as_keys(texts)))


def positions(names: Sequence[str], keys: Key | Iterable[Key]) -> list[int]:
    """Where each key stands among `names`. An unknown name raises, with the nearest as a suggestion."""
    lookup = {name: position for position, name in enumerate(names)}
    found = []
    for key in as_keys(keys):
        if isinstance(key, Integral) and not isinstance(key, bool):
            if not -len(names) <= int(key) < len(names):
                raise DataError(f"There is no variable at position {key}: there are {len(names)} variables.")
            found.append(int(key) % len(names))
        elif isinstance(key, str) and key in lookup:
            found.append(lookup[key])
        else:
            raise DataError(f"There is no variable named {key!r}. {suggestion(str(key), names)}")
    return found


def suggestion(name: str, names: Sequence[str]) -> str:
    """A sentence that offers the nearest of `names`, or lists the first few if none is near."""
    folded = {known.casefold(): known for known in names}
    nearest = difflib.get_close_matches(name.casefold(), folded, n=1)
    return f"Did you mean {folded[nearest[0]]!r}?" if nearest else f"The choices are {preview(names)}."


def preview(names: Sequence[str], limit: int = 5) -> str:
    """The first few names, for a message."""
    shown = ", ".join(map(repr, names[:limit]))
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"
