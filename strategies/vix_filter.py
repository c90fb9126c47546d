"""Hold the asset while the VIX is below its own average of the last 50 bars, and else stay in cash.

Each series given with `--with NAME=FILE`, or in Python with `extra={"vix": vix}`, is a column of `bars`.
The VIX closes after the stocks do, so a bar sees the day before's value. With `--fill next-open` it sees its own day's.

leaderlab run spy.csv --with vix=vix.csv --expert strategies/vix_filter.py --expert hold --stake 10000 --fees 0.0005
"""

import pandas as pd


def vix_filter(prices: pd.Series, bars: pd.DataFrame) -> pd.Series:
    average = bars["vix"].rolling(50).mean()
    # The bars before the VIX begins are NaN, and so count as warm-up.
    return (bars["vix"] < average).astype(float).where(average.notna())
