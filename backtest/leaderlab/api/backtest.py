"""`leaderlab.backtest`, its result, and the further questions that the result can answer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, cast

import numpy as np
import pandas as pd

from leaderlab.analysis import exit_orders, ledger
from leaderlab.analysis.blotter import Blotter
from leaderlab.analysis.exit_orders import ExitFigures
from leaderlab.analysis.fee_sweep import FeeSweep, sweep_fees
from leaderlab.analysis.luck import Luck, default_trials
from leaderlab.analysis.run_luck import judge_runs
from leaderlab.analysis.summary import OnCapital, Summary, Trading, Turnover, peak_exposure
from leaderlab.api import recording
from leaderlab.api.game import Game
from leaderlab.api.hurst import hurst, rolling_hurst
from leaderlab.api.result import OnPrices
from leaderlab.api.shown import Plots
from leaderlab.core import checks
from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_STEPS
from leaderlab.engine.books import NO_EXITS
from leaderlab.engine.exits import needs_range
from leaderlab.engine.run import Player
from leaderlab.engine.trades import Orders, place_orders, trade
from leaderlab.engine.trading import FILLS, Costs, Strategy
from leaderlab.experts import as_pool
from leaderlab.experts.lookahead import LookAheadCheck, check_pool
from leaderlab.experts.own import Shortened
from leaderlab.learners import Learner
from leaderlab.markets.building import as_universe
from leaderlab.markets.extras import Extras
from leaderlab.markets.inputs import check_size, time_text
from leaderlab.markets.intake.options import Options
from leaderlab.markets.intake.tables import Table
from leaderlab.report.run_data import Contest, Memory, Prices, RunData, Timeline, TradingData
from leaderlab.stats import risk
from leaderlab.stats.calendar import checked_periods
from leaderlab.stats.hurst import FEWEST_TO_ROLL


class _Terms(NamedTuple):
    """What changes no trade."""

    capital: float | None
    periods_per_year: float | None
    lookahead: dict[str, LookAheadCheck]
    words: recording.Words


class Backtest(OnPrices, Game):
    """What `backtest` returns. A step runs from one close to the next, and its row is labelled with the first."""

    _command_name = "run"
    _title = "Backtest"

    def __init__(self, source: Table, strategy: Strategy, orders: Orders, terms: _Terms) -> None:
        self._strategy, self._orders, self._terms = strategy, orders, terms
        self._traded = trade(orders, strategy)
        self._times = source.index[orders.first_fill :]
        super().__init__(self._traded.run, source, list(strategy.pool), self._times[:-1], terms.periods_per_year)

    def _played_by(self, player: Player) -> Self:
        return type(self)(self._source, replace(self._strategy, player=player), self._orders, self._terms)

    def _until(self, steps: int) -> Self:
        last = self._orders.first_fill + steps
        strategy = replace(self._strategy, pool=Shortened.pool(self._strategy.pool, [self._orders.bars]))
        return type(self)(self._source.until(last + 1), strategy, self._orders.until(last, strategy), self._terms)

    def _skip(self, steps: int) -> None:
        self._traded = self._traded.since(steps)
        self._run, self._orders = self._traded.run, self._traded.orders
        self._index, self._times = self._index[steps:], self._times[steps:]

    @property
    def _earned_before(self) -> float:
        return float(self._played._run.gain[self._skipped - 1]) if self._skipped else 0.0

    @cached_property
    def _on_capital(self) -> OnCapital | None:
        if (capital := self._terms.capital) is None:
            return None
        if self._skipped and (whole := self._played._on_capital).ruined_on is not None:
            return cast(OnCapital, whole)
        return OnCapital.of(self._run.gain, self._times[1:], capital + self._earned_before)

    @property
    def positions(self) -> pd.Series:
        """The learner's shares on each step."""
        return pd.Series(self._traded.position[: len(self._index)], index=self._index, name="position", copy=True)

    @property
    def expert_positions(self) -> pd.DataFrame:
        """Each expert's shares on each step."""
        return self._by_expert(self._orders.shares)

    def portfolio(self) -> Any:
        """The `vectorbt.Portfolio` of the learner's trades, started with the run's capital if it has one.

        Its own `trades` count every resizing as one, so use this run's `trades()`.
        Raises InputError if that capital cannot fund the orders, and LedgerError if its books differ from ours.

        >>> import leaderlab as ll
        >>> run = ll.backtest([100, 102, 101, 105], "hold")
        >>> float(run.portfolio().total_profit())
        5.0
        """
        return ledger.with_times(self._book(self._terms.capital), self._times)

    def _book(self, capital: float | None) -> Any:
        return ledger.book(self._traded, self._times, self._year.bars, capital, self._earned_before)

    def monthly(self) -> pd.DataFrame | None:
        """Gains by year and month, counted in the month in which a step ends. None without dates.

        >>> import leaderlab as ll
        >>> import pandas as pd
        >>> prices = pd.Series([100, 102, 101], pd.date_range("2024-01-30", periods=3))
        >>> ll.backtest(prices, "hold").monthly().loc[2024, [1, 2]].tolist()
        [2.0, -1.0]
        """
        if not isinstance(self._times, pd.DatetimeIndex):
            return None
        ends = self._times[1:]
        sums = pd.Series(self._run.step_gains).groupby([ends.year.rename("year"), ends.month.rename("month")]).sum()
        return sums.unstack().reindex(columns=pd.RangeIndex(1, 13, name="month"))

    def fee_sweep(self) -> FeeSweep:
        """The gain at a range of fees: of the learner rerun at each, and of this run's own positions.

        >>> import leaderlab as ll
        >>> run = ll.backtest([100, 102, 101, 105], "hold")
        >>> round(run.fee_sweep().break_even, 3)
        0.05
        """
        return sweep_fees(self._traded)

    @property
    def _usual_trials(self) -> int:
        return default_trials((self._played or self)._run.gains.size)

    def _test_luck(self, results: Sequence[Self], trials: int, seed: int, progress: bool) -> list[Luck]:
        walk, held = self._walk_forward(results[1:]), self._gains_holding(self._traded.holding[1])
        return judge_runs([(run._figures, run._traded) for run in results], walk, held, trials, seed, progress)

    def hurst(self) -> tuple[dict[str, Any], pd.DataFrame]:
        """The prices' estimated Hurst exponent, overall and on rolling windows.

        >>> import leaderlab as ll
        >>> overall, rolling = ll.backtest(ll.simulate(0.7, seed=1)).hurst()
        >>> round(overall["hurst"], 1)
        0.7
        """
        return hurst(self._prices), rolling_hurst(self._prices)

    @property
    def _prices(self) -> Table:
        """With the warm-up, unless this is a later part."""
        first = self._orders.first_fill if self._skipped else 0
        return replace(self._source, values=self._source.values[first:], index=self._source.index[first:])

    def _price_line(self) -> Prices:
        first = len(self._source.index) - len((prices := self._prices).index)
        return Prices(
            Timeline(prices.index, "bar", first),
            prices.values[:, 0],
            self._orders.first_fill - first,
            self._blotter.trades,
        )

    def trade_statistics(self) -> dict[str, Any]:
        """The orders in vectorbt's records, and the main figures of `trades`.

        >>> import leaderlab as ll
        >>> run = ll.backtest([100, 102, 101, 105], "hold")
        >>> run.trade_statistics()["orders"]
        1
        """
        own = self._blotter.figures()
        trips = {"round_trips": own.count, "win_rate": own.win_rate, "profit_factor": own.profit_factor}
        return (
            asdict(self._booked())
            | trips
            | {"best_trip": own.best, "worst_trip": own.worst, "open_trip": own.open_gain}
        )

    def _booked(self) -> ledger.Booked:
        return ledger.booked(self._book(None), bool(self._traded.carried))

    @cached_property
    def _blotter(self) -> Blotter:
        return Blotter.of_run(self._traded, self._times, self._source.names[0])

    def _waiting_exits(self) -> pd.DataFrame | None:
        if (exited := self._orders.exited) is None:
            return None
        step, is_ruined = len(self._index), self._on_capital and self._on_capital.ruined_on
        parts, held = (
            self._run.followed[step] * self._orders.shares[step] * (not is_ruined),
            self._traded.position[step],
        )
        return exit_orders.as_table(
            exit_orders.waiting(self._source.names[0], self._names, parts, exited.levels, held, None)
        )

    def _exit_figures(self) -> ExitFigures | None:
        if (without := self._traded.gain_without_exits()) is None:
            return None
        return ExitFigures.of(self._traded.exits, self._strategy.pool, [(self._orders.bars, len(self._index))], without)

    def _net_gains(self, shares: Floats, before: float = 0.0, exits: Any = NO_EXITS) -> Floats:
        """The step gains of these shares, one number for each price."""
        return self._strategy.costs.of_holding(self._traded.prices, shares, self._traded.fills, before, exits)[0]

    @cached_property
    def _even_shares(self) -> Floats:
        """One position, in which the experts' trades net out."""
        return np.asarray(self._orders.shares.mean(axis=1))

    @cached_property
    def _baselines(self) -> dict[str, Floats]:
        exits = self._traded.exits_under(np.broadcast_to(1 / len(self._names), self._run.gains.shape))
        return {"equal weights": self._net_gains(self._even_shares, self._traded.carried_by_experts.mean(), exits)}

    def _gains_holding(self, shares: Floats) -> Floats:
        """Like the learner, a holder pays to enter only at the run's first step."""
        return self._net_gains(shares, shares[0] if self._skipped else 0.0)

    @property
    def _lag(self) -> int:
        return self._strategy.delay

    def _following(self, games: Sequence[Self]) -> Callable[[Ints], Floats]:
        positions = np.array([game._traded.position for game in games])

        def gains(picks: Ints) -> Floats:
            exits = [game._traded.exits[picks[game._traded.exits["bar"] - 1] == at] for at, game in enumerate(games)]
            return self._net_gains(positions[picks, np.arange(len(picks))], 0.0, np.concatenate(exits))

        return gains

    def _gains_following(self, picks: Ints) -> Floats:
        shares = np.append(self._orders.shares[np.arange(len(picks)), picks], 0.0)
        return self._net_gains(shares, self._traded.carried, self._traded.exits_following(picks))

    def _ends(self) -> Timeline:
        return Timeline(self._times[1:], "bar", self._orders.first_fill + 1)

    def _step_details(self) -> dict[str, Any]:
        trades, capital = self._traded, self._terms.capital
        details = {
            "until": self._times[1:].to_flat_index(),
            "price": trades.prices[:-1],
            "next_price": trades.prices[1:],
            **({"fill_price": trades.fills} if self._strategy.at_open else {}),
            "position": trades.position[: len(self._index)],
            "cost": trades.run.step_costs,
        }
        if capital is not None:
            is_ruined = np.isnan(risk.returns_until_ruin((self._played or self)._run.gain, capital))[self._skipped :]
            details["return_pct"] = 100 * (self._run.gain / np.where(is_ruined, np.nan, capital + self._earned_before))
        return details

    def _summarise(self) -> Summary:
        trades, strategy, account = self._traded, self._strategy, self._on_capital
        summary, prices, (size, held) = super()._summarise(), self._source.values[:, 0], self._traded.holding
        coming = trades.position[len(self._index) :] * (account is None or account.ruined_on is None)
        bought = np.full(len(held), held[0])
        bought_gains = self._gains_holding(bought)
        trading = Trading(
            turnover=Turnover.of(trades),
            trades=self._blotter.figures(),
            exits=self._exit_figures(),
            holding_size=size,
            holding_gain=float(self._gains_holding(held).sum()),
            buy_and_hold_gain=float(bought_gains.sum()),
            buy_and_hold_sharpe=risk.sharpe(bought_gains, self._year.bars),
            buy_and_hold_peak_exposure=peak_exposure(bought, trades.fills),
            equal_weights_peak_exposure=peak_exposure(self._even_shares, trades.fills),
            adjusted=self._source.origin.facts["adjusted"],
            fees=strategy.costs.fees,
            slippage=strategy.costs.slippage,
            stake=strategy.stake,
            delay=strategy.delay,
            fill=strategy.fill,
            warm_up=self._orders.warm_up - self._skipped,
            start=time_text(self._times[0]),
            lookahead_bars_covered={name: check.bars_covered for name, check in self._terms.lookahead.items()},
            next_position=float(coming[0]),
            pending_positions=coming[1:].tolist(),
        )
        return replace(
            summary,
            costs=float(trades.run.step_costs.sum()),
            data=summary.data | {"first_price": prices[0], "last_price": prices[-1]},
            trading=trading,
            on_capital=account,
            ruined_on=account.ruined_on if account else None,
            lookahead=self._terms.lookahead,
        )

    def _report_data(self, rivals: Sequence[Self], contest: Contest[Summary]) -> RunData:
        try:
            memory: Memory | str = Memory(*self.hurst())
        except InputError as reason:
            memory = str(reason)
        trading = TradingData(
            asset=self._source.names[0],
            prices=self._price_line(),
            positions=self._traded.position[: len(self._index)],
            ledger=ledger.obstacle(self._traded, self._times) or self._booked(),
            sweep=self.fee_sweep(),
            memory=memory,
            months=self.monthly(),
            exits=self.exit_orders(),
            last_ready=self._orders.last_ready,
        )
        return replace(super()._report_data(rivals, contest), trading=trading)

    def _own_plots(self) -> Plots:
        from leaderlab.report import plots

        kinds = super()._own_plots() | {
            "price": lambda ax: plots.price(self._price_line(), ax),
            "position": lambda ax: plots.position(self._ends(), self._traded.position[: len(self._index)], ax),
            "fees": lambda ax: plots.fees(self._strategy.costs.fees, self.fee_sweep(), ax),
            **self._luck_plots(),
        }
        if len(self._prices.index) > FEWEST_TO_ROLL:
            kinds["hurst"] = lambda ax: plots.rolling_hurst(self._price_line().bars, Memory(*self.hurst()), ax)
        return kinds

    def _options(self) -> list[str] | None:
        return self._terms.words


