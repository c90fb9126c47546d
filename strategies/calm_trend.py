"""Follow the trend, with less size when the market is wilder than usual.

leaderlab run data/wti.csv --expert strategies/calm_trend.py --expert cash --stake 10000 --fees 0.0005
"""

import numpy as np
import pandas as pd


def calm_trend(prices: pd.Series) -> pd.Series:
    moves = prices.diff().abs()
    calm = moves.rolling(250).mean() / moves.ewm(span=20).mean()
    # Rolling windows leave NaN at the start, which leaderlab takes as warm-up.
    return np.sign(prices.diff(60)) * calm.clip(upper=1)
