"""Moving-average crossover."""

from typing import ClassVar

import numpy as np
import pandas as pd

from leaderlab.arrays import Floats
from leaderlab.experts.base import Expert, bars
from leaderlab.experts.windows import ROUNDING, mean_and_deviation


class Crossover(Expert):
    """Long 1 while the fast moving average is above the slow one, short 1 while it is below."""

    name = "crossover"
    parameters: ClassVar = {
        "fast": bars(10, "bars in the fast average"),
        "slow": bars(50, "bars in the slow one"),
    }

    def conflict(self) -> str | None:
        return None if self.setting("fast") < self.setting("slow") else "fast must be less than slow"

    def positions(self, prices: Floats, times: pd.Index) -> Floats:
        fast, slow = (mean_and_deviation(prices, self.setting(key))[0] for key in ("fast", "slow"))
        return np.where(np.abs(fast - slow) <= ROUNDING * np.abs(slow), 0.0, np.sign(fast - slow))
