"""`leaderlab.sweep`: every setting of a grid in an account of its own, and the truth about the best one."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import pandas as pd

from leaderlab.analysis import ledger
from leaderlab.analysis.luck import Evidence, Luck
from leaderlab.analysis.sweeps.review import Checker, SweepReview
from leaderlab.api import recording
from leaderlab.api.account import Account
from leaderlab.api.allocate import panel_of, with_tables
from leaderlab.api.result import Tested
from leaderlab.api.shown import Front, Plots, Plotted
from leaderlab.core import checks
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_SWEPT_CELLS
from leaderlab.core.specs import public_spec
from leaderlab.core.text import counted, listed, shorten
from leaderlab.engine.broker import Broker
from leaderlab.engine.sweeps.grids import Grid, RuleGrid, StrategyGrid
from leaderlab.engine.sweeps.signals import Recipes
from leaderlab.engine.targets import checked_every
from leaderlab.engine.terms import Terms
from leaderlab.experts import EXPERTS, Expert, as_pool
from leaderlab.experts.lookahead import check_assets, check_pool
from leaderlab.experts.own import refuse_finished_positions
from leaderlab.experts.portfolios import STRATEGIES, as_strategies
from leaderlab.experts.portfolios.base import Strategy
from leaderlab.learners import Learner, as_learner
from leaderlab.markets.extras import Extras
from leaderlab.markets.inputs import check_size
from leaderlab.markets.intake.options import Options
from leaderlab.markets.periods import Part
from leaderlab.markets.universe import Universe
from leaderlab.report import sweep_words
from leaderlab.report.document import Document


class Sweep(Tested, Plotted):
    """What `sweep` returns. Its luck tests are of the best setting, and allow for the whole grid."""

    _title = "Sweep"
    _trials: int | None = None
    _seed = 0
    """Those of the report's luck tests, which the command line may set."""

    def __init__(self, review: SweepReview, options: recording.Words) -> None:
        self._review, self._options = review, options
        if (review.table["final_equity"] == float("inf")).any():
            raise InputError("The equity overflows. Check the prices, or use less capital or leverage.")
        review.lookahead  # noqa: B018  # a leader that looks ahead is refused before any figure is shown

    @property
    def table(self) -> pd.DataFrame:
        """As in rules.csv, each rule's settings, final_equity, cagr, sharpe, max_drawdown_pct and trades."""
        return self._review.table.copy()

    def summary(self) -> dict[str, Any]:
        """The figures, as `--json` prints them: the best rule, how far it is overfitted, and the three `choices`.

        >>> import leaderlab as ll
        >>> list(ll.sweep(ll.simulate(0.7, seed=1), "trend:lookback=1..20").summary()["choices"])
        ['learner', 'yearly_best', 'equal_weights']
        """
        return {**self._review.figures.as_dict(), "command": self._command()}

    @property
    def equity(self) -> pd.DataFrame:
        """At each close, that of the best rule, of the three choices and of holding, as in equity.csv."""
        return pd.DataFrame(
            {key: each.books.equity for key, each in self._review.histories.items()}, self._review.best.times
        )

    def account(self, expert: str | None = None) -> Account:
        """One row as an account, with its fills, trades, orders and tear sheet. Its luck tests know of no other row.

        expert: a name in the table's index. By default, the best.

        >>> import leaderlab as ll
        >>> ll.sweep([100, 102, 101, 105, 110], "trend:lookback=1,2").account().trades()["side"].tolist()
        ['long']
        """
        review, names = self._review, self._review.table.index
        name = names[review.ranks[0]] if expert is None else expert
        if not (isinstance(name, str) and name in names):
            raise InputError(f"The sweep has no rule {shorten(repr(name), 80)}. Its names: {listed(names, 3, 80)}.")
        kind = "invest" if isinstance(review.grid, RuleGrid) else "allocate"
        account = Account(kind, review.of_rule(name, review.checker.of([name])), None)
        return account._scoring_only(review.part) if review.part else account

    def between(self, start: object = None, end: object = None) -> Self:
        """The sweep for the steps that end from `start` to `end`. Every account is scaled to the capital at `start`.

        start, end: as for an account. The rules and the choices still play from the first step.

        >>> import leaderlab as ll
        >>> swept = ll.sweep([100, 102, 101, 105, 110], "trend:lookback=1,2", fees=0)
        >>> swept.between(4).table["final_equity"].round().tolist()
        [104762.0, 104762.0]
        """
        review, first = self._review, self._review.grid.start
        part, steps = Part.of(review.played[1:], first + 1, start, end, review.part)
        grid = review.grid.until(first + steps) if steps < len(review.played) - 1 else review.grid
        return type(self)(replace(review, grid=grid, part=part), self._options)

    def _command(self) -> str | None:
        account, part = Account("sweep", self._review.best, self._options), self._review.part
        return (words := account._command([self._review.learner])) and shlex.join(
            [*shlex.split(words), *(part.options() if part else [])]
        )

    @property
    def _usual_trials(self) -> int:
        return self._review.usual_trials

    def _test_luck(self, results: Sequence[Self], trials: int, seed: int, progress: bool) -> list[Luck]:
        return [self._review.test_luck(trials, seed, progress)]

    def _front(self, evidence: Evidence = None) -> Front:
        return sweep_words.front(self._review, evidence or self._evidence_at_hand())

    def _document(self, progress: bool) -> Document:
        from leaderlab.report.sweep_pages import sweep_pdf

        best, trials = self._review.best, self._trials or self._trials_to_report()
        ledger.book_account(best.plan.universe, best.history, best.plan.terms)  # a report never shows disputed books
        command = recording.with_luck(self._command(), trials, self._seed)
        return sweep_pdf(self._review, self._evidence([], trials, seed=self._seed, progress=progress)[0], command)

    def _plots(self) -> Plots:
        from leaderlab.report.sweep_plots import KINDS

        return {kind: partial(plot, self._review) for kind, plot in KINDS.items()} | self._luck_plots()

    def __repr__(self) -> str:
        table = self._review.table
        return f"<Sweep of {counted(len(table), 'rule')}: the best is {table.index[self._review.ranks[0]]}>"


