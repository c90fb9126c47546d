"""An account's result: its books, figures, orders and report, whatever set its targets."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from leaderlab.analysis import ledger
from leaderlab.analysis.account_luck import judge_accounts
from leaderlab.analysis.allocating import AllocationReview
from leaderlab.analysis.blotter import Blotter
from leaderlab.analysis.luck import Luck, default_trials
from leaderlab.analysis.orders import NextOrders, next_orders
from leaderlab.analysis.performance import AccountSummary, History
from leaderlab.analysis.review import Review
from leaderlab.analysis.walk_forward import Picks
from leaderlab.api import recording
from leaderlab.api.result import OnPrices
from leaderlab.api.shown import Front, Plots
from leaderlab.core.errors import InputError
from leaderlab.engine.plan import Plan
from leaderlab.engine.portfolios import Portfolios
from leaderlab.engine.targets import spliced
from leaderlab.learners import Learner
from leaderlab.markets import provenance
from leaderlab.markets.periods import Part
from leaderlab.report import account_words
from leaderlab.report.document import Document
from leaderlab.report.run_data import Contest, Timeline

_RANKED = ["final_equity", "cagr", "volatility", "sharpe", "max_drawdown_pct", "turnover"]


class Account(OnPrices):
    """A compounding account, as `invest` and `allocate` return it. Every table that it hands out is a copy."""

    _title = "Account"

    def __init__(self, command_name: str, review: Review[Any], options: recording.Words) -> None:
        self._command_name, self._review, self._options = command_name, review, options
        self._plan: Plan = review.plan
        self._universe, self.learner, self._times = self._plan.universe, self._plan.learner, review.times
        if not np.isfinite(self._history.books.equity).all():
            raise InputError("The equity overflows. Check the prices, or use less capital or leverage.")

    @property
    def _history(self) -> History:
        return self._review.history

    @property
    def _figures(self) -> AccountSummary:
        return self._review.figures

    @property
    def _blotter(self) -> Blotter:
        return self._review.blotter

    def _waiting_exits(self) -> pd.DataFrame | None:
        return self._evening.exits

    def _with(self, plan: Plan) -> Self:
        return type(self)(self._command_name, replace(self._review, plan=plan), self._options)

    def _ends(self) -> Timeline:
        return Timeline(self._times[1:], "bar", self._plan.start + self._skipped + 1)

    def _until(self, steps: int) -> Self:
        return self._with(self._plan.until(self._plan.start + steps))

    def _score(self, part: Part) -> None:
        self._review = self._review.scoring(part)
        self._times = self._review.times

    def _learned_by(self, learner: Learner) -> Self:
        return self._with(self._plan.played_by(self._plan.primed(learner)))

    @property
    def equity(self) -> pd.Series:
        """At each close, after any deposit and before that close's trades. It starts at the capital."""
        return pd.Series(self._history.books.equity, self._times, name="equity", copy=True)

    @property
    def returns(self) -> pd.Series:
        """The equity's return on the step to each close, as empyrical and quantstats take it. Deposits are no gain."""
        returns = self._history.books.returns
        return pd.Series(returns, self._times[1 : 1 + len(returns)], name="return")

    @property
    def shares(self) -> pd.DataFrame:
        """The shares of each asset that are held from each close. The last close has no trade: see `orders`."""
        return pd.DataFrame(self._history.books.holdings(), self._times, self._universe.names, copy=False)

    @property
    def weights(self) -> pd.DataFrame:
        """In `allocate`, each asset's share of the equity from each close. They drift between trades.

        On a bar where an asset has no price and cannot be traded, `shares` may differ.
        """
        return pd.DataFrame(self._allocation.weights, self._times, self._universe.names, copy=True)

    @property
    def expert_weights(self) -> pd.DataFrame:
        """The learner's weights on its strategies, assets or rules, from each close. In `invest`, the assets' mean."""
        return pd.DataFrame(self._review.expert_weights, self._times, self._plan.experts, copy=True)

    def ranking(self) -> pd.DataFrame:
        """The strategies, assets or rules, each as it would have done alone in this account. The richest is first.

        >>> import leaderlab as ll
        >>> account = ll.allocate([100, 110, 121], fees=0, strategies=["cash", "equal"])
        >>> account.ranking()["final_equity"].round().to_dict()
        {'equal': 121000.0, 'cash': 100000.0}
        """
        standings = self._review.standings
        rows = [[*(getattr(own, name) for name in _RANKED), *weights] for own, *weights in standings.values()]
        return pd.DataFrame(rows, list(standings), [*_RANKED, "mean_weight", "next_weight"], dtype=float)

    @property
    def best_mix_equity(self) -> pd.Series:
        """In `allocate`, the equity of the best constant mix in hindsight, restored as often as this account."""
        equity = self._allocation.benchmarks["best_mix"].books.equity
        return pd.Series(equity, self._times, name="best_mix_equity", copy=True)

    @property
    def _allocation(self) -> AllocationReview:
        if not isinstance(self._review, AllocationReview):
            raise AttributeError("Only an account of `allocate` has this.")
        return self._review

    def _step_table(self) -> pd.DataFrame:
        books = self._history.books
        table = {"time": self._times.to_flat_index(), "equity": books.equity}
        table |= {name: history.books.equity for name, history in self._review.benchmarks.items()}
        table |= {name: getattr(books, name) for name in ("long", "short", "traded", "costs", "financing")}
        table |= {"deposit": books.flows} if self._figures.has_flows else {}
        parts = [self.shares.add_prefix("shares:")]
        parts += [self.weights.add_prefix("weight:")] if isinstance(self._review, AllocationReview) else []
        parts += [self.expert_weights.add_prefix("expert_weight:")] if isinstance(self._plan, Portfolios) else []
        return pd.concat([pd.DataFrame(table), *(part.reset_index(drop=True) for part in parts)], axis=1)

    def orders(self, holdings: Any = None, lot: float | None = None, equity: float | None = None) -> pd.DataFrame:
        """The orders to place after the last close: `held`, `target` and `order` in shares, by asset.

        holdings: the shares that you really hold, by asset, or a broker's file. By default, the account's own.
        lot: orders are multiples of this many shares, unless they close a position. By default, the account's lot.
        equity: what your account is worth. A holding named "cash" tells it too. By default, the final equity here.

        `wanted_weight` is the share of the equity that the model wants, and `price_time` the date of the last `price`.
        An asset with no price on the last row gets no new target, and its `note` says so. After ten such bars, the
        order is to close it. Where one rule with exits has a whole holding, `stop` and `take_profit` are its levels.
        `exit_orders` has those of every rule.

        >>> import leaderlab as ll
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> account.orders({"asset": 600}, lot=1)["order"].tolist()
        [400.0]
        """
        return next_orders(self._plan, self._history.books, holdings, lot, equity).table

    @cached_property
    def _evening(self) -> NextOrders:
        """The orders that the report shows. The command line puts those for the user's holdings here."""
        return next_orders(self._plan, self._history.books, None, None, None)

    def portfolio(self) -> Any:
        """The same shares as one `vectorbt.Portfolio` with shared cash. Raises LedgerError if its books differ.

        vectorbt has no loans, interest or deposits, so it starts with all the cash that the account ever spent.
        Its own `trades` count every resizing as one, so use this account's `trades()`.

        >>> import leaderlab as ll
        >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
        >>> round(account.portfolio().final_value())
        121000
        """
        return ledger.with_times(ledger.book_account(self._universe, self._history, self._plan.terms), self._times)

    @property
    def _usual_trials(self) -> int:
        return default_trials(self._plan.work.cells, self._plan.work.in_functions)

    def _test_luck(self, results: Sequence[Self], trials: int, seed: int, progress: bool) -> list[Luck]:
        walk = self._contest(results[1:]).walk
        return judge_accounts([account._review for account in results], walk, trials, seed, progress)

    def _words(self, learners: list[str]) -> recording.Words:
        terms, carry = self._plan.terms, self._plan.carry
        rate = provenance.file_of(terms.rate) if carry.unit else float(carry.rates[0])
        deposit = provenance.file_of(terms.deposit) if isinstance(terms.deposit, pd.Series) else terms.deposit
        rival = self._review.benchmark
        if self._universe.origin.facts["source"] == "simulated" or None in (
            rate,
            deposit,
            rival.argument if rival else "",
        ):
            return None
        own = [f"--capital={terms.capital:.15g}", *recording.options(fees=recording.rates(terms.broker.fees) or "0.0")]
        own += recording.options(
            **vars(terms.broker) | {"fees": None, "slippage": recording.rates(terms.broker.slippage)}
        )
        own += recording.options(deposit=deposit, benchmark=rival and rival.argument)
        own += recording.options(rate=rate, rate_unit=carry.unit, borrow=terms.borrow)
        own += recording.options(periods_per_year=terms.periods_per_year, fill=terms.at_open and terms.fill)
        return recording.joined(self._universe.origin.arguments, self._options, learners, own)

    def _contest(self, rivals: Sequence[Self]) -> Contest[AccountSummary]:
        summaries = [each._figures for each in (self, *rivals)]
        if not rivals:
            return Contest(summaries, None)
        wholes: list[Account] = [each._played or each for each in (self, *rivals)]
        histories = [self._review.beside(each._plan.targets) for each in wholes]
        gains = [np.diff(each._history.books.gains_so_far) for each in wholes]
        if (picks := Picks.of(gains, wholes[0]._times[1:], self._review.year.bars)) is None:
            return Contest(summaries, None, histories)
        followed = self._review.beside(spliced([each._plan.targets for each in wholes], picks.places))
        cost = picks.extra_costs([each._history for each in wholes], followed, self._plan.terms.at_open)
        walk = picks.scored([each.learner for each in summaries], np.diff(followed.books.gains_so_far), cost)
        return Contest(summaries, walk, [*histories, followed])

    def _front_of(self, contest: Contest[AccountSummary]) -> Front:
        return account_words.front(contest)

    def _pages(self, rivals: Sequence[Self], contest: Contest[AccountSummary]) -> Document:
        from leaderlab.report.tear_sheet import tear_sheet

        ledger.book_account(self._universe, self._history, self._plan.terms)  # a report never shows disputed books
        return tear_sheet(self._review, self._while_open()._review, contest, self._evening)

    def _while_open(self) -> Self:
        """Until the bar after any ruin, as the last bar of an account has no trades."""
        if (ruin := self._history.books.ruin) is None or ruin + 2 >= len(self._times):
            return self
        cut = (self._played or self)._until(self._skipped + ruin + 1)
        return cut._scoring_only(self._part) if self._part else cut

    def _plots(self, rivals: Sequence[Self] = ()) -> Plots:
        from leaderlab.report import account_plots as plots

        if rivals:
            return dict.fromkeys(("equity", "gain"), partial(plots.equity, self._review, contest=self._contest(rivals)))
        kinds: Plots = {kind: partial(plot, self._review) for kind, plot in plots.kinds(self._review).items()}
        return kinds | self._luck_plots()

    def _luck_plots(self) -> Plots:
        def refuse(_: object) -> None:
            raise InputError("The account has no Sharpe ratio to test: it was ruined, held only cash, or has one step.")

        kinds = super()._luck_plots()
        return dict.fromkeys(kinds, refuse) if self._history.sharpe is None else kinds

    def __repr__(self) -> str:
        equity = self._history.books.equity
        return (
            f"<{type(self).__name__} {self.learner.spec}: {equity[0]:,.0f} to {equity[-1]:,.0f}, "
            f"{len(self._universe.names)} assets, {len(equity) - 1} steps>"
        )
