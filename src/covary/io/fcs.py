"""Flow cytometry files, FCS 2.0 to 3.1."""

import struct
import warnings
from collections import Counter
from dataclasses import replace

import numpy as np
from flowio import FlowData
from flowio.exceptions import FlowIOException

from covary.data.adapter import named
from covary.data.arrays import Floats
from covary.data.errors import DataError, check_choice
from covary.data.table import Table
from covary.io.limits import check_memory
from covary.io.options import Options, flag
from covary.io.source import Source, damaged

_ERRORS = (
    FlowIOException,
    EOFError,
    LookupError,
    ArithmeticError,
    TypeError,
    NotImplementedError,
    struct.error,
)


def read_fcs(source: Source, options: Options) -> Table:
    """Events by markers, on a linear scale, and compensated unless the layer is `raw`."""
    options.require_axis("columns")
    if options.layer is not None:
        check_choice("layer", options.layer, ["raw"])
    check_memory(6 * source.size)
    with damaged("FCS file", *_ERRORS), warnings.catch_warnings(action="ignore"), source.open() as file:
        # Many instruments put the end of the data one byte late; the count of events below is the real check.
        data = FlowData(file, ignore_offset_error=True, nextdata_offset=0)
        if data.text["byteord"] not in ("1,2,3,4", "4,3,2,1", "1,2", "2,1") or data.events is None:
            raise ValueError("its byte order or bit width is not supported")
        if (
            len(data.events) != data.event_count * data.channel_count
            or len(data.channels) != data.channel_count
        ):
            raise ValueError(f"it claims {data.event_count:,} events but holds {len(data.events):,} values")
        values = data.as_array()
        notes = []
        if logarithmic := sum(channel["pne"][0] > 0 for channel in data.channels.values()):
            notes.append(f"Undid the log amplification of {logarithmic} channels.")
        if int(data.text.get("nextdata", 0)):
            notes.append("This is the first of the file's data sets.")
    channels = [label.strip() for label in data.pnn_labels]
    spillover = next(filter(None, (data.text.get(key, "").strip() for key in ("spillover", "spill"))), "0")
    if options.layer is None and spillover != "0":
        notes += _compensate(values, channels, spillover)
    elif options.layer is None and "comp" in data.text:
        notes.append("The $COMP matrix, which does not say what channels it is for, was not applied.")
    table = named(Table(values, ()), _marker_names(channels, [label.strip() for label in data.pns_labels]))
    return replace(table, notes=(*notes, *table.notes))


def _marker_names(channels: list[str], markers: list[str]) -> list[str]:
    uses = Counter(markers)
    return [
        channel if not marker else marker if uses[marker] == 1 else f"{marker} ({channel})"
        for channel, marker in zip(channels, markers, strict=True)
    ]


def _compensate(values: Floats, channels: list[str], keyword: str) -> list[str]:
    """Undo spillover in place. Row i of the matrix is what dye i adds to each detector."""
    count, *fields = (field.strip() for field in keyword.split(","))
    try:
        names, matrix = fields[: int(count)], np.array(fields[int(count) :], dtype=float)
        if any(name.startswith(("Comp-", "FJComp-")) for name in channels) and not set(names) <= set(
            channels
        ):
            return ["The channels are already compensated."]
        # Some instruments list channel numbers in place of names.
        chosen = [
            int(name) - 1 if name.isdecimal() and name not in channels else channels.index(name)
            for name in names
        ]
        matrix = matrix.reshape(len(names), len(names))
        if np.array_equal(matrix, np.eye(len(names))):
            return []
        values[:, chosen] = values.take(chosen, axis=1) @ np.linalg.inv(matrix)
    except (ValueError, IndexError) as error:
        raise DataError(
            f"Its spillover matrix cannot be applied ({error}); {flag('layer', 'raw')} leaves it out."
        ) from error
    return [f"Applied the spillover matrix to {len(names)} channels; {flag('layer', 'raw')} does not."]
