"""`leaderlab.hurst`: the Hurst exponent of checked prices."""

from typing import Any

import pandas as pd

from leaderlab.markets.building import as_prices
from leaderlab.stats.hurst import estimate_hurst, rolling_estimates


def hurst(prices: Any, *, jumps: str = "refuse", values: str | None = None, **reading: Any) -> dict[str, Any]:
    """Estimate the Hurst exponent: above 0.5 moves tend to persist, and below it to reverse.

    prices: a Series, an array, a list, or a table or a file of bars.
    jumps, values, reading: as in `backtest`.

    The result has the estimate "hurst", its 95% interval from "low" to "high", the "step_volatility", and "notes".

    >>> import leaderlab as ll
    >>> round(ll.hurst(ll.simulate(0.7, seed=1))["hurst"], 1)
    0.7
    """
    table = as_prices(prices, jumps, values, **reading)
    return estimate_hurst(table.values[:, 0]) | {"notes": table.source.facts["notes"]}


def rolling_hurst(prices: Any, *, jumps: str = "refuse", values: str | None = None) -> pd.DataFrame:
    """Estimates on overlapping windows, each labelled with its last bar. Empty for fewer than 250 moves."""
    table = as_prices(prices, jumps, values)
    rows = rolling_estimates(table.values[:, 0])
    ends = table.index[[row["bar"] for row in rows]]
    return pd.DataFrame(rows, index=ends, columns=["bar", "window", "hurst", "low", "high"])