def backtest(
    prices: Any,
    experts: Any = None,
    learner: str | Learner = "fpl",
    fees: float = 0.0,
    slippage: float = 0.0,
    *,
    pool: str | None = None,
    prior: Mapping[str, float] | str | None = None,
    mode: str = "mix",
    seed: int | None = None,
    stake: float | None = None,
    delay: int = 0,
    fill: str = "close",
    capital: float | None = None,
    periods_per_year: float | None = None,
    allow_lookahead: bool = False,
    extra: Mapping[str, Any] | None = None,
    same_bar: Sequence[str] | None = None,
    jumps: str = "refuse",
    values: str | None = None,
    columns: Mapping[Any, str] | str | None = None,
    **reading: Any,
) -> Backtest:
    """Trade `prices` with a learner that chooses between experts. Gains do not compound: `invest` keeps an account.

    prices: a Series, an array or a list of closes, or a table or a file of one asset's bars.
    experts: a spec such as "trend:lookback=5,20", a function from the prices to positions, a list of those, or a dict
        of them by name. By default, momentum and contrarian. `with_exits` gives any of them a stop.
    learner: a spec such as "fpl" or "hedge:rate=0.5", or a `Learner`. `leaderlab list` names them all.
    fees, slippage: shares of the value traded: 0.001 is 10 basis points.
    pool: a ready set of experts, "pair" or "trend". `experts` are added to it.
    prior: the experts that `fpl` or `hedge` favours from the start, such as {"hold": 0.5}. The others share the rest.
    mode: "mix" blends the experts. "sample" follows one, drawn anew at each step, and "lazy" draws its noise once.
    seed: for those draws. By default one is drawn, and recorded.
    stake: a position of 1 is this much money. By default, it is 1 share.
    delay: the bars that an order waits before it fills.
    fill: "close", or "next-open".
    capital: gives percentages, and detects ruin.
    periods_per_year: the bars in a year, for the Sharpe ratio. By default, from the dates.
    allow_lookahead: go on although an expert is found to use later prices.
    extra: other series by name, for rules that take a second parameter `bars`.
    same_bar: the extra series whose values are known by the close of their date's bar. For fills at that close, the
        others count from the next bar.
    jumps: "refuse", "repair" or "keep" bad ticks and unadjusted splits.
    values: "returns" or "percent" compounds the numbers into prices, and "prices" insists that they are prices.
    columns: the roles of a table's columns where they are not plain, such as {"Settle": "close", "Gold": "ignore"}.
    reading: the other options of `read_prices`.

    >>> import leaderlab as ll
    >>> run = ll.backtest([100, 102, 101, 105], ["hold", "cash"], "uniform")
    >>> run.summary()["gain"], run.summary()["best_expert"]
    (2.5, 'hold')
    """
    strategy = Strategy(
        rules := as_pool(experts, pool),
        Player.checked(learner, mode, seed).favouring(prior, list(rules)),
        Costs.checked(fees, slippage),
        None if stake is None else checks.number("stake", stake, above=0),
        checks.whole("delay", delay, 0, MAX_STEPS),
        checks.one_of("fill", fill, FILLS),
    )
    capital = None if capital is None else checks.number("capital", capital, above=0)
    periods_per_year = checked_periods(periods_per_year)
    are_read = any(rule.reads_bars for rule in strategy.pool.values())
    extras = Extras.checked(extra, same_bar, fills_later=strategy.at_open or strategy.delay > 0)
    options = Options.given_to(backtest, jumps=jumps, values=values, columns=columns, **reading)
    universe = as_universe(prices, options, extras, strategy.at_open, are_read, False, needs_range(rules))
    [bars], table = universe.assets, universe.table()
    check_size(len(bars) - 1, len(strategy.pool))
    found = check_pool(strategy.pool, bars, allow_lookahead, strategy.delay, strategy.at_open)
    trading = recording.options(
        **vars(strategy.costs), stake=strategy.stake, delay=delay, fill=strategy.at_open and fill, capital=capital
    )
    words = recording.joined(
        recording.expert_options(rules, pool), recording.reading_options(extras, allow_lookahead), trading
    )
    return Backtest(table, strategy, place_orders(bars, strategy), _Terms(capital, periods_per_year, found, words))
