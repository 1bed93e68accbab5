"""What the caller has said about a file."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from covary.data.errors import DataError, check_choice

Axis: TypeAlias = Literal["rows", "columns"]

_USED_BY = {
    "sheet": ("excel",),
    "layer": ("hdf5", "tenx", "fcs"),
    "missing": ("delimited", "excel"),
    "text_columns": ("delimited", "excel", "parquet"),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `read`, which describes them."""

    variables_in: Axis | None = None
    sheet: str | int | None = None
    layer: str | None = None
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: tuple[str, ...] = ()
    text_columns: tuple[str, ...] = ()
    wanted: tuple[str, ...] = ()
    in_pieces: bool = False

    def __post_init__(self) -> None:
        choices = {"variables_in": ("rows", "columns"), "decimal": (".", ","), "delimiter": tuple("\t;,|: ")}
        for argument, allowed in choices.items():
            if getattr(self, argument) is not None:
                check_choice(argument, getattr(self, argument), allowed)

    def require_use(self, reader: str) -> None:
        """Refuse an option that a reader would ignore, since the user would take it to have been applied."""
        for argument, readers in _USED_BY.items():
            if getattr(self, argument) not in (None, ()) and reader not in readers:
                raise DataError(f"{flag(argument)} does not apply to this format; leave it out.")

    def require_axis(self, axis: Axis) -> None:
        """For a format that fixes where its variables are, refuse the opposite."""
        if self.variables_in not in (None, axis):
            raise DataError(
                f"This format always has its variables in {axis}; leave out {flag('variables_in')}."
            )


def flag(argument: str, value: str | None = None) -> str:
    """An option as both the command and the library spell it, for a message."""
    option = "--" + argument.replace("_", "-")
    return f"{option} ({argument}=)" if value is None else f"{option} {value} ({argument}={value!r})"
