"""Testing a tile on one kind of device."""

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING

from covary.dependence.binned import Binned
from covary.dependence.strata import Strata
from covary.numerics.devices import gpu_namespace
from covary.screening.candidates import Bars, Findings
from covary.screening.plan import Tile
from covary.screening.tile import screen_tile

if TYPE_CHECKING:
    from covary.screening.gpu import DeviceSieve

_STARTING = threading.Lock()


@dataclass
class Tester:
    """All that a thread or a cluster's worker needs. It takes hold of a card only where it runs."""

    binned: Binned
    strata: Strata
    fine: Strata
    on_gpu: bool
    _sieve: "DeviceSieve | None" = None

    def __call__(self, tile: Tile, bars: Bars) -> Findings:
        if self.fine is not self.strata and not self.binned.homogeneous[[tile.xs[0], tile.ys[0]]].any():
            return screen_tile(self.binned, self.fine, tile, bars)
        # Categorical variables are few, and may have too many levels for the device's tables.
        if not self.on_gpu or self.binned.categorical[[*tile.xs, *tile.ys]].any():
            return screen_tile(self.binned, self.strata, tile, bars)
        with _STARTING:
            if self._sieve is None:
                from covary.screening.gpu import DeviceSieve

                self._sieve = DeviceSieve(gpu_namespace(), self.binned, self.strata)
        return screen_tile(self.binned, self.strata, tile, bars, first_pass=self._sieve)
