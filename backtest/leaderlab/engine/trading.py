"""The trading game: prices → experts' orders → gains net of costs → learner → position.

A change of d shares at price S costs |d·S|·slippage + fees·|d·S|·(1 + sign(d)·slippage), as in vectorbt. Entry is
charged. The last bar has no trade: the open position is marked to market. An order fills at a close or at the open
that follows it, and gains are marked at closes either way.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.engine.books import NO_EXITS
from leaderlab.engine.loop import OWN_GAIN, POSITION, STEP_COST, STEP_GAIN, Game
from leaderlab.engine.run import Player
from leaderlab.experts import Expert
from leaderlab.experts.built_in import momentum_shares
from leaderlab.kernels import anywhere, inlined, mix, step_kernel, where
from leaderlab.kernels.lanes import Row, Table, Value
from leaderlab.learners.base import BUYING, POSITIONS, SELLING, trading_cost
from leaderlab.markets.bars import Bars
from leaderlab.markets.inputs import bar_text

FILLS = ("close", "next-open")


@dataclass(frozen=True)
class Costs:
    """Shares of the value traded: numbers or, in an account, arrays by asset."""

    fees: Any = 0.0
    slippage: Any = 0.0

    @classmethod
    def checked(cls, fees: object, slippage: object) -> Self:
        return cls(cls.checked_rate("fees", fees), cls.checked_rate("slippage", slippage))

    @staticmethod
    def checked_rate(name: str, rate: object) -> float:
        return checks.number(f"{name} (0.001 is 10 basis points)", rate, at_least=0, below=1)

    @property
    def rates(self) -> Floats:
        """The cost per unit of value bought, and per unit sold."""
        return np.array([self.slippage + self.fees * (1 + side * self.slippage) for side in (1, -1)], np.float64)

    def of_trades(self, prices: Floats, changes: Floats) -> Floats:
        buying, selling = self.rates
        costs: Floats = trading_cost(changes * np.abs(prices), buying, selling)
        return costs

    def of_holding(
        self, prices: Floats, held: Floats, fills: Floats, before: float = 0.0, exits: Any = NO_EXITS
    ) -> tuple[Floats, Floats]:
        """The net gain and the cost, on each step, of a position that is given for each price and traded at `fills`."""
        held = held[: len(prices) - 1]
        changes, gains, costs = np.diff(held, prepend=before), held * np.diff(prices), 0.0
        if len(exits := exits[~np.isnan(exits["price"])]):
            steps, shares, at = exits["bar"] - 1, exits["shares"], exits["price"]
            changes[1:] -= np.bincount(steps, shares, len(held))[:-1]
            gains += np.bincount(steps, shares * (prices[steps + 1] - at), len(held))
            costs = np.bincount(steps, self.of_trades(at, shares), len(held))  # type: ignore[assignment]
        paid = costs + self.of_trades(fills, changes)
        return gains - changes * (fills - prices[:-1]) - paid, paid


@dataclass(frozen=True)
class Strategy:
    pool: dict[str, Expert]
    player: Player
    costs: Costs
    stake: float | None = None
    delay: int = 0
    fill: str = "close"

    @property
    def at_open(self) -> bool:
        return self.fill == "next-open"


def require_opens(bars: Bars, first: int = 0) -> None:
    """For fills at the opens that follow bar `first`."""
    if bars.open is None:
        raise InputError(
            "Fills at the next open need open prices, and there are none. Give whole bars, or fill at the close."
        )
    opens = bars.open[first + 1 :]
    if (bad := np.flatnonzero(~np.isfinite(opens) | ((opens <= 0) & (bars.close.min() > 0)))).size:
        raise InputError(
            f"Fills at the next open need an open on every bar, and the last without one is "
            f"{bar_text(bars.times, first + 1 + int(bad[-1]))}. Fill them in, start after it, or fill at the close."
        )


@inlined
def looked_up(prices: Row, shares: Table, expert: int, bar: int) -> Value:
    return shares[expert, np.uint64(bar)]


@inlined
def from_momentum(prices: Row, factors: Floats, expert: int, bar: int) -> Value:
    """The paper's experts take less time to work out than to store and fetch."""
    return momentum_shares(prices, bar, 0, factors[expert])


