"""The trading game again and again, for studies, luck tests and fee sweeps."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine.exits import ExitPlayer
from leaderlab.engine.loop import STEP_GAIN, Loop, is_compiled
from leaderlab.engine.trades import Orders, Trades, warm_up_of
from leaderlab.engine.trading import Strategy, from_momentum, looked_up, trading_game
from leaderlab.experts.built_in import Momentum
from leaderlab.kernels.compiled import COMPILES
from leaderlab.kernels.lanes import LANES, in_lanes, table_of_lanes
from leaderlab.learners import Learner
from leaderlab.markets.bars import Bars

MOST_CELLS_IN_LANES = 4_000_000  # bars × experts: eight such tables take 256 MB


class Replays:
    """A strategy on other prices, at other costs or with other learners: a game in each lane.

    Every game starts where the one on `orders` does. `fuse` suits a long job that plays all lanes at one fee.
    """

    def __init__(self, orders: Orders, strategy: Strategy, fuse: bool = False, skipped: int = 0) -> None:
        self._orders, self._strategy, self._skipped = orders, strategy, skipped
        experts, bars = orders.by_expert.shape
        self.width = LANES if COMPILES and experts * bars <= MOST_CELLS_IN_LANES else 1
        self._own_closes, self._unit = table_of_lanes(2, bars, width=self.width)
        self.closes, self._rates = self._own_closes, np.empty((2, self.width))
        self.shares = table_of_lanes(experts, bars, width=self.width)
        self._opens = table_of_lanes(bars * strategy.at_open, width=self.width)
        self._exits, self.exit_prices = None, np.empty((0, bars, self.width))
        if orders.exited:
            self._exits = ExitPlayer(strategy.pool, bars, self.width, strategy.at_open, strategy.delay)
            # With closes alone, exits only change the positions.
            self.exit_prices = self.exit_prices if orders.bars.high is None else self._exits.tables(bars)[0]
        self.games = self.width
        """How many of the lanes count."""
        self._was_late = False
        self.steps = bars - 1 - orders.first_fill
        self._fuse = fuse and experts == 2
        pool = strategy.pool.values()
        factors = [each.factor for each in pool if isinstance(each, Momentum) and not each.setting("lookback")]
        is_papers = self._fuse and len(factors) == experts and not strategy.stake and not strategy.delay
        self._factors = np.array(factors) if is_papers else None
        self._draws = strategy.player.draws(self.steps, experts)
        self._loops: dict[tuple[int, bool], Loop] = {}

    @classmethod
    def of(cls, trades: Trades) -> Self:
        """They play from the run's very first step, and score the steps of `trades`."""
        return cls((trades.whole or trades).orders, trades.strategy, skipped=trades.skipped)

    def on_the_same_prices(self) -> Self:
        self.closes[:], self.shares[:] = self._orders.bars.close[:, np.newaxis], self._orders.by_expert[..., np.newaxis]
        if self._orders.exited and len(self.exit_prices):
            self.exit_prices[:] = self._orders.exited.prices[..., np.newaxis]
        if self._strategy.at_open:
            self._opens.T[:] = self._orders.bars.open
        return self

    def on_each(self, paths: Floats) -> Iterator[slice]:
        """Place the orders on some columns of `paths`, bars × paths, and yield which. Then go on to the next."""
        for first in range(0, paths.shape[1], self.width):
            some = paths[:, first : first + self.width]
            self.games = some.shape[1]
            if self.games == self.width and some.flags.c_contiguous:
                self.closes = some
            else:
                self.closes = self._own_closes
                self.closes[:, : self.games], self.closes[:, self.games :] = some, some[:, :1]
            lanes = self.closes.T if self._strategy.at_open or self._exits else ()
            assets = [self._orders.bars.with_closes(closes.copy()) for closes in lanes]
            for lane in range(self.width * self._strategy.at_open):
                self._opens[:, lane] = assets[lane].open
            if self._factors is None:
                self._place_orders(assets)
            yield slice(first, first + self.games)

    def _place_orders(self, assets: list[Bars]) -> None:
        stake, start = self._strategy.stake, self._orders.warm_up
        unit = stake and np.divide(stake, self.closes[start:], out=self._unit[start:])
        for place, ((name, expert), shares) in enumerate(zip(self._strategy.pool.items(), self.shares, strict=True)):
            if self._exits and expert.exits and not expert.is_built_in:
                entries, shares[:] = self._exits.tables(len(shares))[1][place], 0.0
                for lane, bars in enumerate(assets[: self.games]):
                    shares[:, lane], entries[:, lane] = expert.signals(bars)
            else:
                expert.fill(self._orders.bars, self.closes, self.games, shares)
            if not expert.is_built_in:
                self._check(name, shares)
            if unit is not None:
                shares[start:] *= unit
        if self._exits:
            self._exits.play(assets, self.closes, start, self.shares)

    def _check(self, name: str, shares: Floats) -> None:
        for lane in np.flatnonzero(~np.isfinite(shares[self._orders.warm_up :]).all(axis=0)):
            shares[: warm_up_of(name, shares[:, lane], self._orders.bars), lane] = 0.0
            self._was_late = True

    def start_together(self) -> bool:
        """Whether these games would have started at that very bar by themselves. An expert that is late stays flat."""
        start = self._orders.warm_up
        return not (
            self._was_late or (start and np.isfinite(self.shares[:, start - 1, : self.games]).all(axis=0).any())
        )

    def play(self, learner: Learner, rates: Floats, marks: Ints, figures: int, first_figure: int = 0) -> Floats:
        """So many `figures` of the tally × marks × games. `rates` are two rows, of one column or one for each lane."""
        is_free = self._fuse and not rates[0, 0]
        if (loop := self._loops.get((id(learner), is_free))) is None:
            width = self.width if is_compiled(learner) else 1
            shares_at = looked_up if self._factors is None else from_momentum
            game = trading_game(is_free, shares_at, self._strategy.at_open, len(self.exit_prices) > 0)
            loop = self._loops[id(learner), is_free] = Loop(learner, game, len(self.shares), width, self._fuse)
        record, self._rates[:] = np.empty((figures, len(marks), self.width)), rates
        first = self._orders.first_fill
        tables = self.closes[first:], self._opens[first:], self.shares, self.exit_prices, self._rates, record
        if loop.width == self.width:
            self._advance(loop, marks, first_figure, *tables)
        else:
            for lane in range(self.games):
                one = [table[..., lane : lane + 1].copy() for table in tables]
                self._advance(loop, marks, first_figure, *one)
                record[..., lane] = one[-1][..., 0]
        return record[..., : self.games]

    def _advance(self, loop: Loop, marks: Ints, first_figure: int, *tables: Floats) -> None:
        closes, opens, shares, exit_prices, rates, record = tables
        data = (
            in_lanes(closes),
            in_lanes(shares) if self._factors is None else self._factors,
            self._orders.warm_up,
            in_lanes(rates),
            *([in_lanes(opens)] if len(opens) else []),
            *([in_lanes(exit_prices), in_lanes(np.zeros((1, loop.width)))] if len(exit_prices) else []),
        )
        loop.restart()
        delay = self._strategy.delay
        loop.advance(data, marks, in_lanes(record), draws=self._draws, delay=delay, first_figure=first_figure)

    def step_gains(self, learner: Learner) -> Floats:
        """Games × the steps after the `skipped` ones, at the strategy's own costs. A fused loop cannot record them."""
        marks, rates = np.arange(self._skipped, self.steps) + 1, self._strategy.costs.rates[:, np.newaxis]
        return np.ascontiguousarray(self.play(learner, rates, marks, 1, STEP_GAIN)[0].T)

    def final_gains(self, learner: Learner, rates: Floats) -> Floats:
        """Without those of the `skipped` steps."""
        totals = self.play(learner, rates, np.array([self._skipped] * bool(self._skipped) + [self.steps]), 1)[0]
        return np.asarray(totals[1] - totals[0] if self._skipped else totals[0])
