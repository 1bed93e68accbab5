"""How far one screen has come, and keeping that on disk so that a killed run can go on."""

import hashlib
import json
import time
import zipfile
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from covary.data.arrays import Array
from covary.data.errors import DataError
from covary.data.pieces import pieces
from covary.data.table import Table
from covary.io.atomic import replacing
from covary.screening.candidates import joined
from covary.screening.collecting import Collector, Guess, Wishes
from covary.screening.job import Job
from covary.screening.plan import Tile

FORMAT = 1
_SECONDS_BETWEEN_SAVES, _SHARE_OF_TIME = 2.0, 0.03


@dataclass
class Progress:
    """A screen's tiles, the guess that each finished one was held to, and what they found."""

    tiles: list[Tile]
    collector: Collector
    done: dict[int, Guess] = field(default_factory=dict)


def fingerprint(table: Table, jobs: Sequence[Job], wishes: Wishes) -> str:
    """A digest of the data and of every option that bears on the result."""
    values, places = hashlib.sha256(), hashlib.sha256()
    for rows, _, piece in pieces(table.values):
        if sparse.issparse(piece):
            values.update(piece.data.tobytes())
            places.update(piece.indices.astype(np.int64).tobytes())
        else:
            values.update(piece.tobytes("F" if rows == slice(None) else "C"))
    options: list[object] = [places.hexdigest(), table.shape, astuple(wishes)]
    for job in jobs:
        values.update(job.strata.of_row.tobytes())
        options += [job.names, job.held, None if job.targets is None else job.targets.tolist()]
        options.append(np.diff(job.binned.edges).tolist())
        options.append(np.abs(job.strata.trends).sum(axis=1)[:1000].round(4).tolist())
    values.update(json.dumps(options, default=int).encode())
    return values.hexdigest()


class Checkpoint:
    """One screen's file in a checkpoint folder."""

    def __init__(self, folder: Path, number: int, digest: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._path, self._digest = folder / f"screen-{number}.npz", digest
        self._due = 0.0

    def resume(self, fresh: Progress) -> Progress:
        """What was saved, or else `fresh`, whose collector is used either way."""
        if not self._path.exists():
            self.save(fresh)
            return fresh
        remedy = "Use another folder, or delete this one to start again."
        try:
            with np.load(self._path) as file:
                saved = dict(file)
            if saved["format"] > FORMAT:
                raise DataError(f"The checkpoint {self._path} is from a newer covary. Upgrade to resume it.")
            if saved["fingerprint"] != self._digest:
                raise DataError(f"The checkpoint {self._path} is from other data or other options. {remedy}")
            return _unpacked(saved, fresh.collector)
        except DataError:
            raise
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise DataError(f"The checkpoint {self._path} is damaged. {remedy}") from error

    def save_if_due(self, progress: Progress) -> None:
        if time.monotonic() >= self._due:
            self.save(progress)

    def save(self, progress: Progress) -> None:
        start = time.monotonic()
        with replacing(self._path) as temporary:
            np.savez(temporary, format=FORMAT, fingerprint=self._digest, **_packed(progress))
        self._due = start + max(_SECONDS_BETWEEN_SAVES, (time.monotonic() - start) / _SHARE_OF_TIME)


def _packed(progress: Progress) -> dict[str, Any]:
    """The plan is saved too, so that a run can go on with other workers, or in a later version."""
    blocks = {int(side[0]): side for tile in progress.tiles for side in (tile.xs, tile.ys)}
    place = {first: at for at, first in enumerate(blocks)}
    collector = progress.collector
    return {
        "columns": np.concatenate([np.empty(0, np.int64), *blocks.values()]),
        "block_sizes": [len(block) for block in blocks.values()],
        "tiles": [
            (place[tile.xs[0]], place[tile.ys[0]], tile.triangular, tile.sieved) for tile in progress.tiles
        ],
        "done": [(at, *guess) for at, guess in progress.done.items()],
        "tested": collector.tested,
        "histogram": collector.histogram,
        "candidates": joined(collector.batches),
    }


def _unpacked(saved: dict[str, Array], collector: Collector) -> Progress:
    blocks = np.split(saved["columns"], np.cumsum(saved["block_sizes"], dtype=np.int64)[:-1])
    tiles = [Tile(blocks[x], blocks[y], bool(half), bool(sieved)) for x, y, half, sieved in saved["tiles"]]
    collector.tested, collector.histogram = int(saved["tested"]), saved["histogram"]
    collector.add_candidates(saved["candidates"])
    return Progress(tiles, collector, {int(at): Guess(int(band), score) for at, band, score in saved["done"]})
