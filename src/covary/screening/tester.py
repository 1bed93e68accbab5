"""Testing a tile on one kind of device."""

import threading
from dataclasses import dataclass, field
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
    _sieves: "dict[bool, DeviceSieve]" = field(default_factory=dict)

    def __call__(self, tile: Tile, bars: Bars) -> Findings:
        fine = self.fine is not self.strata and not self.binned.homogeneous[[tile.xs[0], tile.ys[0]]].any()
        strata = self.fine if fine else self.strata
        # Categorical variables are few, and may have too many levels for the device's tables.
        if not self.on_gpu or self.binned.categorical[[*tile.xs, *tile.ys]].any():
            return screen_tile(self.binned, strata, tile, bars)
        with _STARTING:
            if fine not in self._sieves:
                from covary.screening.gpu import DeviceSieve

                self._sieves[fine] = DeviceSieve(gpu_namespace(), self.binned, strata)
        return screen_tile(self.binned, strata, tile, bars, first_pass=self._sieves[fine])
