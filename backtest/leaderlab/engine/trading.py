"""The trading game: prices → experts' orders → gains net of costs → learner → position.

A change of d shares at price S costs |d·S|·slippage + fees·|d·S|·(1 + sign(d)·slippage), as in vectorbt. Entry is
charged. The last bar has no trade: the open position is marked to market. An order fills at a close or at the open
that follows it, and gains are marked at closes either way.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.engine.books import AT_CLOSE, AT_OPEN, FILL, IN_BAR, NO_EXITS, SIGNAL
from leaderlab.engine.exits import Exited, ExitPlayer, exits_of_blend, has_exits
from leaderlab.engine.loop import OWN_GAIN, POSITION, STEP_COST, STEP_GAIN, Game
from leaderlab.engine.run import Player, Run, mix_each_row, play_game
from leaderlab.experts import Expert
from leaderlab.experts.built_in import momentum_shares
from leaderlab.kernels import anywhere, inlined, mix, step_kernel, where
from leaderlab.kernels.compiled import kernel
from leaderlab.kernels.lanes import Row, Table, Value, in_lanes
from leaderlab.learners.base import BUYING, POSITIONS, SELLING, trading_cost
from leaderlab.markets.bars import Bars
from leaderlab.markets.inputs import bar_text, time_text

FILLS = ("close", "next-open")
_DUST = 1e-13  # of the largest position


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


@dataclass(frozen=True)
class Orders:
    """The shares that each expert asks for at each bar."""

    bars: Bars
    by_expert: Floats
    """Experts × bars."""
    warm_up: int
    """The bars before all experts are ready."""
    first_fill: int
    last_ready: str
    asked: Floats | None = None
    """In a pool with exits: the shares without them, and then the entry signals."""
    exited: Exited | None = None

    @property
    def shares(self) -> Floats:
        """Bars × experts, after the warm-up."""
        return self.by_expert[:, self.warm_up :].T

    def until(self, bar: int, strategy: Strategy) -> Self:
        asked = None if self.asked is None else self.asked[..., : bar + 1].copy()
        cut = replace(self, bars=self.bars.until(bar), by_expert=self.by_expert[:, : bar + 1].copy(), asked=asked)
        return cut.under(strategy)

    def under(self, strategy: Strategy) -> Self:
        """With that strategy's delay and exits."""
        orders = replace(self, first_fill=self.warm_up + strategy.delay)
        if self.asked is None:
            return orders
        player = ExitPlayer(strategy.pool, len(self.bars), 1, strategy.at_open, strategy.delay)
        shares, closes = self.asked[0, ..., np.newaxis].copy(), np.array(self.bars.close[:, np.newaxis], order="C")
        player.tables(len(closes))[1][..., 0] = self.asked[1]
        exited = player.play([self.bars], closes, self.warm_up, shares)
        return replace(orders, by_expert=shares[..., 0], exited=Exited(*(table[..., 0] for table in exited)))


def place_orders(bars: Bars, strategy: Strategy) -> Orders:
    shares, ready = np.empty((len(strategy.pool), len(bars))), {}
    entries = np.empty(shares.shape if has_exits(strategy.pool) else (len(shares), 0), np.bool_)
    for row, entered, (name, expert) in zip(shares, entries, strategy.pool.items(), strict=True):
        row[:], entered[:] = expert.signals(bars) if expert.exits else (expert.positions(bars), False)
        ready[name] = warm_up_of(name, row, bars)
    slowest = max(ready, key=ready.__getitem__)
    start = ready[slowest]
    if start + strategy.delay >= len(bars) - 1:
        late = f" and the delay {strategy.delay:,}" if strategy.delay else ""
        raise InputError(
            f"No step is left to play: the warm-up of {slowest!r} takes {start:,} of the {len(bars):,} "
            f"prices{late}. Give more prices or a shorter lookback."
        )
    if strategy.at_open:
        require_opens(bars, start + strategy.delay)
    if strategy.stake is not None:
        if (bad := np.flatnonzero(bars.close[start:] <= 0)).size:
            raise InputError(
                f"A stake needs positive prices, and the price at {time_text(bars.times[start + bad[0]])} is "
                f"{bars.close[start + bad[0]]:g}. Leave out the stake to size positions in shares."
            )
        shares[:, start:] *= strategy.stake / bars.close[start:]
    return Orders(bars, shares, start, start, slowest, np.array([shares, entries]) if entries.size else None).under(
        strategy
    )


