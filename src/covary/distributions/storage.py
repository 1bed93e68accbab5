"""The file that every family is saved in: a NumPy .npz archive with a JSON header, and no pickle."""

import importlib
import json
import pkgutil
import zipfile
import zlib
from collections.abc import Mapping
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from covary import distributions
from covary.data.arrays import Array
from covary.data.errors import DataError
from covary.distributions.hooks import FAMILIES, Hooks
from covary.io.atomic import replacing

if TYPE_CHECKING:
    from covary.distributions.distribution import Distribution

FORMAT, VERSION = "covary distribution", 1
# What a cut, corrupted or foreign file can raise on its way through zipfile, NumPy, JSON and a constructor.
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, LookupError, TypeError,
    AttributeError,
)  # fmt: skip


class _TooNew(Exception):
    pass


def save(model: Hooks, path: str | PathLike[str]) -> None:
    arrays: dict[str, Any] = {}
    header = json.dumps({"format": FORMAT, "version": VERSION, "model": _encode(model, arrays)})
    with replacing(Path(path)) as temporary, temporary.open("wb") as file:
        np.savez(file, header=np.frombuffer(header.encode(), dtype=np.uint8), **arrays)


def load(path: str | PathLike[str]) -> "Distribution":
    """The distribution that `save` wrote to `path`. Loading runs no code from the file."""
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise DataError(f"Cannot open {path}: {error.strerror}.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            arrays = {name.removesuffix(".npy"): _read(archive, name) for name in archive.namelist()}
        header = json.loads(arrays["header"].tobytes())
        if header["format"] != FORMAT:
            raise ValueError(f"its format is {header['format']!r}")
        if header["version"] > VERSION:
            raise _TooNew(f"format version {header['version']}, and this covary reads up to {VERSION}")
        return _decode_model(header["model"]["$distribution"], arrays)
    except _TooNew as error:
        raise DataError(f"{path} needs a newer covary: it has {error}. Upgrade covary.") from None
    except _DAMAGE as error:
        raise DataError(
            f"{path} is damaged, or is not a saved distribution ({error}). Save it again."
        ) from error


def _read(archive: zipfile.ZipFile, name: str) -> Array:
    # Reading a member whole checks its CRC before anything in it is believed.
    return np.lib.format.read_array(BytesIO(archive.read(name)), allow_pickle=False)


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, Hooks):
        state = _encode(value._state(), arrays)
        return {
            "$distribution": {
                "family": value.family,
                "names": value.names,
                "notes": value.notes,
                "state": state,
            }
        }
    if isinstance(value, np.ndarray):
        key = f"array{len(arrays)}"
        arrays[key] = value
        return {"$array": key}
    if isinstance(value, Mapping):
        return {key: _encode(item, arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, arrays: Mapping[str, Array]) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return arrays[value["$array"]]
    if "$distribution" in value:
        return _decode_model(value["$distribution"], arrays)
    return {key: _decode(item, arrays) for key, item in value.items()}


def _decode_model(saved: Mapping[str, Any], arrays: Mapping[str, Array]) -> "Distribution":
    if saved["family"] not in FAMILIES:
        # A family registers when its module is imported.
        for module in pkgutil.iter_modules(distributions.__path__, f"{distributions.__name__}."):
            importlib.import_module(module.name)
    if saved["family"] not in FAMILIES:
        raise _TooNew(f"the family {saved['family']!r} (if that is your own, import its module first)")
    state = _decode(saved["state"], arrays)
    return FAMILIES[saved["family"]]._from_state(state, tuple(saved["names"]), tuple(saved["notes"]))._whole
