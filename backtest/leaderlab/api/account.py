"""An account's result: its books, figures, orders and report, whatever set its targets."""

import shlex
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from leaderlab.analysis import ledger, luck
from leaderlab.analysis.account_luck import Policy, in_sharpe_terms, judge_account
from leaderlab.analysis.fills import Fills
from leaderlab.analysis.luck import Doubt, Luck, Untested, fill_at_same_close, needs_same_close
from leaderlab.analysis.orders import NextOrders, next_orders, unpriced_assets
from leaderlab.analysis.performance import AccountSummary, AssetFigures, History
from leaderlab.analysis.summary import Concentration
from leaderlab.api.plotting import Plots, draw, tested
from leaderlab.api.result import Result
from leaderlab.core import checks, outputs
from leaderlab.core.errors import InputError
from leaderlab.engine.account import NEXT_CLOSE, Carry, Targets, Terms, buy_and_hold, keep_books
from leaderlab.kernels.lanes import LANES
from leaderlab.learners import Learner
from leaderlab.learners.prior import prior_weights
from leaderlab.markets import provenance
from leaderlab.markets.alignment import findings_on
from leaderlab.markets.inputs import time_text
from leaderlab.markets.rates import yearly_rates
from leaderlab.markets.universe import Universe
from leaderlab.report import account_words, notebook
from leaderlab.report.run_data import AccountCourse, AccountData, Timeline
from leaderlab.stats.calendar import bars_per_year, bars_per_year_of_part, years_between

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Clock:
    """What time is worth, as the user gave it."""

    rate: Any = 0.0
    rate_unit: str | None = None
    periods_per_year: float | None = None


