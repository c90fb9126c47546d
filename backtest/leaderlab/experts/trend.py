"""Time-series momentum of a fixed size."""

from typing import ClassVar

import numpy as np
import pandas as pd

from leaderlab.arrays import Floats
from leaderlab.experts.base import Expert, bars
from leaderlab.experts.windows import change


class Trend(Expert):
    """Long 1 if the price has risen over the lookback, short 1 if it has fallen."""

    name = "trend"
    parameters: ClassVar = {"lookback": bars(20, "bars to look back")}

    def positions(self, prices: Floats, times: pd.Index) -> Floats:
        return np.sign(change(prices, self.setting("lookback")))
