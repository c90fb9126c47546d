"""Enter on a break of the 55-bar high or low, and leave at a trailing stop of three average true ranges.

A second parameter named `bars` gets a DataFrame with the file's open, high, low, close and volume.

leaderlab run spy.csv --expert strategies/donchian_atr.py --expert hold --stake 10000 --fees 0.0005
"""

import numpy as np
import pandas as pd


def donchian_atr(prices: pd.Series, bars: pd.DataFrame, channel: int = 55, stop_ranges: float = 3.0) -> pd.Series:
    top, bottom = bars["high"].rolling(channel).max().shift(), bars["low"].rolling(channel).min().shift()
    true_range = np.fmax(bars["high"], prices.shift()) - np.fmin(bars["low"], prices.shift())
    distance = stop_ranges * true_range.rolling(20).mean()
    breaks = (prices > top) * 1.0 - (prices < bottom)

    positions, side, stop = [], 0.0, np.nan
    for close, broke, room in zip(prices.tolist(), breaks.tolist(), distance.tolist(), strict=True):
        if side * (close - stop) < 0:
            side = 0.0
        if broke and broke != side:
            side, stop = broke, close - broke * room
        elif side:
            stop = side * max(side * stop, side * close - room)  # a stop only ever tightens
        positions.append(side)
    return pd.Series(positions, index=prices.index).where(top.notna())