class Account(Result):
    """A compounding account, as `invest` and `allocate` return it. Every table that it hands out is a copy.

    >>> import leaderlab as ll
    >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
    >>> round(account.summary()["final_equity"])
    121000
    """

    _not_yet = "still in its warm-up"

    def __init__(self, universe: Universe, learner: Learner, targets: Targets, terms: Terms, clock: Clock) -> None:
        self.universe, self.learner, self.targets, self.terms, self.clock = universe, learner, targets, terms, clock
        self.times = universe.times[targets.start :]
        self.year = bars_per_year(self.times, clock.periods_per_year)
        self._rates, self._rate_unit = yearly_rates(clock.rate, self.times, clock.rate_unit)
        years = years_between(self.times, clock.periods_per_year)
        self._carry = Carry(years, np.expm1(np.log1p(self._rates[:-1]) * years))
        self.history = self._history(targets, terms, detailed=True)
        if not np.isfinite(self.history.books.equity).all():
            raise InputError("The equity overflows. Check the prices, or use less capital or leverage.")

    def _ends(self) -> Timeline:
        return Timeline(self.times[1:], "bar", self.targets.start + self._skipped + 1)

    def _skip(self, steps: int) -> None:
        if (ruin := self.history.books.ruin) is not None and ruin <= steps:
            raise InputError(
                f"The account of {self.learner.spec} was ruined on {time_text(self.times[ruin])}. "
                "Start the part before that."
            )
        self.year = bars_per_year_of_part(self.times, len(self.times) - steps - 1, self.clock.periods_per_year)
        self.times, self._rates = self.times[steps:], self._rates[steps:]
        self.history = self._history(self.targets, self.terms, detailed=True)

    @property
    def _since(self) -> int:
        """The universe's row from which a later part is scored, or 0."""
        return self._skipped and self.targets.start + self._skipped

    @abstractmethod
    def _equal_weights(self) -> Targets:
        """The targets of a learner that never learns."""

    @abstractmethod
    def _own_benchmarks(self) -> dict[str, History]:
        """Those that only this kind of account has."""

    @abstractmethod
    def _policy(self) -> Policy: ...

    @abstractmethod
    def _options(self) -> list[str] | None:
        """The command-line words for what set the targets, but for the learner. None if there are no such."""

    def _history(self, targets: Targets, terms: Terms, detailed: bool = False) -> History:
        """In a later part, every account starts from this one's equity. One that was ruined by then starts anew."""
        books = keep_books(self.universe, targets, terms, self._carry, detailed, self._skipped)
        carry = self._carry.since(self._skipped)
        if self._skipped:
            equity = self._played.history.books.equity[self._skipped]
            if books.equity[0] > 0:
                books = books.scaled(equity / books.equity[0])
            else:
                books = keep_books(self.universe, targets, replace(terms, capital=equity), carry)
        return History(self.times, books, carry, self.year.bars)

    @property
    def equity(self) -> pd.Series:
        """At each close, before that close's trades. It starts at the capital.

        >>> import leaderlab as ll
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> account.equity.round().tolist()
        [100000.0, 110000.0, 121000.0]
        """
        return pd.Series(self.history.books.equity, self.times, name="equity", copy=True)

    @property
    def returns(self) -> pd.Series:
        """The equity's return on the step to each close, as empyrical and quantstats take it.

        >>> import leaderlab as ll
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> account.returns.round(2).tolist()
        [0.1, 0.1]
        """
        returns = self.history.books.returns
        return pd.Series(returns, self.times[1 : 1 + len(returns)], name="return")

    @property
    def shares(self) -> pd.DataFrame:
        """The shares of each asset that are held from each close. The last close has no trade: see `orders`.

        >>> import leaderlab as ll
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> account.shares["asset"].round().tolist()
        [1000.0, 1000.0, 1000.0]
        """
        return pd.DataFrame(self.history.books.shares, self.times, self.universe.names, copy=True)

    @property
    def steps(self) -> pd.DataFrame:
        """The account bar by bar, as in steps.csv.

        >>> import leaderlab as ll
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> account.steps["traded"].round().tolist()
        [100000.0, 0.0, 0.0]
        """
        books = self.history.books
        table = {"time": self.times.to_flat_index(), "equity": books.equity}
        table |= {name: history.books.equity for name, history in self.benchmarks.items()}
        table |= {name: getattr(books, name) for name in ("long", "short", "traded", "costs", "financing")}
        return pd.DataFrame(
            table | {f"shares:{name}": books.shares[:, i] for i, name in enumerate(self.universe.names)}
        )

    @cached_property
    def benchmarks(self) -> dict[str, History]:
        """Other accounts, on the same bars and at the same costs. Only `allocate`'s best mix pays none.

        >>> import leaderlab as ll
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> round(account.benchmarks["buy_and_hold"].performance().final_equity)
        121000
        """
        held = buy_and_hold(self.universe, self.targets.joined)
        holding = self._history(held, replace(self.terms, leverage=1.0))
        own, theirs = (history.books.returns.std() for history in (self.history, holding))
        scaled = replace(held, weights=held.weights * (own / theirs if theirs else 1.0))
        return {
            "buy_and_hold": holding,
            "hold_at_same_volatility": self._history(scaled, self.terms),
            "equal_weights": self._history(self._equal_weights(), self.terms),
            **self._own_benchmarks(),
        }

    def summary(self) -> dict[str, Any]:
        """The account's figures, as `--json` prints them.

        >>> import leaderlab as ll
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> round(account.summary()["total_return_pct"])
        21
        """
        return self.figures.as_dict()

    @cached_property
    def figures(self) -> AccountSummary:
        """The summary, typed.

        >>> import leaderlab as ll
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> account.figures.performance.costs
        0.0
        """
        return self._summarise()

    def _summarise(self) -> AccountSummary:
        universe, terms, history, times = self.universe, self.terms, self.history, self.universe.times
        gains, assets, returns = history.books.gains.sum(axis=0), {}, history.books.returns
        data, rates = universe.origin[0], {"rate": self.clock.rate} if self._rate_unit else None
        stops = universe.listed[:-1] & ~universe.listed[1:]
        stops[: self._since] = False
        orders = Fills.of(universe, history.books, terms).sizes
        for place, (name, joined) in enumerate(zip(universe.names, self.targets.joined, strict=True)):
            assets[name] = AssetFigures(
                gain=float(gains[place]),
                adjusted=universe.adjusted[place],
                joined=time_text(times[joined]) if joined < len(times) else None,
                steps_missed=max(len(self.times) - (len(times) - int(joined)), 0) if joined < len(times) else 0,
                last_time=time_text(times[universe.rows[place][-1]]),
                closed=[time_text(times[row + 1]) for row in np.flatnonzero(stops[:, place]).tolist() if row >= joined],
                reopened=bool(stops[joined:, place].any() and universe.listed[-1, place]),
            )
        return AccountSummary(
            learner=self.learner.spec,
            prior=prior_weights(self.learner),
            capital=float(history.books.equity[0]),
            start=time_text(self.times[0]),
            end=time_text(self.times[-1]),
            steps=len(self.times) - 1,
            years=history.years,
            periods_per_year=self.year.bars,
            performance=history.performance(),
            debt=history.books.debt,
            equity_in_cash=float(history.books.equity[0] * np.prod(1 + history.carry.interest)),
            order_count=len(orders),
            median_order=float(np.median(orders)) if len(orders) else None,
            benchmarks={name: each.performance() for name, each in self.benchmarks.items()},
            assets=assets,
            concentration=Concentration.of_returns(returns, self.times, float(history.books.equity[0])),
            fees=terms.costs.fees,
            slippage=terms.costs.slippage,
            leverage=terms.leverage,
            long_only=terms.long_only,
            fill=terms.fill,
            rate=float(self._rates.mean() if self._rate_unit else self._rates[0]),
            rate_series_unit=self._rate_unit,
            borrow=terms.borrow,
            unpriced_end=universe.unpriced_end,
            unpriced_assets=[
                name for name, stale in zip(universe.names, unpriced_assets(universe), strict=True) if stale
            ],
            command=self.command(),
            data=data | {"notes": data["notes"] + findings_on(rates, self.times, is_rate=True).notes},
            part=self._part,
        )

    def orders(self, holdings: Any = None, lot: float | None = None, equity: float | None = None) -> pd.DataFrame:
        """The orders to place after the last close: `held`, `target` and `order` in shares, by asset.

        holdings: the shares that you really hold, by asset, or a broker's file. By default, the account's own.
        lot: orders are multiples of this many shares, unless they close a position. By default, any fraction.
        equity: what your account is worth. A holding named "cash" tells it too. By default, the final equity here.

        An asset with no price on the last row gets no new target, and its `note` says so. After ten such bars, the
        order is to close it.

        >>> import leaderlab as ll
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> account.orders({"asset": 600}, lot=1)["order"].tolist()
        [400.0]
        """
        return self.next_orders(holdings, lot, equity).table

    def next_orders(self, holdings: Any = None, lot: float | None = None, equity: float | None = None) -> NextOrders:
        """The table of `orders`, with the equity that it was sized on.

        holdings, lot, equity: as in `orders`.

        >>> import leaderlab as ll
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> round(account.next_orders().equity)
        121000
        """
        return next_orders(
            self.universe, self.targets, self.terms, self.history.books, self._not_yet, holdings, lot, equity
        )

    def portfolio(self) -> Any:
        """The same shares as one `vectorbt.Portfolio` with shared cash. Raises LedgerError if its books differ.

        vectorbt neither lends nor pays interest. If the account borrows, it starts with that much more cash.

        >>> import leaderlab as ll
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> round(account.portfolio().final_value())
        121000
        """
        return ledger.with_times(self._book(), self.times)

    def _book(self) -> Any:
        return ledger.book_account(self.universe, self.history, self.terms)

    def luck(self, trials: int | None = None, seed: int = 0, progress: bool = False) -> dict[str, Any]:
        """Rerun everything on copies of the prices that nothing can time, and test the Sharpe ratio.

        trials: the copies of each kind. By default 199, or fewer if the run is very large.
        seed: draws the copies.
        progress: show a progress bar.

        "edge" is True only if every test passes. Otherwise "doubts" lists those that failed.

        >>> import leaderlab as ll
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> account.luck(trials=19)["edge"]
        False
        """
        return in_sharpe_terms(self._luck(trials, checks.seed_or_fresh(seed), progress))

    def evidence(self, trials: int | None = None, seed: int = 0, progress: bool = False) -> Luck | Untested:
        """The tests of `luck`, typed, or the reason that they could not be run.

        trials, seed, progress: as in `luck`.

        >>> import leaderlab as ll
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> account.evidence(trials=19).trials
        19
        """
        try:
            return self._luck(trials, seed, progress)
        except InputError as reason:
            return Untested(str(reason))

    def _doubts(self) -> dict[Doubt, object]:
        """Those that need no copies, and whether each applies."""
        figures = self.figures
        is_simulated = figures.data["source"] == "simulated"
        return {
            Doubt.RUIN: figures.performance.ruined_on is not None,
            Doubt.NO_GAIN: figures.performance.final_equity <= figures.equity_in_cash,
            Doubt.FEW_BARS: figures.concentration.decisive_steps,
            Doubt.LOOKAHEAD: figures.investing and figures.investing.lookahead_unchecked,
            Doubt.NO_MEMORY: is_simulated and figures.data.get("hurst") == 0.5,
            Doubt.SAME_CLOSE: not is_simulated and self._needs_same_close(),
        }

    def _needs_same_close(self) -> bool:
        stale = (bars.open is None or fill_at_same_close(bars.close, bars.open[1:]) for bars in self.universe.assets)
        if self.terms.fill != "close" and not any(stale):
            return False
        late = self._history(self.targets, replace(self.terms, fill=NEXT_CLOSE))
        return needs_same_close(self.history.sharpe, late.sharpe)

    def _default_trials(self) -> int:
        return luck.default_trials(sum(map(len, self.universe.rows)) * self._policy().experts // LANES)

    def _luck(self, trials: int | None, seed: int, progress: bool) -> Luck:
        if (key := (self._trials(trials), seed)) not in self._lucks:
            doubts = {doubt for doubt, applies in self._doubts().items() if applies}
            self._lucks[key] = judge_account(
                self.universe, self.history, self._carry, self.terms, self._policy(), doubts, *key, progress
            )
        return self._lucks[key]

    def command(self, learners: Sequence[Learner] = ()) -> str | None:
        """The command that repeats this account. None if any part of it exists only in Python.

        learners: those to compare, in place of its own.

        >>> import leaderlab as ll
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> account.command() is None
        True
        """
        (facts, data), options, terms, clock = self.universe.origin, self._options(), self.terms, self.clock
        rate = provenance.file_of(clock.rate) if self._rate_unit else float(self._rates[0])
        arguments = [each.argument for each in learners or [self.learner]]
        if facts["source"] == "simulated" or data is None or options is None or None in (rate, *arguments):
            return None
        values = {"slippage": terms.costs.slippage, "rate": rate, "rate-unit": self._rate_unit}
        values |= {"periods-per-year": clock.periods_per_year, "fill": terms.fill != "close" and terms.fill}
        words = [f"--learner={each}" for each in arguments]
        words += [f"--capital={terms.capital:.15g}", f"--fees={terms.costs.fees}"]
        words += [f"--{key}={value}" for key, value in values.items() if value]
        words += self._part.options() if self._part else []
        return shlex.join(["leaderlab", self.command_name, *data, *options, *words])

    def report_data(self, evidence: Luck | Untested, orders: NextOrders, command: str | None) -> AccountData:
        """All that the tear sheet shows, typed.

        evidence, orders, command: what `evidence`, `next_orders` and `command` give.

        >>> import leaderlab as ll
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> account.report_data(account.evidence(19), account.next_orders(), None).summary.order_count
        1
        """
        self._book()  # a report never shows books that vectorbt disputes
        histories: Mapping[str, History] = self.benchmarks
        return AccountData(self.figures, self.history, histories, evidence, orders, self.year.basis, command)

    def report(self, path: outputs.PathLike, progress: bool = False) -> Path:
        """Write the tear sheet, a PDF, and return its path.

        path: the file to write. Its name must end in .pdf.
        progress: show a progress bar for its luck tests.

        >>> import leaderlab as ll
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> account.report("account.pdf").name
        'account.pdf'
        """
        from leaderlab.report.tear_sheet import tear_sheet

        def pdf() -> bytes:
            trials, command = self._trials_to_report()
            return tear_sheet(self.report_data(self.evidence(trials, progress=progress), self.next_orders(), command))

        return outputs.write_pdf(path, pdf)

    def plot(self, kind: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw one of the tear sheet's charts, and return the matplotlib Axes.

        kind: "equity" (the default, also called "gain"), "drawdown", "sharpe", "exposure", "turnover", "costs",
            "assets", "regret", "luck" or "timing". With dates there is "yearly", and `allocate` adds "weights".
        ax: the axes to draw on, in your own style. By default, those of a new figure.

        >>> import leaderlab as ll
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> account.plot("drawdown").get_title()
        'Drawdown'
        """
        return draw(self._plots(), kind, ax)

    def _course(self) -> AccountCourse:
        return AccountCourse(self.figures, self.history, self.benchmarks)

    def _plots(self) -> Plots:
        from leaderlab.report import account_plots as plots

        def copies(ax: Any, keep_drift: bool) -> None:
            if (sharpe := self.history.sharpe) is None:
                raise InputError(
                    "The account has no Sharpe ratio to test: it was ruined, held only cash, or has one step."
                )
            plots.luck(tested(self._luck_at_hand() or self.evidence()), keep_drift, sharpe, ax)

        def of_course(plot: Callable[[AccountCourse, Any], None]) -> Callable[[Any], None]:
            return lambda ax: plot(self._course(), ax)

        kinds = {"equity": plots.equity, "drawdown": plots.drawdown, "sharpe": plots.rolling_sharpe}
        kinds |= {"yearly": plots.yearly} if isinstance(self.times, pd.DatetimeIndex) else {}
        kinds |= {"exposure": plots.exposure, "turnover": plots.turnover, "costs": plots.costs}
        kinds |= {"assets": plots.asset_gains, "gain": plots.equity}
        lucks: Plots = {"luck": lambda ax: copies(ax, False), "timing": lambda ax: copies(ax, True)}
        return {kind: of_course(plot) for kind, plot in kinds.items()} | lucks

    def _repr_html_(self) -> str:
        summary = self.figures
        table, sentences = (
            account_words.headline_table(summary),
            account_words.sentences(summary, self._luck_at_hand()),
        )
        notes = [account_words.settings(summary), *summary.data["notes"]]
        return notebook.html("Account", account_words.subject(summary), table, sentences, notes)

    def __repr__(self) -> str:
        equity = self.history.books.equity
        return (
            f"<{type(self).__name__} {self.learner.spec}: {equity[0]:,.0f} to {equity[-1]:,.0f}, "
            f"{len(self.universe.names)} assets, {len(equity) - 1} steps>"
        )