def sweep(
    prices: Any,
    experts: Any = None,
    learner: str | Learner = "fpl",
    fees: Any = 0.0005,
    capital: float = 100_000,
    *,
    pool: str | None = None,
    strategies: Any = None,
    every: str | int | None = None,
    long_only: bool = False,
    leverage: float = 1,
    slippage: Any = 0.0,
    fee_per_share: float = 0.0,
    min_fee: float = 0.0,
    lot: float | None = None,
    min_order: float = 0.0,
    rate: Any = 0,
    rate_unit: str | None = None,
    borrow: float = 0.0,
    fill: str = "close",
    extra: Mapping[str, Any] | None = None,
    same_bar: Sequence[str] | None = None,
    periods_per_year: float | None = None,
    allow_lookahead: bool = False,
    progress: bool = False,
    jumps: str = "refuse",
    values: str | None = None,
    columns: Mapping[Any, str] | str | None = None,
    **reading: Any,
) -> Sweep:
    """Play every setting of a grid in an account of its own, and see what choosing as you went would have earned.

    prices: one asset or several, as in `invest`.
    experts, pool: the rules: a spec such as "crossover:fast=2..100,slow=110..300:5", `grid(function, ...)`,
        `with_exits(...)`, or a list of those. Each is played as `invest` plays it with risk=None and band=False.
    strategies, every: in place of rules, portfolio strategies such as "rotation:top=1..5", as in `allocate`.
    learner: the one that chooses among all the settings.
    fees, slippage, fee_per_share, min_fee, lot, min_order, capital, long_only, leverage: as in `invest`.
    rate, rate_unit, borrow, fill, extra: likewise.
    progress: show a progress bar for long jobs.
    same_bar, periods_per_year, allow_lookahead, jumps, values, columns, reading: as in `backtest`.

    >>> import leaderlab as ll
    >>> swept = ll.sweep(ll.simulate(0.7, seed=1), "crossover:fast=2..20,slow=30..100:10")
    >>> swept.table.shape
    (152, 7)
    """
    if strategies is None and _names_strategies(experts):
        experts, strategies = None, experts
    if (strategies is None) == (experts is None and pool is None):
        raise InputError(
            'Give a grid of rules, such as "crossover:fast=2..100,slow=110..300:5" (--expert), or else one of '
            'portfolio strategies, such as "rotation:top=1..5" (--strategy). One sweep cannot have both.'
        )
    broker = Broker.checked(fees, slippage, fee_per_share, min_fee, lot, min_order)
    terms = Terms(capital, broker, leverage, borrow, fill, rate, rate_unit, periods_per_year, long_only).checked()
    _refuse_strays(strategies is None, terms.long_only, every, reading)
    chooser, extras = as_learner(learner), Extras.checked(extra, same_bar, terms.at_open, strategies is not None)
    rules: dict[str, Any] = as_pool(experts, pool) if strategies is None else as_strategies(strategies)
    options = Options.given_to(sweep, jumps=jumps, values=values, columns=columns, **reading)
    universe = terms.universe(prices, options, extras, rules)
    grid: Grid
    if strategies is None:
        _require_to_fit(rules, universe)
        checker = Checker(partial(check_assets, universe=universe, skip=allow_lookahead), rules)
        grid = RuleGrid(universe, terms, rules, Recipes(list(rules.values())))
        if grid.start >= len(universe.times) - 1:
            raise InputError(
                f"No step is left to play: all the rules start together, and the warm-up of {grid.slowest!r} takes "
                f"all {max(map(len, universe.assets)):,} prices. Give more prices, or leave out the longest lookbacks."
            )
    else:
        every = None if every is None else checked_every(every)
        panel = panel_of(universe, every, terms, rules)
        checker = Checker(lambda some: (check_pool(some, panel, allow_lookahead, at_open=terms.at_open), []), rules)
        grid = StrategyGrid.of(with_tables(universe, rules), terms, chooser, every, rules, panel)
    own = recording.options(
        pool=pool, every=every, long_only=terms.long_only, leverage=leverage != 1 and f"{leverage:.15g}"
    )
    named = _as_options("expert", experts) if strategies is None else _as_options("strategy", strategies)
    words = recording.joined(named, recording.reading_options(extras, allow_lookahead), own)
    return Sweep(SweepReview(grid, chooser, checker, checks.switch("progress", progress)), words)


