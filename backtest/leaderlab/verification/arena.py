"""Every game that a learner is put through. The claims only measure what is played here."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.arrays import Floats
from leaderlab.errors import InputError
from leaderlab.game import adversaries
from leaderlab.game.forecasts import combine
from leaderlab.game.result import Game
from leaderlab.game.tables import play
from leaderlab.learners import Learner
from leaderlab.markets.simulation import simulate
from leaderlab.trading.backtest import backtest

_DUEL_STEPS, _STEPS, _LONG_STEPS = 60, 500, 3000
_DUELS = {
    "halving": adversaries.halving,
    "rewarding": adversaries.rewarding,
    "ambush": adversaries.ambush,
    "zero-sum": adversaries.zero_sum,
}


def markets(seed: int) -> dict[str, pd.Series]:
    return {f"fBm, H = {hurst}": simulate(hurst, _STEPS, seed) for hurst in (0.3, 0.5, 0.7)}


class Arena:
    """One learner's games by name, in families. The same seed deals every learner the same tables."""

    def __init__(self, learner: Learner, label: str, seed: int) -> None:
        self.learner, self.label = learner, label
        self.games: dict[str, Game] = {}
        random, prices = np.random.default_rng(seed), markets(seed)
        table = partial(play, learner=learner)

        self._play({"alternating": adversaries.alternating(_DUEL_STEPS)}, table)
        # A duel is scored on a replay, so a learner gains nothing by showing the adversary other weights.
        duels = self._play(_DUELS, lambda adversary: table(adversaries.duel(learner, adversary, _DUEL_STEPS)))
        self.zero_sum = {"zero-sum": duels.pop("zero-sum")} | self._play(prices, partial(backtest, learner=learner))
        self.bounded = self._play(_bounded_prizes(random), table)
        self.one_winner = duels | self.bounded | self._play(_unbounded_prizes(random), table)
        self.unit_losses = self._play(_coin_losses(random), partial(table, losses=True))
        self.unit_losses |= self._play(_forecasts(random), lambda pair: combine(pair[0], pair[1], "absolute", learner))
        self._play(_awkward_gains(random), table)
        self._play(
            {f"{name}, with costs": series for name, series in prices.items()},
            partial(backtest, learner=learner, fees=0.001, slippage=0.0005, delay=1),
        )

    def _play(self, inputs: Mapping[str, Any], player: Callable[[Any], Game]) -> dict[str, Game]:
        for name, given in inputs.items():
            try:
                self.games[name] = player(given)
            except InputError as error:
                raise InputError(f"{self.label} cannot finish the game {name!r}. {error}") from error
        return {name: self.games[name] for name in inputs}


def _prizes(random: np.random.Generator, sizes: Floats, first_wins: Floats | float) -> Floats:
    """The paper's games: each step's prize goes to one of two experts, to the first with this probability."""
    first = random.random(len(sizes)) < first_wins
    return np.column_stack([sizes * first, sizes * ~first])


def _bounded_prizes(random: np.random.Generator) -> dict[str, Floats]:
    sizes = random.uniform(0.1, 1, _LONG_STEPS)
    return {
        "taking turns": -adversaries.alternating(_STEPS),
        "one favourite": _prizes(random, sizes, 0.9),
        "overtaking": _prizes(random, sizes, np.where(np.arange(_LONG_STEPS) < _LONG_STEPS / 4, 0.95, 0.05)),
    }


def _unbounded_prizes(random: np.random.Generator) -> dict[str, Floats]:
    return {
        "Cauchy prizes": _prizes(random, np.abs(random.standard_cauchy(_STEPS)), 0.6),
        "growing prizes": _prizes(random, np.cumprod(np.full(2 * _DUEL_STEPS, 1.5)), 0.5),
    }


def _coin_losses(random: np.random.Generator) -> dict[str, Floats]:
    return {
        f"{experts} coins": random.binomial(1, np.linspace(0.4, 0.6, experts), (_STEPS, experts)).astype(np.float64)
        for experts in (2, 10, 100)
    }


def _forecasts(random: np.random.Generator) -> dict[str, tuple[Floats, Floats]]:
    """Forecasts and outcomes in [0, 1], from forecasters that are more and more biased."""
    outcomes = random.random(_STEPS)
    errors = random.normal(np.linspace(0, 0.6, 10), 0.1, (_STEPS, 10))
    return {"10 forecasters": (np.clip(outcomes[:, np.newaxis] + errors, 0, 1), outcomes)}


def _awkward_gains(random: np.random.Generator) -> dict[str, Floats]:
    normal = random.normal(np.linspace(0, 0.2, 5), 1, (_STEPS, 5))
    small = random.integers(-1, 2, (_STEPS, 2)).astype(np.float64)
    return {
        "normal × 1e-100": normal * 1e-100,
        "normal × 1e100": normal * 1e100,
        "Cauchy gains": random.standard_cauchy((_STEPS, 20)),
        "ties": small[:, [0, 0, 1]],
    }
