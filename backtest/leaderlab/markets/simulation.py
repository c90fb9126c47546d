"""Simulated prices: S = start·exp(σ·B_H(t/T)), or start·(1 + σ·B_H) in the arithmetic market."""

import numpy as np
import pandas as pd

from leaderlab import checks
from leaderlab.errors import InputError
from leaderlab.limits import MAX_QUADRATIC_STEPS, MAX_STEPS
from leaderlab.markets import provenance
from leaderlab.markets.davies_harte import own_path
from leaderlab.markets.fbm_package import METHODS, fbm_path

START_PRICE = 100.0


def simulate(
    hurst: float = 0.7,
    steps: int = 2520,
    seed: int | None = None,
    *,
    market: str = "geometric",
    volatility: float = 0.3,
    method: str = "daviesharte",
) -> pd.Series:
    """`steps` + 1 prices driven by fractional Brownian motion."""
    hurst = checks.number("hurst", hurst, above=0, below=1)
    steps = checks.whole("steps", steps, 1, MAX_STEPS)
    seed = checks.seed_or_fresh(seed)
    market = checks.one_of("market", market, ("geometric", "arithmetic"))
    volatility = checks.number("volatility", volatility, above=0, below=20)
    method = checks.one_of("method", method, METHODS)
    if method != "daviesharte" and steps > MAX_QUADRATIC_STEPS:
        raise InputError(f"{method} is limited to {MAX_QUADRATIC_STEPS:,} steps. Use daviesharte.")
    motion, generator = fbm_path(hurst, steps, seed, method), f"fbm {method}"
    if motion is None:
        motion, generator = own_path(hurst, steps, seed), "leaderlab daviesharte"
    growth = np.exp(volatility * motion) if market == "geometric" else 1 + volatility * motion
    prices = pd.Series(START_PRICE * growth, index=pd.RangeIndex(steps + 1, name="bar"), name="price")
    settings = {"hurst": hurst, "steps": steps, "seed": seed, "market": market, "volatility": volatility}
    arguments = [f"--{key}={value}" for key, value in {**settings, "method": method}.items()]
    return provenance.stamp(prices, {"source": "simulated", **settings, "generator": generator}, arguments)
