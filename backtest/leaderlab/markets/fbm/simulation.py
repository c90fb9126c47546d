"""Simulated prices, driven by fractional Brownian motion."""

import numpy as np
import pandas as pd

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_QUADRATIC_STEPS, MAX_STEPS, MAX_STUDY_ROWS, MAX_STUDY_STEPS
from leaderlab.markets import provenance
from leaderlab.markets.fbm.market import START_PRICE, Market, Regime
from leaderlab.markets.fbm.single_paths import METHODS, fbm_path, own_path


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
    """Prices driven by fractional Brownian motion: the `fbm` package's path for this seed.

    hurst: between 0 and 1. A regime such as "0.7/0.3" changes along the path.
    steps: there is one price more.
    seed: by default one is drawn, and recorded.
    path: the number of a path of the study with the same seed, market and generator.
    generator: the one that the study used. "leaderlab", or a regime, gives its path 0 unless `path` says another.
    market: with B the motion, "geometric" is 100·exp(σ·B), "arithmetic" is 100·(1 + σ·B), and "driftless" is the
        geometric price over its expected growth.
    volatility: σ, over the whole path.
    method: fbm's "daviesharte", "hosking" or "cholesky".

    >>> import leaderlab as ll
    >>> prices = ll.simulate(0.7, steps=250, seed=1)
    >>> len(prices), prices.iloc[0].item()
    (251, 100.0)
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
    level = market.volatility * motion - market.drag()
    return START_PRICE * (1 + level if market.kind == "arithmetic" else np.exp(level)), generator


def _numbered_path(market: Market, path: int) -> tuple[Floats, str]:
    from leaderlab.markets.fbm.prices import generator_used, price_tables

    table, lanes = next(price_tables(market, range(path, path + 1)))
    return table[:, lanes.start].copy(), generator_used(market)