@cache
def trading_game(is_free: bool, shares_at: Any, at_open: bool = False, with_exits: bool = False) -> Game:
    """Its data: the prices from the first fill on, the experts' shares (experts × bars), the warm-up, `Costs.rates`.

    Told that trading `is_free`, the compiler drops all the arithmetic of costs. To fill `at_open`, the opens of the
    same bars as the prices come next in the data. `with_exits`, the last are `Exited.prices` and a row for one value.
    """

    @inlined
    def left_of(data: Any, expert: int, t: int, shares: Value) -> Value:
        """What remains of the last step's `shares`."""
        if with_exits:
            price = data[-2][expert, np.uint64(data[2] + max(t - 1, 0))]
            return where(price == price, 0.0, shares)
        return shares

    @inlined
    def cost(change: Value, frictions: Row) -> Value:
        return 0.0 if is_free else trading_cost(change, frictions[BUYING], frictions[SELLING])

    @step_kernel
    def prepare(data: Any, t: int, frictions: Row) -> None:
        prices, shares, warm_up, rates = data[:4]
        experts, size = len(frictions) // 2 - 1, abs(prices[t])
        frictions[BUYING] = 0.0 if is_free else rates[0] * size
        frictions[SELLING] = 0.0 if is_free else rates[1] * size
        for i in range(experts):
            wanted = shares_at(prices, shares, i, warm_up + t)
            frictions[POSITIONS + experts + i] = cost(wanted - left_of(data, i, t, frictions[POSITIONS + i]), frictions)
            frictions[POSITIONS + i] = wanted

    @step_kernel
    def settle(
        data: Any, t: int, frictions: Row, weights: Row, held: Row, gains: Row, feedback: Row, tally: Row
    ) -> Value:
        prices, experts = data[0], len(gains)
        move = prices[t + 1] - prices[t]
        for i in range(experts):
            gains[i] = feedback[i] = frictions[POSITIONS + i] * move - frictions[POSITIONS + experts + i]
        position = mix(held if len(held) else weights, frictions[POSITIONS : POSITIONS + experts])
        tally[STEP_COST] = cost(position - tally[POSITION], frictions)
        tally[POSITION], tally[STEP_GAIN] = position, position * move - tally[STEP_COST]
        tally[OWN_GAIN] = mix(weights, gains)
        return tally[OWN_GAIN]

    @step_kernel
    def settle_at_open(
        data: Any, t: int, frictions: Row, weights: Row, held: Row, gains: Row, feedback: Row, tally: Row
    ) -> Value:
        """The learner has decided without the open. A trade pays its costs there, and misses the gap before it."""
        prices, shares, warm_up, rates, opens = data[:5]
        experts, before, gap = len(gains), tally[POSITION], opens[t + 1] - prices[t]
        frictions[BUYING], frictions[SELLING] = rates[0] * abs(opens[t + 1]), rates[1] * abs(opens[t + 1])
        for i in range(experts):
            change = frictions[POSITIONS + i] - (
                left_of(data, i, t, shares_at(prices, shares, i, warm_up + t - 1)) if t else 0.0
            )
            frictions[POSITIONS + experts + i] = cost(change, frictions) + change * gap
        own = settle(data, t, frictions, weights, held, gains, feedback, tally)
        tally[STEP_GAIN] -= (tally[POSITION] - before) * gap
        return own

    settle_fill = settle_at_open if at_open else settle

    @step_kernel
    def settle_with_exits(
        data: Any, t: int, frictions: Row, weights: Row, held: Row, gains: Row, feedback: Row, tally: Row
    ) -> Value:
        """An expert that leaves inside the bar misses the rest of its move, and the learner trades its part there."""
        prices, warm_up, rates, exits, left = data[0], data[2], data[3], data[-2], data[-1]
        tally[POSITION], left[0] = left[0] if t else 0.0, 0.0
        settle_fill(data, t, frictions, weights, held, gains, feedback, tally)
        followed = held if len(held) else weights
        for i in range(len(gains)):
            shares, price = frictions[POSITIONS + i], exits[i, np.uint64(warm_up + t)]
            left[0] += where(price == price, 0.0, followed[i] * shares)
            if not anywhere(price == price):
                continue
            paid = where(price == price, trading_cost(-shares * abs(price), rates[0], rates[1]), 0.0)
            missed = where(price == price, shares * (prices[t + 1] - price) + paid, 0.0)
            gains[i] = feedback[i] = gains[i] - missed
            tally[STEP_GAIN] -= followed[i] * missed
            tally[STEP_COST] += followed[i] * paid
        tally[OWN_GAIN] = mix(weights, gains)
        return tally[OWN_GAIN]

    return Game(prepare, settle_with_exits if with_exits else settle_fill, trades=True)
