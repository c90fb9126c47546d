"""The two baselines."""

import numpy as np
import pandas as pd

from leaderlab.arrays import Floats
from leaderlab.experts.base import Expert


class Hold(Expert):
    """Always long 1."""

    name = "hold"

    def positions(self, prices: Floats, times: pd.Index) -> Floats:
        return np.ones(len(prices))


class Cash(Expert):
    """Never holds anything."""

    name = "cash"

    def positions(self, prices: Floats, times: pd.Index) -> Floats:
        return np.zeros(len(prices))
