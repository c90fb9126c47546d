"""The simulated market that is most like given prices."""

from typing import Any

from leaderlab import checks
from leaderlab.errors import InputError
from leaderlab.inputs import as_prices
from leaderlab.limits import MAX_STUDY_STEPS
from leaderlab.markets.hurst_estimate import hurst
from leaderlab.markets.market import MAX_VOLATILITY, START_PRICE


def settings_like(prices: Any, given: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The `given` settings with H, length, market and volatility from `prices`, and the estimate behind them."""
    if clashes := [key for key in ("hurst", "market", "volatility") if key in given]:
        raise InputError(f"like takes hurst, market and volatility from the prices. Leave out {' and '.join(clashes)}.")
    estimate = hurst(prices)
    steps = checks.whole("steps", given.get("steps", estimate["steps"]), 1, MAX_STUDY_STEPS)
    exponent, geometric = round(estimate["hurst"], 3), estimate["basis"] != "differences"
    volatility = estimate["step_volatility"] * steps**exponent / (1.0 if geometric else START_PRICE)
    if volatility >= MAX_VOLATILITY:
        raise InputError(
            f"These prices come to a volatility of {volatility:.3g} over the path, and the limit is {MAX_VOLATILITY}. "
            f"Use fewer steps{'' if geometric else ', or rescale the prices'}."
        )
    found = {
        "hurst": exponent,
        "steps": steps,
        "market": "geometric" if geometric else "arithmetic",
        "volatility": float(f"{volatility:.4g}"),
    }
    return given | found, {"source": as_prices(prices).origin[0]["source"], **estimate}
