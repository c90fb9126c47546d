"""`leaderlab.invest`: an account with a learner for each asset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from leaderlab.analysis.account_luck import Policy
from leaderlab.analysis.performance import AccountSummary, AssetGuarantee, History, Investing, Performance, RuleFigures
from leaderlab.api.account import Account, Clock
from leaderlab.api.disclosures import Disclosures, expert_options
from leaderlab.api.plotting import Plots
from leaderlab.core import checks
from leaderlab.core.errors import InputError
from leaderlab.engine import loop
from leaderlab.engine.account import Targets, Terms
from leaderlab.engine.sizing import VOLATILITY_WARM_UP, AssetGame, Desk, Recipe
from leaderlab.engine.trading import FILLS, Costs, require_opens
from leaderlab.experts import as_pool
from leaderlab.experts.lookahead import check_assets
from leaderlab.experts.own import Shortened, refuse_finished_positions
from leaderlab.learners import Learner, as_learner
from leaderlab.learners.fpl import Fpl
from leaderlab.learners.prior import EVEN, Prior, prior_of, prior_options, with_prior
from leaderlab.markets.building import as_universe
from leaderlab.markets.extras import Extras, as_series
from leaderlab.markets.inputs import check_size
from leaderlab.markets.intake.options import Options
from leaderlab.markets.universe import Universe, naming
from leaderlab.stats.calendar import checked_periods

_TREND_PRIOR = {"hold": 0.5}


class Investment(Account):
    """What `invest` returns.

    >>> import leaderlab as ll
    >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
    >>> account.summary()["assets"]["asset"]["best_expert"]
    'hold'
    """

    command_name = "invest"

    def __init__(self, universe: Universe, recipe: Recipe, clock: Clock, told: Disclosures, in_full: list[str]) -> None:
        self.recipe, self._told, self._checked_in_full = recipe, told, in_full
        desk = Desk(universe, recipe)
        [(targets, self._scales)], self._years = desk.sized([universe]), desk.years
        if targets.start >= len(universe.times) - 1:
            sizing = f", and sizing by volatility takes {VOLATILITY_WARM_UP}" if recipe.risk else ""
            raise InputError(
                f"No step is left to play: no asset has more than {max(map(len, universe.assets)):,} prices, and the "
                f"warm-up takes them all. The trend pool's takes 250 bars{sizing}. Give more prices, or rules with "
                "shorter lookbacks, such as --expert trend:lookback=3,6,12."
            )
        super().__init__(universe, recipe.learner, targets, recipe.terms, clock)

    def _until(self, steps: int) -> Self:
        row = self.targets.start + steps
        cut, universe, targets = self._fresh_copy(), self.universe.until(row), self.targets
        kept = [place for place, rows in enumerate(self.universe.rows) if rows[0] <= row]
        weights = targets.weights[: row + 1].take(kept, axis=1)
        bands = None if targets.bands is None else targets.bands[: row + 1].take(kept, axis=1)
        cut._scales = self._scales[: row + 1]
        cut.recipe = replace(self.recipe, pool=Shortened.pool(self.recipe.pool, self.universe.assets))
        lengths = [*map(len, universe.rows), row + 1]
        cut._years = [self._years[place][:length] for place, length in zip([*kept, -1], lengths, strict=True)]
        targets = Targets(weights, np.minimum(targets.joined[kept], row + 1), bands)
        Account.__init__(cut, universe, self.learner, targets, self.terms, self.clock)
        return cut

    def _learned_by(self, learner: Learner) -> Self:
        recipe = replace(self.recipe, learner=_primed(learner, self.recipe, self._told.pool))
        return type(self)(self.universe, recipe, self.clock, self._told, self._checked_in_full)

    def _plots(self) -> Plots:
        from leaderlab.report import account_plots

        return super()._plots() | {"regret": lambda ax: account_plots.regrets(self._course(), ax)}

    def _desk(self, **changes: Any) -> Desk:
        return Desk(self.universe, replace(self.recipe, **changes), self._years)

    def _equal_weights(self) -> Targets:
        return self._desk(learner=as_learner("uniform")).targets([self.universe])[0]

    def _own_benchmarks(self) -> dict[str, History]:
        holder = self._desk(pool=as_pool("hold"), learner=as_learner("uniform"))
        [(targets, _)] = holder.sized([self.universe], self.targets.joined)
        return {"hold_at_equal_risk": self._history(targets, self.terms)}

    def _policy(self) -> Policy:
        rules = self.recipe.pool.values()
        is_compiled = all(rule.is_built_in for rule in rules) and loop.is_compiled(self.learner)
        return Policy(lambda: self._desk().targets, len(rules), is_compiled, any(rule.reads_bars for rule in rules))

    def _options(self) -> list[str] | None:
        recipe, terms = self.recipe, self.terms
        if (experts := expert_options(recipe.pool, self._told)) is None:
            return None
        if not any(word.startswith(("--pool=", "--expert=")) for word in experts):
            experts.append("--pool=pair")  # which only `run` takes for granted
        flags = {"--long-only": terms.long_only, "--no-band": not recipe.band, f"--borrow={terms.borrow}": terms.borrow}
        sizing = [f"--risk={recipe.risk or 'none'}", f"--leverage={terms.leverage:.15g}"]
        priors = [f"--prior={EVEN}"] * (recipe.prior == EVEN) + prior_options(self.learner) * bool(recipe.prior)
        return [*experts, *priors, *sizing, *(flag for flag, is_set in flags.items() if is_set)]

    def _summarise(self) -> AccountSummary:
        summary, recipe, books, names = super()._summarise(), self.recipe, self.history.books, list(self.recipe.pool)
        assets, (gains, weights, wins) = dict(summary.assets), np.zeros((3, len(names)))
        stakes = self._scales * np.append(np.zeros(self.targets.start), (self._played or self).history.books.equity)
        for name, game in zip(self.universe.names, self._desk().games(self._since), strict=True):
            if game is not None:
                assets[name] = replace(assets[name], guarantee=_guarantee(game, names))
                gains += stakes[game.rows[:-1]] @ game.earned
                weights += game.weight_sums
                wins[game.totals.argmax()] += 1
        held = [asset.guarantee.bound_held for asset in assets.values() if asset.guarantee]
        targets, uncapped = self.targets, replace(self.terms, leverage=np.inf)
        no_band = self._history(replace(targets, bands=None), self.terms).performance()
        no_cap = self._history(self._desk(terms=uncapped).targets([self.universe])[0], uncapped).performance()
        rules = map(RuleFigures, gains.tolist(), (weights / (weights.sum() or 1.0)).tolist(), map(int, wins))

        def cost(without: Performance) -> float | None:
            own = summary.performance.cagr
            return None if own is None or without.cagr is None else without.cagr - own

        asked = np.nansum(np.abs(targets.weights[self._since :]), axis=0)
        investing = Investing(
            risk=recipe.risk,
            band=recipe.band,
            prior_is_default=recipe.prior is None and prior_of(self.learner) is not None,
            pool=self._told.pool if len(as_pool(None, self._told.pool)) == len(names) else None,
            experts=dict(zip(names, rules, strict=True)),
            unattributed_gain=float(books.gains.sum() + books.costs.sum() - gains.sum()),
            target_shares=dict(zip(self.universe.names, (asked / (asked.sum() or 1.0)).tolist(), strict=True)),
            bound_held=False if False in held else None if None in held or not held else True,
            band_cost=cost(no_band),
            cap_cost=cost(no_cap),
            without_band=no_band,
            without_cap=no_cap,
            lookahead_unchecked=self._told.unchecked,
            lookahead_reasons=self._told.reasons,
            lookahead_checked_in_full=self._checked_in_full,
        )
        return replace(summary, assets=assets, investing=investing)


def _primed(learner: Learner, recipe: Recipe, pool: str | None) -> Learner:
    """With the prior that the user gave, or else with the default of this learner and pool."""
    is_default = recipe.prior is None and pool == "trend" and type(learner) is Fpl
    return with_prior(learner, Prior.checked(_TREND_PRIOR if is_default else recipe.prior, list(recipe.pool)))


def _guarantee(game: AssetGame, names: list[str]) -> AssetGuarantee:
    bound = None if np.isnan(game.tally[loop.REGRET_BOUND]) else float(game.tally[loop.REGRET_BOUND])
    return AssetGuarantee(
        best_expert=names[int(game.totals.argmax())],
        best_gain=float(game.tally[loop.BEST_GAIN]),
        regret=float(game.tally[loop.THEOREM_REGRET]),
        regret_bound=bound,
        bound_held=False if game.tally[loop.BREACH] > 0 else None if bound is None else True,
        next_weights=dict(zip(names, game.next_weights.tolist(), strict=True)),
    )


def invest(
    prices: Any,
    experts: Any = None,
    learner: str | Learner = "fpl",
    fees: float = 0.0005,
    capital: float = 100_000,
    risk: float | None = 0.10,
    leverage: float = 1,
    long_only: bool = False,
    band: bool = True,
    rate: Any = 0,
    *,
    pool: str | None = None,
    prior: Mapping[str, float] | str | None = None,
    slippage: float = 0.0,
    borrow: float = 0.0,
    fill: str = "close",
    extra: Mapping[str, Any] | None = None,
    same_bar: Sequence[str] | None = None,
    rate_unit: str | None = None,
    periods_per_year: float | None = None,
    allow_lookahead: bool = False,
    jumps: str = "refuse",
    values: str | None = None,
    columns: Mapping[Any, str] | str | None = None,
    **reading: Any,
) -> Investment:
    """Run a compounding account on one asset or many, with a learner for each that chooses between trading rules.

    prices: a Series, a table or a file of one asset's bars or of several assets, or a list or a dict of those.
    experts, pool: the rules, as in `backtest`. By default, the trend pool. A rule's signal of 1 is a whole position.
    fees, slippage: shares of the value traded.
    learner: as in `backtest`. Each asset gets its own.
    prior: as in `backtest`. With the trend pool and `fpl` the default is {"hold": 0.5}, and "even" favours no rule.
    capital: the equity at the start.
    risk: the yearly volatility to aim at. With None, a signal is a share of the asset's part of the equity.
    leverage: the cap on gross exposure, as a multiple of the equity.
    long_only: clip each rule's signal at 0.
    band: leave a holding alone while it is near its target. Where the rules agree, it follows them at once.
    rate: what cash earns and borrowing costs: a fraction a year, a Series or a file.
    rate_unit: "fraction" or "percent", for rates that could be either. "percent/month" and the like are not yearly.
    borrow: the yearly fee on the value of shorts.
    fill: "close", or "next-open".
    extra: other series by name, for rules that take `bars`.
    same_bar, periods_per_year, allow_lookahead, jumps, values, columns, reading: as in `backtest`.

    >>> import leaderlab as ll
    >>> account = ll.invest([100, 110, 121], "hold", fees=0, risk=None)
    >>> account.equity.round().tolist()
    [100000.0, 110000.0, 121000.0]
    """
    pool = pool or ("trend" if experts is None else None)
    terms = Terms(
        checks.number("capital", capital, above=0),
        Costs.checked(fees, slippage),
        checks.number("leverage", leverage, above=0),
        _switch("long_only", long_only),
        checks.number("borrow (0.01 is 1% a year)", borrow, at_least=0, below=1),
        checks.one_of("fill", fill, FILLS),
    )
    if terms.leverage * terms.costs.rates[0] > 0.5:
        raise InputError(
            "At this leverage and these costs, one trade would take half the equity. 0.001 is 10 basis points."
        )
    risk = None if risk is None else checks.number("risk (0.1 is 10% a year)", risk, above=0, below=2)
    clock = Clock(as_series(rate), rate_unit, checked_periods(periods_per_year))
    rules, band = as_pool(experts, pool), _switch("band", band)
    if prior is not None:
        prior = checked.given if (checked := Prior.checked(prior, list(rules))) else EVEN
    recipe = Recipe(rules, as_learner(learner), prior, terms, risk, band, clock.periods_per_year)
    recipe = replace(recipe, learner=_primed(recipe.learner, recipe, pool))
    are_read = any(rule.reads_bars for rule in recipe.pool.values())
    extras = Extras.checked(extra, same_bar, fills_later=fill != "close")
    options = Options(jumps=jumps, values=values, columns=columns, **reading)
    universe = as_universe(prices, options, extras, fill != "close", are_read)
    refuse_finished_positions(recipe.pool, universe.names)
    check_size(max(map(len, universe.assets)) - 1, len(recipe.pool))
    for name, bars in zip(universe.names, universe.assets, strict=True):
        with naming(name, len(universe.names)):
            if fill == "next-open":
                require_opens(bars)
    found, in_full = check_assets(recipe.pool, universe, allow_lookahead)
    return Investment(universe, recipe, clock, Disclosures.of(allow_lookahead, pool, found, extras), in_full)


def _switch(name: str, value: object) -> bool:
    if not np.isscalar(value) or value not in (True, False):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)