def _refuse_strays(are_rules: bool, long_only: bool, every: Any, reading: Mapping[str, Any]) -> None:
    if are_rules and every is not None:
        raise InputError("--every (`every`) is for portfolio strategies. Rules trade at every bar, so leave it out.")
    if long_only and not are_rules:
        raise InputError("--long-only (long_only) is for rules. A strategy holds the weights that it gives.")
    if unknown := reading.keys() - vars(Options()):
        raise InputError(
            f"sweep has no option {min(unknown)!r}. Give a function's settings to ll.grid(function, ...), exits to "
            "ll.with_exits(rules, ...), and a period to score to the result's between(start, end)."
        )


def _names_strategies(given: Any) -> bool:
    names, several = STRATEGIES.keys() - EXPERTS, given if isinstance(given, list | tuple) else [given]
    if isinstance(first := next(iter(several), None), Expert):
        return first.noun == Strategy.noun
    return any(isinstance(each, str) and each.partition(":")[0].strip().lower() in names for each in several)


def _require_to_fit(rules: dict[str, Any], universe: Universe) -> None:
    check_size(max(map(len, universe.assets)) - 1, 1)
    if (cells := len(rules) * sum(map(len, universe.assets))) > MAX_SWEPT_CELLS:
        raise InputError(f"{cells:,} rules × prices are past the limit of {MAX_SWEPT_CELLS:,}. Use fewer.")
    refuse_finished_positions(rules, universe.names)


def _as_options(option: str, given: Any) -> recording.Words:
    """Specs stay as they were typed, or a grid would take an option for each rule."""
    specs = [] if given is None else given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(each, str) for each in specs):
        return None
    return [f"--{option}={public_spec(each)}" for each in specs]
