"""A family of rules from one function. A file's EXPERTS names the experts that it offers.

leaderlab run data/wti.csv --expert strategies/ema_family.py --stake 10000 --fees 0.0005
"""

from functools import partial

import numpy as np
import pandas as pd


def above_average(prices: pd.Series, span: int) -> pd.Series:
    average = prices.ewm(span=span, min_periods=span).mean()
    return np.sign(prices - average)


EXPERTS = {f"ema {span}": partial(above_average, span=span) for span in (10, 30, 100, 300)}
