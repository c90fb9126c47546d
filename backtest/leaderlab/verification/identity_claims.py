"""The identity of the paper's two financial experts, held against their backtested gains."""

from collections.abc import Iterator

import numpy as np

from leaderlab.trading.backtest import backtest
from leaderlab.verification.arena import markets
from leaderlab.verification.claims import Claim, Curve, Statement

_TOPIC = "The experts' identity"

MOMENTUM = Statement(
    "momentum-identity",
    _TOPIC,
    "Momentum gains the square of the whole move, less the squares of its steps.",
    "momentum's total",
    "=",
    "(S − S₀)² − Σ(ΔS)²",
)
CONTRARIAN = Statement(
    "contrarian-identity",
    _TOPIC,
    "The contrarian gains exactly the opposite.",
    "contrarian's total",
    "=",
    "Σ(ΔS)² − (S − S₀)²",
)


def identity_claims(seed: int) -> Iterator[Claim]:
    for statement, expert, sign in ((MOMENTUM, "momentum", 1), (CONTRARIAN, "contrarian", -1)):
        curves = []
        for name, series in markets(seed).items():
            prices = series.to_numpy()
            move, steps = (prices[1:] - prices[0]) ** 2, np.cumsum(np.diff(prices) ** 2)
            totals = backtest(series).gains[expert].cumsum().to_numpy()
            curves.append(Curve(name, totals, sign * (move - steps), rounding=1e-12 * (move + steps)))
        yield statement.judge(None, curves)
