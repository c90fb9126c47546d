"""Every game that a learner is put through. The claims only measure what is played here."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from leaderlab.analysis.verification import adversaries
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.engine.forecasts import Absolute, Scoring, play_forecasts
from leaderlab.engine.run import Player, Run
from leaderlab.engine.tables import play_table
from leaderlab.engine.trades import place_orders, trade
from leaderlab.engine.trading import Costs, Strategy
from leaderlab.experts import as_pool
from leaderlab.learners import Learner
from leaderlab.markets.bars import Bars
from leaderlab.markets.fbm.simulation import simulate

_DUEL_STEPS, _STEPS, _LONG_STEPS = 60, 500, 3000
_DUELS = {
    "halving": adversaries.halving,
    "rewarding": adversaries.rewarding,
    "ambush": adversaries.ambush,
    "zero-sum": adversaries.zero_sum,
}


def markets(seed: int) -> dict[str, Bars]:
    paths = {hurst: simulate(hurst, _STEPS, seed) for hurst in (0.3, 0.5, 0.7)}
    return {f"fBm, H = {hurst}": Bars(path.index, path.to_numpy()) for hurst, path in paths.items()}


def backtest(bars: Bars, learner: Learner, costly: bool = False) -> Run:
    """The paper's pair, with costs and late fills or without."""
    strategy = Strategy(as_pool(), Player(learner), Costs(0.001, 0.0005) if costly else Costs(), delay=int(costly))
    return trade(place_orders(bars, strategy), strategy).run


class Arena:
    """One learner's games by name, in families. The same seed deals every learner the same tables."""

    def __init__(self, learner: Learner, label: str, seed: int) -> None:
        self.learner, self.label = learner, label
        self.games: dict[str, Run] = {}
        random, prices, table = np.random.default_rng(seed), markets(seed), self._table

        self._play({"alternating": adversaries.alternating(_DUEL_STEPS)}, table)
        # A duel is scored on a replay, so a learner gains nothing by showing the adversary other weights.
        duels = self._play(_DUELS, lambda adversary: table(adversaries.duel(learner, adversary, _DUEL_STEPS)))
        self.zero_sum = {"zero-sum": duels.pop("zero-sum")} | self._play(prices, partial(backtest, learner=learner))
        self.bounded = self._play(_bounded_prizes(random), table)
        self.one_winner = duels | self.bounded | self._play(_unbounded_prizes(random), table)
        self.unit_losses = self._play(_coin_losses(random), lambda losses: table(-losses))
        self.unit_losses |= self._play(_forecasts(random), self._combine)
        self._play(_awkward_gains(random), table)
        costly = {f"{name}, with costs": bars for name, bars in prices.items()}
        self._play(costly, partial(backtest, learner=learner, costly=True))

    def tiny_then_large(self) -> Run:
        """A game too long to deal to every learner: very many tiny steps, and then large ones that alternate."""
        first = np.append(np.resize([1e-9, -1e-9], 100_000), [0.5, *np.resize([-1.0, 1.0], 199)])
        return self._table(np.outer(first, [1, -1]))

    def _table(self, gains: Floats) -> Run:
        return play_table(Player(self.learner), gains)

    def _combine(self, forecasts_and_outcomes: tuple[Floats, Floats]) -> Run:
        gains = Absolute().gains(*forecasts_and_outcomes)
        return play_forecasts(Player(self.learner), Scoring(Absolute(), gradient=False), gains, *forecasts_and_outcomes)

    def _play(self, inputs: Mapping[str, Any], player: Callable[[Any], Run]) -> dict[str, Run]:
        for name, given in inputs.items():
            try:
                self.games[name] = player(given)
                if self.games[name].first_overflow() is not None:
                    raise InputError("The sums overflow.")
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
        "slowly growing prizes": _prizes(random, np.cumprod(np.full(_LONG_STEPS, 1.004)), 0.9),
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
