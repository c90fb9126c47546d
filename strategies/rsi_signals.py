"""Buy when oversold and sell when overbought, as entry and exit signals from a vectorbt indicator.

leaderlab run data/wti.csv --expert strategies/rsi_signals.py --expert hold --stake 10000 --fees 0.0005
"""

import pandas as pd
import vectorbt as vbt


def rsi_dip(prices: pd.Series) -> tuple[pd.Series, pd.Series]:
    rsi = vbt.RSI.run(prices, window=14).rsi
    entries, exits = rsi < 30, rsi > 70
    return entries, exits
