"""Channel breakout on closing prices."""

from typing import ClassVar

import numpy as np
import pandas as pd

from leaderlab.arrays import Floats
from leaderlab.compiled import kernel
from leaderlab.experts.base import Expert, bars
from leaderlab.experts.windows import highest_before


@kernel
def _last_break(prices: Floats, highs: Floats, lows: Floats) -> Floats:
    positions, side = np.empty(len(prices)), 0.0
    for t in range(len(prices)):
        side = 1.0 if prices[t] > highs[t] else -1.0 if prices[t] < lows[t] else side
        positions[t] = np.nan if np.isnan(highs[t]) else side
    return positions


class Breakout(Expert):
    """Long 1 from a close above the lookback's highest, short 1 from a close below its lowest."""

    name = "breakout"
    parameters: ClassVar = {"lookback": bars(20, "bars in the channel")}

    def positions(self, prices: Floats, times: pd.Index) -> Floats:
        window = self.setting("lookback")
        return _last_break(prices, highest_before(prices, window), -highest_before(-prices, window))
