"""A pairs trade in the first two assets: short the one that has run ahead of the other, until they meet again.

A portfolio strategy takes a DataFrame of all the closes, and returns each asset's share of the equity from each close.
It must use only the rows up to each bar, and leaderlab checks that it does. Rows of NaN at the start are warm-up.

leaderlab allocate two.csv --strategy strategies/pairs.py --strategy cash --borrow 0.005
"""

import numpy as np
import pandas as pd


def pairs(closes: pd.DataFrame, lookback: int = 60, entry: float = 2.0) -> pd.DataFrame:
    first, second = closes.columns[:2]
    spread = np.log(closes[first] / closes[second])
    score = (spread - spread.rolling(lookback).mean()) / spread.rolling(lookback).std()
    has_crossed = score * score.shift() <= 0
    # NaN keeps the side from the bar before.
    side = pd.Series(np.select([score.abs() > entry, has_crossed], [-np.sign(score), 0.0], np.nan), closes.index)
    side = side.ffill().fillna(0.0).where(score.notna())
    return pd.DataFrame({first: side / 2, second: -side / 2})
