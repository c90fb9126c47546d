"""Simulated prices: S = start·exp(σ·B_H(t/T)), or start·(1 + σ·B_H) in the arithmetic market."""

import numpy as np
import pandas as pd

from leaderlab import checks
from leaderlab.arrays import Floats
from leaderlab.errors import InputError
from leaderlab.limits import MAX_QUADRATIC_STEPS, MAX_STEPS, MAX_STUDY_ROWS, MAX_STUDY_STEPS
from leaderlab.markets import provenance
from leaderlab.markets.davies_harte import own_path
from leaderlab.markets.fbm_package import METHODS, fbm_path
from leaderlab.markets.market import START_PRICE, Market
from leaderlab.markets.regime import Regime


def simulate(
    hurst: float | str = 0.7,
    steps: int = 2520,
    seed: int | None = None,
    *,
    path: int | None = None,
    generator: str | None = None,
    market: str = "geometric",
    volatility: float = 0.3,
    method: str = "daviesharte",
) -> pd.Series:
    """`steps` + 1 prices driven by fractional Brownian motion: the `fbm` package's path for this seed.

    With `path`, it is that path of the study with the same seed, market and `generator`. A regime such
    as "0.7/0.3", or generator="leaderlab", gives a study's path too: number 0, unless `path` says another.
    """
    method = checks.one_of("method", method, METHODS)
    if path is None and generator in (None, "fbm") and len(Regime.checked(hurst).hursts) == 1:
        chosen = Market.checked(hurst, checks.whole("steps", steps, 1, MAX_STEPS), seed, market, volatility, "fbm")
        values, used = _single_path(chosen, method)
        facts, options = {}, {"method": method}
    else:
        if method != "daviesharte":
            raise InputError(f"Regimes and a study's paths are drawn by daviesharte, not {method}. Leave out method.")
        steps = checks.whole("steps of a regime or a study's path", steps, 1, MAX_STUDY_STEPS)
        chosen = Market.checked(hurst, steps, seed, market, volatility, "leaderlab" if generator is None else generator)
        facts = {"path": checks.whole("path", 0 if path is None else path, 0, MAX_STUDY_ROWS - 1)}
        values, used = _numbered_path(chosen, facts["path"])
        options = {"path": str(facts["path"]), "generator": chosen.generator}
    prices = pd.Series(values, index=pd.RangeIndex(len(values), name="bar"), name="price")
    arguments = [f"--{key}={value}" for key, value in (chosen.settings() | options).items()]
    return provenance.stamp(prices, {"source": "simulated", **chosen.settings(), **facts, "generator": used}, arguments)


def _single_path(market: Market, method: str) -> tuple[Floats, str]:
    if method != "daviesharte" and market.steps > MAX_QUADRATIC_STEPS:
        raise InputError(f"{method} is limited to {MAX_QUADRATIC_STEPS:,} steps. Use daviesharte.")
    draw = market.regime.hursts[0], market.steps, market.seed
    motion, generator = fbm_path(*draw, method), f"fbm {method}"
    if motion is None:
        motion, generator = own_path(*draw), "leaderlab daviesharte"
    growth = np.exp(market.volatility * motion) if market.kind == "geometric" else 1 + market.volatility * motion
    return START_PRICE * growth, generator


def _numbered_path(market: Market, path: int) -> tuple[Floats, str]:
    from leaderlab.markets.batches.prices import generator_used, price_tables

    table, lanes = next(price_tables(market, range(path, path + 1)))
    return table[:, lanes.start].copy(), generator_used(market)
