"""`leaderlab.hurst`: the Hurst exponent of checked prices."""

from typing import Any

import pandas as pd

from leaderlab.markets.bars import as_bars
from leaderlab.stats.hurst import estimate_hurst, rolling_estimates


def hurst(prices: Any, *, jumps: str = "refuse", values: str | None = None) -> dict[str, Any]:
    """Estimate the Hurst exponent: above 0.5 moves tend to persist, and below it to reverse.

    prices: a Series, an array, a list, or a DataFrame of bars.
    jumps, values: as in `backtest`.

    The result has the estimate "hurst", its 95% interval from "low" to "high", the "step_volatility", and "notes".

    >>> import leaderlab as ll
    >>> round(ll.hurst(ll.simulate(0.7, seed=1))["hurst"], 1)
    0.7
    """
    _, table = as_bars(prices, None, jumps, values)
    return estimate_hurst(table.values[:, 0]) | {"notes": table.findings.notes}


def rolling_hurst(prices: Any, *, jumps: str = "refuse", values: str | None = None) -> pd.DataFrame:
    """Estimates on overlapping windows, each labelled with its last bar. Empty for fewer than 250 moves."""
    _, table = as_bars(prices, None, jumps, values)
    rows = rolling_estimates(table.values[:, 0])
    ends = table.index[[row["bar"] for row in rows]]
    return pd.DataFrame(rows, index=ends, columns=["bar", "window", "hurst", "low", "high"])
