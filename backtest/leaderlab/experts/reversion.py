"""Mean reversion within Bollinger bands."""

from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd

from leaderlab import checks
from leaderlab.arrays import Floats
from leaderlab.compiled import kernel
from leaderlab.experts.base import Expert, bars
from leaderlab.experts.windows import ROUNDING, mean_and_deviation
from leaderlab.specs import Parameter


@kernel
def _fade(prices: Floats, means: Floats, widths: Floats, rounding: float) -> Floats:
    positions, side = np.empty(len(prices)), 0.0
    for t in range(len(prices)):
        gap, noise = prices[t] - means[t], rounding * abs(means[t])
        if abs(gap) > widths[t] + noise:
            side = -1.0 if gap > 0 else 1.0
        elif side * gap >= -noise:
            side = 0.0
        positions[t] = np.nan if np.isnan(gap) else side
    return positions


class Reversion(Expert):
    """Short 1 from a close above the band, long 1 from one below it, until the price is back at its mean."""

    name = "reversion"
    parameters: ClassVar = {
        "lookback": bars(20, "bars in the mean", least=2),
        "band": Parameter(1.0, "the band, in standard deviations", partial(checks.number, at_least=0)),
    }

    def positions(self, prices: Floats, times: pd.Index) -> Floats:
        means, deviations = mean_and_deviation(prices, self.setting("lookback"))
        return _fade(prices, means, self.setting("band") * deviations, ROUNDING)
