"""What `fit`, `sample` and `density` share: typed settings, and the scale that a model was fitted on."""

import math
import re
from collections.abc import Iterable, Sequence

from covary.cli.arguments import Names
from covary.data.errors import DataError
from covary.data.matching import match_names

# The notes of `covary.transform`, `covary.normalise` and `only_note`, which a model keeps.
_SCALE = re.compile(r"(Took .+) of [\d,]+ variables?\.|(Normalised each row .+|Transformed only .+)\.")


def as_number(flag: str, text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if math.isnan(number):
        raise DataError(f"{flag} needs a number where it has {text!r}.")
    return number


def split_setting(flag: str, texts: Iterable[str]) -> dict[str, str]:
    """The names and values of `x=1`, `x=1,y=2` and so on. A name may itself hold commas or equals signs."""
    settings: dict[str, str] = {}
    for text in texts:
        for part in _parts(text):
            name, equals, value = map(str.strip, part.rpartition("="))
            if not (name and equals and value):
                raise DataError(f"{flag} {text} is not valid; write NAME=VALUE.")
            if name in settings:
                raise DataError(f"{flag} sets {name!r} twice.")
            settings[name] = value
    return settings


def _parts(text: str) -> list[str]:
    """Only a comma between a number and a further NAME= starts a new setting."""
    return re.sub(r"(=[-+\d.eE, ]*[\d.]) *,(?=.*=)", "\\1\0", text).split("\0")


def scale_of(notes: Iterable[str]) -> list[str]:
    """The steps among a table's or a model's notes that changed the scale of its values."""
    steps = (match[1] or match[2] for match in map(_SCALE.fullmatch, notes) if match)
    return [step[0].lower() + step[1:] for step in steps]


def total_of(notes: Iterable[str]) -> float | None:
    """The total that rows were normalised to, if the notes say that they were."""
    match = re.search(r"^Normalised each row .*?(\d[\d,.]*(?:e[+-]\d+)?)\.$", "\n".join(notes), re.MULTILINE)
    return float(match[1].replace(",", "")) if match else None


def only_note(names: Sequence[str], transform_only: Sequence[str]) -> str | None:
    """A note of which of these variables were transformed, unless all or none were asked to be."""
    changed = sorted(match_names(names, Names(transform_only).keys(names))[0])
    if not transform_only or len(changed) == len(names):
        return None
    return f"Transformed only {', '.join(map(repr, changed)) or 'other variables'}."