def warm_up_of(name: str, positions: Floats, bars: Bars) -> int:
    """The number of leading NaNs. Nothing after them may be missing."""
    missing = np.isnan(positions)
    start = len(positions) if missing.all() else int(np.argmin(missing))
    if not (finite := np.isfinite(positions[start:])).all():
        bar = start + int(np.argmin(finite))
        raise InputError(
            f"The expert {name!r} gives {positions[bar]} at {bar_text(bars.times, bar)}. "
            "Only the warm-up may be NaN: give 0 to stay flat."
        )
    return start


@dataclass(frozen=True)
class Trades:
    """A strategy, played on its orders."""

    strategy: Strategy
    orders: Orders
    run: Run
    whole: "Trades | None" = None
    """If these are only the later steps, all of them."""

    def since(self, first: int) -> "Trades":
        later = replace(self.orders, warm_up=self.orders.warm_up + first, first_fill=self.orders.first_fill + first)
        return Trades(self.strategy, later, self.run.since(first), self) if first else self

    @property
    def skipped(self) -> int:
        return self.orders.warm_up - (self.whole or self).orders.warm_up

    @property
    def carried(self) -> float:
        """The learner's shares before the first of these steps."""
        return float(self.whole.left[self.skipped - 1]) if self.whole else 0.0

    @property
    def carried_by_experts(self) -> Floats:
        shares, exited, last = self.orders.by_expert, self.orders.exited, self.orders.warm_up - 1
        if not self.whole:
            return np.zeros(len(shares))
        return np.asarray(shares[:, last] * (np.isnan(exited.prices[:, last]) if exited else 1.0))

    @property
    def prices(self) -> Floats:
        """From the first fill on."""
        return self.orders.bars.close[self.orders.first_fill :]

    @property
    def fills(self) -> Floats:
        """The price of each step's trade."""
        opens = self.orders.bars.open
        return opens[self.orders.first_fill + 1 :] if self.strategy.at_open and opens is not None else self.prices[:-1]

    @cached_property
    def position(self) -> Floats:
        """Held from each of those prices, and then the orders that still wait for their fill."""
        return mix_each_row(self.run.followed, self.orders.shares)

    def exits_under(self, weights: Floats) -> Any:
        """The EXITs of the experts at these weights on each step. Bars count from the first fill."""
        if (exited := self.orders.exited) is None:
            return NO_EXITS
        steps, in_one_lane = len(self.fills), (..., np.newaxis)
        shares, exited = self.orders.by_expert[in_one_lane], Exited(*(table[in_one_lane] for table in exited))
        weights = np.array(weights[:steps], order="C")[in_one_lane]
        return exits_of_blend(shares, exited, self.orders.warm_up, weights, -np.inf, np.ones((steps, 1)))[0]

    @cached_property
    def exits(self) -> Any:
        return self.exits_under(self.run.followed)

    def net_gains(self, costs: Costs) -> tuple[Floats, Floats]:
        """What the same trades gain and cost on each step, at other `costs`."""
        return costs.of_holding(self.prices, self.position, self.fills, self.carried, self.exits)

    @cached_property
    def _journal(self) -> tuple[Any, Floats]:
        journal, left = np.empty(len(self.fills) + len(self.exits), FILL), np.empty(len(self.fills))
        steps = self.position, np.array(self.fills), left, _DUST * np.abs(self.position).max()
        journal = journal[: _note_fills(steps, self.carried, self.strategy.at_open, self.exits, journal)]
        journal["cost"] = self.strategy.costs.of_trades(journal["price"], journal["shares"])
        return journal, left

    @property
    def journal(self) -> Any:
        """Every FILL in turn."""
        return self._journal[0]

    @property
    def left(self) -> Floats:
        """The shares at the end of each step, after any exits."""
        return self._journal[1] if len(self.exits) else self.position[: len(self.fills)]

    @cached_property
    def holding(self) -> tuple[float, Floats]:
        """A steady long position of the experts' typical size, in shares or with a stake in money, and its shares."""
        orders = self.orders
        closes, shares = (each[..., np.newaxis] for each in (orders.bars.close, orders.by_expert))
        size, unit = typical_holding(closes, shares, orders.warm_up, self.strategy)
        return float(size[0]), size[0] * unit[:, 0]


