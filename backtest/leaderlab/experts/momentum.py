"""The paper's pair. Momentum holds 2C(S_t − S_0) shares, and so gains C((S_T − S_0)² − Σ(ΔS)²) in all."""

from functools import partial
from typing import ClassVar

import pandas as pd

from leaderlab import checks
from leaderlab.arrays import Floats
from leaderlab.experts.base import Expert, bars
from leaderlab.experts.windows import change
from leaderlab.specs import Parameter


class Momentum(Expert):
    """Holds 2 × scale shares for each unit that the price has risen."""

    name = "momentum"
    parameters: ClassVar = {
        "lookback": bars(None, "bars to look back; unset, to the first price"),
        "scale": Parameter(1.0, "the size of the position", partial(checks.number, above=0)),
    }

    def positions(self, prices: Floats, times: pd.Index) -> Floats:
        lookback = self.setting("lookback")
        risen = prices - prices[0] if lookback is None else change(prices, lookback)
        return 2 * float(self.setting("scale")) * risen


class Contrarian(Momentum):
    """Holds the opposite of momentum."""

    name = "contrarian"

    def positions(self, prices: Floats, times: pd.Index) -> Floats:
        return -super().positions(prices, times)
