"""A run: the orders that its experts place, and the trades that the learner makes of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.engine.books import AT_CLOSE, AT_OPEN, DUST, EXIT, FILL, IN_BAR, NO_EXITS, SIGNAL
from leaderlab.engine.exits import Exited, ExitPlayer, exits_of_blend, has_exits
from leaderlab.engine.run import Run, mix_each_row, play_game
from leaderlab.engine.trading import Costs, Strategy, looked_up, require_opens, trading_game
from leaderlab.kernels import inlined, step_kernel, where
from leaderlab.kernels.compiled import kernel
from leaderlab.kernels.lanes import Row, Table, in_lanes
from leaderlab.markets.bars import Bars
from leaderlab.markets.inputs import bar_text, time_text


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
    asked = np.array([shares, entries]) if entries.size else None
    return Orders(bars, shares, start, start, slowest, asked).under(strategy)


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

    def exits_following(self, picks: Ints) -> Any:
        """Those of one who holds the picked expert on each step, with just what `Costs.of_holding` reads."""
        if (exited := self.orders.exited) is None:
            return NO_EXITS
        exits, steps = np.zeros(len(picks), EXIT), np.arange(len(picks))
        exits["bar"], exits["shares"] = steps + 1, -self.orders.shares[steps, picks]
        exits["price"] = exited.prices[picks, self.orders.warm_up + steps]
        return exits

    def gain_without_exits(self) -> float | None:
        """On these steps, of the learner played again from the first. None if there are no exits."""
        if (orders := (self.whole or self).orders).asked is None:
            return None
        plain = trade(replace(orders, by_expert=orders.asked[0], asked=None, exited=None), self.strategy)
        return float(plain.run.step_gains[self.skipped :].sum())

    def net_gains(self, costs: Costs) -> tuple[Floats, Floats]:
        """What the same trades gain and cost on each step, at other `costs`."""
        return costs.of_holding(self.prices, self.position, self.fills, self.carried, self.exits)

    @cached_property
    def _journal(self) -> tuple[Any, Floats]:
        journal, left = np.empty(len(self.fills) + len(self.exits), FILL), np.empty(len(self.fills))
        steps = self.position, np.array(self.fills), left, DUST * np.abs(self.position).max()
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
    game = trading_game(False, looked_up, strategy.at_open, orders.exited is not None)
    run = play_game(strategy.player, game, data, len(prices) - 1, len(strategy.pool), delay=strategy.delay)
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