@inlined
def _note_fill(fill: Any, bar: int, when: int, price: float, before: float, after: float, reason: int) -> bool:
    fill["bar"], fill["when"], fill["price"], fill["shares"] = bar, when, price, after - before
    fill["asset"], fill["held"], fill["reason"] = 0, after, reason
    return after != before


@kernel
def _note_fills(steps: tuple[Any, ...], held: float, at_open: bool, exits: Any, journal: Any) -> int:
    """Votes that cancel leave some dust, which is no position and no trade."""
    (positions, prices, left, dust), count, done, label = steps, 0, 0, 0
    for step in range(len(prices)):
        wanted, reason = positions[step] * (abs(positions[step]) > dust), SIGNAL
        wanted = held if wanted and abs(wanted - held) <= dust else wanted
        while label < len(exits) and exits[label]["bar"] <= step:
            each, label = exits[label], label + 1
            if np.isnan(each["price"]) and each["shares"] * (wanted - held) > 0:
                reason = each["reason"]
        when = AT_OPEN if at_open else AT_CLOSE
        count += _note_fill(journal[count], step + at_open, when, prices[step], held, wanted, reason)
        held = wanted
        while done < len(exits) and exits[done]["bar"] <= step + 1:
            each, done = exits[done], done + 1
            if not np.isnan(each["price"]):
                before, held = held, each["keep"] * held + each["add"]
                count += _note_fill(journal[count], step + 1, IN_BAR, each["price"], before, held, each["reason"])
        left[step] = held
    return count


def trade(orders: Orders, strategy: Strategy) -> Trades:
    prices = np.array(orders.bars.close[orders.first_fill :], np.float64)
    data: tuple[Any, ...] = prices, orders.by_expert, orders.warm_up, strategy.costs.rates
    if strategy.at_open:
        data += (np.array(orders.bars.open, np.float64)[orders.first_fill :],)
    if orders.exited:
        data += orders.exited.prices, np.zeros(1)
    run = play_game(
        strategy.player,
        trading_game(False, looked_up, strategy.at_open, orders.exited is not None),
        data,
        len(prices) - 1,
        len(strategy.pool),
        delay=strategy.delay,
    )
    return Trades(strategy, orders, run)


@step_kernel
def _mean_sizes(shares: Table, first: int, per_share: Row, sizes: Row) -> None:
    """Each expert's, while it is in the market. NaN if it never is."""
    for i in range(len(shares)):
        total, bars_in = 0.0, 0.0
        for t in range(len(per_share) - 1):
            total += abs(shares[i, first + t]) * per_share[t]
            bars_in += where(shares[i, first + t] != 0, 1.0, 0.0)
        sizes[i] = total / bars_in


def typical_holding(closes: Floats, shares: Floats, warm_up: int, strategy: Strategy) -> tuple[Floats, Floats]:
    """In each lane, the median of the experts' mean sizes, and the shares in one unit of size at each fill."""
    sized_at = closes[warm_up : len(closes) - strategy.delay]
    per_share = np.ones(sized_at.shape) if strategy.stake is None else sized_at.copy()
    sizes = np.empty((len(shares), closes.shape[1]))
    _mean_sizes(in_lanes(shares), warm_up, in_lanes(per_share), in_lanes(sizes))
    sizes.sort(axis=0)
    known, lanes = np.count_nonzero(~np.isnan(sizes), axis=0), np.arange(sizes.shape[1])
    median = (sizes[np.maximum(known - 1, 0) // 2, lanes] + sizes[np.minimum(known // 2, len(sizes) - 1), lanes]) / 2
    return np.where(known > 0, median, 0.0), 1 / per_share
